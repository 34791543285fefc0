//! Approvals.

use anyhow::{Context as _, Result, bail, ensure};
use setdress_sdk::{
    Remote,
    api::{Approval, ApprovalRequest, ApprovalsQuery},
};

use super::Context;
use crate::{
    output::{Progress, local_time},
    source::state_until,
};

/// Approve a state for shipping, check that it is approved, or withdraw an approval
#[derive(clap::Args)]
pub struct Approve {
    level: String,
    /// The state [default: the newest, or with --withdraw the newest that is approved]
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    at: Option<String>,
    /// The platform that it is cooked for [default: desktop]
    #[arg(long)]
    profile: Option<String>,
    /// A note to keep with the approval or its withdrawal
    #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
    note: String,
    /// List the approvals that stand instead
    #[arg(long, conflicts_with_all = ["at", "profile", "note"], group = "instead")]
    list: bool,
    /// For --list: also those that were withdrawn
    #[arg(long, requires = "list")]
    all: bool,
    /// For --list: only the newest, up to this many
    #[arg(long, value_name = "COUNT", requires = "list")]
    limit: Option<usize>,
    /// For --list: only those that are older than the one with this id, which --json shows
    #[arg(long, value_name = "ID", requires = "list")]
    before: Option<u64>,
    /// Fail unless the state is approved for the profile
    #[arg(long, conflicts_with = "note", group = "instead")]
    check: bool,
    /// Withdraw the state's approvals for the profile
    #[arg(long, group = "instead")]
    withdraw: bool,
}

fn row(approval: &Approval) -> [String; 6] {
    let Approval { revision, profile, content, author, time, note, withdrawn, purged, .. } = approval;
    let note = match withdrawn {
        Some(it) => format!("{note} [withdrawn by {} at {}] {}", it.author, local_time(it.time), it.note),
        None => note.clone(),
    };
    let note = match purged {
        Some(asset) => format!("{note} [{asset} was purged from it]"),
        None => note,
    };
    let note = note.trim().to_owned();
    [
        format!("revision {revision}"),
        profile.clone(),
        content.clone(),
        author.to_string(),
        local_time(*time),
        note,
    ]
}

/// Fails if the approved content can no longer be made, and must no longer ship.
pub fn require_whole(level: &str, approval: &Approval) -> Result<()> {
    let Approval { revision, profile, purged: Some(asset), .. } = approval else { return Ok(()) };
    bail!(
        "{asset} was purged after revision {revision} was approved. Approve it again without that: \
         setdress approve {level} --at {revision} --profile {profile}"
    )
}

fn lines(verb: &str, approvals: &[Approval]) -> Vec<String> {
    approvals.iter().map(|approval| format!("{verb} {}", row(approval).join("  ").trim_end())).collect()
}

impl Approve {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        if self.list {
            let query = ApprovalsQuery {
                withdrawn: self.all,
                before: self.before,
                limit: self.limit,
                ..ApprovalsQuery::default()
            };
            let approvals = remote.approvals_page(&query).await?;
            return context.output.print_table(&approvals, row, "No approvals.");
        } else if self.check {
            let approvals = self.current(&remote).await?;
            if let Some(latest) = approvals.last() {
                require_whole(&self.level, latest)?;
            }
            return context.output.print(&approvals, |all| lines("Approved", all));
        } else if self.withdraw {
            let mut withdrawn = Vec::new();
            for approval in self.current(&remote).await? {
                withdrawn.push(remote.withdraw_approval(approval.id, &self.note).await?);
            }
            return context.output.print(&withdrawn, |all| lines("Withdrew", all));
        }
        let request = ApprovalRequest { at: self.at, profile: self.profile, note: self.note };
        let approval =
            Progress::during("Waiting for the worker to cook it", remote.approve(&request)).await?;
        context.output.print(&approval, |approval| lines("Approved", std::slice::from_ref(approval)))
    }

    /// The approvals of the state and the profile that the options name. There is at least one.
    async fn current(&self, remote: &Remote) -> Result<Vec<Approval>> {
        let (level, profile) = (&self.level, self.profile.as_deref().unwrap_or("desktop"));
        let named = remote.info(self.at.as_deref()).await?.revision;
        let query = ApprovalsQuery {
            profile: Some(profile.to_owned()),
            around: Some(named),
            ..ApprovalsQuery::default()
        };
        let mut approvals = remote.approvals_page(&query).await?;
        let last = approvals.iter().map(|approval| approval.revision).max();
        let last = last.with_context(|| format!("no revision of {level} is approved for {profile}"))?;
        let revision = if self.at.is_none() && self.withdraw { last } else { named };
        approvals.retain(|approval| approval.revision == revision);
        ensure!(
            !approvals.is_empty(),
            "revision {revision} of {level} is not approved for {profile}; the newest that is approved is {last}"
        );
        Ok(approvals)
    }
}
