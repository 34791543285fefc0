//! Review requests.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail};
use setdress_model::{Field, Id, Value, field};
use setdress_sdk::{
    Remote,
    api::{
        ChangeCounts, Choices, ClashChoice, ClashKind, Code, Conflict, NewRequestStep, NewReviewRequest,
        RequestAction, RequestState, RequestsQuery, Review, ReviewQuery, ReviewRequest,
    },
};

use super::{Context, history::change_lines};
use crate::{
    output::{counted, local_time, message, shown},
    source::{state_since, state_until},
};

const PAGE: usize = 1000;
const MOST_CHANGES: usize = 100_000;
const LISTED_CHANGES: usize = 50;
/// The fields that make, delete or rearrange objects.
static STRUCTURAL: [Field; 4] = [field::KIND, field::DELETED, field::PARENT, field::PREFAB];

/// Ask for review of a branch or of a range of revisions, and review, merge or close such requests
#[derive(clap::Args)]
pub struct Request {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Ask for review
    New(New),
    /// List the requests that have yet to end
    List {
        level: String,
        /// Also those that have ended
        #[arg(long)]
        all: bool,
    },
    /// Show what a request would do: by author, by area and change by change
    Show(Show),
    /// Approve what `show` printed
    Approve {
        #[command(flatten)]
        step: StepArgs,
        #[command(flatten)]
        choices: ChoiceArgs,
        /// The outcome that `show` printed, with the same choices. It fails if that is no longer what would happen
        #[arg(long)]
        outcome: String,
    },
    /// Ask for changes
    Changes(StepArgs),
    /// Say something about a request
    Comment(StepArgs),
    /// Bring later edits under review, which ends any approval
    Update {
        #[command(flatten)]
        step: StepArgs,
        /// The last state to review [default: the newest]
        #[arg(long, value_name = "STATE", value_parser = state_until)]
        at: Option<String>,
    },
    /// Merge what was approved or, for a range, take back what was left out
    Merge(StepArgs),
    /// End a request without merging it
    Close(StepArgs),
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("subject").required(true)))]
struct New {
    /// The level that is to take the changes
    level: String,
    title: String,
    /// The branch to review
    #[arg(long, group = "subject")]
    branch: Option<String>,
    /// Review the level's own edits after this state
    #[arg(long, value_name = "STATE", value_parser = state_since, group = "subject")]
    since: Option<String>,
    /// The last state to review [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    at: Option<String>,
    /// Who should review it. Repeat it for others [default: all who may approve]
    #[arg(long = "reviewer", value_name = "NAME")]
    reviewers: Vec<String>,
    /// What to say about it
    #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
    message: String,
}

#[derive(clap::Args)]
struct StepArgs {
    level: String,
    /// The request's number
    request: u64,
    /// What to say with it
    #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
    message: String,
}

#[derive(clap::Args)]
struct ChoiceArgs {
    /// Leave out this object's changes, by its name or id. Repeat it for others
    #[arg(long, value_name = "OBJECT")]
    leave_out: Vec<String>,
    /// Let the branch's side stand in the clash of this number. Repeat it for others
    #[arg(long, value_name = "CLASH")]
    take: Vec<u64>,
    /// Give up the choices that an earlier review has left with the request
    #[arg(long, conflicts_with_all = ["leave_out", "take"])]
    keep_all: bool,
}

#[derive(clap::Args)]
struct Show {
    level: String,
    /// The request's number
    request: u64,
    /// List only the changes in the area of this number
    #[arg(long, value_name = "NUMBER")]
    area: Option<std::num::NonZeroUsize>,
    /// List only this account's changes
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// List every change, and not only the first 50
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    choices: ChoiceArgs,
}

impl Request {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (step, action, at) = match self.action {
            Action::New(new) => return new.run(context).await,
            Action::List { level, all } => return list(context, &level, all).await,
            Action::Show(show) => return show.run(context).await,
            Action::Approve { step, choices, outcome } => {
                let choices = choices.resolve(&context.connection.level(&step.level)?, step.request).await?;
                let sent = NewRequestStep {
                    choices,
                    outcome: Some(outcome),
                    ..NewRequestStep::new(RequestAction::Approve, "")
                };
                return step.send(context, sent).await;
            }
            Action::Update { step, at } => (step, RequestAction::Update, at),
            Action::Changes(step) => (step, RequestAction::WantChanges, None),
            Action::Comment(step) => (step, RequestAction::Comment, None),
            Action::Merge(step) => (step, RequestAction::Merge, None),
            Action::Close(step) => (step, RequestAction::Close, None),
        };
        step.send(context, NewRequestStep { at, ..NewRequestStep::new(action, "") }).await
    }
}

impl New {
    async fn run(self, context: &Context) -> Result<()> {
        let Self { level, title, branch, since, at, reviewers, message: text } = self;
        let reviewers = reviewers.into_iter().map(Into::into).collect();
        let asked = NewReviewRequest { title, text, branch, from: since, at, reviewers };
        let request = context.connection.level(&level)?.ask_for_review(&asked).await?;
        context.output.print(&request, |request| [row(request).join("  ")])
    }
}

impl StepArgs {
    async fn send(self, context: &Context, step: NewRequestStep) -> Result<()> {
        let step = NewRequestStep { text: self.message, ..step };
        let request = context.connection.level(&self.level)?.step_request(self.request, &step).await?;
        context.output.print(&request, |request| [row(request).join("  ")])
    }
}

async fn list(context: &Context, level: &str, ended: bool) -> Result<()> {
    let (remote, mut requests) = (context.connection.level(level)?, Vec::<ReviewRequest>::new());
    loop {
        let query = RequestsQuery { ended, before: requests.first().map(|it| it.id), limit: Some(PAGE) };
        let page = remote.review_requests(&query).await?;
        let is_last = page.len() < PAGE;
        requests.splice(..0, page);
        if is_last {
            return context.output.print_table(&requests, row, "No requests.");
        }
    }
}

fn row(request: &ReviewRequest) -> [String; 4] {
    let state = match request.state {
        RequestState::Open => "waits for review",
        RequestState::ChangesWanted => "changes wanted",
        RequestState::Approved => "approved",
        RequestState::Done => "done",
        RequestState::Closed => "closed",
    };
    [format!("Request {}", request.id), state.to_owned(), request.author().to_string(), request.title.clone()]
}

impl ChoiceArgs {
    /// With no options, there are none, and the request's own count.
    async fn resolve(&self, remote: &Remote, request: u64) -> Result<Option<Choices>> {
        if self.leave_out.is_empty() && self.take.is_empty() {
            return Ok(self.keep_all.then(Choices::default));
        }
        let review = remote
            .review(request, &ReviewQuery { limit: Some(MOST_CHANGES), ..ReviewQuery::default() })
            .await?;
        let object = |text: &String| -> Result<Id> {
            let named: Vec<_> = review
                .changes
                .iter()
                .filter(|it| it.name == *text || it.object.to_string() == *text)
                .collect();
            match named[..] {
                [only] => Ok(only.object),
                [] => bail!("request {request} changes nothing that is called {text:?}"),
                _ => bail!(
                    "request {request} changes {} objects that are called {text:?}; give an id",
                    named.len()
                ),
            }
        };
        let clash = |number: &u64| {
            let clash = review.clashes.iter().find(|it| it.id == *number);
            let clash = clash.with_context(|| format!("request {request} has no clash {number}"))?;
            let same_cause = || review.clashes.iter().filter(|it| it.detail == clash.detail);
            let is_structure = same_cause().any(|it| STRUCTURAL.contains(&it.field));
            let together = same_cause().filter(|it| is_structure || it.id == clash.id);
            Ok(Vec::from_iter(together.map(|it| ClashChoice { object: it.object, field: it.field.clone() })))
        };
        Ok(Some(Choices {
            leave_out: self.leave_out.iter().map(object).collect::<Result<_>>()?,
            take: self.take.iter().map(clash).collect::<Result<Vec<_>>>()?.concat(),
        }))
    }
}

impl Show {
    async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let choices = self.choices.resolve(&remote, self.request).await?;
        let query = ReviewQuery {
            choices,
            area: self.area.map(|number| number.get() - 1),
            author: self.author,
            offset: 0,
            limit: Some(if self.all || context.output.json { MOST_CHANGES } else { LISTED_CHANGES }),
        };
        let review = match remote.review(self.request, &query).await {
            Ok(review) => review,
            // The discussion outlives its branch.
            Err(error) if error.code() == Some(Code::NotFound) => {
                let request = remote.review_request(self.request).await?;
                message(format_args!("Its changes cannot be shown: {error}"));
                return context
                    .output
                    .print(&request, |it| [vec![row(it).join("  ")], step_lines(it)].concat());
            }
            Err(error) => return Err(error.into()),
        };
        context.output.print(&review, |review| {
            review_lines(review, query.choices.as_ref().unwrap_or(&review.request.choices))
        })
    }
}

fn counts(ChangeCounts { added, changed, deleted }: ChangeCounts) -> String {
    format!("{added} added, {changed} changed, {deleted} deleted")
}

fn step_lines(request: &ReviewRequest) -> Vec<String> {
    let mut lines = Vec::new();
    for step in &request.steps {
        lines.push(format!("  {}, {}, {}", step.author, step.action.done(), local_time(step.time)));
        lines.extend(step.text.lines().map(|line| format!("    {line}")));
    }
    lines
}

fn review_lines(review: &Review, choices: &Choices) -> Vec<String> {
    let Review { request, before, after, .. } = review;
    let mut lines = vec![
        row(request).join("  "),
        format!(
            "From {} at {} to {} at {}: {}.",
            before.name,
            before.origin.revision,
            after.name,
            after.origin.revision,
            counts(review.counts)
        ),
    ];
    if review.newer > 0 {
        lines.push(format!("It leaves out {}.", counted(review.newer as usize, "later edit")));
    }
    lines.extend(step_lines(request));
    lines.extend(review.authors.iter().map(|(author, own)| format!("By {author}: {}", counts(*own))));
    for (area, number) in review.areas.iter().zip(1..) {
        lines.push(format!(
            "Area {number}, {}: {}, by {}",
            area.name,
            counts(area.counts),
            area.authors.join(", ")
        ));
    }
    lines.extend(change_lines(&review.changes));
    if review.total > review.changes.len() {
        lines.push(format!(
            "And {} more: see --area, --author and --all.",
            review.total - review.changes.len()
        ));
    }
    lines.extend(clash_lines(review));
    let name = |id: &Id| review.changes.iter().find(|it| it.object == *id).map_or("", |it| &it.name);
    lines.extend(choices.leave_out.iter().map(|id| format!("Left out: {} ({id})", name(id))));
    lines.extend(review.also_left_out.iter().map(|(id, name)| format!("Left out with it: {name} ({id})")));
    lines.extend(review.partly_left_out.iter().map(|(id, name)| format!("Partly left out: {name} ({id})")));
    if request.state == RequestState::Approved
        && *choices == request.choices
        && request.outcome.as_ref() != Some(&review.outcome)
    {
        lines.push(
            "The level has changed in the same places since the approval. It must be approved again."
                .to_owned(),
        );
    }
    lines.extend(review.obstacle.iter().map(|why| format!("It cannot be approved so: {why}.")));
    lines.push(format!("Outcome: {}", review.outcome));
    lines
}

/// The writes of a group or of a new object are held for one cause, and are taken together.
fn clash_lines(review: &Review) -> Vec<String> {
    let mut structures = BTreeMap::<&str, Vec<&Conflict>>::new();
    for clash in review.clashes.iter().filter(|it| STRUCTURAL.contains(&it.field)) {
        structures.entry(&clash.detail).or_default().push(clash);
    }
    let value =
        |value: &Option<Value>| match value.as_ref().and_then(Value::as_str).and_then(|it| it.parse().ok()) {
            Some(id) if review.names.contains_key(&id) => review.names[&id].clone(),
            _ => shown(value.as_ref()),
        };
    let line = |clash: &Conflict| {
        let Conflict { id, object, name, field, detail, .. } = clash;
        let is_taken = review.taken.contains(id);
        let by = clash
            .clash
            .as_ref()
            .and_then(|it| it.by.as_ref())
            .map(|by| format!(" by {by}"))
            .unwrap_or_default();
        if clash.clash.as_ref().is_some_and(|it| it.kind == ClashKind::Revived) {
            let fate = if is_taken { "It is deleted again" } else { "It comes back, unless this is taken" };
            return Some(format!(
                "Clash {id}, {name} ({object}): deleted in the level{by}, and changed in the branch. {fate}."
            ));
        }
        let stands = if is_taken { "The branch's stands" } else { "The level's stands" };
        match structures.get(detail.as_str()) {
            Some(writes) => (writes[0].id == *id)
                .then(|| format!("Clash {id}, {name} ({object}) and what goes with it: {detail}. {stands}.")),
            None => {
                let (ours, theirs) = (value(&clash.theirs), value(&clash.value));
                Some(format!(
                    "Clash {id}, {field} of {name} ({object}): {ours} in the level{by}, {theirs} in the branch. {stands}."
                ))
            }
        }
    };
    review.clashes.iter().filter_map(line).collect()
}
