//! Linking another level's assets, and taking its changes.

use anyhow::{Result, bail};
use setdress_model::{Kind, field};
use setdress_sdk::{
    Remote,
    api::{ChangeCounts, Code, LibraryStatus, LinkRequest, UnlinkRequest, UpdateRequest, WaitingUpdate},
};

use super::{
    Context,
    content::find_assets,
    editing::{answer_lines, held_lines, print_answer, require_landed},
    history::change_lines,
};
use crate::{
    output::{counted, message, or_line},
    source::state_until,
};

/// Bring in another level's assets as read-only copies that `update` keeps in step
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress link harbour kit                 # all of it, and what it gains later
  setdress link harbour kit Bench "Oak Wood" --follow"#)]
pub struct Link {
    level: String,
    /// The level that has the assets
    library: String,
    /// Each is a name, FOLDER/NAME or an id, and comes with all that it uses [default: all]
    #[arg(value_name = "ASSET")]
    assets: Vec<String>,
    /// Which kind the names mean [default: a prefab, else a mesh, material, texture or shader]
    #[arg(long, requires = "assets")]
    kind: Option<Kind>,
    /// The state of the library to link [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until, conflicts_with = "follow")]
    at: Option<String>,
    /// Take the library's updates automatically from now on
    #[arg(long)]
    follow: bool,
    /// Replace those that were made local, and all that they use, with the library's
    #[arg(long)]
    relink: bool,
}

impl Link {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (remote, library) =
            (context.connection.level(&self.level)?, context.connection.level(&self.library)?);
        let mut assets = None;
        if !self.assets.is_empty() {
            let (_, level) = library.level_at(self.at.as_deref()).await?;
            assets = Some(find_assets(&level, self.kind, &self.assets)?);
        }
        let linked = remote
            .link(&LinkRequest { library: self.library.clone(), assets, at: self.at, relink: self.relink })
            .await?;
        let ids = self.assets.iter().zip(&linked.assets).map(|(text, id)| format!("  {text} is {id}"));
        context.output.print(&linked, |linked| answer_lines(&linked.answer).into_iter().chain(ids))?;
        require_landed(&linked.answer)?;
        if linked.local > 0 {
            message(format!("Left {} local; --relink takes the library's.", counted(linked.local, "asset")));
        }
        if self.follow {
            remote.follow_library(&self.library, true).await?;
            return Ok(());
        }
        mention_updates(&remote).await
    }
}

pub async fn mention_updates(remote: &Remote) -> Result<()> {
    for library in remote.libraries().await?.iter().filter(|library| library.update.is_some()) {
        message(format!(
            "An update from {} waits; see `setdress update {} --dry-run`.",
            library.name,
            remote.name()
        ));
    }
    Ok(())
}

/// Take the changes of a level's libraries, as one revision
#[derive(clap::Args)]
pub struct Update {
    level: String,
    /// The one library to update from [default: all]
    library: Option<String>,
    /// The state of that library to take, which may be an earlier one [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until, requires = "library")]
    at: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Update {
    pub async fn run(self, context: &Context) -> Result<()> {
        let request = UpdateRequest { library: self.library, at: self.at, dry_run: self.dry_run };
        let updated = context.connection.level(&self.level)?.update_libraries(&request).await?;
        let (mut lines, libraries) = (Vec::new(), &updated.libraries);
        for library in libraries {
            match (&library.update, &updated.answer) {
                (Some(update), None) => {
                    lines.push(format!("{}: {}", library.name, state(library)));
                    if !update.objects.is_empty() {
                        lines.extend(change_lines(&update.objects, &update.names));
                    }
                    lines.extend(held_lines(&update.held, "would be held", ""));
                }
                (Some(update), Some(_)) => lines.push(format!("{}: {}", library.name, summary(update))),
                (None, _) => lines.push(format!("{}: {}", library.name, state(library))),
            }
        }
        lines = or_line(lines, &format!("{} links no library.", self.level));
        lines.extend(updated.answer.iter().flat_map(answer_lines));
        if updated.answer.iter().flat_map(|answer| &answer.held).any(|held| held.field == field::DELETED) {
            lines.push("Applying such a conflict deletes the piece here too, and leaves its placements empty. Dismiss it to keep \
                the piece, or first put another in its place with `setdress replace`.".to_owned());
        }
        context.output.print(&updated, |_| lines)?;
        let mut problems = libraries.iter().flat_map(|library| &library.problem);
        if let Some(problem) = problems.find(|problem| problem.code != Code::NotFound) {
            bail!("not every library was looked at: {problem}");
        }
        updated.answer.as_ref().map_or(Ok(()), require_landed)
    }
}

fn summary(update: &WaitingUpdate) -> String {
    let ChangeCounts { added, changed, deleted } = update.counts;
    let counts =
        [(changed, "changed"), (added, "added"), (deleted, "deleted"), (update.held.len(), "in conflict")];
    let parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if parts.is_empty() { "nothing that shows".to_owned() } else { parts.join(", ") }
}

fn state(library: &LibraryStatus) -> String {
    match (&library.problem, &library.update) {
        (Some(problem), _) => problem.to_string(),
        (None, Some(update)) => {
            format!("an update to revision {} waits ({})", update.revision, summary(update))
        }
        (None, None) => "up to date".to_owned(),
    }
}

/// List the libraries that a level links, and whether an update waits
#[derive(clap::Args)]
pub struct Libraries {
    level: String,
}

impl Libraries {
    pub async fn run(self, context: &Context) -> Result<()> {
        let row = |library: &LibraryStatus| {
            let following = match (&library.follower, &library.paused) {
                (None, _) => String::new(),
                (Some(follower), None) => format!("followed for {follower}"),
                (Some(_), Some(why)) => format!("following is paused: {why}"),
            };
            let assets = counted(library.assets, "asset") + if library.all { " (all)" } else { "" };
            [
                library.name.clone(),
                assets,
                format!("revision {}", library.revision),
                state(library),
                following,
            ]
        };
        let libraries = context.connection.level(&self.level)?.libraries().await?;
        context.output.print_table(&libraries, row, "It links no library.")
    }
}

/// Have a level take a library's updates automatically
#[derive(clap::Args)]
pub struct Follow {
    level: String,
    library: String,
    /// Let updates wait again
    #[arg(long)]
    stop: bool,
}

impl Follow {
    pub async fn run(self, context: &Context) -> Result<()> {
        let library =
            context.connection.level(&self.level)?.follow_library(&self.library, !self.stop).await?;
        let verb = if self.stop { "no longer follows" } else { "follows" };
        context.output.print_line(&library, format!("{} {verb} {}.", self.level, library.name))
    }
}

/// Make linked assets the level's own, so that they can be edited and get no more updates
#[derive(clap::Args)]
pub struct Unlink {
    level: String,
    library: String,
    /// Each is a name, FOLDER/NAME or an id. What they use stays linked [default: all, and the library itself]
    #[arg(value_name = "ASSET")]
    assets: Vec<String>,
    /// Which kind the names mean [default: a prefab, else a mesh, material, texture or shader]
    #[arg(long, requires = "assets")]
    kind: Option<Kind>,
}

impl Unlink {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let mut request = UnlinkRequest { library: Some(self.library.clone()), assets: Vec::new() };
        if !self.assets.is_empty() {
            let (libraries, (_, level)) = (remote.libraries().await?, remote.level_at(None).await?);
            let Some(library) =
                libraries.iter().find(|it| it.name == self.library || it.id.to_string() == self.library)
            else {
                bail!("{} links no library {:?}", self.level, self.library);
            };
            let linked = level.linked_assets().into_iter().filter(|(_, link)| link.through == library.id);
            let linked = linked.map(|(id, _)| (id, level.own_fields(id))).collect();
            request = UnlinkRequest { library: None, assets: find_assets(&linked, self.kind, &self.assets)? };
        }
        print_answer(context, &remote.unlink(&request).await?)
    }
}
