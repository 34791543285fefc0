//! Review requests, and the steps that they take.

use std::collections::{BTreeMap, BTreeSet};

use axum::{Json, extract::Request};
use setdress_model::Author;
use setdress_plugins::Host;
use setdress_protocol::api::{
    ActivityKind, Code, Edge, Grant, InboxQuery, MarkRead, NewRequestStep, NewReviewRequest, Problem,
    RequestAction, RequestNews, RequestState, RequestsQuery, ReviewRequest, ReviewSubject, Right, problem,
};
use setdress_room::{Proposal, RequestUpdate, View, check_step, people};
use setdress_store::Store;

use super::{
    JsonResult,
    extract::{LevelContext, Query},
    inbox::MAX_PAGE,
};
use crate::{App, activity::Audience};

/// How many of the objects that someone has lost work on are named to them.
const NAMED_LOSSES: usize = 20;

/// Everyone who has work in a merge, with the names of what they lose by it.
type Losses = BTreeMap<Author, BTreeSet<String>>;

endpoints!(requests, ask, request, step);

impl LevelContext {
    /// The request in the path, as it is stored.
    pub(super) async fn review_request(&self) -> Result<ReviewRequest, Problem> {
        let id = self.parameter("request")?;
        self.read(move |view| view.request(id)).await
    }

    /// The level that has the work, which the caller must be able to open.
    async fn work_under_review(&self, subject: ReviewSubject) -> Result<View, Problem> {
        let name = self.read(move |view| view.level_under_review(subject)).await?.name;
        if name == self.level {
            self.read(|view| Ok(view.clone())).await
        } else {
            self.other_level(&name).await
        }
    }

    /// Runs `work` on what a request proposes for a revision of this level.
    pub(super) async fn read_proposal<T: Send + 'static>(
        &self,
        request: &ReviewRequest,
        revision: Option<u64>,
        work: impl FnOnce(Proposal, ReviewRequest) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (source, request) = (self.work_under_review(request.subject).await?, request.clone());
        self.read_both(source, move |level, source, open| {
            work(level.proposal_of(&request, revision, source, open)?, request)
        })
        .await
    }

    /// An approval is stored once, and whether it still stands is worked out whenever it is shown. The answer tells
    /// nothing of the branch, so the caller need not be able to open that.
    pub(super) async fn with_present_state(&self, request: ReviewRequest) -> ReviewRequest {
        if request.state != RequestState::Approved {
            return request;
        }
        let (subject, approved) = (request.subject, request.clone());
        let stands = async {
            let name = self.read(move |view| view.level_under_review(subject)).await?.name;
            let (source, level) =
                (self.app.rooms.view(&name).await?, self.read(|view| Ok(view.clone())).await?);
            if let Some(stands) = level.approval_stands_if_known(&approved, &source) {
                return Ok(stands);
            }
            self.read_both(source, move |level, source, open| level.approval_stands(&approved, source, open))
                .await
        };
        match stands.await {
            Ok(false) | Err(Problem { code: Code::NotFound, .. }) => {
                ReviewRequest { state: RequestState::Outdated, ..request }
            }
            // A branch that cannot be read just now must not hide the other requests.
            Ok(true) | Err(_) => request,
        }
    }
}

/// The newest review requests that have yet to end, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/requests", params(("level" = String, Path), RequestsQuery), responses((status = 200, body = Vec<ReviewRequest>)))]
async fn requests(
    context: LevelContext,
    Query(query): Query<RequestsQuery>,
) -> JsonResult<Vec<ReviewRequest>> {
    let mut requests = Vec::new();
    for request in context.read(move |view| view.requests(&query)).await? {
        requests.push(context.with_present_state(request).await);
    }
    Ok(Json(requests))
}

/// One review request.
#[utoipa::path(get, path = "/api/levels/{level}/requests/{request}", params(("level" = String, Path), ("request" = u64, Path)), responses((status = 200, body = ReviewRequest)))]
async fn request(context: LevelContext) -> JsonResult<ReviewRequest> {
    Ok(Json(context.with_present_state(context.review_request().await?).await))
}

/// Asks for review of a branch that is to be merged into this level, or of a range of this level's revisions.
#[utoipa::path(post, path = "/api/levels/{level}/requests", params(("level" = String, Path)), request_body = NewReviewRequest, responses((status = 200, body = ReviewRequest)))]
async fn ask(context: LevelContext, request: Request) -> JsonResult<ReviewRequest> {
    let asked: NewReviewRequest = context.json(Right::Comment, request).await?;
    let (store, level) = (context.app.store.clone(), context.level.clone());
    let approvers = context.blocking(move || Ok(people(&store.tokens()?, &level, Right::Approve))).await?;
    if let Some(name) = asked.reviewers.iter().find(|name| !approvers.contains(*name)) {
        let known = Vec::from_iter(approvers).join(", ");
        return Err(
            problem!(Invalid, "{name:?} cannot approve in {}; these can: {known}", context.level).into()
        );
    }
    let subject = match (&asked.branch, asked.from.clone()) {
        (Some(branch), None) => ReviewSubject::Branch(context.other_level(branch).await?.record().id),
        (None, Some(from)) => {
            ReviewSubject::Since(context.read(move |view| view.find(Some(&from), Edge::Start)).await?)
        }
        _ => {
            return Err(
                problem!(Invalid, "give either a branch, or the state that a range starts from").into()
            );
        }
    };
    let (source, until) = (context.work_under_review(subject).await?, asked.at.clone());
    let propose = context
        .read_both(source, move |level, source, open| level.propose(subject, source, until.as_deref(), open));
    let proposal = propose.await?;
    if proposal.is_empty() {
        return Err(problem!(Invalid, "there are no edits to review").into());
    }
    let (revision, author) = (proposal.after.revision, context.author());
    // Those who may open only this level must see its branch. Its parent is none of their business.
    let is_own_branch =
        proposal.after.record().fork.is_some_and(|fork| fork.level == proposal.target.record().id);
    let branch = asked.branch.clone().filter(|_| is_own_branch);
    let (app, share) = (context.app.clone(), context.branch_sharer());
    let add = move |view: &View| {
        let request = view.add_request(asked, subject, revision, author)?;
        if let Some(branch) = branch {
            share(&branch)?;
        }
        Ok(announce(&app, view, request, Losses::new()))
    };
    Ok(Json(context.read(add).await?))
}

/// Comments on a request, updates it, approves it, asks for changes, merges it or closes it.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}", params(("level" = String, Path), ("request" = u64, Path)), request_body = NewRequestStep, responses((status = 200, body = ReviewRequest)))]
async fn step(context: LevelContext, request: Request) -> JsonResult<ReviewRequest> {
    let asked: NewRequestStep = context.json(Right::Comment, request).await?;
    // In a task of its own, so that a caller who hangs up cannot part a merge from its step and its notices.
    let taken = tokio::spawn(take_step(context, asked)).await;
    Ok(Json(taken.map_err(|error| problem!(Unavailable, "the step was cut short: {error}"))??))
}

async fn take_step(context: LevelContext, asked: NewRequestStep) -> Result<ReviewRequest, Problem> {
    let seen = context.review_request().await?;
    check_step(&seen, &asked)?;
    require_permission(&context, &seen, asked.action)?;
    let (mut view, mut losses) = (context.room().await?.view().await?, Losses::new());
    let (mut update, mut is_final) = (None, false);
    match asked.action {
        RequestAction::Update => {
            let (source, request, until) =
                (context.work_under_review(seen.subject).await?, seen.clone(), asked.at.clone());
            let work = context.read_both(source, move |level, source, open| {
                level.propose(request.subject, source, until.as_deref(), open)?.new_revision(&request)
            });
            update = Some(work.await?);
        }
        RequestAction::Approve => {
            let step = asked.clone();
            is_final = context
                .read_proposal(&seen, None, move |it, request| it.check_approval(&request, &step))
                .await?;
        }
        RequestAction::Merge => (view, losses) = merge(&context, &seen).await?,
        RequestAction::Ask | RequestAction::Comment | RequestAction::WantChanges | RequestAction::Close => {}
    }
    let step = RequestUpdate { asked, author: context.author(), seen, update, is_final };
    let (app, grant) = (context.app.clone(), context.access.grant.clone());
    let taken = context.blocking(move || {
        let request = view.take_step(step)?;
        if let Err(error) = mark_as_read(&app.store, &grant, &view, request.id) {
            tracing::debug!(%error, "a request stays unread");
        }
        Ok(announce(&app, &view, request, losses))
    });
    let request = taken.await?;
    Ok(context.with_present_state(request).await)
}

/// Whoever may comment may also ask, and see their own request through. Nobody but an owner approves their own.
fn require_permission(
    context: &LevelContext,
    request: &ReviewRequest,
    action: RequestAction,
) -> Result<(), Problem> {
    let (role, is_own) = (context.access.role, *request.author() == context.author());
    match action {
        RequestAction::Approve if is_own && !role.has(Right::Manage) => {
            Err(problem!(Forbidden, "someone else must approve a request of yours"))
        }
        RequestAction::Approve | RequestAction::WantChanges => role.require(Right::Approve),
        RequestAction::Update | RequestAction::Close if !is_own && !role.has(Right::Approve) => {
            Err(problem!(
                Forbidden,
                "only {}, or a reviewer, can update or close request {}",
                request.author(),
                request.id
            ))
        }
        _ => Ok(()),
    }
}

/// Lands just what was approved. Gives the level as it was before.
async fn merge(context: &LevelContext, request: &ReviewRequest) -> Result<(View, Losses), Problem> {
    let prepare = context.read_proposal(request, None, |proposal, request| {
        Ok((proposal.prepare_landing(&request)?, proposal.losses(&request.choices)?, proposal.target))
    });
    let (outcome, losses, level) = prepare.await?;
    if let Some(outcome) = outcome {
        let verb =
            if matches!(request.subject, ReviewSubject::Branch(_)) { "Merge" } else { "Take back part of" };
        let (caller, label) = (context.caller(), format!("{verb} request {}: {}", request.id, request.title));
        context.in_room(move |room| room.land_reviewed(&caller, label, outcome)).await?;
    }
    Ok((level, losses))
}

/// Tells of a request's latest step: its reviewers, and everyone who has had a part in it.
/// It runs on the thread that stored the step, so a caller who hangs up cannot part the two.
fn announce(app: &App, view: &View, request: ReviewRequest, losses: Losses) -> ReviewRequest {
    let Some(step) = request.steps.last() else { return request };
    let news = |text| RequestNews { request: request.id, title: request.title.clone(), text };
    let kind = match step.action {
        RequestAction::Ask => ActivityKind::RequestAsked,
        RequestAction::Comment => ActivityKind::RequestCommented,
        RequestAction::Update => ActivityKind::RequestUpdated,
        RequestAction::Approve => ActivityKind::RequestApproved,
        RequestAction::WantChanges => ActivityKind::RequestChangesWanted,
        RequestAction::Merge => ActivityKind::RequestMerged,
        RequestAction::Close => ActivityKind::RequestClosed,
    };
    let involved = request.steps.iter().map(|step| &step.author).chain(&request.reviewers);
    let audience = if step.action == RequestAction::Ask && request.reviewers.is_empty() {
        Audience::Approvers
    } else {
        let unharmed = losses.iter().filter(|(_, lost)| lost.is_empty()).map(|(author, _)| author);
        Audience::Accounts(involved.chain(unharmed).cloned().collect())
    };
    app.announce(view.record(), step.author.clone(), kind(news(step.text.clone())), audience);
    // They come from the reviewer, whose choices they are, and so reach whoever merged too.
    let reviewer = request.steps.iter().rfind(|it| it.action == RequestAction::Approve).unwrap_or(step);
    for (author, lost) in losses.into_iter().filter(|(_, lost)| !lost.is_empty()) {
        let mut names = Vec::from_iter(lost.iter().take(NAMED_LOSSES).cloned());
        names.extend((lost.len() > NAMED_LOSSES).then(|| format!("and {} more", lost.len() - NAMED_LOSSES)));
        let what = ActivityKind::WorkLeftOut(news(names.join(", ")));
        app.announce(view.record(), reviewer.author.clone(), what, Audience::Accounts(vec![author]));
    }
    request
}

/// Whoever takes a step has seen the steps before it.
fn mark_as_read(store: &Store, grant: &Grant, view: &View, request: u64) -> setdress_store::Result<u64> {
    let unread =
        store.inbox(grant, &InboxQuery { unread: Some(true), ..InboxQuery::default() }, MAX_PAGE)?.items;
    let about_it = unread.iter().filter(|item| {
        item.activity.level_id == view.record().id
            && item.activity.what.request().is_some_and(|it| it.request == request)
    });
    store.mark_read(grant, &MarkRead { ids: about_it.map(|item| item.id).collect(), up_to: None })
}
