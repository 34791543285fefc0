//! The results of cooking steps that workers share. Any of them can be lost without harm.

use setdress_blob::Payload;
use setdress_model::Id;
use setdress_protocol::api::Time;

use crate::{Collected, Result, Store, collection::DAY};

const FOLDER: &str = "cooked";
const KEPT_FOR: u64 = 30 * DAY;
const KEPT_BYTES: u64 = 16 << 30;

impl Store {
    pub fn cooked(&self, key: Id) -> Result<Option<Payload>> {
        self.objects.get(&format!("{FOLDER}/{key}"))
    }

    pub fn put_cooked(&self, key: Id, result: &Payload) -> Result<()> {
        self.objects.put(&format!("{FOLDER}/{key}"), result)
    }

    pub fn clear_cooked(&self) -> Result<()> {
        self.objects.list(FOLDER)?.iter().try_for_each(|result| self.objects.remove(&result.name))
    }

    /// Removes what is old, and then the oldest of what is too much.
    pub(crate) fn collect_cooked(&self, now: Time, collected: &mut Collected) -> Result<()> {
        let (mut results, mut bytes) = (self.objects.list(FOLDER)?, 0);
        results.sort_by_key(|result| std::cmp::Reverse(result.written));
        for result in results {
            bytes += result.bytes;
            if bytes > KEPT_BYTES || result.written.0 + KEPT_FOR < now.0 {
                self.objects.remove(&result.name)?;
                collected.cooked += 1;
            }
        }
        Ok(())
    }
}
