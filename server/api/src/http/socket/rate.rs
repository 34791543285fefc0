//! The limit on how fast a websocket may send.

use std::time::Duration;

use setdress_protocol::api::{Problem, problem};
use tokio::time::Instant;

pub(super) struct RateLimit {
    per_second: u32,
    since: Instant,
    messages: u32,
}

impl RateLimit {
    pub fn new(per_second: u32) -> Self {
        Self { per_second, since: Instant::now(), messages: 0 }
    }

    /// Counts a message, unless it is one too many.
    pub fn count(&mut self) -> Result<(), Problem> {
        if self.messages == self.per_second {
            if self.since.elapsed() < Duration::from_secs(1) {
                return Err(problem!(TooFast, "over the limit of {} messages a second", self.per_second));
            }
            *self = Self::new(self.per_second);
        }
        self.messages += 1;
        Ok(())
    }
}
