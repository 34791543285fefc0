//! Approvals.

use axum::{Json, extract::Request};
use setdress_protocol::api::{
    ActivityKind, Approval, ApprovalRequest, ApprovalsQuery, Edge, Right, Task, Time, Withdrawal,
    WithdrawalRequest,
};
use setdress_room::{View, check_review_text};

use super::{
    JsonResult, body,
    extract::{LevelContext, Query},
};
use crate::activity::Audience;

endpoints!(approvals, approve, withdraw);

/// The approvals that stand, oldest first. For the page before, give the first one's id as `before`.
#[utoipa::path(get, path = "/api/levels/{level}/approvals", params(("level" = String, Path), ApprovalsQuery), responses((status = 200, body = Vec<Approval>)))]
async fn approvals(context: LevelContext, Query(query): Query<ApprovalsQuery>) -> JsonResult<Vec<Approval>> {
    Ok(Json(context.read(move |view| view.approvals(&query)).await?))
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
    let approval = Approval {
        id: 0,
        revision,
        profile,
        content,
        author: context.author(),
        time: Time::now(),
        note,
        withdrawn: None,
        purged: None,
    };
    let app = context.app.clone();
    let add = move |view: &View| {
        let approval = view.add_approval(approval)?;
        let Approval { profile, note: text, author, .. } = approval.clone();
        app.announce(
            view.record(),
            author,
            ActivityKind::ApprovalGiven { revision, profile, text },
            Audience::Nobody,
        );
        Ok(approval)
    };
    Ok(Json(context.read(add).await?))
}

/// Takes an approval back.
#[utoipa::path(post, path = "/api/levels/{level}/approvals/{approval}/withdraw", params(("level" = String, Path), ("approval" = u64, Path)), request_body = WithdrawalRequest, responses((status = 200, body = Approval)))]
async fn withdraw(context: LevelContext, request: Request) -> JsonResult<Approval> {
    let WithdrawalRequest { note } = context.json(Right::Approve, request).await?;
    check_review_text(&note)?;
    let id = context.parameter("approval")?;
    let (app, author) = (context.app.clone(), context.author());
    let withdraw = move |view: &View| {
        let withdrawal = Withdrawal { author: author.clone(), time: Time::now(), note: note.clone() };
        let approval = view.withdraw_approval(id, withdrawal)?;
        let Approval { revision, profile, author: approver, .. } = approval.clone();
        let what = ActivityKind::ApprovalWithdrawn { revision, profile, text: note };
        app.announce(view.record(), author, what, Audience::Accounts(vec![approver]));
        Ok(approval)
    };
    Ok(Json(context.read(withdraw).await?))
}
