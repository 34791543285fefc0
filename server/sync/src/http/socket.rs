//! The two websockets. A connection only carries bytes: its room gives them meaning.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{
    extract::{
        Path, WebSocketUpgrade,
        ws::{self, CloseFrame, WebSocket},
    },
    http::HeaderMap,
    response::Response,
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use serde::Deserialize;
use setdress_protocol::api::{Code, MAX_MESSAGE_BYTES, Problem};
use tokio::time::{Instant, timeout};
use utoipa_axum::routes;

use super::{
    Routes, State,
    extract::{Query, bearer, no_token},
};
use crate::{
    App, blocking,
    room::{Door, Format, Message, Outgoing, PeerId},
    rooms::{Handle, Input, Link, Outlet},
    tokens::Access,
};

/// A connection is pinged this often, and is taken for dead after several with nothing heard or sent.
const PING: Duration = Duration::from_secs(10);
const SILENT_PINGS: u32 = 4;
const MAX_MESSAGES_PER_SECOND: u32 = 100_000;
/// How long a peer gets to take its close frame.
const CLOSING: Duration = Duration::from_secs(2);
/// The websocket library clears this much before each read, and most messages are tiny.
const READ_BUFFER_BYTES: usize = 4096;

type Sink = SplitSink<WebSocket, ws::Message>;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(yjs)).routes(routes!(thin))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct SocketQuery {
    /// For browsers, which cannot set a header on a websocket.
    token: Option<String>,
    /// What the thin websocket sends: `json` unless given, or `msgpack`.
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// The Yjs websocket.
#[utoipa::path(get, path = "/yjs/{level}", params(("level" = String, Path), SocketQuery), responses((status = 101)))]
async fn yjs(
    app: State,
    Path(level): Path<String>,
    Query(query): Query<SocketQuery>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    accept(app.0, level, query.token, &headers, Door::Yjs, upgrade)
}

/// The thin websocket: commands in, resolved objects out.
#[utoipa::path(get, path = "/api/levels/{level}/live", params(("level" = String, Path), SocketQuery), responses((status = 101)))]
async fn thin(
    app: State,
    Path(level): Path<String>,
    Query(query): Query<SocketQuery>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    accept(app.0, level, query.token, &headers, Door::Thin(query.format), upgrade)
}

/// Even a refusal upgrades first: browsers hide the HTTP status, and Yjs clients stop only for a close code.
fn accept(
    app: Arc<App>,
    level: String,
    token: Option<String>,
    headers: &HeaderMap,
    door: Door,
    upgrade: WebSocketUpgrade,
) -> Response {
    let token = bearer(headers).map(str::to_owned).or(token);
    let upgrade = upgrade
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES);
    upgrade.on_upgrade(move |socket| {
        app.connections.clone().track_future(async move {
            let (mut sink, mut stream) = socket.split();
            let ending = match admit(&app, &level, token).await {
                Ok((access, room)) => converse(&access, &room, door, &mut sink, &mut stream).await,
                // Nothing more is read from a stranger.
                Err(problem) => Some(problem),
            };
            if let Some(problem) = ending.as_ref().filter(|_| !app.stopping.is_cancelled()) {
                tracing::info!(level, %problem, "closed a connection");
                app.metrics.refused_connections.add(1);
            }
            drop(timeout(CLOSING, close(sink, stream, ending)).await);
        })
    })
}

async fn admit(app: &App, level: &str, token: Option<String>) -> Result<(Access, Handle), Problem> {
    if app.connections.len() > app.max_connections {
        return Err(Code::TooFast
            .because(format_args!("the server is at its limit of {} connections", app.max_connections)));
    }
    let access = app.tokens.check(&token.ok_or_else(no_token)?).await?;
    access.require_level(level)?;
    Ok((access, app.rooms.open(level).await?))
}

async fn close(
    mut sink: Sink,
    mut stream: SplitStream<WebSocket>,
    problem: Option<Problem>,
) -> Result<(), axum::Error> {
    let Some(Problem { code, error }) = problem else { return sink.close().await };
    // A close frame holds 123 bytes of reason.
    let reason = error[..error.floor_char_boundary(123)].into();
    sink.send(ws::Message::Close(Some(CloseFrame { code: code.close_code(), reason }))).await?;
    // Closing with unread input would reset the connection, and the peer might never see the frame.
    while let Some(message) = stream.next().await {
        if message.is_err() {
            std::future::pending::<()>().await;
        }
    }
    Ok(())
}

/// Runs a connection until it ends. Gives the refusal to close it with, if it is the server that ends it.
async fn converse(
    access: &Access,
    room: &Handle,
    door: Door,
    sink: &mut Sink,
    stream: &mut SplitStream<WebSocket>,
) -> Option<Problem> {
    static PEERS: AtomicU64 = AtomicU64::new(1);
    let (peer, (link, outlet)) = (PEERS.fetch_add(1, Ordering::Relaxed), Link::new());
    if let Err(problem) = room.send(Input::Join(peer, access.grant.clone(), door, link.clone())).await {
        return Some(problem);
    }
    let alive = AtomicBool::new(true);
    // Each branch is polled only when it is woken, so that a write does not cost a look at the others.
    let mut branches: futures_util::stream::FuturesUnordered<
        futures_util::future::BoxFuture<Option<Problem>>,
    > = [
        Box::pin(async { Some(access.ended().await) }) as futures_util::future::BoxFuture<_>,
        Box::pin(async { Some(link.was_cut().await) }),
        Box::pin(watch(&alive)),
        Box::pin(read(room, peer, stream, &alive)),
        Box::pin(async { write(outlet, sink, &alive).await.ok() }),
    ]
    .into_iter()
    .collect();
    let ending = branches.next().await.flatten();
    drop(branches);
    // A room that has ended has no peers to forget.
    drop(room.send(Input::Leave(peer)).await);
    ending
}

async fn watch(alive: &AtomicBool) -> Option<Problem> {
    while alive.swap(false, Ordering::Relaxed) {
        tokio::time::sleep(PING * SILENT_PINGS).await;
    }
    Some(Code::Unavailable.because("nothing has been heard on this connection"))
}

async fn read(
    room: &Handle,
    peer: PeerId,
    stream: &mut SplitStream<WebSocket>,
    alive: &AtomicBool,
) -> Option<Problem> {
    let (mut since, mut count) = (Instant::now(), 0);
    loop {
        let received = match stream.next().await? {
            Ok(received) => received,
            Err(error) => return too_large(error),
        };
        alive.store(true, Ordering::Relaxed);
        count += 1;
        if count == MAX_MESSAGES_PER_SECOND {
            if since.elapsed() < Duration::from_secs(1) {
                return Some(
                    Code::TooFast.because(format_args!(
                        "over the limit of {MAX_MESSAGES_PER_SECOND} messages a second"
                    )),
                );
            }
            (since, count) = (Instant::now(), 0);
        }
        let message = match received {
            ws::Message::Binary(bytes) => Message::Binary(bytes),
            ws::Message::Text(text) => Message::Text(text.into()),
            ws::Message::Ping(_) | ws::Message::Pong(_) => continue,
            ws::Message::Close(_) => return None,
        };
        if room.forward(peer, message).await.is_err() {
            // The room's last word is on its way to the writer.
            return std::future::pending().await;
        }
    }
}

fn too_large(error: axum::Error) -> Option<Problem> {
    let error = error.into_inner().downcast::<tokio_tungstenite::tungstenite::Error>().ok()?;
    matches!(*error, tokio_tungstenite::tungstenite::Error::Capacity(_)).then(|| {
        Code::TooLarge.because(format_args!("a message is over the limit of {MAX_MESSAGE_BYTES} bytes"))
    })
}

fn frame(message: Message) -> Result<ws::Message, axum::Error> {
    Ok(match message {
        Message::Binary(bytes) => ws::Message::Binary(bytes),
        Message::Text(text) => ws::Message::Text(text.try_into().map_err(axum::Error::new)?),
    })
}

/// Sends all that waits in one socket write. Ends with the room's refusal.
async fn write(mut outlet: Outlet, sink: &mut Sink, alive: &AtomicBool) -> Result<Problem, axum::Error> {
    let (mut waiting, mut ping) = (Vec::new(), tokio::time::interval_at(Instant::now() + PING, PING));
    ping.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            () = outlet.take(&mut waiting) => {}
            _ = ping.tick() => sink.feed(ws::Message::Ping(Default::default())).await?,
        }
        for outgoing in waiting.drain(..) {
            match outgoing {
                Outgoing::Message(message) => sink.feed(frame(message)?).await?,
                Outgoing::Close(problem) => return Ok(problem),
                Outgoing::Stream(mut messages) => loop {
                    let made =
                        blocking(move || Ok((messages.next(), messages))).await.map_err(axum::Error::new)?;
                    let (Some(message), rest) = made else { break };
                    sink.send(frame(message)?).await?;
                    // A peer that takes a long join can answer no ping meanwhile.
                    alive.store(true, Ordering::Relaxed);
                    messages = rest;
                },
            }
        }
        sink.flush().await?;
    }
}
