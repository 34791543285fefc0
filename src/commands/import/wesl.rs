//! Importing a surface shader, once or whenever its files change.

mod base;

use std::{fs, io, path::Path, time::Duration};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde::Serialize;
use setdress_cook::shader_object;
use setdress_model::{Delta, Id, Kind, Level, Object, Seen, Write};
use setdress_sdk::{Remote, api::Code};
use setdress_shader::ShaderSource;

use self::base::Standing;
use super::Import;
use crate::{
    commands::{Context, stop_signal},
    output::{Progress, message},
};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Serialize)]
struct Report {
    shader: Id,
    name: String,
    revision: u64,
    changed: bool,
    modules: Vec<String>,
}

pub fn is_shader(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wesl"))
}

/// A shader's file and the modules that it imports from its folder.
pub fn read(file: &Path) -> Result<ShaderSource> {
    let text = |path: &Path| {
        let bytes = fs::read(path)?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            _ => Err(io::Error::other(format!("{} is not UTF-8", path.display()))),
        }
    };
    let module = |name: &str| match text(&file.with_file_name(name)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => read.map(Some),
    };
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    (text(file).and_then(|text| ShaderSource::gather(&name, text, module)))
        .with_context(|| format!("cannot read {}", file.display()))
}

impl Import {
    pub(super) async fn run_for_shader(&self, context: &Context) -> Result<()> {
        let places = self.under.is_some() || self.as_prefab.is_some() || self.separate;
        ensure!(
            !places && !self.prune,
            "a shader takes only --level, --base, --watch, --dry-run and --label"
        );
        let (remote, source) = (context.connection.level(&self.level)?, read(&self.file)?);
        if !self.watch {
            return self.import_shader(context, &remote, source).await;
        }
        let stop = stop_signal()?;
        message(format_args!("Watching {}. Ctrl+C stops.", self.file.display()));
        tokio::select! { () = stop => Ok(()), failure = self.watch_shader(context, &remote) => failure }
    }

    /// Goes on through errors in the shader and through the server's absences, and says each once.
    async fn watch_shader(&self, context: &Context, remote: &Remote) -> Result<()> {
        let (mut imported, mut seen, mut said) = (None, None, None);
        loop {
            let source = read(&self.file);
            // An editor may save in several steps, so the files must have stood still for a moment.
            let before = std::mem::replace(&mut seen, source.as_ref().ok().cloned());
            let outcome = match source {
                Ok(source) if seen == before && seen != imported => {
                    said = said.filter(|_| imported.is_none());
                    imported = seen.clone();
                    self.import_shader(context, remote, source).await
                }
                other => other.map(drop),
            };
            if let Err(error) = outcome {
                match error.downcast_ref::<setdress_sdk::Error>() {
                    Some(refusal) if !refusal.is_transient() => return Err(error),
                    Some(_) => imported = None,
                    None => {}
                }
                let text = format!("error: {error:#}");
                if said.replace(text.clone()).as_ref() != Some(&text) {
                    message(text);
                }
            }
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }

    async fn import_shader(&self, context: &Context, remote: &Remote, source: ShaderSource) -> Result<()> {
        let progress = Progress::new("Compiling");
        let (mut revision, level) = match remote.level_at(None).await {
            Err(error) if error.code() == Some(Code::NotFound) => (None, Level::default()),
            found => found.map(|(revision, level)| (Some(revision), level))?,
        };
        let (name, modules) = (source.name.clone(), source.modules.keys().cloned().collect());
        let known = level.of_kind(Kind::Shader).into_iter().find(|(_, shader)| shader.name() == name);
        let (id, before) =
            known.map_or_else(|| (Id::random(), Object::default()), |(id, it)| (id, it.clone()));
        let (after, error) =
            shader_object(&level, id, source).map_err(|why| anyhow!("{}: {why}", self.file.display()))?;
        if let Some(error) = error.as_ref().filter(|_| before.is_empty() || self.dry_run) {
            bail!("{error}");
        }
        let mut delta = Delta::between(id, &before, &after);
        let standing = match revision.filter(|_| delta.is_some() && !before.is_empty()) {
            Some(revision) => {
                let caller = context.connection.client()?.me().await?.name;
                let base = match &self.base {
                    Some(state) => state.clone(),
                    None => base::revision(remote, id, &caller, revision).await?.to_string(),
                };
                let base = remote.level_at(Some(&base)).await?.1;
                Standing::of(&base.object(id).cloned().unwrap_or_default(), &before, &after)
            }
            None => Standing::Ahead,
        };
        delta = delta.filter(|_| standing != Standing::Behind);
        let clash = format!(
            "someone has changed the shader {name} in ways that this file lacks. To replace it anyway, give --base {}",
            revision.unwrap_or_default()
        );
        ensure!(standing != Standing::Diverged || !self.dry_run, "{clash}");
        if let Some(delta) = delta.as_ref().filter(|_| !self.dry_run) {
            let label = self.label.clone().unwrap_or_else(|| format!("Import {name}.wesl"));
            revision = Some(match revision {
                None => remote.create(&label, &[(id, after)].into_iter().collect()).await?.revision,
                Some(_) => {
                    let mut writes: Vec<_> = Write::of(delta).collect();
                    if standing == Standing::Diverged {
                        writes.iter_mut().for_each(|write| write.seen = Seen::Stale);
                    }
                    let answer = remote.submit(&label, writes).await?;
                    ensure!(
                        standing != Standing::Diverged,
                        "{clash}\nYour version is held: see `setdress conflicts`."
                    );
                    ensure!(answer.held.is_empty(), "some of {name}.wesl was held: see `setdress conflicts`");
                    answer.revision
                }
            });
        }
        drop(progress);
        let revision = revision.unwrap_or_default();
        if let Some(error) = error.filter(|_| standing != Standing::Behind) {
            bail!(
                "revision {revision}: {error}\nUntil this is fixed, previews show the last good version and cooks fail."
            );
        }
        context.output.print(
            &Report { shader: id, name, revision, changed: delta.is_some(), modules },
            |report| {
                let outcome = match (report.changed, self.dry_run) {
                    _ if standing == Standing::Behind => {
                        "is newer than this file, which brings no change".to_owned()
                    }
                    (false, _) => "is unchanged".to_owned(),
                    (true, true) => "compiles, and would be imported".to_owned(),
                    (true, false) => format!("is in revision {revision}"),
                };
                [format!("The shader {} ({id}) {outcome}.", report.name)]
            },
        )
    }
}
