//! Comments.

use anyhow::Result;
use setdress_sdk::api::{NewThread, Thread, ThreadQuery, ThreadUpdate, Viewpoint};

use super::{Context, numbers};
use crate::{
    output::{local_time, or_line},
    source::{find_optional, state_until},
};

/// Start or answer a thread of comments, or list the open ones
#[derive(clap::Args)]
pub struct Comment {
    level: String,
    /// What to say. @NAME puts it in that account's inbox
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
    /// List only the newest threads, up to this many
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["text", "thread"])]
    limit: Option<usize>,
    /// List only the threads before this one
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["text", "thread"])]
    before: Option<u64>,
}

fn thread_lines(thread: &Thread) -> Vec<String> {
    let object = thread.object.map(|id| format!(", on {id}")).unwrap_or_default();
    let point = thread.point.map(|point| format!(", at {point:?}")).unwrap_or_default();
    let resolved =
        thread.resolved_by.as_ref().map(|name| format!(", resolved by {name}")).unwrap_or_default();
    let mut lines =
        vec![format!("Thread {}, about revision {}{object}{point}{resolved}", thread.id, thread.revision)];
    for comment in &thread.comments {
        lines.push(format!("  {}, {}", comment.author, local_time(comment.time)));
        lines.extend(comment.text.lines().map(|line| format!("    {line}")));
    }
    lines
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
                let query = match wanted {
                    Some(id) => ThreadQuery { resolved: None, before: id.checked_add(1), limit: Some(1) },
                    None => ThreadQuery {
                        resolved: (!self.all).then_some(false),
                        before: self.before,
                        limit: self.limit,
                    },
                };
                let mut threads = remote.threads_page(&query).await?;
                threads.retain(|thread| wanted.is_none_or(|id| id == thread.id));
                let lines = threads.iter().flat_map(thread_lines).collect();
                return context.output.print(&threads, |_| or_line(lines, "No such threads."));
            }
        };
        context.output.print(&thread, thread_lines)
    }
}
