//! Turning a request into a websocket, and writing to one.
//!
//! axum's own websocket cannot send a message in fragments. The library copies each frame to a buffer that
//! never shrinks, so one join would leave every connection holding its largest message for good.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use setdress_protocol::api::problem;
use setdress_room::Message;
use tokio::{
    io::{AsyncReadExt, BufReader, Join, ReadHalf, WriteHalf, join, split},
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        self,
        handshake::derive_accept_key,
        protocol::{
            Role, WebSocketConfig,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

use super::{
    ErrorResponse,
    body::{DISCARD_PAUSE, DISCARD_TIME},
    extract::subprotocols,
    fragments::{FRAGMENT_BYTES, Fragments},
};

/// A browser that offers its token as a subprotocol offers this one too, so that the answer need not repeat the token.
const SUBPROTOCOL: &str = "setdress";
/// The library clears this much before each read, and most messages are tiny.
const READ_BUFFER_BYTES: usize = 4096;

type Io = TokioIo<Upgraded>;
type Socket = WebSocketStream<Join<Fragments<BufReader<ReadHalf<Io>>>, WriteHalf<Io>>>;
pub(super) type Sink = SplitSink<Socket, tungstenite::Message>;
pub(super) type Stream = SplitStream<Socket>;

pub(super) struct Upgrade {
    accept_key: String,
    /// Whether the request offers [`SUBPROTOCOL`].
    is_offered: bool,
    upgraded: OnUpgrade,
}

impl<S: Sync> FromRequestParts<S> for Upgrade {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ErrorResponse> {
        let says = |name, value: &[u8]| {
            parts.headers.get(name).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(value))
        };
        let asked = says(header::UPGRADE, b"websocket") && says(header::SEC_WEBSOCKET_VERSION, b"13");
        let key = parts.headers.get(header::SEC_WEBSOCKET_KEY).filter(|_| asked);
        let (key, upgraded) = key.zip(parts.extensions.remove()).ok_or_else(|| {
            problem!(Invalid, "this is a websocket; a proxy must pass the Upgrade header on")
        })?;
        let is_offered = subprotocols(&parts.headers).any(|name| name == SUBPROTOCOL);
        Ok(Self { accept_key: derive_accept_key(key.as_bytes()), is_offered, upgraded })
    }
}

impl Upgrade {
    pub fn response(&self) -> Response {
        let headers = [
            (header::CONNECTION, "upgrade"),
            (header::UPGRADE, "websocket"),
            (header::SEC_WEBSOCKET_ACCEPT, &self.accept_key),
        ];
        let chosen = self.is_offered.then_some([(header::SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL)]);
        (StatusCode::SWITCHING_PROTOCOLS, chosen, headers).into_response()
    }

    /// The socket, once the response has gone, unless the peer has left. It takes messages up to `limit`.
    pub async fn socket(self, limit: usize) -> Option<(Sink, Stream)> {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(FRAGMENT_BYTES)
            // Only pongs to a peer that pings and never reads come near this.
            .max_write_buffer_size(8 * FRAGMENT_BYTES)
            .max_message_size(Some(limit))
            .max_frame_size(Some(limit));
        let (reader, writer) = split(TokioIo::new(self.upgraded.await.ok()?));
        let stream = join(Fragments::new(BufReader::with_capacity(READ_BUFFER_BYTES, reader), limit), writer);
        Some(Socket::from_raw_socket(stream, Role::Server, Some(config)).await.split())
    }
}

/// Reads and throws away what a peer still sends, such as the rest of a message that is too large.
pub(super) async fn discard(sink: Sink, stream: Stream) {
    let Ok(mut socket) = sink.reunite(stream) else { return };
    let mut bytes = vec![0; FRAGMENT_BYTES];
    let reading = async {
        while let Ok(Ok(1..)) =
            timeout(DISCARD_PAUSE, socket.get_mut().reader_mut().inner.read(&mut bytes)).await
        {}
    };
    // One that never stops is cut off.
    drop(timeout(DISCARD_TIME, reading).await);
}

/// Queues a message, for the next flush at the latest.
pub(super) async fn feed(sink: &mut Sink, message: Message) -> tungstenite::Result<()> {
    let (mut kind, mut rest) = match message {
        Message::Binary(bytes) => (Data::Binary, bytes),
        Message::Text(text) => (Data::Text, text),
    };
    while rest.len() > FRAGMENT_BYTES {
        let fragment = Frame::message(rest.split_to(FRAGMENT_BYTES), OpCode::Data(kind), false);
        sink.feed(tungstenite::Message::Frame(fragment)).await?;
        kind = Data::Continue;
    }
    sink.feed(tungstenite::Message::Frame(Frame::message(rest, OpCode::Data(kind), true))).await
}
