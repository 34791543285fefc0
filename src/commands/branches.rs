//! Tags, branches and merges.

use anyhow::Result;
use setdress_sdk::api;

use super::{
    Context,
    editing::{answer_lines, held_lines, require_landed},
    history::change_lines,
};
use crate::{
    output::{counted, local_time},
    source::state_until,
};

/// Name a state, or list the tags
#[derive(clap::Args)]
pub struct Tag {
    level: String,
    name: Option<String>,
    /// The state to name [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until, requires = "name")]
    at: Option<String>,
    /// List only the newest tags, up to this many
    #[arg(long, value_name = "COUNT", conflicts_with = "name")]
    limit: Option<usize>,
    /// List only the tags that are older than this one
    #[arg(long, value_name = "TAG", conflicts_with = "name")]
    before: Option<String>,
}

impl Tag {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let row = |tag: &api::Tag| {
            let revision = format!("revision {}", tag.revision);
            [tag.name.clone(), revision, tag.author.to_string(), local_time(tag.time)]
        };
        let Some(name) = self.name else {
            let tags = remote
                .tags_page(&api::TagsQuery { since: None, before: self.before, limit: self.limit })
                .await?;
            return context.output.print_table(&tags, row, "No tags.");
        };
        context.output.print(&remote.tag(&name, self.at.as_deref()).await?, |tag| [row(tag).join("  ")])
    }
}

/// Fork a level as a new one
#[derive(clap::Args)]
pub struct Branch {
    level: String,
    /// The new level's name
    name: String,
    /// The state to fork at [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    at: Option<String>,
}

impl Branch {
    pub async fn run(self, context: &Context) -> Result<()> {
        let branch = context.connection.level(&self.level)?.branch(&self.name, self.at.as_deref()).await?;
        let revision = branch.fork.map_or(0, |fork| fork.revision);
        context
            .output
            .print_line(&branch, format!("Made {} from {} at revision {revision}.", branch.name, self.level))
    }
}

/// Merge a branch into a level. Clashes become your conflicts
#[derive(clap::Args)]
pub struct Merge {
    /// The level that takes the changes
    level: String,
    /// The level that they come from
    branch: String,
    /// The last state of the branch to take [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    at: Option<String>,
    /// The outcome that --dry-run printed. It fails if the merge would now do anything else
    #[arg(long)]
    outcome: Option<String>,
    /// Show what would change and clash, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Merge {
    pub async fn run(self, context: &Context) -> Result<()> {
        let request = api::MergeRequest {
            from: self.branch,
            at: self.at,
            outcome: self.outcome,
            dry_run: self.dry_run,
        };
        let merge = context.connection.level(&self.level)?.merge_with(&request).await?;
        if !self.dry_run {
            context.output.print(&merge, |merge| answer_lines(&merge.answer))?;
            return require_landed(&merge.answer);
        }
        let mut lines = change_lines(&merge.objects, &Default::default());
        lines.extend(held_lines(&merge.answer.held, "would clash", ""));
        lines.push(format!(
            "The merge would change {}. For just this, add --at {} --outcome {}.",
            counted(merge.changed, "object"),
            merge.source,
            merge.outcome
        ));
        context.output.print(&merge, |_| lines)
    }
}
