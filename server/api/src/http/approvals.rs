//! Approvals.

use axum::{Json, extract::Request};
use setdress_protocol::api::{Approval, ApprovalRequest, Edge, Happening, Right, Task, Time};
use setdress_room::{View, check_review_text};
use utoipa_axum::routes;

use super::{JsonResult, Routes, body, extract::LevelContext};
use crate::activity::Audience;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(approvals, approve))
}

/// Every approval, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/approvals", params(("level" = String, Path)), responses((status = 200, body = Vec<Approval>)))]
async fn approvals(context: LevelContext) -> JsonResult<Vec<Approval>> {
    Ok(Json(context.read(View::approvals).await?))
}

/// Approves a state, with the hash of what a worker cooks it to.
#[utoipa::path(post, path = "/api/levels/{level}/approvals", params(("level" = String, Path)), request_body = ApprovalRequest, responses((status = 200, body = Approval)))]
async fn approve(context: LevelContext, request: Request) -> JsonResult<Approval> {
    let request: ApprovalRequest = context.json(Right::Approve, request).await?;
    let ApprovalRequest { at, profile, note } = request;
    check_review_text(&note)?;
    let profile = profile.unwrap_or_else(|| "desktop".to_owned());
    let revision = context.read(move |view| view.find(at.as_deref(), Edge::End)).await?;
    let (_, output) = context.run_job(revision, Task::Content { profile: profile.clone() }, false).await?;
    let content = String::from_utf8_lossy(&body::load(&output.payload)?).into_owned();
    let approval = Approval { revision, profile, content, author: context.author(), time: Time::now(), note };
    let approval = context.read(move |view| view.add_approval(approval)).await?;
    let Approval { profile, note: text, .. } = approval.clone();
    context.announce(Happening::ApprovalGiven { revision, profile, text }, Audience::Nobody).await;
    Ok(Json(approval))
}
