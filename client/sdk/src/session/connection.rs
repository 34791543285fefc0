//! The task that connects a session's replica, and connects it again.

use std::{sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::{
    self, Message,
    client::IntoClientRequest,
    http::header::AUTHORIZATION,
    protocol::{CloseFrame, WebSocketConfig},
};

use super::{Inner, SessionEvent, Shared};
use crate::{
    Error, Remote, Result,
    api::{Call, Code, MAX_BLOB_BYTES},
    replica::Status,
};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The server pings every ten seconds, so this much silence is a dead link.
const READ_TIMEOUT: Duration = Duration::from_secs(45);
const READ_BUFFER_BYTES: usize = 16 << 10;

pub(super) async fn maintain(shared: Arc<Shared>, remote: Remote) {
    let mut delay = FIRST_RETRY;
    loop {
        let began = Instant::now();
        let Err(error) = run_connection(&shared, &remote).await;
        // A server that has no room for an edit lets the session in, and closes it again at once.
        if shared.progress.borrow().status == Status::Online && began.elapsed() > LAST_RETRY {
            delay = FIRST_RETRY;
        }
        let outdated = error.code() == Some(Code::Conflict);
        let refusal = match &error {
            Error::Refused(problem) if !outdated && !error.is_transient() => Some(problem.clone()),
            _ => None,
        };
        if let Error::Protocol(_) = error {
            // No caller gets this error, since the session tries again.
            tracing::warn!(level = remote.name(), %error, "disconnected");
        } else {
            tracing::debug!(level = remote.name(), %error, "disconnected");
        }
        shared.with(|inner| {
            if outdated {
                inner.replica.outdated();
            }
            inner.replica.disconnected(refusal.clone());
            inner.pending_calls.clear();
            clear_peers_and_locks(&shared, inner);
            if refusal.is_some() {
                for (_, receipt) in inner.pending_edits.drain() {
                    drop(receipt.send(Err(error.clone())));
                }
            }
            inner.failure = if outdated { None } else { Some(error) };
        });
        if refusal.is_some() {
            return;
        }
        // At a random moment, so that a studio does not come back all at once.
        tokio::time::sleep(delay.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        delay = LAST_RETRY.min(2 * delay);
    }
}

fn clear_peers_and_locks(shared: &Shared, inner: &mut Inner) {
    if !inner.peers.is_empty() || !inner.locks.is_empty() {
        inner.peers.clear();
        inner.locks.clear();
        shared.announce(SessionEvent::Peers);
        shared.announce(SessionEvent::Locks);
    }
}

/// Runs one connection, and gives what ended it.
async fn run_connection(shared: &Shared, remote: &Remote) -> Result<std::convert::Infallible> {
    let client = remote.client();
    let failed = |error: tungstenite::Error| client.unreachable(&error);
    let silent = |cause: &str| Error::Unreachable { url: client.url().to_owned(), cause: cause.to_owned() };
    let url =
        client.endpoint(["yjs", &remote.address()]).as_str().replacen("http", "ws", 1) + "?activity=true";
    let mut request = url.into_client_request().map_err(failed)?;
    request
        .headers_mut()
        .insert(AUTHORIZATION, format!("Bearer {}", client.token()).parse().map_err(Error::protocol)?);
    let limit = Some(MAX_BLOB_BYTES);
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(limit)
        .max_frame_size(limit);
    let connecting =
        timeout(CONNECT_TIMEOUT, tokio_tungstenite::connect_async_with_config(request, Some(config), true));
    let (socket, _) = connecting.await.map_err(|_| silent("it did not answer"))?.map_err(failed)?;
    let (mut sink, mut stream) = socket.split();
    shared.with(|inner| inner.replica.connected());

    let write = async {
        loop {
            shared.outgoing.notified().await;
            let frames = shared.inner.lock().replica.take_frames();
            let mut frames =
                futures_util::stream::iter(frames.into_iter().map(|frame| Ok(Message::binary(frame))));
            // What the server says as it closes tells more than a failed write does.
            if sink.send_all(&mut frames).await.is_err() {
                return std::future::pending().await;
            }
        }
    };
    let read = async {
        loop {
            let message =
                timeout(READ_TIMEOUT, stream.next()).await.map_err(|_| silent("it has gone silent"))?;
            match message.transpose().map_err(failed)? {
                Some(Message::Binary(frame)) => shared
                    .with(|inner| receive(inner, &frame).map(|()| remote.pin(inner.replica.level_id())))?,
                Some(Message::Close(Some(CloseFrame { code, reason }))) => {
                    let code = Code::from_close_code(code.into()).unwrap_or(Code::Unavailable);
                    return Err(code.because(reason).into());
                }
                Some(Message::Close(None)) | None => return Err(silent("it closed the connection")),
                Some(_) => {}
            }
        }
    };
    tokio::select! {
        ended = read => ended,
        never = write => never,
    }
}

fn receive(inner: &mut Inner, frame: &[u8]) -> Result<()> {
    let was_offline = *inner.replica.status() == Status::Offline;
    inner.replica.receive(frame)?;
    match &inner.presence {
        Some(presence) if was_offline && *inner.replica.status() != Status::Offline => {
            inner.replica.call(Call::Presence(presence.clone()), false).map(drop)
        }
        _ => Ok(()),
    }
}
