//! Tokens, and the log of who changed them and the levels.

use axum::{
    Json,
    extract::{Path, Request},
};
use setdress_protocol::api::{
    AuditPage, AuditQuery, Grant, Invitation, MAX_STUDIO_PAGE, Problem, RoleChange, STUDIO_PAGE, TokenInfo,
    TokensQuery, newest, page_size, problem,
};
use setdress_store::blocking;

use super::{JsonResult, State, body, extract::Query};
use crate::tokens::Access;

endpoints!(tokens, invite, revoke, set_role, audit);

fn token_number(access: &Access, text: &str) -> Result<u64, Problem> {
    access.require_manager("tokens")?;
    text.parse().map_err(|_| problem!(Invalid, "a token is given by its number"))
}

/// Changes tokens, and ends the locks that this leaves without an editor, even if the caller hangs up meanwhile.
async fn take_rights<T: Send + 'static>(
    app: &State,
    change: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let app = app.0.clone();
    let changing = tokio::spawn(async move {
        let changed = app.change(change).await?;
        app.rooms.release_revoked_locks().await;
        Ok(changed)
    });
    changing.await.map_err(|error| problem!(Unavailable, "the server failed: {error}"))?
}

/// The tokens without their secrets, oldest first. For the page before, give the first one's id as `before`.
#[utoipa::path(get, path = "/api/tokens", params(TokensQuery), responses((status = 200, body = Vec<TokenInfo>)))]
async fn tokens(app: State, access: Access, Query(query): Query<TokensQuery>) -> JsonResult<Vec<TokenInfo>> {
    access.require_manager("tokens")?;
    let mut tokens = app.store.run(|store| store.tokens()).await?;
    let search = query.search.unwrap_or_default().trim().to_lowercase();
    tokens.retain(|it| {
        query.before.is_none_or(|id| it.id < id) && it.grant.name.to_lowercase().contains(&search)
    });
    Ok(Json(newest(tokens, query.limit)?))
}

/// Makes a token.
#[utoipa::path(post, path = "/api/tokens", request_body = Grant, responses((status = 200, body = Invitation)))]
async fn invite(app: State, access: Access, request: Request) -> JsonResult<Invitation> {
    access.require_manager("tokens")?;
    let grant: Grant = body::small_json(request).await?;
    grant.check()?;
    let add = move || {
        let invitation = app.store.add_token(&grant, &access.grant.name)?;
        let (by, name) = (&*access.grant.name, &*grant.name);
        tracing::info!(by, name, role = %grant.role, id = invitation.id, "invited");
        Ok(invitation)
    };
    Ok(Json(blocking(add).await?))
}

/// Gives a token another role. Its sockets close, and clients come back with that role.
#[utoipa::path(put, path = "/api/tokens/{id}/role", params(("id" = u64, Path)), request_body = RoleChange, responses((status = 200, body = TokenInfo)))]
async fn set_role(
    app: State,
    access: Access,
    Path(id): Path<String>,
    request: Request,
) -> JsonResult<TokenInfo> {
    let (id, store) = (token_number(&access, &id)?, app.store.clone());
    let RoleChange { role } = body::small_json(request).await?;
    let token = take_rights(&app, move || Ok(store.set_role(id, role, &access.grant.name)?)).await?;
    Ok(Json(token.ok_or_else(|| problem!(NotFound, "there is no token {id}"))?))
}

/// Revokes a token, closes its sockets, and ends the locks of an account that has no other.
#[utoipa::path(delete, path = "/api/tokens/{id}", params(("id" = u64, Path)), responses((status = 200)))]
async fn revoke(app: State, access: Access, Path(id): Path<String>) -> JsonResult<()> {
    let (id, store, by) = (token_number(&access, &id)?, app.store.clone(), access.grant.name.clone());
    if !take_rights(&app, move || Ok(store.remove_token(id, &by)?)).await? {
        return Err(problem!(NotFound, "there is no token {id}").into());
    }
    tracing::info!(by = &*access.grant.name, id, "revoked a token");
    Ok(Json(()))
}

/// A page of who invited, changed roles and revoked, who renamed, archived, deleted and purged, and who set webhooks.
#[utoipa::path(get, path = "/api/audit", params(AuditQuery), responses((status = 200, body = AuditPage)))]
async fn audit(app: State, access: Access, Query(query): Query<AuditQuery>) -> JsonResult<AuditPage> {
    access.require_manager("the studio")?;
    let limit = page_size(query.limit, STUDIO_PAGE, MAX_STUDIO_PAGE)?;
    Ok(Json(app.store.run(move |store| store.audit(query.before, limit)).await?))
}
