//! Approvals.

use super::Remote;
use crate::{
    Result,
    api::{Approval, ApprovalRequest},
};

impl Remote {
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        self.get(&["approvals"], &()).await
    }

    /// Waits for a worker to cook the state, and records the approval with its content hash.
    pub async fn approve(&self, request: &ApprovalRequest) -> Result<Approval> {
        self.post(&["approvals"], request).await
    }
}
