//! Passing requests and websockets on to the server in charge, which checks and answers them as its own.

use std::{io, pin::pin, sync::Arc};

use axum::{
    RequestPartsExt, Router,
    extract::{MatchedPath, RawPathParams, Request, State},
    http::{HeaderMap, HeaderName, header, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use setdress_blob::{Payload, Spool};
use setdress_protocol::api::{Code, MAX_BLOB_BYTES, Right, split_level_address};
use tokio::io::{AsyncWriteExt, copy, split};

use super::{
    Cluster, Lease,
    lookup::{OwnerLookup, locate},
    peer::{Failure, NOT_HERE, PROXIED, PeerAnswer, PeerServer},
    queue,
};
use crate::{
    App,
    http::{ErrorResponse, bearer, body, socket_token},
    listener::SocketState,
    rooms::stopping,
};

/// These are about one connection, and not about the message on it.
const HOP_HEADERS: [HeaderName; 3] = [header::CONNECTION, header::TRANSFER_ENCODING, header::EXPECT];

/// Puts the cluster in front of the endpoints, if there is one.
pub(crate) fn around(router: Router<Arc<App>>, app: &Arc<App>) -> Router<Arc<App>> {
    let Some(cluster) = app.cluster.clone() else { return router };
    router
        .route(queue::PATH, post(queue::serve))
        .layer(middleware::from_fn_with_state((app.clone(), cluster), route))
}

/// What a request is about and how large its body may be, unless any server can answer it. Any can refuse one, so a stranger's request
/// neither moves a level nor reaches another server.
async fn lease_for(app: &App, parts: &mut Parts) -> Option<(Lease, u64)> {
    let route = parts.extensions.get::<MatchedPath>()?.clone();
    let parameters = parts.extract::<RawPathParams>().await.ok()?;
    let lease = match parameters.iter().find(|(name, _)| *name == "level") {
        Some((_, level)) if !route.as_str().contains("/blobs") => Lease::Level(level.to_owned()),
        None if route.as_str().starts_with("/api/jobs") => Lease::Queue,
        _ => return None,
    };
    let token = bearer(&parts.headers).map(str::to_owned).or_else(|| socket_token(parts))?;
    let access = app.tokens.check(&token).await.ok()?;
    if let Some(socket) = parts.extensions.get::<Arc<SocketState>>() {
        socket.mark_authenticated();
    }
    let lease = match lease {
        Lease::Level(address) => {
            let is_socket = parts.headers.contains_key(header::UPGRADE);
            Lease::Level(match app.find_level(access.clone(), &address, is_socket).await {
                Ok(level) => level.name,
                // While the database is away, the request waits for an owner like any other.
                Err(problem) if problem.code == Code::Unavailable => {
                    Some(split_level_address(&address).0.to_owned())
                        .filter(|name| access.grant.covers(name))?
                }
                Err(_) => return None,
            })
        }
        other => other,
    };
    match &lease {
        Lease::Queue if !access.grant.role.has(Right::Work) => None,
        Lease::Queue => Some((lease, Spool::MAX_BYTES)),
        _ if access.grant.role.has(Right::Edit) => Some((lease, MAX_BLOB_BYTES as u64)),
        _ => Some((lease, access.max_message_bytes() as u64)),
    }
}

async fn route(
    State((app, cluster)): State<(Arc<App>, Arc<Cluster>)>,
    request: Request,
    next: Next,
) -> Result<Response, ErrorResponse> {
    let (mut parts, unread) = request.into_parts();
    if parts.uri.path() == "/healthz" {
        cluster.lease_guard()?;
    }
    let Some((lease, limit)) = lease_for(&app, &mut parts).await else {
        return Ok(next.run(Request::from_parts(parts, unread)).await);
    };
    if parts.headers.contains_key(PROXIED) {
        let Ok(None) = locate(&app, &cluster, &lease).await else { return Ok(NOT_HERE.into_response()) };
        let response = next.run(Request::from_parts(parts, unread)).await;
        // A stopping room finishes what it has begun, and the next owner can do the rest.
        let declined = response.extensions().get() == Some(&stopping());
        return Ok(if declined { NOT_HERE.into_response() } else { response });
    }
    let mut lookup = OwnerLookup::new(&app, &cluster, lease);
    let Some(mut peer) = lookup.next().await? else {
        return Ok(next.run(Request::from_parts(parts, unread)).await);
    };
    // Read whole, so that it can be sent again to the next owner.
    let payload = body::receive(Request::from_parts(parts.clone(), unread), limit).await?;
    loop {
        match pass(&peer, &parts, &payload).await {
            Ok(answer) => return relay(&app, &peer, parts, answer),
            Err(Failure { problem, harmless }) if harmless || parts.method.is_safe() => {
                lookup.failed(problem).await?
            }
            Err(Failure { problem, .. }) => return Err(problem.into()),
        }
        match lookup.next().await? {
            Some(owner) => peer = owner,
            None => return Ok(next.run(Request::from_parts(parts, body::of(&payload))).await),
        }
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    if !headers.contains_key(header::UPGRADE) {
        HOP_HEADERS.iter().for_each(|name| drop(headers.remove(name)));
    }
    headers
}

async fn pass(peer: &PeerServer, parts: &Parts, payload: &Payload) -> Result<PeerAnswer, Failure> {
    let request =
        peer.request(parts.method.clone(), parts.uri.path_and_query().map_or("/", |it| it.as_str()));
    let sent =
        payload.in_memory().map_or_else(|| reqwest::Body::wrap_stream(body::chunks(payload)), Into::into);
    peer.send(request.headers(end_to_end(parts.headers.clone())).body(sent)).await
}

fn relay(
    app: &App,
    peer: &PeerServer,
    mut parts: Parts,
    answer: PeerAnswer,
) -> Result<Response, ErrorResponse> {
    if let Some((owner, upgrade)) = answer.socket.zip(parts.extensions.remove::<OnUpgrade>()) {
        let permit = app.websocket_permit()?;
        let (gone, stopping) = (peer.gone.clone(), app.stopping.clone());
        let tunnel = async move {
            let _permit = permit;
            let (mut client_in, mut client_out) =
                split(TokioIo::new(upgrade.await.map_err(io::Error::other)?));
            let (mut owner_in, mut owner_out) = split(owner);
            // The owner pings through it and closes it if the client falls silent, so its end is the end.
            let inward = async {
                copy(&mut client_in, &mut owner_out).await?;
                owner_out.shutdown().await
            };
            let mut outward = pin!(copy(&mut owner_in, &mut client_out));
            tokio::select! {
                ended = &mut outward => ended,
                _ = inward => outward.await,
            }
        };
        app.connections.spawn(async move {
            let ended = stopping.run_until_cancelled(gone.run_until_cancelled(tunnel)).await;
            if let Some(Err(error)) = ended.flatten() {
                tracing::debug!(%error, "a connection that was passed on broke off");
            }
        });
    }
    let mut response = Response::new(body::of(&answer.body));
    (*response.status_mut(), *response.headers_mut()) = (answer.status, end_to_end(answer.headers));
    Ok(response)
}
