//! Approvals.

use super::Remote;
use crate::{
    Result,
    api::{Approval, ApprovalRequest, ApprovalsQuery, WithdrawalRequest},
};

impl Remote {
    /// Those that stand, oldest first.
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        self.get(&["approvals"], &()).await
    }

    /// Some of the approvals, oldest first.
    pub async fn approvals_page(&self, query: &ApprovalsQuery) -> Result<Vec<Approval>> {
        self.get(&["approvals"], query).await
    }

    pub async fn withdraw_approval(&self, id: u64, note: &str) -> Result<Approval> {
        let request = WithdrawalRequest { note: note.to_owned() };
        self.post(&["approvals", &id.to_string(), "withdraw"], &request).await
    }

    /// Waits for a worker to cook the state, and records the approval with its content hash.
    pub async fn approve(&self, request: &ApprovalRequest) -> Result<Approval> {
        self.post(&["approvals"], request).await
    }
}
