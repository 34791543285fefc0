//! A proposed change to a level: the merge of a branch, or a range of its own revisions that is under review.
//!
//! A [`Proposal`] only gathers the states. `outcome` works out what a reviewer's choices make of them. `comparison`
//! has what there is to read: `measures` says what each change does, `groups` folds like ones, and `areas` sorts them
//! by place. `choices` rewords that for the outcome, and `review` puts it all together.

mod affected;
mod areas;
mod cache;
mod choices;
mod comparison;
mod ground;
mod groups;
mod measures;
mod outcome;
mod places;
mod review;

use std::collections::BTreeSet;

use setdress_model::{Context, Delta, Id};
use setdress_protocol::api::{
    Choices, ClashChoice, Code, Edge, MergeRequest, NamedState, NewRequestStep, Origin, Problem,
    RequestResult, ResultQuery, ReviewRequest, ReviewSubject, problem,
};

pub(crate) use cache::ReviewCache;
pub use comparison::PictureSubject;
pub use outcome::ReviewedChange;

use super::{NewRevision, PreparedMerge, View, merge_base};

/// Gives the level of a name as it is now. It blocks.
pub type OpenLevel<'a> = &'a dyn Fn(&str) -> Result<View, Problem>;

/// A level's id, generation and revision. What is worked out from those never changes.
type StateKey = (Id, u64, u64);

/// The two states that are compared, and the level that the change is for.
pub struct Proposal {
    pub target: View,
    /// Where the work began. It may be in a third level.
    pub before: View,
    pub after: View,
    /// The newest revision of the level that `after` is of.
    pub newest: u64,
}

impl View {
    /// The merge of `source`, up to the state `until`, into this.
    pub fn propose_merge(
        &self,
        source: &View,
        until: Option<&str>,
        open: OpenLevel,
    ) -> Result<Proposal, Problem> {
        let after = source.as_of(source.find(until, Edge::End)?.max(1))?;
        let levels = self.timeline.store.levels()?;
        let (level, revision) = merge_base(self, &after, &levels)?;
        let before = open(&level.name)?.as_of(revision)?;
        Ok(Proposal { target: self.clone(), before, after, newest: source.revision })
    }

    /// The review of `subject` up to the state `until` of `source`, which is the level that has the work.
    pub fn propose(
        &self,
        subject: ReviewSubject,
        source: &View,
        until: Option<&str>,
        open: OpenLevel,
    ) -> Result<Proposal, Problem> {
        let ReviewSubject::Since(from) = subject else { return self.propose_merge(source, until, open) };
        let to = source.find(until, Edge::End)?;
        if to < from {
            return Err(problem!(
                Invalid,
                "the range would end at revision {to}, before its start at {from}"
            ));
        }
        let (before, after) = (source.as_of(from)?, source.as_of(to)?);
        Ok(Proposal { target: self.clone(), before, after, newest: source.revision })
    }

    /// A request's, for one revision of this level. With none, a request that has ended is shown as it was then.
    pub fn proposal_of(
        &self,
        request: &ReviewRequest,
        revision: Option<u64>,
        source: &View,
        open: OpenLevel,
    ) -> Result<Proposal, Problem> {
        let state = revision.or(request.ended_after).map(|number| number.to_string());
        let target = self.as_of(self.find(state.as_deref(), Edge::End)?)?;
        target.propose(request.subject, source, Some(&request.revision.to_string()), open)
    }

    /// Whether an approved request would still do just what was approved.
    pub fn approval_stands(
        &self,
        request: &ReviewRequest,
        source: &View,
        open: OpenLevel,
    ) -> Result<bool, Problem> {
        self.timeline.reviews.approvals.get_or_make(self.approval_key(request, source), || {
            match self.proposal_of(request, None, source, open).and_then(|it| it.approved_outcome(request)) {
                Ok(_) => Ok(true),
                Err(Problem { code: Code::Conflict | Code::Invalid | Code::NotFound, .. }) => Ok(false),
                Err(problem) => Err(problem),
            }
        })
    }

    /// The same if it has been worked out for these states already, which takes no memory to tell.
    pub fn approval_stands_if_known(&self, request: &ReviewRequest, source: &View) -> Option<bool> {
        self.timeline.reviews.approvals.get(&self.approval_key(request, source))
    }

    fn approval_key(&self, request: &ReviewRequest, source: &View) -> (u64, usize, [StateKey; 2]) {
        (request.id, request.steps.len(), [self.key(), source.key()])
    }

    fn key(&self) -> StateKey {
        (self.record().id, self.record().generation, self.revision)
    }

    fn named_state(&self) -> NamedState {
        let level = self.record();
        NamedState { name: level.name.clone(), origin: Origin { level: level.id, revision: self.revision } }
    }
}

impl Proposal {
    fn is_range(&self) -> bool {
        self.target.record().id == self.after.record().id
    }

    /// Whether there are no edits in it: the level has taken in all of the branch, or the range is empty.
    pub fn is_empty(&self) -> bool {
        self.before.key() == self.after.key()
    }

    /// The state that the result is compared with: the level as it is or, for a range, as it was at the start.
    pub fn start(&self) -> &View {
        if self.is_range() { &self.before } else { &self.target }
    }

    /// The revision of `after`'s own level that the work came after. A branch can bring work from before its last
    /// merge, which that left out.
    fn since(&self) -> u64 {
        if self.is_range() { self.before.revision } else { 1 }
    }

    /// A merge with no review, whose clashes become conflicts.
    pub fn prepare_merge(&self, asked: &MergeRequest, context: &Context) -> Result<PreparedMerge, Problem> {
        let prepared =
            self.target.prepare_merge(self.before.level.clone(), &self.after, context, asked.dry_run)?;
        if asked.outcome.as_ref().is_some_and(|seen| *seen != prepared.preview.outcome) {
            return Err(problem!(
                Conflict,
                "what the merge would do has changed since you looked; look again"
            ));
        }
        Ok(prepared)
    }

    /// Only the work after one of its revisions.
    fn work_since(&self, revision: u64) -> Result<Self, Problem> {
        let after = self.after.clone();
        Ok(Self { target: after.clone(), before: after.as_of(revision)?, after, newest: self.newest })
    }

    /// For an update of a request to this. A choice about an object that has changed again ends, since nobody has
    /// judged what it is now.
    pub fn new_revision(&self, request: &ReviewRequest) -> Result<NewRevision, Problem> {
        let revision = self.after.revision;
        if revision == request.revision {
            return Err(problem!(Invalid, "request {} has revision {revision} already", request.id));
        }
        let Choices { mut leave_out, mut take } = request.choices.clone();
        let (was, is) = (self.after.state(request.revision)?, &self.after.level);
        let has_changed = |id: &Id| was.own_fields(*id) != is.own_fields(*id);
        let mut changed = Vec::from_iter(leave_out.extract_if(.., |id| has_changed(id)));
        let has_other_value =
            |it: &mut ClashChoice| was.own(it.object, &it.field) != is.own(it.object, &it.field);
        changed.extend(take.extract_if(.., has_other_value).map(|it| it.object));
        // Whoever opens the level reads a request's steps, and may be unable to open any other but its own branch.
        let fork = self.after.record().fork;
        let is_shared = self.is_range() || fork.is_some_and(|it| it.level == self.target.record().id);
        let name = |id| if is_shared { is.title(id) } else { format!("object {id}") };
        let names = BTreeSet::from_iter(changed.into_iter().map(name));
        Ok(NewRevision {
            revision,
            choices: Choices { leave_out, take },
            undecided: names.into_iter().collect(),
        })
    }

    /// The outcome with these choices. If the caller has `seen` one, it must be that.
    fn seen_outcome(
        &self,
        request: &ReviewRequest,
        choices: Option<&Choices>,
        seen: Option<&String>,
    ) -> Result<ReviewedChange, Problem> {
        let outcome = self.outcome(choices.unwrap_or(&request.choices))?;
        if seen.is_some_and(|seen| *seen != outcome.fingerprint) {
            return Err(problem!(
                Conflict,
                "what request {} would do has changed since you looked, or these are other choices; look again",
                request.id
            ));
        }
        Ok(outcome)
    }

    pub fn result(&self, request: &ReviewRequest, query: &ResultQuery) -> Result<ReviewedChange, Problem> {
        self.seen_outcome(request, query.choices.as_ref(), query.outcome.as_ref())
    }

    /// What turns [`Self::start`] into the result.
    pub fn result_deltas(&self, request: &ReviewRequest, query: &ResultQuery) -> Result<Vec<Delta>, Problem> {
        Ok(self.start().level.diff(&self.result(request, query)?.result))
    }

    /// Names the result for a worker, so that it gets just this one however the level goes on.
    pub fn pin_result(&self, request: &ReviewRequest, query: ResultQuery) -> Result<RequestResult, Problem> {
        let outcome = Some(self.result(request, &query)?.fingerprint);
        let choices = query.choices.or_else(|| Some(request.choices.clone()));
        let branch = (!self.is_range()).then(|| self.after.record().name.clone());
        let revision = branch.is_some().then_some(self.target.revision);
        Ok(RequestResult { request: request.id, query: ResultQuery { choices, revision, outcome }, branch })
    }

    /// Refuses an approval of anything but what would happen. Says whether nothing is then left to merge or take back.
    pub fn check_approval(&self, request: &ReviewRequest, step: &NewRequestStep) -> Result<bool, Problem> {
        let outcome = self.seen_outcome(request, step.choices.as_ref(), step.outcome.as_ref())?;
        match outcome.obstacle {
            Some(obstacle) => Err(problem!(Conflict, "{obstacle}")),
            None => Ok(self.is_range() && outcome.change.writes.is_empty()),
        }
    }

    /// There is none if it has landed already: by hand, or just before the server stopped.
    fn approved_outcome(&self, request: &ReviewRequest) -> Result<Option<ReviewedChange>, Problem> {
        if self.is_empty() {
            return Ok(None);
        }
        let (outcome, level, id) = (self.outcome(&request.choices)?, &self.target.record().name, request.id);
        if request.outcome.as_ref() != Some(&outcome.fingerprint) {
            return Err(problem!(
                Conflict,
                "{level} has changed where request {id} would, since that was approved; it must be approved again"
            ));
        }
        match &outcome.obstacle {
            Some(obstacle) => Err(problem!(Conflict, "{obstacle}; request {id} must be approved again")),
            None => Ok(Some(outcome)),
        }
    }

    /// Just what was approved, ready to land.
    pub fn prepare_landing(&self, request: &ReviewRequest) -> Result<Option<ReviewedChange>, Problem> {
        let Some(mut outcome) = self.approved_outcome(request)? else { return Ok(None) };
        if !self.is_range() {
            outcome.credits = self.after.credits(&self.target.level.diff(&outcome.result), self.since())?;
        }
        self.target.grant_blobs(&outcome.change)?;
        Ok(Some(outcome))
    }
}
