//! The inbox.

use anyhow::Result;
use setdress_sdk::api::{InboxItem, InboxQuery, MarkRead};

use super::Context;
use crate::output::{counted, local_time, message, or_line};

/// Show what waits for you in every level: mentions, replies, review requests, conflicts and deleted work
#[derive(clap::Args)]
pub struct Inbox {
    /// Show what you have read too
    #[arg(long)]
    all: bool,
    /// Show the newest items, up to this many
    #[arg(long, value_name = "COUNT", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Show the items before this one
    #[arg(long, value_name = "NUMBER")]
    before: Option<u64>,
    /// Mark these items as read or, with no number, those that are shown
    #[arg(long, value_name = "NUMBER", num_args = 0..)]
    read: Option<Vec<u64>>,
}

fn item_lines(item: &InboxItem, server: &str) -> Vec<String> {
    let InboxItem { id, unread, mentioned, activity } = item;
    let (mark, why) = (if *unread { "*" } else { " " }, if *mentioned { ", and mentioned you" } else { "" });
    let heading =
        format!("{mark} {id}  {}  {}: {}{why}", local_time(activity.time), activity.level, activity.summary);
    let text = activity.what.request().map_or(activity.what.note(), |news| &news.text);
    let text = text.lines().map(|line| format!("      {line}"));
    [heading].into_iter().chain(text).chain([format!("    {server}/{}", activity.link)]).collect()
}

impl Inbox {
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.connection.client()?;
        if let Some(ids) = self.read.clone().filter(|ids| !ids.is_empty()) {
            let marked = client.mark_read(&MarkRead { ids, up_to: None }).await?;
            return context
                .output
                .print_line(&marked, format!("Marked {} as read.", counted(marked as usize, "item")));
        }
        let query =
            InboxQuery { unread: Some(!self.all), before: self.before, limit: Some(self.limit.into()) };
        let page = client.inbox(&query).await?;
        let lines = page.items.iter().flat_map(|item| item_lines(item, client.url())).collect();
        context.output.print(&page.items, |_| or_line(lines, "Nothing waits for you."))?;
        if self.read.is_some() {
            client
                .mark_read(&MarkRead { ids: page.items.iter().map(|item| item.id).collect(), up_to: None })
                .await?;
        }
        if let Some(next) = page.next {
            message(format_args!("{} unread in all. For older items, give --before {next}.", page.unread));
        }
        Ok(())
    }
}
