//! The [memory](crate::memory) that a request about a level holds. It has one reservation at a time.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use setdress_blob::{Form, Payload};
use setdress_protocol::api::{Code, CostCheck, Problem};
use setdress_store::blocking;

use super::{body, extract::LevelContext};
use crate::memory::{self, Reservation};

impl LevelContext {
    /// Waits until this much memory is free, in the place of what the request had.
    pub async fn wait_for_memory(&self, bytes: u64) {
        self.release_memory();
        let reservation = self.app.memory.reserve(bytes).await;
        *self.reserved.lock() = Some(reservation.into());
    }

    /// The same, but `work` is refused if it needs more than a request may have.
    pub async fn reserve(&self, work: &str, bytes: u64) -> Result<(), Problem> {
        self.app.memory.check(work, bytes)?;
        self.wait_for_memory(bytes).await;
        Ok(())
    }

    /// The same for decoding a blob.
    pub async fn reserve_for_blob(&self, work: &str, blob: &Payload) -> Result<(), Problem> {
        // Even to measure a JPEG, its decoder reads all of it.
        self.wait_for_memory(2 * blob.size()).await;
        let blob = blob.clone();
        let cost = self.blocking(move || Form::cost(&blob).map_err(body::temporary)).await?;
        self.reserve(work, cost).await
    }

    /// Runs work that learns what it needs only as it goes, and is told how much it may take. It gets `share` at
    /// first. If it finds itself too large for that, it runs again with all that a request may have.
    pub async fn blocking_within<T: Send + 'static>(
        &self,
        share: u64,
        work: impl Fn(u64) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Result<T, Problem> {
        let (work, limit) = (Arc::new(work), self.app.memory.limit());
        let attempt = async |share| {
            self.wait_for_memory(share).await;
            let work = work.clone();
            self.blocking(move || work(share)).await
        };
        match attempt(share.min(limit)).await {
            Err(problem) if problem.code == Code::TooLarge && share < limit => attempt(limit).await,
            outcome => outcome,
        }
    }

    /// Runs work that tells its whole cost before each costly step. It gets `share` at first. If it asks for more, it
    /// stops there, waits for its turn and runs again. `name` is for its refusal.
    pub async fn blocking_costed<T: Send + 'static>(
        &self,
        name: &'static str,
        mut share: u64,
        work: impl Fn(CostCheck) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Result<T, Problem> {
        let (work, asked) = (Arc::new(work), Arc::new(AtomicU64::new(0)));
        loop {
            let (work, asking) = (work.clone(), asked.clone());
            let check = move |cost| {
                asking.fetch_max(cost, Ordering::Relaxed);
                memory::check(name, cost, share)
            };
            self.reserve(name, share).await?;
            let outcome = self.blocking(move || work(&check)).await;
            match asked.load(Ordering::Relaxed) {
                cost if cost > share => share = cost,
                _ => return outcome,
            }
        }
    }

    /// Call it before waiting for another program, which may need that memory for requests of its own.
    pub fn release_memory(&self) {
        *self.reserved.lock() = None;
    }

    pub fn reservation(&self) -> Option<Arc<Reservation>> {
        self.reserved.lock().clone()
    }

    /// Runs `work` on a thread that may block, within the memory that has been reserved.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let reservation = self.reservation();
        blocking(move || (work(), reservation).0).await
    }
}
