//! Comments and approvals.

use anyhow::Result;
use setdress_sdk::api::{Approval, ApprovalRequest, NewThread, Thread, ThreadUpdate, Viewpoint};

use super::Context;
use crate::{
    output::{Progress, local_time, table},
    source::{find_optional, state_until},
};

/// Start or answer a thread of comments, or list the open ones
#[derive(clap::Args)]
pub struct Comment {
    level: String,
    /// What to say
    text: Option<String>,
    /// Pin a new thread to this object
    #[arg(long, value_name = "OBJECT", requires = "text", conflicts_with = "thread")]
    object: Option<String>,
    /// Pin a new thread to this point
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true, requires = "text", conflicts_with = "thread")]
    point: Option<[f32; 3]>,
    /// Where a new thread is seen from, and the point that is looked at
    #[arg(long, value_name = "X,Y,Z,X,Y,Z", value_parser = numbers::<6>, allow_hyphen_values = true, requires = "text", conflicts_with = "thread")]
    view: Option<[f32; 6]>,
    /// The state that a new thread is about [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until, requires = "text", conflicts_with = "thread")]
    at: Option<String>,
    /// The thread to answer, resolve or show
    #[arg(long, value_name = "NUMBER")]
    thread: Option<u64>,
    /// Mark the thread as resolved
    #[arg(long, requires = "thread", conflicts_with = "reopen")]
    resolve: bool,
    /// Open a resolved thread again
    #[arg(long, requires = "thread")]
    reopen: bool,
    /// List resolved threads too
    #[arg(long, conflicts_with_all = ["text", "thread"])]
    all: bool,
}

fn numbers<const N: usize>(text: &str) -> Result<[f32; N], String> {
    let parts = text
        .trim_matches(['[', ']', '(', ')', ' '])
        .split(',')
        .map(|part| part.trim().parse().ok().filter(|it: &f32| it.is_finite()));
    parts
        .collect::<Option<Vec<_>>>()
        .and_then(|parts| parts.try_into().ok())
        .ok_or_else(|| format!("give {N} numbers, with commas between"))
}

fn thread_lines(thread: &Thread) -> Vec<String> {
    let pins =
        [thread.object.map(|id| format!(", on {id}")), thread.point.map(|point| format!(", at {point:?}"))];
    let resolved = thread.resolved_by.as_ref().map(|name| format!(", resolved by {name}"));
    let notes: String = pins.into_iter().chain([resolved]).flatten().collect();
    let comments = thread.comments.iter().flat_map(|comment| {
        let lines = comment.text.lines().map(|line| format!("    {line}"));
        [format!("  {}, {}", comment.author, local_time(comment.time))].into_iter().chain(lines)
    });
    [format!("Thread {}, about revision {}{notes}", thread.id, thread.revision)]
        .into_iter()
        .chain(comments)
        .collect()
}

impl Comment {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let resolved = (self.resolve || self.reopen).then_some(self.resolve);
        let thread = match (self.thread, self.text) {
            (Some(thread), text) if text.is_some() || resolved.is_some() => {
                remote.update_thread(thread, &ThreadUpdate { text, resolved }).await?
            }
            (None, Some(text)) => {
                let object = find_optional(&remote, self.object.as_ref()).await?;
                let camera = self.view.map(|[x, y, z, target @ ..]| Viewpoint {
                    position: [x, y, z],
                    target,
                    field_of_view: None,
                });
                remote.comment(&NewThread { text, object, point: self.point, camera, at: self.at }).await?
            }
            (wanted, _) => {
                let mut threads = remote.threads().await?;
                threads.retain(|thread| {
                    wanted.map_or(self.all || thread.resolved_by.is_none(), |id| id == thread.id)
                });
                let none = threads.is_empty().then(|| "No such threads.".to_owned());
                return context.output.print(&threads, |threads| {
                    threads.iter().flat_map(thread_lines).chain(none).collect::<Vec<_>>()
                });
            }
        };
        context.output.print(&thread, thread_lines)
    }
}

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
            return context
                .output
                .print(&remote.approvals().await?, |all| table(all.iter().map(row), "No approvals."));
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
