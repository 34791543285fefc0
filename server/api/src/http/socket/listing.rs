//! Replies that list many things, such as a level's conflicts. They take turns, as requests over HTTP do.

use setdress_protocol::api::{Event, Problem, Reply, Request};
use setdress_room::{Caller, Listing, Message, Protocol};
use setdress_store::blocking;

use super::Connection;
use crate::{
    App,
    memory::{MAX_SMALL_BYTES, Reservation},
};

impl Connection {
    /// The reply, and the turn to hold while it is sent.
    pub(super) async fn list(
        &self,
        app: &App,
        protocol: Protocol,
        Listing { request: Request { id, call }, cost }: Listing,
    ) -> Result<(Message, Option<[Reservation; 2]>), Problem> {
        let encode = move |reply| protocol.encode(&Event::Reply { id, reply });
        if let Err(problem) = app.memory.check("this list", cost) {
            return Ok((encode(Reply::Refused(problem)), None));
        }
        // The peer's changes wait behind it, so a short one must not wait for others' large messages.
        let turn = if cost > MAX_SMALL_BYTES {
            Some(app.memory.message_turn(&self.access.grant).await)
        } else {
            None
        };
        let reservation = app.memory.reserve(cost).await;
        let caller = Caller { grant: self.access.grant.clone(), peer: None };
        let reply = self.room.run(move |room| room.call(&caller, call)).await?;
        let encoding = move || {
            let message = encode(reply);
            drop(reservation);
            Ok(message)
        };
        Ok((blocking(encoding).await?, turn))
    }
}
