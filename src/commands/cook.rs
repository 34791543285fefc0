//! Cooking a level to a pack or a patch.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use setdress_cook::{Compilers, Cooker, PackSummary, Packing, Profile, ShaderShipping, library_name, pack};
use setdress_model::{BlobHash, Kind, Level, shown_path};
use setdress_pack::{self as pack, CookedLevel, LibraryName};
use setdress_sdk::{
    Remote,
    api::{Approval, ApprovalsQuery},
};
use tokio::runtime::Handle;

use super::{Context, approvals::require_whole, init_logs, verify::mount};
use crate::{
    files,
    output::{Progress, counted, message},
    source::{LevelSource, Loaded, find_object},
};

const SHOWN_WARNINGS: usize = 20;

/// Cook a level to the pack that a game loads or, with --base, to a patch
#[derive(clap::Args)]
pub struct Cook {
    #[command(flatten)]
    source: LevelSource,
    /// The file to write
    #[arg(short, long, value_name = "FILE.pack")]
    output: PathBuf,
    /// A pack that players have. Repeat it for each of its patches, in order
    #[arg(long = "base", value_name = "FILE.pack")]
    bases: Vec<PathBuf>,
    /// The platform, which chooses shader and texture formats [default: the bases', or else desktop]
    #[arg(long, value_parser = profile_parser())]
    profile: Option<Profile>,
    /// Cook the newest revision that is approved, or --at, and fail unless it gives the approved content
    #[arg(long, conflicts_with = "only")]
    approved: bool,
    /// Cook only this subtree, prefab, scene, mesh, material or texture, as a pack to load on demand
    #[arg(long, value_name = "OBJECT")]
    only: Option<String>,
    /// Where the shaders of the pack's materials go
    #[arg(long, value_enum, default_value = "shared")]
    shaders: Shaders,
    /// Give this material a copy of its shaders. Repeat it for others
    #[arg(long, value_name = "MATERIAL", conflicts_with = "shaders")]
    inline: Vec<String>,
    /// The mount point and name of the shader libraries, such as shaders/{level}-{revision}
    #[arg(long, value_name = "NAME")]
    library: Option<String>,
    /// Where cooked geometry, textures and shaders are kept [default: the user's cache folder]
    #[arg(long, value_name = "DIR", env = "SETDRESS_CACHE")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shaders {
    /// One library per format, of only the shaders that the bases lack
    Shared,
    /// One library per format, of all that this pack's materials use
    SelfContained,
    /// A copy beside each material
    Inline,
}

#[derive(Serialize)]
struct CookReport {
    bytes: usize,
    #[serde(flatten)]
    summary: PackSummary,
    profile: &'static str,
    revision: u64,
}

fn profile_parser() -> impl TypedValueParser<Value = Profile> {
    let names = PossibleValuesParser::new(Profile::ALL.map(|profile| profile.name));
    names.try_map(|name| named_profile(&name))
}

fn named_profile(profile: &str) -> Result<Profile> {
    Profile::named(profile).with_context(|| format!("this version of Setdress has no profile {profile:?}"))
}

impl Cook {
    pub async fn run(mut self, context: &Context) -> Result<()> {
        init_logs(false, tracing::Level::WARN);
        self.check_output()?;
        let base = if self.bases.is_empty() { None } else { Some(mount(&self.bases, |_| Ok(()))?) };
        self.profile = self.profile_for(base.as_ref().map(pack::Mounts::level))?;
        let approval = if self.approved { Some(self.approval(context).await?) } else { None };
        if let Some(approval) = &approval {
            require_whole(&self.source.level, approval)?;
            self.source.at = Some(approval.revision.to_string());
            self.profile = Some(named_profile(&approval.profile)?);
        }
        let loaded = self.source.load(context).await?;
        if let Some(remote) = &loaded.remote
            && let Err(error) = check(remote, loaded.revision).await
        {
            return Err(self.reported(remote, loaded.revision, error).await);
        }
        let (output, runtime) = (self.output.clone(), Handle::current());
        let report =
            tokio::task::spawn_blocking(move || self.cook(loaded, base, approval, &runtime)).await??;
        context.output.print(&report, |report| {
            let what = if report.summary.base.is_some() { "a patch" } else { "a pack" };
            let (size, shaders) =
                (indicatif::DecimalBytes(report.bytes as u64), counted(report.summary.shaders, "shader"));
            [format!("Wrote {}: {what} for {}, {size}, with {shaders}.", output.display(), report.profile)]
        })
    }

    /// Tells the server's webhooks of a failure, if the token may.
    async fn reported(&self, remote: &Remote, revision: u64, error: anyhow::Error) -> anyhow::Error {
        let profile = self.profile.unwrap_or(Profile::DESKTOP).name;
        if let Err(refusal) = remote.report_failed_build(revision, profile, &format!("{error:#}")).await {
            tracing::debug!(%refusal, "the server was not told of the failure");
        }
        error
    }

    fn check_output(&self) -> Result<()> {
        ensure!(
            !setdress_reader::is_level_file(&self.output),
            "{} is named as a level file, and a cook writes a pack: end it in .pack, or use `setdress export`",
            shown_path(&self.output)
        );
        let inputs = self.bases.iter().map(PathBuf::as_path).chain(self.source.file());
        files::check_not_an_input(&self.output, inputs)
    }

    fn cook(
        &self,
        loaded: Loaded,
        base: Option<pack::Mounts>,
        approval: Option<Approval>,
        runtime: &Handle,
    ) -> Result<CookReport> {
        let Loaded { level, revision, blobs, remote } = loaded;
        let profile = self.profile.unwrap_or(Profile::DESKTOP);
        let library = self.library(revision)?;
        let progress = Arc::new(Progress::new("Cooking"));
        let mut cooker = self.cooker(profile, &level, Arc::downgrade(&progress))?;
        let blobs: BTreeMap<_, Bytes> = blobs.into_iter().map(|(hash, bytes)| (hash, bytes.into())).collect();
        let blob = |hash| match blobs.get(&hash) {
            Some(bytes) => Ok(bytes.clone()),
            None => fetch(remote.as_ref(), hash, runtime),
        };
        let origin =
            || if remote.is_some() { format!("revision {revision}") } else { self.source.level.clone() };
        let cooked = cooker.cook(&level, &blob).with_context(origin).map_err(|error| match &remote {
            Some(remote) => runtime.block_on(self.reported(remote, revision, error)),
            None => error,
        })?;
        if let Some(Approval { content: approved, .. }) = approval {
            let (content, name, profile) = (cooked.content().to_string(), &self.source.level, profile.name);
            ensure!(
                content == approved,
                "revision {revision} was approved as content {approved}, but cooks to {content} here. Another \
                 version of Setdress or another processor can cook the same level to other bytes. Packs of \
                 the approved content are still good. For new ones, use the version that the worker ran, or \
                 approve it again: setdress approve {name} --at {revision} --profile {profile}"
            );
        }

        let packing = Packing { shaders: self.shipping(&level, &cooked)?, library };
        let pack = pack(&cooked, base.as_ref().map(pack::Mounts::level), &packing)?;
        // A patch that its own bases would refuse is never written.
        base.unwrap_or_default().mount(&pack)?;
        let bytes = pack.to_bytes()?;
        files::write(&self.output, &bytes)?;
        Ok(CookReport {
            bytes: bytes.len(),
            summary: PackSummary::of(&pack),
            profile: profile.name,
            revision,
        })
    }

    /// The profile that the options and the bases agree on, if either names one.
    fn profile_for(&self, base: Option<&CookedLevel>) -> Result<Option<Profile>> {
        let Some(base) = base else { return Ok(self.profile) };
        let profile = named_profile(&base.settings()?.profile)?;
        let asked = self.profile.unwrap_or(profile);
        let (theirs, ours) = (profile.name, asked.name);
        ensure!(asked == profile, "the bases are for {theirs}, so a patch to them cannot be for {ours}");
        Ok(Some(profile))
    }

    async fn approval(&self, context: &Context) -> Result<Approval> {
        let level = &self.source.level;
        ensure!(self.source.file().is_none(), "--approved needs a level on a server, and {level} is a file");
        let remote = context.connection.level(level)?;
        let revision = remote.info(self.source.at.as_deref()).await?.revision;
        let profile = self.profile.map(|profile| profile.name.to_owned());
        let query = ApprovalsQuery { profile, around: Some(revision), ..ApprovalsQuery::default() };
        let approvals = remote.approvals_page(&query).await?;
        let platform = self.profile.map_or_else(String::new, |profile| format!(" for {}", profile.name));
        if self.source.at.is_none() {
            return approvals
                .into_iter()
                .max_by_key(|approval| approval.revision)
                .with_context(|| format!("no revision of {level} has been approved{platform}"));
        }
        let approval = approvals.into_iter().rfind(|approval| approval.revision == revision);
        approval.with_context(|| format!("revision {revision} of {level} is not approved{platform}"))
    }

    fn cooker(&self, profile: Profile, level: &Level, progress: Weak<Progress>) -> Result<Cooker> {
        let tell = move |done, total| {
            if let Some(progress) = progress.upgrade() {
                progress.set(done, total);
            }
        };
        let mut cooker =
            Cooker::new(profile).with_compilers(&Compilers::from_env()?).with_progress(Box::new(tell));
        if !self.no_cache
            && let Some(cache) = crate::files::cook_cache(self.cache.clone())
        {
            cooker = cooker.with_cache(cache);
        }
        Ok(match &self.only {
            Some(object) => cooker.only(find_object(level, object)?),
            None => cooker,
        })
    }

    fn library(&self, revision: u64) -> Result<Option<LibraryName>> {
        let Some(pattern) = &self.library else { return Ok(None) };
        let stem = self.source.file().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        Ok(Some(library_name(pattern, stem.as_deref().unwrap_or(&self.source.level), revision)?))
    }

    fn shipping(&self, level: &Level, cooked: &CookedLevel) -> Result<ShaderShipping> {
        let shipped = || cooked.ids(pack::Kind::Material);
        if !self.inline.is_empty() {
            // A node or a mesh is often called what its material is.
            let materials =
                level.of_kind(Kind::Material).into_iter().map(|(id, it)| (id, it.clone())).collect();
            let find = |text: &String| {
                let id = pack::Id(*find_object(&materials, text)?.as_bytes());
                shipped()
                    .find(|shipped| *shipped == id)
                    .with_context(|| format!("no material {text:?} ships"))
            };
            return Ok(ShaderShipping::Inline(self.inline.iter().map(find).collect::<Result<_>>()?));
        }
        Ok(match self.shaders {
            Shaders::Shared => ShaderShipping::Shared,
            Shaders::SelfContained => ShaderShipping::SelfContained,
            Shaders::Inline => ShaderShipping::Inline(shipped().collect()),
        })
    }
}

/// Has the server run its plugins' checks. An error stops the cook, and a warning is passed on.
async fn check(remote: &Remote, revision: u64) -> Result<()> {
    let report = Progress::during("Checking", remote.checks(Some(&revision.to_string()))).await?;
    report.require_passed()?;
    report.findings.iter().take(SHOWN_WARNINGS).for_each(message);
    if report.findings.len() > SHOWN_WARNINGS {
        let more = report.findings.len() - SHOWN_WARNINGS;
        message(format_args!("and {more} more: see `setdress plugin check`"));
    }
    Ok(())
}

/// Blobs are fetched as the cook asks for them, so that what is cached or unused is not downloaded.
fn fetch(remote: Option<&Remote>, hash: BlobHash, runtime: &Handle) -> io::Result<Bytes> {
    let absent = "level JSON holds no geometry or images, so cook a glTF file or a level on a server";
    runtime.block_on(remote.ok_or_else(|| io::Error::other(absent))?.blob(hash)).map_err(io::Error::other)
}
