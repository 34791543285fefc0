//! Checking packs as a game would mount them.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context as _, Result};
use serde::Serialize;
use setdress_model::shown_path;
use setdress_pack::{Id, Mounts, Pack, PackError};
use setdress_sdk::api::{Approval, ApprovalsQuery};

use super::{Context, approvals::require_whole};
use crate::{
    files,
    output::{Progress, counted, local_time},
};

/// Mount a pack and its patches in order, and check every hash, reference and shader
#[derive(clap::Args)]
pub struct Verify {
    #[arg(required = true, value_name = "FILE.pack")]
    packs: Vec<PathBuf>,
    /// Also fail unless they add up to a revision of this level that was approved
    #[arg(long, value_name = "LEVEL")]
    approved: Option<String>,
}

#[derive(Serialize)]
struct VerifyReport {
    /// A hash of what the mounted level is: the same for a full cook as for a base and its patches.
    content: Id,
    profile: String,
    shader_formats: Vec<&'static str>,
    /// How many the mounted level has of each kind.
    entries: BTreeMap<&'static str, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<Approval>,
}

impl Verify {
    pub async fn run(self, context: &Context) -> Result<()> {
        let progress = Progress::new("Verifying");
        let mounts = mount(&self.packs, Pack::verify)?;
        let level = mounts.level();
        level.verify()?;
        drop(progress);

        let (settings, mut entries) = (level.settings()?, BTreeMap::new());
        for (key, _) in level.entries() {
            *entries.entry(key.kind.name()).or_default() += 1;
        }
        let shader_formats = settings.shader_formats.iter().map(|format| format.name()).collect();
        let (content, mut approval) = (level.content(), None);
        if let Some(name) = &self.approved {
            let query = ApprovalsQuery {
                content: Some(content.to_string()),
                limit: Some(1),
                ..ApprovalsQuery::default()
            };
            let found = context.connection.level(name)?.approvals_page(&query).await?.pop();
            let found = found.with_context(|| format!("no approval of {name} is for content {content}"))?;
            require_whole(name, &found)?;
            approval = Some(found);
        }
        let report = VerifyReport { content, profile: settings.profile, shader_formats, entries, approval };
        context.output.print(&report, |VerifyReport { profile, approval, .. }| {
            let approved = approval.as_ref().map(|Approval { revision, author, time, .. }| {
                format!("It is revision {revision}, which {author} approved at {}.", local_time(*time))
            });
            let packs = counted(self.packs.len(), "pack");
            [format!("Verified {packs} for {profile}: content {content}.")].into_iter().chain(approved)
        })
    }
}

/// Mounts the packs at `paths`, each once it has passed `check`. An error names the file.
pub fn mount(paths: &[PathBuf], check: fn(&Pack) -> Result<(), PackError>) -> Result<Mounts> {
    let mut mounts = Mounts::default();
    for path in paths {
        let mounted = Pack::from_bytes(files::read(path)?)
            .and_then(|pack| check(&pack).and_then(|()| mounts.mount(&pack)));
        mounted.with_context(|| shown_path(path))?;
    }
    Ok(mounts)
}
