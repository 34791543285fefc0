//! Renaming, archiving and deleting levels, removing tags, and purging assets.

use anyhow::{Result, bail};
use indicatif::HumanBytes;
use setdress_model::{Id, Kind, Level};
use setdress_sdk::api::{PurgeReport, PurgeRequest};

use super::Context;
use crate::{
    files,
    output::{Progress, counted},
    source::find_object,
};

/// Give a level or a branch another name
///
/// Those who have it open carry on, and tokens and plugins that are limited to it go with it.
#[derive(clap::Args)]
pub struct Rename {
    level: String,
    name: String,
}

impl Rename {
    pub async fn run(self, context: &Context) -> Result<()> {
        let info = context.connection.level(&self.level)?.rename(&self.name).await?;
        context.output.print_line(&info, format!("Renamed {} to {}.", self.level, info.name))
    }
}

/// Take a level or a branch out of the list, and let it only be read
#[derive(clap::Args)]
pub struct Archive {
    level: String,
}

impl Archive {
    pub async fn run(self, context: &Context) -> Result<()> {
        let info = context.connection.level(&self.level)?.archive().await?;
        context
            .output
            .print_line(&info, format!("Archived {0}. `setdress unarchive {0}` restores it.", info.name))
    }
}

/// Restore an archived level
#[derive(clap::Args)]
pub struct Unarchive {
    level: String,
}

impl Unarchive {
    pub async fn run(self, context: &Context) -> Result<()> {
        let info = context.connection.level(&self.level)?.unarchive().await?;
        context.output.print_line(&info, format!("Restored {}.", info.name))
    }
}

/// Let a level change only by approved merges
#[derive(clap::Args)]
pub struct Protect {
    level: String,
    /// Let it be edited again
    #[arg(long)]
    off: bool,
}

impl Protect {
    pub async fn run(self, context: &Context) -> Result<()> {
        let info = context.connection.level(&self.level)?.set_protected(!self.off).await?;
        let state =
            if info.protected { "now changes only by approved merges" } else { "can be edited again" };
        context.output.print_line(&info, format!("{} {state}.", info.name))
    }
}

/// Delete an archived level and all of its history, for good
#[derive(clap::Args)]
pub struct Delete {
    level: String,
    /// Delete it. Without this, the command says what would go
    #[arg(long)]
    yes: bool,
}

impl Delete {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        if !self.yes {
            let info = remote.info(None).await?;
            let levels = remote.client().all_levels().await?;
            let branches =
                levels.iter().filter(|it| it.fork.is_some_and(|fork| fork.level == info.id)).count();
            let stay = match branches {
                0 => String::new(),
                count => {
                    format!(" Its {} would stay, and could no longer be merged.", counted(count, "branch"))
                }
            };
            let archive = if info.archived { "" } else { "archive it, and then " };
            bail!(
                "this would delete {} for good, with its {}, tags, comments and approvals.{stay} To do so, {archive}add --yes",
                info.name,
                counted(info.revision as usize, "revision")
            );
        }
        let info = remote.delete(&self.level).await?;
        context.output.print_line(&info, format!("Deleted {}.", info.name))
    }
}

/// Remove a tag
#[derive(clap::Args)]
pub struct Untag {
    level: String,
    tag: String,
}

impl Untag {
    pub async fn run(self, context: &Context) -> Result<()> {
        let tag = context.connection.level(&self.level)?.remove_tag(&self.tag).await?;
        context
            .output
            .print_line(&tag, format!("Removed the tag {} from revision {}.", tag.name, tag.revision))
    }
}

/// Erase an asset's data from all the history of a level and its related branches
#[derive(clap::Args)]
pub struct Purge {
    level: String,
    /// A mesh, texture, shader, animation, skin or terrain, by name or id. It may be a deleted one
    asset: String,
    /// Erase it, which cannot be undone. Without this, the command shows what it would touch
    #[arg(long)]
    yes: bool,
    /// The scope that was shown: erase it from just those levels and assets, unrelated levels too
    #[arg(long, requires = "yes")]
    scope: Option<Id>,
}

impl Purge {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let asset = find_asset(&remote.level_at(None).await?.1, &self.asset)?;
        let request = PurgeRequest { asset, confirm: self.yes, scope: self.scope };
        let doing = if self.yes { "Purging" } else { "Searching history" };
        let report = Progress::during(doing, remote.purge(&request)).await?;
        if self.yes
            && let Some(purge) = remote.client().latest_purge().await?
            && let Some(cache) = files::cook_cache(None)
        {
            cache.clear_for(purge)?;
        }
        context.output.print(&report, describe)
    }
}

/// A mesh often has the name of its node, and a deleted asset that of the one which took its place. So nodes come
/// last, and no asset is ever preferred to its namesake.
fn find_asset(level: &Level, text: &str) -> Result<Id> {
    let named =
        level.all().filter(|(_, object)| object.name() == text && object.kind().is_some_and(Kind::has_data));
    let mut named: Vec<Id> = named.map(|(id, _)| id).collect();
    named.sort_unstable();
    match named[..] {
        [] => find_object(level, text),
        [asset] => Ok(asset),
        _ => {
            let describe = |id: &Id| {
                let deleted = if level.is_live(*id) { "" } else { "deleted " };
                format!("{id} ({deleted}{})", level.kind(*id).map_or("object", Kind::name))
            };
            bail!(
                "{} are called {text:?}; give an id: {}",
                counted(named.len(), "asset"),
                Vec::from_iter(named.iter().map(describe)).join(", ")
            )
        }
    }
}

fn describe(report: &PurgeReport) -> Vec<String> {
    let (title, scope, kept_in) = (&report.title, report.scope, report.kept_in.join(", "));
    if report.levels.is_empty() {
        return vec![match report.is_done {
            true => format!("Finished the interrupted purge of {title}."),
            false => format!("A purge of {title} was interrupted. Add --yes to finish it."),
        }];
    }
    let verb = if report.is_done { "Purged" } else { "This would purge" };
    let (files, size) = (counted(report.files, "file"), HumanBytes(report.bytes));
    let mut lines = vec![format!("{verb} {title} ({files}, {size}) from:")];
    for level in &report.levels {
        let only = if report.kept_in.contains(&level.name) { " (unrelated: only with --scope)" } else { "" };
        lines.push(format!("  {}, from revision {} on{only}", level.name, level.since));
        lines
            .extend(level.shared_with.iter().map(|other| format!("    with {other}, which shares its data")));
        let approval = |revision| {
            format!("    with the approval of revision {revision}, which no longer cooks the same")
        };
        lines.extend(level.approvals.iter().map(approval));
    }
    lines.extend(
        report.module_users.iter().map(|user| format!("A module stays in {user}, which imports it too.")),
    );
    if report.is_done {
        if !kept_in.is_empty() {
            lines.push(format!(
                "The same data stays in these unrelated levels until you purge it there: {kept_in}."
            ));
        }
        lines.push("Earlier backups, exports and packs still have it.".to_owned());
    } else {
        lines.push(format!(
            "Nothing has changed. To erase just this, which cannot be undone, add --yes --scope {scope}"
        ));
        if !kept_in.is_empty() {
            lines.push(format!("With --yes alone, the data stays in {kept_in}."));
        }
    }
    lines
}
