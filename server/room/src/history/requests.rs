//! The record of each review request, and the steps that it may take.

use setdress_model::Author;
use setdress_protocol::api::{
    Choices, NewRequestStep, NewReviewRequest, Problem, RequestAction, RequestState, RequestStep,
    RequestsQuery, ReviewRequest, ReviewSubject, Time, page_size, problem,
};
use setdress_store::LevelRecord;

use super::{View, check_review_text};

/// The space of the store's records.
const REQUESTS: &str = "request";
/// What the JSON of one that has yet to end has in it. In a text, the quotes would be escaped.
const UNDER_WAY: &str = r#""ended_after":null"#;
const MAX_TITLE_LETTERS: usize = 200;
const MAX_STEPS: usize = 1000;
const MAX_CHOICES: usize = 100_000;

fn no_request(id: u64) -> Problem {
    problem!(NotFound, "there is no review request {id}")
}

/// What an update brings under review.
#[derive(Default)]
pub struct NewRevision {
    pub revision: u64,
    /// Those that still hold.
    pub choices: Choices,
    /// The names of the objects that the others were about.
    pub undecided: Vec<String>,
}

/// A step, with what its caller has worked out for it.
pub struct RequestUpdate {
    pub asked: NewRequestStep,
    pub author: Author,
    /// The request that it was worked out for. It is refused if that has moved on since.
    pub seen: ReviewRequest,
    pub update: Option<NewRevision>,
    /// For an approval: whether nothing is left to merge or to take back.
    pub is_final: bool,
}

impl View {
    /// Oldest first.
    pub fn requests(&self, query: &RequestsQuery) -> Result<Vec<ReviewRequest>, Problem> {
        let subject = query.branch.map(|id| format!(r#""branch":"{id}""#)).unwrap_or_default();
        // A request's JSON has its subject before its end.
        let part = format!("{subject}%{}", if query.ended { "" } else { UNDER_WAY });
        let limit = page_size(query.limit, 100, 1000)?;
        let before = query.before.map(|id| id.max(1).to_string());
        Ok(self.timeline.store.records_with(
            self.record(),
            REQUESTS,
            &part,
            before.as_deref(),
            limit as u64,
        )?)
    }

    pub fn request(&self, id: u64) -> Result<ReviewRequest, Problem> {
        self.timeline.store.record(self.record(), REQUESTS, &id.to_string())?.ok_or_else(|| no_request(id))
    }

    /// The level that has the work which a request is about: its branch, or this one.
    pub fn level_under_review(&self, subject: ReviewSubject) -> Result<LevelRecord, Problem> {
        let ReviewSubject::Branch(id) = subject else { return Ok(self.record().clone()) };
        let branch = self.timeline.store.level_by_id(id)?;
        branch.ok_or_else(|| problem!(NotFound, "the branch of this request has been deleted"))
    }

    pub fn add_request(
        &self,
        asked: NewReviewRequest,
        subject: ReviewSubject,
        revision: u64,
        author: Author,
    ) -> Result<ReviewRequest, Problem> {
        let NewReviewRequest { title, text, reviewers, .. } = asked;
        let title = title.trim().to_owned();
        if title.is_empty()
            || title.chars().count() > MAX_TITLE_LETTERS
            || title.chars().any(char::is_control)
        {
            return Err(problem!(
                Invalid,
                "a request's title is one line of 1 to {MAX_TITLE_LETTERS} letters"
            ));
        }
        check_review_text(&text)?;
        let steps = vec![RequestStep {
            action: RequestAction::Ask,
            author,
            time: Time::now(),
            text,
            revision,
            undecided: Vec::new(),
        }];
        let (state, choices) = (RequestState::Open, Choices::default());
        Ok(self.timeline.store.add_record(self.record(), REQUESTS, |id| ReviewRequest {
            id,
            title,
            subject,
            revision,
            reviewers,
            state,
            steps,
            choices,
            outcome: None,
            ended_after: None,
        })?)
    }

    /// For a merge, this view is the level just before it.
    pub fn take_step(&self, step: RequestUpdate) -> Result<ReviewRequest, Problem> {
        let RequestUpdate { asked, author, seen, update, is_final } = step;
        let NewRequestStep { action, text, choices, outcome, .. } = asked;
        let choices = choices.unwrap_or_else(|| seen.choices.clone());
        let NewRevision { revision, choices: kept, undecided } = update.unwrap_or_default();
        let change = |request: Option<ReviewRequest>| {
            let mut request = request.ok_or_else(|| no_request(seen.id))?;
            let overlooks_choices = action == RequestAction::Update && request.choices != seen.choices;
            // A merge has landed by now, whatever was said meanwhile.
            if !matches!(action, RequestAction::Comment | RequestAction::Merge)
                && (request.revision != seen.revision || request.state.has_ended() || overlooks_choices)
            {
                return Err(problem!(Conflict, "request {} has just changed; look at it again", seen.id));
            }
            match action {
                RequestAction::Ask | RequestAction::Comment => {}
                RequestAction::Update => {
                    (request.state, request.revision, request.outcome) = (RequestState::Open, revision, None);
                    request.choices = kept;
                }
                RequestAction::Approve => {
                    request.state = if is_final { RequestState::Done } else { RequestState::Approved };
                    (request.choices, request.outcome) = (choices, outcome);
                }
                RequestAction::WantChanges => {
                    (request.state, request.choices, request.outcome) =
                        (RequestState::ChangesWanted, choices, None);
                }
                RequestAction::Merge => {
                    request =
                        ReviewRequest { state: RequestState::Done, steps: request.steps, ..seen.clone() }
                }
                RequestAction::Close => (request.state, request.outcome) = (RequestState::Closed, None),
            }
            if request.state.has_ended() {
                request.ended_after.get_or_insert(self.revision);
            }
            request.steps.push(RequestStep {
                action,
                author,
                time: Time::now(),
                text,
                revision: request.revision,
                undecided,
            });
            Ok(request)
        };
        self.timeline.store.change_record(self.record(), REQUESTS, &seen.id.to_string(), change)
    }
}

pub(super) fn check_choices(choices: &Choices) -> Result<(), Problem> {
    if choices.leave_out.len() + choices.take.len() > MAX_CHOICES {
        return Err(problem!(TooLarge, "a review may have at most {MAX_CHOICES} choices"));
    }
    Ok(())
}

/// Refuses a step that makes no sense for the request as it is, whoever takes it.
pub fn check_step(request: &ReviewRequest, step: &NewRequestStep) -> Result<(), Problem> {
    let id = request.id;
    check_review_text(&step.text)?;
    step.choices.iter().try_for_each(check_choices)?;
    let is_ending = matches!(step.action, RequestAction::Merge | RequestAction::Close);
    if request.steps.len() >= MAX_STEPS && !is_ending {
        return Err(problem!(TooLarge, "a request may have at most {MAX_STEPS} steps"));
    }
    match (step.action, request.state) {
        (RequestAction::Ask, _) => Err(problem!(Invalid, "request {id} has been asked already")),
        (RequestAction::Comment | RequestAction::WantChanges, _) if step.text.trim().is_empty() => {
            Err(problem!(Invalid, "say what you think, or what should change"))
        }
        (RequestAction::Comment, _) => Ok(()),
        (_, RequestState::Done) => Err(problem!(Conflict, "request {id} is done")),
        (_, RequestState::Closed) => Err(problem!(Conflict, "request {id} is closed")),
        (RequestAction::Merge, RequestState::Open | RequestState::ChangesWanted) => {
            Err(problem!(Conflict, "request {id} is not approved"))
        }
        (RequestAction::Approve, _) if step.outcome.is_none() => {
            Err(problem!(Invalid, "outcome: give that of the review that you saw"))
        }
        _ => Ok(()),
    }
}
