//! The websocket that only tells of activity. It joins no room, so any server can serve it.

use std::sync::{Arc, OnceLock, atomic::Ordering};

use axum::response::Response;
use futures_util::StreamExt;
use serde::Deserialize;
use setdress_model::Id;
use setdress_protocol::api::{Event, Problem, Reply, RequestOutline};
use setdress_room::{Outgoing, Protocol};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    PEERS, PeerSender, Query, RateLimit, Sink, SocketQuery, SocketRequest, SocketState, State, Stream,
    Subscription, UNAUTHENTICATED_MESSAGE_BYTES, close, no_token, refusal, watch, write,
};
use crate::{App, rooms::stopping, tokens::Access};

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ActivityQuery {
    /// Also send this level's `activity`.
    level: Option<String>,
}

struct Subscriber {
    access: Access,
    level: Option<Id>,
    _permit: OwnedSemaphorePermit,
}

/// A websocket that sends `inbox` once it is listening, and then whenever the account's inbox changes.
#[utoipa::path(get, path = "/api/live", params(ActivityQuery, SocketQuery), responses((status = 101)))]
pub(super) async fn activity(
    app: State,
    Query(query): Query<ActivityQuery>,
    request: SocketRequest,
) -> Response {
    let SocketRequest { socket, token, format, upgrade, .. } = request;
    let admitted = admit(&app, &socket, token.as_deref(), query.level).await;
    let response = upgrade.response();
    app.connections.clone().spawn(async move {
        let Some((mut sink, mut stream)) = upgrade.socket(UNAUTHENTICATED_MESSAGE_BYTES).await else {
            return;
        };
        let ending = match admitted {
            Ok(subscriber) => {
                subscriber.serve(&app, &socket, Protocol::Thin(format), &mut sink, &mut stream).await
            }
            Err(problem) => Some(problem),
        };
        tokio::select! {
            () = close(sink, stream, ending) => {}
            () = socket.evicted() => {}
        }
    });
    response
}

async fn admit(
    app: &App,
    socket: &SocketState,
    token: Option<&str>,
    level: Option<String>,
) -> Result<Subscriber, Problem> {
    let access = app.tokens.check(token.ok_or_else(no_token)?).await?;
    socket.mark_authenticated();
    let (access, level) = match level {
        Some(name) => {
            let found = app.find_level(access, &name, true).await?;
            (found.access, Some(found.record?.id))
        }
        None => (access, None),
    };
    Ok(Subscriber { access, level, _permit: app.websocket_permit()? })
}

impl Subscriber {
    async fn serve(
        &self,
        app: &Arc<App>,
        socket: &SocketState,
        protocol: Protocol,
        sink: &mut Sink,
        stream: &mut Stream,
    ) -> Option<Problem> {
        let (peer, (sender, receiver)) = (PEERS.fetch_add(1, Ordering::Relaxed), PeerSender::new());
        let send = |event: Event| {
            sender.disconnect_if_behind();
            sender.send(Outgoing::Message(protocol.encode(&event)));
        };
        let access = self.access.clone();
        app.listeners.add(peer, Subscription { level: self.level, access, protocol, sender: sender.clone() });
        send(Event::Inbox { level: self.level.unwrap_or(Id::LEVEL) });
        // A page never sees pings, so it asks something to learn whether the link is alive.
        let answer = async {
            let mut rate = RateLimit::new(app.config.max_rate);
            loop {
                let received = stream.next().await?;
                if let Err(problem) = rate.count() {
                    return Some(problem);
                }
                match received {
                    Ok(message) if message.is_close() => return None,
                    Ok(message) if message.is_text() || message.is_binary() => {
                        let is_json = message.is_text();
                        send(Event::Reply {
                            id: RequestOutline::of(&message.into_data(), is_json).id,
                            reply: Reply::Done,
                        });
                    }
                    Ok(_) => {}
                    Err(error) => return refusal(error),
                }
            }
        };
        let closed_with = OnceLock::new();
        let ending = tokio::select! {
            problem = self.access.ended() => Some(problem),
            problem = sender.disconnected() => Some(problem),
            problem = watch(socket, &sender) => Some(problem),
            () = app.stopping.cancelled() => Some(stopping()),
            ending = answer => ending,
            written = write(receiver, socket, sink, app, None, &closed_with) => written.ok(),
        };
        app.listeners.remove(peer);
        ending
    }
}
