//! A level's two websockets. A connection only carries bytes: its room gives them meaning.

mod activity;
mod listing;
mod rate;

use std::{
    future::poll_fn,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    task::Poll,
    time::Duration,
};

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
    response::Response,
};
use futures_util::{FutureExt, SinkExt, StreamExt, stream::FuturesUnordered};
use serde::Deserialize;
use setdress_model::Id;
use setdress_protocol::api::{Code, Problem, SMALL_MESSAGE_BYTES, problem};
use setdress_room::{Format, Message, Outgoing, PeerId, Protocol};
use setdress_store::blocking;
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, timeout},
};
use tokio_tungstenite::tungstenite::{
    self as ws,
    error::{CapacityError, ProtocolError},
    protocol::CloseFrame,
};
use utoipa_axum::routes;

use self::rate::RateLimit;
use super::{
    ErrorResponse, Routes, State,
    extract::{Query, bearer, no_token, socket_token},
    upgrade::{Sink, Stream, Upgrade, discard, feed},
};
use crate::{
    App,
    activity::Subscription,
    levels::FoundLevel,
    listener::SocketState,
    memory::{MESSAGE_FACTOR, Reservation},
    rooms::{Handle, Input, PeerReceiver, PeerSender},
    tokens::Access,
};

/// A connection is pinged this often at least, and this many times before it is taken for dead.
const PING: Duration = Duration::from_secs(10);
const SILENT_PINGS: u32 = 4;
/// How long a peer gets to take its close frame.
const CLOSING: Duration = Duration::from_secs(2);
/// How long a replica of an earlier document may go on sending after that, if it shows signs of life.
const HANDING_IN: Duration = Duration::from_secs(600);
/// A stranger's messages are only thrown away, and none need be held whole.
const UNAUTHENTICATED_MESSAGE_BYTES: usize = 4096;
const LARGE_MESSAGE_BYTES: u64 = 256 << 10;

/// The number of the next connection.
static PEERS: AtomicU64 = AtomicU64::new(1);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(yjs)).routes(routes!(thin)).routes(routes!(activity::activity))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct SocketQuery {
    /// For clients that can set neither a header nor a subprotocol. Proxies log it.
    #[expect(dead_code, reason = "it is here for the description, and `socket_token` reads it")]
    token: Option<String>,
    /// What the thin websocket sends: `json` unless given, or `msgpack`.
    #[serde(default)]
    #[param(inline)]
    format: Format,
    /// Whether to send the events `activity` and `inbox` too. A stock Yjs client would not know them.
    #[serde(default)]
    activity: bool,
}

/// A request for either websocket, from someone who may not be let in.
struct SocketRequest {
    socket: Arc<SocketState>,
    token: Option<String>,
    format: Format,
    activity: bool,
    upgrade: Upgrade,
}

impl<S: Sync> FromRequestParts<S> for SocketRequest {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ErrorResponse> {
        let Query(SocketQuery { format, activity, .. }) = Query::from_request_parts(parts, state).await?;
        Ok(Self {
            socket: parts.extensions.get().cloned().expect("the listener gives every request its socket"),
            token: bearer(&parts.headers).map(str::to_owned).or_else(|| socket_token(parts)),
            format,
            activity,
            upgrade: Upgrade::from_request_parts(parts, state).await?,
        })
    }
}

/// The Yjs websocket.
#[utoipa::path(get, path = "/yjs/{level}", params(("level" = String, Path), SocketQuery), responses((status = 101)))]
async fn yjs(app: State, Path(level): Path<String>, request: SocketRequest) -> Response {
    accept(app.0, level, Protocol::Yjs, request).await
}

/// The thin websocket: commands in, resolved objects out.
#[utoipa::path(get, path = "/api/levels/{level}/live", params(("level" = String, Path), SocketQuery), responses((status = 101)))]
async fn thin(app: State, Path(level): Path<String>, request: SocketRequest) -> Response {
    accept(app.0, level, Protocol::Thin(request.format), request).await
}

/// Even a refusal upgrades first: browsers hide the HTTP status, and Yjs clients stop only for a close code.
async fn accept(app: Arc<App>, level: String, protocol: Protocol, request: SocketRequest) -> Response {
    let SocketRequest { socket, token, activity, upgrade, .. } = request;
    let admitted = admit(&app, &socket, &level, token.as_deref(), activity).await;
    let limit = admitted.as_ref().map_or(UNAUTHENTICATED_MESSAGE_BYTES, |it| it.access.max_message_bytes());
    let response = upgrade.response();
    app.connections.clone().spawn(async move {
        let Some((mut sink, mut stream)) = upgrade.socket(limit).await else { return };
        // Nothing that a stranger wrote is logged: a mistyped address can have a token in its path.
        let (name, ending) = match admitted {
            Ok(connection) => {
                let ending = connection.serve(&app, &socket, protocol, &mut sink, &mut stream).await;
                (Some(connection.access.grant.name.clone()), ending)
            }
            Err(problem) => (None, Some(problem)),
        };
        if let Some(problem) = ending.as_ref().filter(|_| !app.stopping.is_cancelled()) {
            let [level, why] = [&*level, reason(problem)].map(|text| name.as_ref().map(|_| text));
            let code = problem.code.close_code();
            tracing::info!(level, name = name.as_deref(), code, why, "closed a connection");
            app.metrics.refused_connections.add(1);
        }
        tokio::select! {
            _ = close(sink, stream, ending) => {}
            () = socket.evicted() => {}
        }
    });
    response
}

/// A websocket that has been let in.
struct Connection {
    access: Access,
    room: Handle,
    /// The id of its level, if it has asked to hear of activity.
    listens_to: Option<Id>,
    _permit: OwnedSemaphorePermit,
}

async fn admit(
    app: &App,
    socket: &SocketState,
    level: &str,
    token: Option<&str>,
    activity: bool,
) -> Result<Connection, Problem> {
    let access = app.tokens.check(token.ok_or_else(no_token)?).await?;
    socket.mark_authenticated();
    let FoundLevel { access, record, .. } = app.find_level(access, level, true).await?;
    let permit = app.websocket_permit()?;
    let room = app.rooms.open_exactly(&*record?).await?;
    let listens_to = activity.then_some(room.record.id);
    Ok(Connection { access, room, listens_to, _permit: permit })
}

/// As much of a refusal as a close frame holds.
fn reason(problem: &Problem) -> &str {
    &problem.error[..problem.error.floor_char_boundary(123)]
}

fn close_frame(problem: &Problem) -> ws::Message {
    ws::Message::Close(Some(CloseFrame {
        code: problem.code.close_code().into(),
        reason: reason(problem).into(),
    }))
}

/// If the peer has gone, or does not read, there is nobody to tell of a failure.
async fn close(mut sink: Sink, mut stream: Stream, problem: Option<Problem>) {
    let Some(problem) = problem else { return drop(timeout(CLOSING, sink.close()).await) };
    let exchange = async {
        sink.send(close_frame(&problem)).await?;
        while let Some(message) = stream.next().await {
            if message?.is_close() {
                return Ok(true);
            }
        }
        ws::Result::Ok(false)
    };
    // Closing with unread input would reset the connection, and the peer might never see the frame.
    if let Ok(Ok(false) | Err(ws::Error::Capacity(_) | ws::Error::Protocol(_) | ws::Error::Utf8(_))) =
        timeout(CLOSING, exchange).await
    {
        discard(sink, stream).await;
    }
}

impl Connection {
    /// Runs a connection until it ends. Gives the refusal to close it with, if it is the server that ends it.
    async fn serve(
        &self,
        app: &App,
        socket: &SocketState,
        protocol: Protocol,
        sink: &mut Sink,
        stream: &mut Stream,
    ) -> Option<Problem> {
        let Self { access, room, .. } = self;
        let (peer, (sender, receiver)) = (PEERS.fetch_add(1, Ordering::Relaxed), PeerSender::new());
        if let Err(problem) =
            room.send(Input::Join(peer, access.grant.clone(), protocol, sender.clone())).await
        {
            return Some(problem);
        }
        if self.listens_to.is_some() {
            let (level, access) = (self.listens_to, access.clone());
            app.listeners.add(peer, Subscription { level, access, protocol, sender: sender.clone() });
        }
        // Each branch is polled only when it is woken, so that a write does not cost a look at the others.
        let closed_with = OnceLock::new();
        let mut branches = FuturesUnordered::from_iter([
            access.ended().map(Some).boxed(),
            sender.disconnected().map(Some).boxed(),
            watch(socket, &sender).map(Some).boxed(),
            self.read(app, socket, peer, stream).boxed(),
            write(receiver, socket, sink, app, Some((self, protocol)), &closed_with).map(Result::ok).boxed(),
        ]);
        let ending = branches.next().await.flatten();
        drop(branches);
        app.listeners.remove(peer);
        // A room that has ended has no peers to forget.
        drop(room.send(Input::Leave(peer)).await);
        let ending = closed_with.into_inner().or(ending)?;
        Some(room.record.read_only().filter(|_| ending.code == Code::Forbidden).unwrap_or(ending))
    }

    async fn read(
        &self,
        app: &App,
        socket: &SocketState,
        peer: PeerId,
        stream: &mut Stream,
    ) -> Option<Problem> {
        let mut rate = RateLimit::new(app.config.max_rate);
        loop {
            let (received, _turn) =
                receive(stream, socket, app.memory.message_turn(&self.access.grant)).await;
            let received = match received? {
                Ok(received) => received,
                Err(error) => return refusal(error),
            };
            if let Err(problem) = rate.count() {
                return Some(problem);
            }
            let message = match received {
                ws::Message::Binary(bytes) => Message::Binary(bytes),
                ws::Message::Text(text) => Message::Text(text.into()),
                ws::Message::Ping(_) | ws::Message::Pong(_) | ws::Message::Frame(_) => continue,
                ws::Message::Close(_) => return None,
            };
            let size = message.bytes().len() as u64;
            let memory = if size > SMALL_MESSAGE_BYTES {
                if let Err(problem) = app.memory.check("a message", size * MESSAGE_FACTOR) {
                    return Some(problem);
                }
                Some(socket.excusing(app.memory.reserve(size * MESSAGE_FACTOR)).await)
            } else {
                None
            };
            if socket.excusing(self.room.forward(peer, message, memory)).await.is_err() {
                // The room's last word is on its way to the writer.
                return std::future::pending().await;
            }
        }
    }
}

/// The next message. The library holds one whole, so a large one waits for a turn before the rest of it is read.
async fn receive(
    stream: &mut Stream,
    socket: &SocketState,
    turn: impl Future<Output = [Reservation; 2]>,
) -> (Option<ws::Result<ws::Message>>, Option<[Reservation; 2]>) {
    let start = socket.received();
    let early = poll_fn(|context| match stream.poll_next_unpin(context) {
        Poll::Pending if socket.received() - start > LARGE_MESSAGE_BYTES => Poll::Ready(None),
        polled => polled.map(Some),
    });
    if let Some(received) = early.await {
        return (received, None);
    }
    let turn = socket.excusing(turn).await;
    (stream.next().await, Some(turn))
}

/// Pings, and ends when the peer has shown no sign of life for too long.
async fn watch(socket: &SocketState, sender: &PeerSender) -> Problem {
    let mut heard = Instant::now();
    while heard.elapsed() < socket.timeout() {
        tokio::time::sleep(PING.min(socket.timeout() / SILENT_PINGS)).await;
        sender.ping();
        if socket.take_activity() {
            heard = Instant::now();
        }
    }
    problem!(Unavailable, "nothing has been heard on this connection")
}

/// What to tell a peer whose message could not be read, unless it has gone.
fn refusal(error: ws::Error) -> Option<Problem> {
    match error {
        ws::Error::Capacity(CapacityError::MessageTooLong { max_size, .. }) => {
            Some(problem!(TooLarge, "a message is over the limit of {max_size} bytes"))
        }
        ws::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => None,
        ws::Error::Protocol(error) => Some(Code::Invalid.because(error)),
        ws::Error::Io(error) => refusal(error.downcast().ok()?),
        ws::Error::Utf8(_) => Some(problem!(Invalid, "a text message is not UTF-8")),
        _ => None,
    }
}

/// Sends all that waits in one socket write. Ends with the room's refusal.
async fn write(
    mut receiver: PeerReceiver,
    socket: &SocketState,
    sink: &mut Sink,
    app: &App,
    in_room: Option<(&Connection, Protocol)>,
    closed_with: &OnceLock<Problem>,
) -> ws::Result<Problem> {
    let mut waiting = Vec::new();
    loop {
        receiver.take(&mut waiting).await;
        for outgoing in waiting.drain(..) {
            match outgoing {
                None => sink.feed(ws::Message::Ping(Default::default())).await?,
                Some(Outgoing::Message(message)) => feed(sink, message).await?,
                // Until a replica of an earlier document hears of this, what it sends must still reach the room.
                // Its own close frame follows all of that, and ends the connection.
                Some(Outgoing::Close(problem)) if problem.code == Code::Conflict => {
                    sink.send(close_frame(closed_with.get_or_init(|| problem.clone()))).await?;
                    tokio::time::sleep(HANDING_IN).await;
                    return Ok(problem);
                }
                Some(Outgoing::Close(problem)) => return Ok(problem),
                Some(Outgoing::Listing(listing)) => {
                    let Some((connection, protocol)) = in_room else { continue };
                    // What came before it need not wait for its turn.
                    sink.flush().await?;
                    match socket.excusing(connection.list(app, protocol, *listing)).await {
                        Ok((reply, _turn)) => feed(sink, reply).await?,
                        Err(problem) => return Ok(problem),
                    }
                }
                Some(Outgoing::Stream(mut messages)) => loop {
                    let next = async {
                        let _turn = app.join_permits.acquire().await;
                        blocking(move || Ok((messages.next(), messages))).await
                    };
                    let (message, rest) = match socket.excusing(next).await {
                        Ok((Some(message), rest)) => (message, rest),
                        Ok((None, _)) => break,
                        Err(problem) => return Ok(problem),
                    };
                    feed(sink, message).await?;
                    messages = rest;
                },
            }
        }
        sink.flush().await?;
    }
}
