//! Which states are approved to ship.

use setdress_protocol::api::{Approval, Problem};

use super::View;

/// The space of the store's records.
const APPROVALS: &str = "approval";

impl View {
    pub fn approvals(&self) -> Result<Vec<Approval>, Problem> {
        Ok(self.timeline.store.records(self.record(), APPROVALS)?)
    }

    pub fn add_approval(&self, approval: Approval) -> Result<Approval, Problem> {
        Ok(self.timeline.store.add_record(self.record(), APPROVALS, |_| approval)?)
    }
}
