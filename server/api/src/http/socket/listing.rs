//! Replies that list many things, such as a level's conflicts. They take turns, as requests over HTTP do.

use setdress_protocol::api::{Event, Problem, Reply, Request, problem};
use setdress_room::{Caller, Listing, Message, Protocol};
use setdress_store::blocking;

use super::Connection;
use crate::{App, memory::Reservation};

/// A reply stays in memory until its peer has read it. At this cost it is about as large as a message may be.
const MAX_COST_BYTES: u64 = 192 << 20;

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
        } else if cost > MAX_COST_BYTES {
            let problem = problem!(TooLarge, "this list is too long for a websocket; ask for it over HTTP");
            return Ok((encode(Reply::Refused(problem)), None));
        }
        let turn = app.memory.message_turn(&self.access.grant).await;
        let reservation = app.memory.reserve(cost).await;
        let caller = Caller { grant: self.access.grant.clone(), peer: None };
        let reply = self.room.run(move |room| room.call(&caller, call)).await?;
        Ok((blocking(move || Ok((encode(reply), reservation).0)).await?, Some(turn)))
    }
}
