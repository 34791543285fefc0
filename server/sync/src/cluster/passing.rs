//! Passing requests and websockets on to the server in charge, which checks and answers them as its own.

use std::{collections::HashMap, io, pin::pin, sync::Arc};

use axum::{
    RequestPartsExt, Router,
    body::{Body, Bytes},
    extract::{MatchedPath, Query, RawPathParams, Request, State},
    http::{HeaderMap, HeaderName, header, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use setdress_protocol::api::{Code, MAX_BLOB_BYTES};
use tokio::io::{AsyncWriteExt, copy, split};

use super::{
    Cluster, Subject,
    peer::{Answer, Failure, NOT_HERE, PASSED_ON, Peer},
    queue,
    search::{Search, locate},
};
use crate::{
    App,
    http::{Refusal, bearer, body},
    listener::Line,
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

/// What a request is about, unless any server can answer it. Any can refuse one, so a stranger's request
/// neither moves a level nor reaches another server.
async fn subject(app: &App, parts: &mut Parts) -> Option<Subject> {
    let route = parts.extensions.get::<MatchedPath>()?.clone();
    let parameters = parts.extract::<RawPathParams>().await.ok()?;
    let subject = match parameters.iter().find(|(name, _)| *name == "level") {
        Some((_, level)) if !route.as_str().contains("/blobs") => Subject::Level(level.to_owned()),
        None if route.as_str().starts_with("/api/jobs") => Subject::Queue,
        _ => return None,
    };
    let in_query = || Query::<HashMap<String, String>>::try_from_uri(&parts.uri).ok()?.0.remove("token");
    let token = bearer(&parts.headers).map(str::to_owned).or_else(in_query)?;
    let access = app.tokens.check(&token).await.ok()?;
    parts.extensions.get::<Arc<Line>>().inspect(|line| line.vouch());
    Some(subject).filter(|it| !matches!(it, Subject::Level(level) if !access.grant.covers(level)))
}

async fn route(
    State((app, cluster)): State<(Arc<App>, Arc<Cluster>)>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut parts, unread) = request.into_parts();
    if parts.uri.path() == "/healthz" {
        cluster.tenure()?;
    }
    let Some(subject) = subject(&app, &mut parts).await else {
        return Ok(next.run(Request::from_parts(parts, unread)).await);
    };
    if parts.headers.contains_key(PASSED_ON) {
        let Ok(None) = locate(&app, &cluster, &subject).await else { return Ok(NOT_HERE.into_response()) };
        let response = next.run(Request::from_parts(parts, unread)).await;
        // A stopping room finishes what it has begun, and the next owner can do the rest.
        let declined = response.extensions().get() == Some(&stopping());
        return Ok(if declined { NOT_HERE.into_response() } else { response });
    }
    let mut search = Search::new(&app, &cluster, subject);
    let Some(mut peer) = search.next().await? else {
        return Ok(next.run(Request::from_parts(parts, unread)).await);
    };
    // Read whole, so that it can be sent again to the next owner.
    let bytes = body(Request::from_parts(parts.clone(), unread), MAX_BLOB_BYTES).await?;
    loop {
        match pass(&peer, &parts, bytes.clone()).await {
            Ok(answer) => return relay(&app, &peer, parts, answer),
            Err(Failure { problem, harmless }) if harmless || parts.method.is_safe() => {
                search.failed(problem).await?
            }
            Err(Failure { problem, .. }) => return Err(problem.into()),
        }
        match search.next().await? {
            Some(owner) => peer = owner,
            None => return Ok(next.run(Request::from_parts(parts, bytes.into())).await),
        }
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    if !headers.contains_key(header::UPGRADE) {
        HOP_HEADERS.iter().for_each(|name| drop(headers.remove(name)));
    }
    headers
}

async fn pass(peer: &Peer, parts: &Parts, bytes: Bytes) -> Result<Answer, Failure> {
    let request =
        peer.request(parts.method.clone(), parts.uri.path_and_query().map_or("/", |it| it.as_str()));
    peer.send(request.headers(end_to_end(parts.headers.clone())).body(bytes)).await
}

fn relay(app: &App, peer: &Peer, mut parts: Parts, answer: Answer) -> Result<Response, Refusal> {
    if let Some((owner, upgrade)) = answer.socket.zip(parts.extensions.remove::<OnUpgrade>()) {
        let permit = app.websockets.clone().try_acquire_owned().map_err(|_| {
            let limit = app.config.max_connections;
            Code::TooFast.because(format_args!("the server is at its limit of {limit} connections"))
        })?;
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
            if let Some(Some(Err(error))) =
                stopping.run_until_cancelled(gone.run_until_cancelled(tunnel)).await
            {
                tracing::debug!(%error, "a connection that was passed on broke off");
            }
        });
    }
    let mut response = Response::new(Body::from(answer.body));
    (*response.status_mut(), *response.headers_mut()) = (answer.status, end_to_end(answer.headers));
    Ok(response)
}
