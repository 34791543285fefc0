//! Review requests.

mod choices;
mod result;
mod show;

use anyhow::Result;
use setdress_sdk::api::{
    NewRequestStep, NewReviewRequest, RequestAction, RequestState, RequestsQuery, ReviewRequest,
};

use self::{
    choices::ChoiceArgs,
    result::{Preview, ResultArgs},
    show::Show,
};
use super::Context;
use crate::source::{state_since, state_until};

const PAGE: usize = 1000;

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
        /// Only the newest, up to this many
        #[arg(long, value_name = "COUNT")]
        limit: Option<usize>,
        /// Only those that are older than the one with this number
        #[arg(long, value_name = "NUMBER")]
        before: Option<u64>,
    },
    /// Show what a request would do: what stands out, its clashes, and its changes by area
    Show(Show),
    /// Draw the level without a request and with it, side by side
    Preview(Preview),
    /// Say what the level would cost with a request. It fails if that is over budget
    Cost(ResultArgs),
    /// Run the level's checks on what it would be with a request
    Check(ResultArgs),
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

impl Request {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (step, action, at) = match self.action {
            Action::New(new) => return new.run(context).await,
            Action::List { level, all, limit, before } => {
                return list(context, &level, RequestsQuery { ended: all, branch: None, before, limit })
                    .await;
            }
            Action::Show(show) => return show.run(context).await,
            Action::Preview(preview) => return preview.run(context).await,
            Action::Cost(result) => return result.cost(context).await,
            Action::Check(result) => return result.check(context).await,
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

/// With no limit, it goes through all pages.
async fn list(context: &Context, level: &str, asked: RequestsQuery) -> Result<()> {
    let (remote, mut requests) = (context.connection.level(level)?, Vec::<ReviewRequest>::new());
    loop {
        let before = requests.first().map(|it| it.id).or(asked.before);
        let query = RequestsQuery { before, limit: asked.limit.or(Some(PAGE)), ..asked };
        let page = remote.review_requests(&query).await?;
        let is_last = asked.limit.is_some() || page.len() < PAGE;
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
        RequestState::Outdated => "approval outdated",
        RequestState::Done => "done",
        RequestState::Closed => "closed",
    };
    [format!("Request {}", request.id), state.to_owned(), request.author().to_string(), request.title.clone()]
}
