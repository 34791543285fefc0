//! Reading what a replica sends after its document has ended.

use foldhash::HashMap;
use setdress_model::{Level, Write};
use smallvec::SmallVec;

use super::{Authority, Rejection, intake::NewItem};
use crate::{Update, clients};

/// The writes of one update, by what the server knows of them.
pub struct LateWrites {
    /// It has had these before.
    pub earlier: Vec<Write>,
    pub own: Vec<Write>,
    /// These may be a colleague's, which the replica only heard of.
    pub others: Vec<Write>,
    /// How far the clients of `own` and `others` have now been read.
    pub clocks: HashMap<u64, u32>,
}

impl Authority {
    /// Takes an update into a document that has ended, which shows its author `level`.
    ///
    /// The server has had each client's items up to `taken`. What a server wrote is no edit of the replica's.
    pub fn receive_late(
        &mut self,
        update: &Update,
        level: &Level,
        taken: impl Fn(u64) -> u32,
        is_own: impl Fn(u64) -> bool,
    ) -> Result<LateWrites, Rejection> {
        let arrivals: Vec<_> = self.index.order(update)?.into_iter().map(|item| self.arrive(item)).collect();
        let [mut earlier, mut own, mut others] = <[SmallVec<[NewItem; 1]>; 3]>::default();
        let mut clocks = HashMap::default();
        for arrival in arrivals {
            let (client, end) = (arrival.item.id.client, arrival.item.end());
            if clients::is_server(client, |other| self.clock(other) > 0) {
                continue;
            } else if end <= taken(client) {
                earlier.push(arrival);
            } else {
                clocks.insert(client, end);
                if is_own(client) { own.push(arrival) } else { others.push(arrival) }
            }
        }
        let [earlier, own, others] = [earlier, own, others].map(|arrivals| {
            let touched = arrivals.iter().map(|arrival| arrival.slot).collect();
            self.interpret_all(arrivals, touched, level).writes
        });
        Ok(LateWrites { earlier, own, others, clocks })
    }
}
