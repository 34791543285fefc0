//! The caller's inbox.

use axum::{Json, extract::Request};
use setdress_protocol::api::{InboxPage, InboxQuery, MarkRead, page_size};
use setdress_store::blocking;

use super::{JsonResult, State, body, extract::Query};
use crate::tokens::Access;

const PAGE: usize = 50;
pub(super) const MAX_PAGE: usize = 1000;

endpoints!(inbox, mark_read);

/// Mentions, replies, review requests, conflicts and deleted work, from every level that the token opens.
#[utoipa::path(get, path = "/api/inbox", params(InboxQuery), responses((status = 200, body = InboxPage)))]
async fn inbox(app: State, access: Access, Query(query): Query<InboxQuery>) -> JsonResult<InboxPage> {
    let limit = page_size(query.limit, PAGE, MAX_PAGE)?;
    let page = blocking(move || {
        // So that it has what an edit that has just been answered led to.
        app.rooms.standing.save(&app.store);
        Ok(app.store.inbox(&access.grant, &query, limit)?)
    });
    Ok(Json(page.await?))
}

/// Marks items as read, and says how many were unread.
#[utoipa::path(post, path = "/api/inbox/read", request_body = MarkRead, responses((status = 200, body = u64)))]
async fn mark_read(app: State, access: Access, request: Request) -> JsonResult<u64> {
    let which: MarkRead = body::small_json(request).await?;
    Ok(Json(app.store.run(move |store| store.mark_read(&access.grant, &which)).await?))
}
