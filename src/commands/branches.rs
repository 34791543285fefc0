//! Tags, branches and merges.

use anyhow::Result;
use setdress_sdk::api;

use super::{
    Context,
    editing::{answer_lines, listed},
    history::change_lines,
};
use crate::{
    output::{counted, local_time, table},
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
}

impl Tag {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let row = |tag: &api::Tag| {
            [
                tag.name.clone(),
                format!("revision {}", tag.revision),
                tag.author.to_string(),
                local_time(tag.time),
            ]
        };
        match self.name {
            Some(name) => context
                .output
                .print(&remote.tag(&name, self.at.as_deref()).await?, |tag| [row(tag).join("  ")]),
            None => {
                context.output.print(&remote.tags().await?, |tags| table(tags.iter().map(row), "No tags."))
            }
        }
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
        context.output.print(&branch, |branch| {
            [format!("Made {} from {} at revision {revision}.", branch.name, self.level)]
        })
    }
}

/// Merge a branch into a level, field by field. Clashes become your conflicts
#[derive(clap::Args)]
pub struct Merge {
    /// The level that takes the changes
    level: String,
    /// The level that they come from
    branch: String,
    /// Show what would change and clash, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Merge {
    pub async fn run(self, context: &Context) -> Result<()> {
        let merge = context.connection.level(&self.level)?.merge(&self.branch, self.dry_run).await?;
        context.output.print(&merge, |merge| match self.dry_run {
            true => {
                let summary = format!("The merge would change {}.", counted(merge.changed, "object"));
                [change_lines(&merge.objects), listed(&merge.answer.held, "would clash", ""), vec![summary]]
                    .concat()
            }
            false => answer_lines(&merge.answer),
        })
    }
}
