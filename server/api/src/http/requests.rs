//! Review requests.

use axum::{Json, extract::Request};
use setdress_plugins::{Host, run_checks_on};
use setdress_protocol::api::{
    ActivityKind, CheckReport, Choices, Edge, NewRequestStep, NewReviewRequest, Problem, RequestAction,
    RequestNews, RequestsQuery, Review, ReviewQuery, ReviewRequest, ReviewSubject, Right, problem,
};
use setdress_room::{Proposal, RequestUpdate, ReviewedChange, View, check_step, people};
use utoipa_axum::routes;

use super::{
    HttpResult, JsonResult, Routes, body,
    extract::{LevelContext, Query},
};
use crate::{App, activity::Audience, memory::OBJECT_BYTES};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(requests, ask))
        .routes(routes!(request, step))
        .routes(routes!(review))
        .routes(routes!(request_checks))
}

/// The newest review requests that have yet to end, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/requests", params(("level" = String, Path), RequestsQuery), responses((status = 200, body = Vec<ReviewRequest>)))]
async fn requests(
    context: LevelContext,
    Query(query): Query<RequestsQuery>,
) -> JsonResult<Vec<ReviewRequest>> {
    Ok(Json(context.read(move |view| view.requests(&query)).await?))
}

/// One review request.
#[utoipa::path(get, path = "/api/levels/{level}/requests/{request}", params(("level" = String, Path), ("request" = u64, Path)), responses((status = 200, body = ReviewRequest)))]
async fn request(context: LevelContext) -> JsonResult<ReviewRequest> {
    Ok(Json(stored(&context).await?))
}

async fn stored(context: &LevelContext) -> Result<ReviewRequest, Problem> {
    let id = context.parameter("request")?;
    context.read(move |view| view.request(id)).await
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
    let proposal = propose(&context, subject, asked.at.clone(), None).await?;
    let revision = proposal.after.revision;
    if proposal.is_merged() || subject == ReviewSubject::Since(revision) {
        return Err(problem!(Invalid, "there are no edits to review").into());
    }
    let author = context.author();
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
        Ok(announce(&app, view, request))
    };
    Ok(Json(context.read(add).await?))
}

/// What a request would do: its changes by author and by area, and its clashes. It changes nothing.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/review", params(("level" = String, Path), ("request" = u64, Path)), request_body = ReviewQuery, responses((status = 200, body = Review)))]
async fn review(context: LevelContext, request: Request) -> HttpResult {
    let query: ReviewQuery = context.json(Right::Read, request).await?;
    let request = stored(&context).await?;
    let proposal = proposal_of(&context, &request).await?;
    let review = move || body::respond_json(&proposal.review(request, &query)?);
    Ok(context.blocking(review).await?)
}

/// Runs this level's checks on what it would be with the request and these choices.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/checks", params(("level" = String, Path), ("request" = u64, Path)), request_body = Choices, responses((status = 200, body = CheckReport)))]
async fn request_checks(context: LevelContext, request: Request) -> JsonResult<CheckReport> {
    let choices: Choices = context.json(Right::Read, request).await?;
    let proposal = proposal_of(&context, &stored(&context).await?).await?;
    let revision = proposal.target.revision;
    let result = async {
        let outcome = context.blocking(move || proposal.outcome(&choices)).await;
        context.release_memory();
        Ok(outcome?.result)
    };
    Ok(Json(run_checks_on(&context, revision, result).await?))
}

/// Comments on a request, updates it, approves it, asks for changes, merges it or closes it.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}", params(("level" = String, Path), ("request" = u64, Path)), request_body = NewRequestStep, responses((status = 200, body = ReviewRequest)))]
async fn step(context: LevelContext, request: Request) -> JsonResult<ReviewRequest> {
    let asked: NewRequestStep = context.json(Right::Comment, request).await?;
    let seen = stored(&context).await?;
    check_step(&seen, &asked)?;
    require_permission(&context, &seen, asked.action)?;
    let (mut revision, mut is_final) = (seen.revision, false);
    let mut view = context.room().await?.view().await?;
    match asked.action {
        RequestAction::Update => {
            revision = propose(&context, seen.subject, asked.at.clone(), None).await?.after.revision;
            if revision == seen.revision {
                return Err(problem!(Invalid, "request {} has revision {revision} already", seen.id).into());
            }
        }
        RequestAction::Approve => {
            let (proposal, choices) = (
                proposal_of(&context, &seen).await?,
                asked.choices.clone().unwrap_or_else(|| seen.choices.clone()),
            );
            let outcome = context.blocking(move || proposal.outcome(&choices)).await?;
            if asked.outcome.as_ref() != Some(&outcome.fingerprint) {
                return Err(problem!(
                    Conflict,
                    "what request {} would do has changed since you looked, or these are other choices; look again",
                    seen.id
                )
                .into());
            }
            if let Some(obstacle) = outcome.obstacle {
                return Err(problem!(Conflict, "{obstacle}").into());
            }
            is_final = matches!(seen.subject, ReviewSubject::Since(_)) && outcome.change.writes.is_empty();
        }
        RequestAction::Merge => view = merge(&context, &seen).await?,
        RequestAction::Ask | RequestAction::Comment | RequestAction::WantChanges | RequestAction::Close => {}
    }
    let step = RequestUpdate { asked, author: context.author(), seen, revision, is_final };
    let app = context.app.clone();
    Ok(Json(context.blocking(move || Ok(announce(&app, &view, view.take_step(step)?))).await?))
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
async fn merge(context: &LevelContext, request: &ReviewRequest) -> Result<View, Problem> {
    let proposal = proposal_of(context, request).await?;
    let (target, choices) = (proposal.target.clone(), request.choices.clone());
    // It landed before, and the server stopped before it could say so. Or someone merged it by hand.
    if proposal.is_merged() {
        return Ok(target);
    }
    let (approved, id) = (request.outcome.clone(), request.id);
    let outcome: ReviewedChange = context
        .blocking(move || {
            let outcome = proposal.outcome(&choices)?;
            if approved.as_ref() != Some(&outcome.fingerprint) {
                let level = &proposal.target.record().name;
                return Err(problem!(Conflict, "{level} has changed where request {id} would, since that was approved; it must be approved again"));
            }
            proposal.target.grant_blobs(&outcome.change).map(|()| outcome)
        })
        .await?;
    let verb =
        if matches!(request.subject, ReviewSubject::Branch(_)) { "Merge" } else { "Take back part of" };
    let (caller, label) = (context.caller(), format!("{verb} request {id}: {}", request.title));
    context.in_room(move |room| room.land_reviewed(&caller, label, outcome)).await?;
    Ok(target)
}

async fn proposal_of(context: &LevelContext, request: &ReviewRequest) -> Result<Proposal, Problem> {
    propose(context, request.subject, Some(request.revision.to_string()), request.ended_after).await
}

/// `ended_after` shows a request that has ended as it was then.
async fn propose(
    context: &LevelContext,
    subject: ReviewSubject,
    at: Option<String>,
    ended_after: Option<u64>,
) -> Result<Proposal, Problem> {
    let head = context.read(|view| Ok(view.clone())).await?;
    context.wait_for_memory(2 * head.level.len() as u64 * OBJECT_BYTES).await;
    match subject {
        ReviewSubject::Branch(id) => {
            let branch = context.app.levels().await?.into_iter().find(|level| level.id == id);
            let branch =
                branch.ok_or_else(|| problem!(NotFound, "the branch of this request has been deleted"))?;
            let source = context.other_level(&branch.name).await?;
            let target = context.blocking(move || head.as_of(ended_after.unwrap_or(head.revision))).await?;
            context.propose_merge(target, source, at).await
        }
        ReviewSubject::Since(from) => {
            let range = move || {
                let target = head.as_of(ended_after.unwrap_or(head.revision))?;
                let to = head.find(at.as_deref(), Edge::End)?;
                if to < from {
                    return Err(problem!(
                        Invalid,
                        "the range would end at revision {to}, before its start at {from}"
                    ));
                }
                Ok(Proposal {
                    before: head.as_of(from)?,
                    after: head.as_of(to)?,
                    newest: head.revision,
                    target,
                })
            };
            context.blocking(range).await
        }
    }
}

/// Tells of a request's latest step: its reviewers, and everyone who has had a part in it.
/// It runs on the thread that stored the step, so a caller who hangs up cannot part the two.
fn announce(app: &App, view: &View, request: ReviewRequest) -> ReviewRequest {
    let Some(step) = request.steps.last() else { return request };
    let news = RequestNews { request: request.id, title: request.title.clone(), text: step.text.clone() };
    let what = match step.action {
        RequestAction::Ask => ActivityKind::RequestAsked(news),
        RequestAction::Comment | RequestAction::Update => ActivityKind::RequestUpdated(news),
        RequestAction::Approve => ActivityKind::RequestApproved(news),
        RequestAction::WantChanges => ActivityKind::RequestChangesWanted(news),
        RequestAction::Merge => ActivityKind::RequestMerged(news),
        RequestAction::Close => ActivityKind::RequestClosed(news),
    };
    let involved = request.steps.iter().map(|step| &step.author).chain(&request.reviewers);
    let audience = if step.action == RequestAction::Ask && request.reviewers.is_empty() {
        Audience::Approvers
    } else {
        Audience::Accounts(involved.cloned().collect())
    };
    app.announce(view.record(), step.author.clone(), what, audience);
    request
}
