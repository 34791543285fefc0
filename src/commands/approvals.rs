//! Approvals.

use anyhow::Result;
use setdress_sdk::api::{Approval, ApprovalRequest};

use super::Context;
use crate::{
    output::{Progress, local_time},
    source::state_until,
};

/// Approve a state for shipping, with the hash of what it cooks to
#[derive(clap::Args)]
pub struct Approve {
    level: String,
    /// The state to approve [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    at: Option<String>,
    /// The platform that it is cooked for [default: desktop]
    #[arg(long)]
    profile: Option<String>,
    /// A note to keep with the approval
    #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
    note: String,
    /// List the approvals instead
    #[arg(long, conflicts_with_all = ["at", "profile", "note"])]
    list: bool,
}

impl Approve {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let row = |it: &Approval| {
            [
                format!("revision {}", it.revision),
                it.profile.clone(),
                it.content.clone(),
                it.author.to_string(),
                local_time(it.time),
                it.note.clone(),
            ]
        };
        if self.list {
            return context.output.print_table(&remote.approvals().await?, row, "No approvals.");
        }
        let progress = Progress::new("Waiting for the worker to cook it");
        let approval =
            remote.approve(&ApprovalRequest { at: self.at, profile: self.profile, note: self.note }).await?;
        drop(progress);
        context
            .output
            .print(&approval, |approval| [format!("Approved {}", row(approval).join("  ").trim_end())])
    }
}
