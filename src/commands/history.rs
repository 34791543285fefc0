//! Reading history, and taking parts of it back.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use setdress_model::{Id, Kind, Value, field};
use setdress_sdk::api::{self, ChangeKind, LogEntry, LogQuery, ObjectChange, RangeQuery};

use super::{Context, editing::print_answer};
use crate::{
    output::{self, counted, local_time, message, or_line, shown},
    source::{find_deleted, find_objects, find_optional, state_since, state_until},
};

const LOG_PAGE: usize = 10_000;
/// How many lines of the log are printed as text, unless asked.
const LOG_LINES: usize = 50;

/// Show who did what, newest first
#[derive(clap::Args)]
pub struct Log {
    level: String,
    /// Only this account's edits
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Only edits of this object
    #[arg(long, value_name = "OBJECT", conflicts_with = "subtree")]
    object: Option<String>,
    /// Only edits of this object and all below it
    #[arg(long, value_name = "OBJECT")]
    subtree: Option<String>,
    /// Only what came after this state
    #[arg(long, value_name = "STATE", value_parser = state_since)]
    since: Option<String>,
    /// Only up to this state
    #[arg(long, visible_alias = "at", value_name = "STATE", value_parser = state_until)]
    until: Option<String>,
    /// How many entries [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<std::num::NonZeroUsize>,
    /// One entry for each run of one author's edits [default without --json]
    #[arg(long, conflicts_with = "each")]
    fold: bool,
    /// One entry for each revision [default with --json]
    #[arg(long)]
    each: bool,
}

pub fn log_row(entry: &LogEntry) -> [String; 4] {
    let revisions =
        entry.first.map_or_else(|| entry.revision.to_string(), |first| format!("{first}-{}", entry.revision));
    let held = if entry.held > 0 { format!(" [{} held]", entry.held) } else { String::new() };
    let work = if entry.contributors.is_empty() {
        String::new()
    } else {
        format!(" [work by {}]", entry.contributors.join(", "))
    };
    [revisions, local_time(entry.time), entry.author.to_string(), format!("{}{work}{held}", entry.label)]
}

impl Log {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (remote, json) = (context.connection.level(&self.level)?, context.output.json);
        let wanted = self.limit.map_or(if json { usize::MAX } else { LOG_LINES }, Into::into);
        let mut query = LogQuery {
            object: find_optional(&remote, self.object.as_ref().or(self.subtree.as_ref())).await?,
            subtree: self.subtree.is_some(),
            fold: self.fold || !json && !self.each,
            author: self.author,
            since: self.since,
            until: self.until,
            limit: None,
        };
        let mut entries = Vec::new();
        let next = loop {
            query.limit = Some(LOG_PAGE.min(wanted - entries.len()));
            let page = remote.log(&query).await?;
            entries.extend(page.entries);
            match page.next {
                Some(next) if entries.len() < wanted => query.until = Some(next.to_string()),
                next => break next,
            }
        };
        context.output.print_table(&entries, log_row, "No edits.")?;
        if !json && let Some(next) = next {
            message(format_args!("For earlier edits, add --until {next}"));
        }
        Ok(())
    }
}

/// A value, or the name of the object that it is the id of.
pub fn named_value(value: Option<&Value>, names: &BTreeMap<Id, String>) -> String {
    let id = value.and_then(Value::as_str).and_then(|text| text.parse().ok());
    id.and_then(|id| names.get(&id)).cloned().unwrap_or_else(|| shown(value))
}

pub fn change_lines(objects: &[ObjectChange], names: &BTreeMap<Id, String>) -> Vec<String> {
    let mut lines = Vec::new();
    for object in objects {
        let sign = ["+", "~", "-"][object.change as usize];
        let kind = object.kind.map_or("object", Kind::name);
        let within = object.within.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let variant = object.variant_of.as_ref().map(|it| format!(", a variant of {it}")).unwrap_or_default();
        let authors = if object.authors.is_empty() {
            String::new()
        } else {
            format!(" by {}", object.authors.join(", "))
        };
        let stayed = match object.distance {
            _ if object.stayed => ", still where it was".to_owned(),
            _ if object.restored => ", brought back".to_owned(),
            Some(metres) => format!(", {metres:.2} m from where it was"),
            None => String::new(),
        };
        lines.push(format!(
            "{sign} {kind} {}{within} ({}){authors}{variant}{stayed}",
            object.name, object.object
        ));
        for change in object.fields.iter().filter(|change| change.field != field::KIND) {
            let (before, after) =
                (named_value(change.before.as_ref(), names), named_value(change.after.as_ref(), names));
            lines.push(match object.change {
                ChangeKind::Added => format!("    {}: {after}", change.field),
                _ => format!("    {}: {before} -> {after}", change.field),
            });
        }
    }
    or_line(lines, "No differences.")
}

/// Show what differs between two states, by object and field
#[derive(clap::Args)]
pub struct Diff {
    level: String,
    /// The state to compare from [default: the revision before TO]
    #[arg(value_parser = state_since)]
    from: Option<String>,
    /// The state to compare to [default: the newest]
    #[arg(value_parser = state_until)]
    to: Option<String>,
}

impl Diff {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let mut query = RangeQuery { from: self.from, to: self.to, limit: Some(100_000), after: None };
        let mut diff = remote.diff(&query).await?;
        while diff.next.is_some() {
            query.from = Some(diff.from.to_string());
            query.to = Some(diff.to.to_string());
            query.after = diff.next;
            let page = remote.diff(&query).await?;
            diff.objects.extend(page.objects);
            diff.names.extend(page.names);
            diff.next = page.next;
        }
        context.output.print(&diff, |diff| change_lines(&diff.objects, &diff.names))
    }
}

/// Show who last wrote each field of an object
#[derive(clap::Args)]
pub struct Blame {
    level: String,
    object: String,
    /// As of this state
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    at: Option<String>,
}

impl Blame {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let blame = remote.blame(find_objects(&remote, &[self.object]).await?[0], self.at.as_deref()).await?;
        let row = |it: &api::Blame| {
            [
                it.field.to_string(),
                shown(it.value.as_ref()),
                it.revision.to_string(),
                local_time(it.time),
                it.contributor
                    .as_ref()
                    .map_or(it.author.to_string(), |name| format!("{name}, merged by {}", it.author)),
                it.label.clone(),
            ]
        };
        context.output.print_table(&blame, row, "It had no fields then.")
    }
}

/// Play history forwards or backwards, as a stream of changes
///
/// With --json, each step is one line of JSON with the objects that it changed.
#[derive(clap::Args)]
pub struct Replay {
    level: String,
    /// The state to start from; it may be later than --to
    #[arg(long, value_name = "STATE", value_parser = state_since, default_value = "1")]
    from: String,
    /// The state to end at [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    to: Option<String>,
    /// Play this many times as fast as it happened, with long pauses cut to a second [default: at once]
    #[arg(long, value_name = "FACTOR", conflicts_with = "output")]
    speed: Option<f64>,
    #[command(flatten)]
    time_lapse: super::history_analysis::TimeLapseArgs,
}

impl Replay {
    pub async fn run(self, context: &Context) -> Result<()> {
        if let Some(path) = &self.time_lapse.output {
            let to =
                setdress_worker::JobTarget::at(context.connection.level(&self.level)?, self.to.as_deref())
                    .await?;
            return self.time_lapse.write(path, &self.from, to, context).await;
        }
        if self.speed.is_some_and(|speed| speed.is_nan() || speed <= 0.0) {
            bail!("--speed is above zero; to play backwards, give a --from that is later than --to");
        }
        let mut steps =
            std::pin::pin!(context.connection.level(&self.level)?.replay(&self.from, self.to.as_deref()));
        let mut last = None;
        while let Some(step) = steps.try_next().await? {
            if let Some((speed, last)) = self.speed.zip(last.replace(step.edit.time)) {
                let seconds = step.edit.time.0.abs_diff(last.0) as f64 / 1000.0 / speed;
                tokio::time::sleep(Duration::from_secs_f64(seconds.min(1.0))).await;
            }
            let count = counted(step.changes.objects.len() + step.changes.removed.len(), "object");
            let back = if step.changes.revision < step.edit.revision { ", taken back" } else { "" };
            if context.output.json {
                output::bytes(&[serde_json::to_vec(&step)?, vec![b'\n']].concat())?;
            } else {
                output::lines([format!("{} ({count}{back})", log_row(&step.edit).join("  "))])?;
            }
        }
        Ok(())
    }
}

/// Take changes back, as a new revision
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress revert harbour 42                             one edit; later work stands
  setdress revert harbour --author Mika --since 14:00    one author's edits; others' stand
  setdress revert harbour --object Lighthouse --to 30    one object
  setdress revert harbour --to yesterday                 the whole level"#)]
#[command(group(clap::ArgGroup::new("what").required(true)))]
pub struct Revert {
    level: String,
    /// The edit to take back
    #[arg(value_name = "REV", group = "what", value_parser = state_until)]
    revision: Option<String>,
    /// Take back this account's edits
    #[arg(long, value_name = "NAME", group = "what", requires = "since")]
    author: Option<String>,
    /// For --author: those after this state
    #[arg(long, value_name = "STATE", value_parser = state_since, conflicts_with_all = ["revision", "to"])]
    since: Option<String>,
    /// For --author: up to this state
    #[arg(long, value_name = "STATE", value_parser = state_until, conflicts_with_all = ["revision", "to"])]
    until: Option<String>,
    /// Go back to this state
    #[arg(long, value_name = "STATE", group = "what", value_parser = state_until)]
    to: Option<String>,
    /// For --to: only this object
    #[arg(long, value_name = "OBJECT", conflicts_with_all = ["revision", "author", "subtree"])]
    object: Option<String>,
    /// For --to: only this object and all below it
    #[arg(long, value_name = "OBJECT", conflicts_with_all = ["revision", "author"])]
    subtree: Option<String>,
    /// Bring back these deleted objects, with the parents and assets that they need
    #[arg(long, value_name = "OBJECT", group = "what", num_args = 1.., conflicts_with_all = ["object", "subtree"])]
    restore: Vec<String>,
}

impl Revert {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let object = find_optional(&remote, self.object.as_ref().or(self.subtree.as_ref())).await?;
        let revert = match (self.author.zip(self.since), self.to, object) {
            (Some((name, since)), ..) => api::Revert::Author { name, since, until: self.until },
            (None, Some(to), Some(id)) => api::Revert::Object { id, to, subtree: self.subtree.is_some() },
            (None, Some(to), None) => api::Revert::Level { to },
            (None, None, _) if !self.restore.is_empty() => {
                api::Revert::Restore(find_deleted(&remote, &self.restore).await?)
            }
            (None, None, _) => api::Revert::Edit(self.revision.unwrap_or_default()),
        };
        print_answer(context, &remote.revert(&revert).await?)
    }
}
