//! Which states are approved to ship.

use setdress_protocol::api::{Approval, ApprovalsQuery, Problem, Withdrawal, newest, problem};
use setdress_store::APPROVALS;

use super::View;

impl View {
    /// Oldest first.
    pub fn approvals(&self, query: &ApprovalsQuery) -> Result<Vec<Approval>, Problem> {
        let stored: Vec<Approval> = self.timeline.store.records(self.record(), APPROVALS)?;
        // In format 1 an approval's number is only its record's key.
        let numbered = stored.into_iter().zip(1..).map(|(approval, id)| Approval { id, ..approval });
        let is_wanted = |it: &Approval| {
            (query.withdrawn || it.withdrawn.is_none())
                && query.before.is_none_or(|before| it.id < before)
                && query.since.is_none_or(|since| it.revision > since)
                && query.profile.as_ref().is_none_or(|profile| it.profile == *profile)
                && query.content.as_ref().is_none_or(|content| it.content == *content)
        };
        let mut approvals = Vec::from_iter(numbered.filter(is_wanted));
        if let Some(revision) = query.around {
            keep_around(&mut approvals, revision);
        }
        newest(approvals, query.limit)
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

fn keep_around(approvals: &mut Vec<Approval>, revision: u64) {
    let whole = || approvals.iter().filter(|it| it.purged.is_none()).map(|it| it.revision);
    let (earlier, latest) = (whole().filter(|it| *it < revision).max(), whole().max());
    let kept = [Some(revision), earlier, latest, approvals.iter().map(|it| it.revision).max()];
    approvals.retain(|it| kept.contains(&Some(it.revision)));
}
