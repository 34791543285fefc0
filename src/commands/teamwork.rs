//! Conflicts, locks and presence.

use anyhow::{Result, bail};
use setdress_model::{Id, field};
use setdress_sdk::{
    Remote,
    api::{Conflict, LockInfo, LockRequest, Peer, Selection, UnlockRequest},
};

use super::{Context, editing::print_answer};
use crate::{
    output::{counted, local_time, message, or_line, shown, table},
    source::{find_each, level_for},
};

/// List the writes that were held, or apply or dismiss yours
#[derive(clap::Args)]
pub struct Conflicts {
    level: String,
    /// Write these over what stands: numbers, "all", or "r42" for all from one revision
    #[arg(long, value_name = "WHICH", num_args = 1.., conflicts_with = "dismiss")]
    apply: Vec<String>,
    /// Drop these, chosen in the same way
    #[arg(long, value_name = "WHICH", num_args = 1..)]
    dismiss: Vec<String>,
}

fn selection(words: &[String]) -> Result<Selection> {
    let mut selection = Selection::default();
    for word in words {
        match (word.as_str(), word.parse(), word.strip_prefix('r').map(str::parse)) {
            ("all", ..) => selection.all = true,
            (_, Ok(id), _) => selection.ids.push(id),
            (_, _, Some(Ok(revision))) if selection.revision.is_none() => selection.revision = Some(revision),
            _ => {
                bail!("{word:?} chooses no conflict; give numbers, \"all\", or one revision such as \"r42\"")
            }
        }
    }
    Ok(selection)
}

fn conflict_lines(conflicts: &[Conflict]) -> Vec<String> {
    let mut lines = Vec::new();
    for edit in conflicts.chunk_by(|a, b| a.revision == b.revision) {
        lines.push(format!("r{} by {}: {}", edit[0].revision, edit[0].author, edit[0].label));
        for it in edit {
            lines.push(format!("  {}  {} of {}: {}", it.id, it.field, it.name, it.detail));
            lines.push(format!("       mine   {}", shown(it.value.as_ref())));
            lines.push(format!("       theirs {}", shown(it.theirs.as_ref())));
        }
    }
    or_line(lines, "No conflicts.")
}

impl Conflicts {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        if !self.apply.is_empty() {
            let answer = remote.apply_conflicts(&selection(&self.apply)?).await?;
            return print_answer(context, &answer);
        } else if !self.dismiss.is_empty() {
            let dismissed = remote.dismiss_conflicts(&selection(&self.dismiss)?).await?;
            return context
                .output
                .print_line(&dismissed, format!("Dismissed {}.", counted(dismissed.len(), "conflict")));
        }
        for notice in remote.notices().await? {
            message(format_args!("note: {}", notice.text.escape_debug()));
        }
        context.output.print(&remote.conflicts().await?, |conflicts| conflict_lines(conflicts))
    }
}

fn print_locks(context: &Context, locks: &[LockInfo]) -> Result<()> {
    let row = |lock: &LockInfo| {
        let what = if lock.subtree { format!("{} and all below it", lock.name) } else { lock.name.clone() };
        let until = format!("until {}", local_time(lock.expires));
        [lock.object.to_string(), what, lock.holder.to_string(), until]
    };
    context.output.print_table(locks, row, "No locks.")
}

/// Lock objects against others' edits, or list the locks
#[derive(clap::Args)]
pub struct Lock {
    level: String,
    #[arg(value_name = "OBJECT")]
    objects: Vec<String>,
    /// Lock all below them too
    #[arg(long, requires = "objects")]
    subtree: bool,
    /// How long, such as "90s" or "2h" [default: 15m]
    #[arg(long = "for", value_name = "LENGTH", requires = "objects")]
    length: Option<jiff::SignedDuration>,
}

impl Lock {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        if self.objects.is_empty() {
            return print_locks(context, &remote.locks().await?);
        }
        let seconds = self.length.map(|length| length.as_secs().try_into().unwrap_or(0));
        let objects = with_terrains(&remote, &self.objects).await?;
        let request = LockRequest { objects, subtree: self.subtree, seconds };
        print_locks(context, &remote.lock(&request).await?)
    }
}

/// The objects that these texts mean. Whoever names a terrain's node means its ground too.
async fn with_terrains(remote: &Remote, texts: &[String]) -> Result<Vec<Id>> {
    let level = level_for(remote, texts).await?;
    let ids = find_each(&level, texts)?;
    let terrains =
        ids.iter().filter_map(|id| level.get(*id)?.id(&field::TERRAIN)).filter(|id| level.is_live(*id));
    Ok(ids.iter().copied().chain(terrains).collect())
}

/// Release locks: all of yours, unless objects are named
#[derive(clap::Args)]
pub struct Unlock {
    level: String,
    #[arg(value_name = "OBJECT")]
    objects: Vec<String>,
    /// As an owner, break someone else's lock
    #[arg(long, requires = "objects")]
    force: bool,
}

impl Unlock {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let request =
            UnlockRequest { objects: with_terrains(&remote, &self.objects).await?, force: self.force };
        print_locks(context, &remote.unlock(&request).await?)
    }
}

/// Show who is in a level
#[derive(clap::Args)]
pub struct Who {
    level: String,
}

impl Who {
    pub async fn run(self, context: &Context) -> Result<()> {
        let row = |peer: &Peer| {
            let it = peer.presence.as_ref()?;
            let camera = it.camera.map_or_else(String::new, |camera| format!("at {:.1?}", camera.position));
            let (selected, dragged) =
                (format!("{} selected", it.selection.len()), format!("{} dragged", it.drags.len()));
            Some([it.name.clone(), it.color.clone(), selected, dragged, camera])
        };
        let peers = context.connection.level(&self.level)?.peers().await?;
        context.output.print(&peers, |peers| table(peers.iter().filter_map(row), "Nobody is here."))
    }
}
