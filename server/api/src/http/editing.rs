//! Edits, undo, conflicts, locks and presence. Each is the call of the same name on a websocket.

use axum::{Json, extract::Request, response::IntoResponse};
use setdress_model::Edit;
use setdress_plugins::{Host, edit_declaring_types};
use setdress_protocol::api::{
    self, Answer, Call, Conflict, LockInfo, LockRequest, MAX_BLOB_BYTES, Notice, Peer, Reply, Right,
    Selection, UnlockRequest,
};

use super::{HttpResult, body, extract::LevelContext};
use crate::memory::MESSAGE_FACTOR;

endpoints!(
    edit,
    writes,
    undo,
    redo,
    conflicts,
    apply_conflicts,
    dismiss_conflicts,
    notices,
    locks,
    lock,
    unlock,
    presence
);

async fn reply(context: &LevelContext, call: Call) -> HttpResult {
    Ok(match context.call(call).await? {
        Reply::Done => Json(()).into_response(),
        Reply::Answer(answer) => Json(answer).into_response(),
        Reply::Conflicts(conflicts) => context.blocking(move || body::respond_json(&conflicts)).await?,
        Reply::Notices(notices) => context.blocking(move || body::respond_json(&notices)).await?,
        Reply::Locks(locks) => context.blocking(move || body::respond_json(&locks)).await?,
        Reply::Peers(peers) => context.blocking(move || body::respond_json(&peers)).await?,
        Reply::Refused(problem) => return Err(problem.into()),
    })
}

/// The same for a call that lists things, which takes turns if there are many.
async fn list(context: &LevelContext, call: Call) -> HttpResult {
    let (caller, measured) = (context.caller(), call.clone());
    let cost = context.room().await?.run(move |room| Ok(room.listing_cost(&caller, &measured))).await?;
    // Ending conflicts or locks is what makes a list shorter, so that is never refused.
    if !matches!(call, Call::DismissConflicts(_) | Call::Unlock(_)) {
        context.app.memory.check("this list", cost)?;
    }
    context.wait_for_memory(cost).await;
    reply(context, call).await
}

/// Makes an edit. The answer comes once it is on disk.
#[utoipa::path(post, path = "/api/levels/{level}/edits", params(("level" = String, Path)), request_body = Edit, responses((status = 200, body = Answer)))]
async fn edit(context: LevelContext, request: Request) -> HttpResult {
    context.require_drafting()?;
    let edit = context.json(Right::Read, request).await?;
    Ok(Json(edit_declaring_types(&context, edit).await?).into_response())
}

/// Makes an edit from writes in the packed form, as a re-import does.
#[utoipa::path(post, path = "/api/levels/{level}/writes", params(("level" = String, Path)), request_body(content = Vec<u8>, content_type = "application/x-setdress"), responses((status = 200, body = Answer)))]
async fn writes(context: LevelContext, request: Request) -> HttpResult {
    context.require(Right::Edit)?;
    let payload = body::receive(request, MAX_BLOB_BYTES as u64).await?;
    context.reserve("these writes", payload.size() * MESSAGE_FACTOR).await?;
    let parse = move || {
        let bytes = body::load(&payload)?;
        api::check_value_count(&bytes, false).and_then(|()| api::from_msgpack(&bytes))
    };
    let (heading, writes) = context.blocking(parse).await?;
    reply(&context, Call::Writes(heading, writes)).await
}

/// Undoes the caller's last step, as a new revision.
#[utoipa::path(post, path = "/api/levels/{level}/undo", params(("level" = String, Path)), responses((status = 200, body = Answer)))]
async fn undo(context: LevelContext) -> HttpResult {
    reply(&context, Call::Undo).await
}

/// Redoes what the caller last undid.
#[utoipa::path(post, path = "/api/levels/{level}/redo", params(("level" = String, Path)), responses((status = 200, body = Answer)))]
async fn redo(context: LevelContext) -> HttpResult {
    reply(&context, Call::Redo).await
}

/// Everyone's held writes, edit by edit.
#[utoipa::path(get, path = "/api/levels/{level}/conflicts", params(("level" = String, Path)), responses((status = 200, body = Vec<Conflict>)))]
async fn conflicts(context: LevelContext) -> HttpResult {
    list(&context, Call::Conflicts).await
}

/// Writes held values over what stands, as one edit.
#[utoipa::path(post, path = "/api/levels/{level}/conflicts/apply", params(("level" = String, Path)), request_body = Selection, responses((status = 200, body = Answer)))]
async fn apply_conflicts(context: LevelContext, request: Request) -> HttpResult {
    let selection: Selection = context.json(Right::Edit, request).await?;
    reply(&context, Call::ApplyConflicts(selection)).await
}

/// Drops held values, and gives them back.
#[utoipa::path(post, path = "/api/levels/{level}/conflicts/dismiss", params(("level" = String, Path)), request_body = Selection, responses((status = 200, body = Vec<Conflict>)))]
async fn dismiss_conflicts(context: LevelContext, request: Request) -> HttpResult {
    let selection: Selection = context.json(Right::Edit, request).await?;
    list(&context, Call::DismissConflicts(selection)).await
}

/// What colleagues have deleted that the caller had lately worked on.
#[utoipa::path(get, path = "/api/levels/{level}/notices", params(("level" = String, Path)), responses((status = 200, body = Vec<Notice>)))]
async fn notices(context: LevelContext) -> HttpResult {
    list(&context, Call::Notices).await
}

/// Every lock.
#[utoipa::path(get, path = "/api/levels/{level}/locks", params(("level" = String, Path)), responses((status = 200, body = Vec<LockInfo>)))]
async fn locks(context: LevelContext) -> HttpResult {
    list(&context, Call::Locks).await
}

/// Takes or renews locks, all or none.
#[utoipa::path(post, path = "/api/levels/{level}/locks", params(("level" = String, Path)), request_body = LockRequest, responses((status = 200, body = Vec<LockInfo>)))]
async fn lock(context: LevelContext, request: Request) -> HttpResult {
    let request: LockRequest = context.json(Right::Edit, request).await?;
    list(&context, Call::Lock(request)).await
}

/// Releases or breaks locks.
#[utoipa::path(post, path = "/api/levels/{level}/unlock", params(("level" = String, Path)), request_body = UnlockRequest, responses((status = 200, body = Vec<LockInfo>)))]
async fn unlock(context: LevelContext, request: Request) -> HttpResult {
    let request: UnlockRequest = context.json(Right::Edit, request).await?;
    list(&context, Call::Unlock(request)).await
}

/// Who is in the level.
#[utoipa::path(get, path = "/api/levels/{level}/presence", params(("level" = String, Path)), responses((status = 200, body = Vec<Peer>)))]
async fn presence(context: LevelContext) -> HttpResult {
    list(&context, Call::Peers).await
}
