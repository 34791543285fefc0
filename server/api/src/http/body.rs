//! Bodies, in and out. A large one is on disk, and passes through memory a piece at a time.

use std::{
    io::{self, Write},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, BodyDataStream, Bytes, HttpBody},
    extract::Request,
    http::{HeaderValue, header},
    response::Response,
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Serialize, de::DeserializeOwned};
use setdress_blob::{Payload, Spool};
use setdress_protocol::api::{Code, Problem, check_value_count, problem};
use setdress_store::blocking;
use tokio::time::timeout;

use crate::listener::SocketState;

/// The limit of a body that says what to do, and holds no part of a level.
pub(super) const MAX_ORDER_BYTES: usize = 1 << 20;
/// How long the rest of a refused request may pause, and how long it may take in all.
pub(super) const DISCARD_PAUSE: Duration = Duration::from_secs(1);
pub(super) const DISCARD_TIME: Duration = Duration::from_secs(60);

pub(crate) fn temporary(error: io::Error) -> Problem {
    setdress_store::Error::Temporary(error).into()
}

/// A request's whole body. One that says it is too large is refused before any of it is read.
pub(crate) async fn receive(request: Request, limit: u64) -> Result<Payload, Problem> {
    let too_large = || problem!(TooLarge, "the body is over the limit of {limit} bytes");
    let stated = request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    if stated.and_then(|text| text.parse::<u64>().ok()).is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let wait =
        request.extensions().get::<Arc<SocketState>>().map_or(Duration::MAX, |socket| socket.timeout());
    let (mut parts, mut spool) = (request.into_body().into_data_stream(), Spool::default());
    loop {
        let part = timeout(wait, parts.try_next())
            .await
            .map_err(|_| problem!(Invalid, "the body stopped arriving"))?
            .map_err(|error| problem!(Invalid, "the body could not be read: {error}"))?;
        match part {
            Some(part) if spool.size() + part.len() as u64 > limit => return Err(too_large()),
            Some(part) => spool = append(spool, part).await?,
            None => return spool.finish().map_err(temporary),
        }
    }
}

pub(crate) async fn append(mut spool: Spool, bytes: Bytes) -> Result<Spool, Problem> {
    if spool.write_in_memory(&bytes) {
        return Ok(spool);
    }
    blocking(move || spool.write_all(&bytes).map(|()| spool).map_err(temporary)).await
}

/// All of it in memory. It blocks.
pub(super) fn load(payload: &Payload) -> Result<Bytes, Problem> {
    payload.in_memory().map_or_else(|| payload.to_vec().map(Bytes::from).map_err(temporary), Ok)
}

/// Reads JSON, whatever content type it claims: `curl -d` claims a form. It blocks.
pub(crate) fn parse<T: DeserializeOwned>(payload: &Payload) -> Result<T, Problem> {
    let bytes = load(payload)?;
    check_value_count(&bytes, true)?;
    setdress_model::from_json(&bytes).map_err(|error| Code::Invalid.because(error))
}

/// A JSON body of up to [`MAX_ORDER_BYTES`].
pub(crate) async fn small_json<T: DeserializeOwned>(request: Request) -> Result<T, Problem> {
    parse(&receive(request, MAX_ORDER_BYTES as u64).await?)
}

pub(crate) fn chunks(payload: &Payload) -> impl Stream<Item = Result<Bytes, Problem>> + Send + use<> {
    stream::try_unfold(payload.chunks(), |mut chunks| {
        blocking(move || Ok(chunks.next().transpose().map_err(temporary)?.map(|chunk| (chunk, chunks))))
    })
}

pub(crate) fn of(payload: &Payload) -> Body {
    payload.in_memory().map_or_else(|| Body::from_stream(chunks(payload)), Body::from)
}

pub(crate) fn respond(media_type: &'static str, payload: &Payload) -> Response {
    let mut response = Response::new(of(payload));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(header::CONTENT_LENGTH, payload.size().into());
    response
}

/// A response that may be large, of what `write` writes. It blocks.
pub(super) fn respond_with(
    media_type: &'static str,
    write: impl FnOnce(&mut io::BufWriter<&mut Spool>) -> io::Result<()>,
) -> Result<Response, Problem> {
    let buffered = |spool: &mut Spool| {
        let mut out = io::BufWriter::new(spool);
        write(&mut out).and_then(|()| out.flush())
    };
    Ok(respond(media_type, &Spool::collect(buffered).map_err(temporary)?))
}

pub(super) fn respond_json(value: &impl Serialize) -> Result<Response, Problem> {
    respond_with("application/json", |out| Ok(serde_json::to_writer(out, value)?))
}

/// Has what a handler leaves unread of a body read and thrown away. Most clients send all of a request before they
/// look for an answer, and would meet a closed connection in place of the refusal.
pub(super) fn discarding_rest(body: Body) -> Body {
    if body.is_end_stream() { body } else { Body::from_stream(Unread(Some(body.into_data_stream()))) }
}

struct Unread(Option<BodyDataStream>);

impl Stream for Unread {
    type Item = Result<Bytes, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let polled = self.0.as_mut().map_or(Poll::Ready(None), |rest| rest.poll_next_unpin(context));
        if matches!(polled, Poll::Ready(None)) {
            self.0 = None;
        }
        polled
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if let Some(mut rest) = self.0.take() {
            tokio::spawn(timeout(DISCARD_TIME, async move {
                while let Ok(Some(Ok(_))) = timeout(DISCARD_PAUSE, rest.next()).await {}
            }));
        }
    }
}
