//! Which states are approved to ship.

use setdress_protocol::api::{Approval, Problem, Withdrawal, problem};
use setdress_store::APPROVALS;

use super::View;

impl View {
    /// Oldest first, withdrawn ones too.
    pub fn approvals(&self) -> Result<Vec<Approval>, Problem> {
        let stored: Vec<Approval> = self.timeline.store.records(self.record(), APPROVALS)?;
        // In format 1 an approval's number is only its record's key.
        Ok(stored.into_iter().zip(1..).map(|(approval, id)| Approval { id, ..approval }).collect())
    }

    pub fn add_approval(&self, approval: Approval) -> Result<Approval, Problem> {
        Ok(self.timeline.store.add_record(self.record(), APPROVALS, |id| Approval { id, ..approval })?)
    }

    /// The approval stays on record, with who withdrew it.
    pub fn withdraw_approval(&self, id: u64, withdrawal: Withdrawal) -> Result<Approval, Problem> {
        let withdraw = |approval: Option<Approval>| match approval {
            None => Err(problem!(NotFound, "there is no approval {id}")),
            Some(Approval { withdrawn: Some(earlier), .. }) => {
                Err(problem!(Conflict, "{} has withdrawn that approval already", earlier.author))
            }
            Some(approval) => Ok(Approval { id, withdrawn: Some(withdrawal), ..approval }),
        };
        self.timeline.store.change_record(self.record(), APPROVALS, &id.to_string(), withdraw)
    }
}
