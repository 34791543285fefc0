//! What handlers take from a request. Every refusal is a [`Problem`].

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, header, request::Parts},
};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use setdress_blob::Payload;
use setdress_model::{Author, BlobHash, Level};
use setdress_plugins::{Host, run_checks};
use setdress_protocol::api::{
    Answer, Call, Code, CostCheck, Fault, PACKED, Problem, Reply, Right, SMALL_MESSAGE_BYTES, Task, problem,
};
use setdress_room::{Change, RevisionInfo, View};
use setdress_store::{Error, LevelRecord};

use super::{ErrorResponse, body};
use crate::{
    App,
    jobs::Outcome,
    levels::FoundLevel,
    listener::SocketState,
    memory::{self, MESSAGE_FACTOR, OBJECT_BYTES, Reservation, working_cost},
    rooms::Handle,
    tokens::Access,
};

/// Enough for the few thousand objects that most excerpts and lists of changes come to.
const RESOLVING_SHARE_BYTES: u64 = 16 << 20;

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The subprotocols that a websocket's request offers.
pub(super) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists =
        headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// A browser cannot set a header on a websocket. It gives its token as a subprotocol, or else in the query.
pub(crate) fn socket_token(parts: &Parts) -> Option<String> {
    #[derive(Deserialize)]
    struct TokenQuery {
        token: String,
    }
    let offered = subprotocols(&parts.headers).find_map(|name| name.strip_prefix("token."));
    let in_query = || Some(axum::extract::Query::<TokenQuery>::try_from_uri(&parts.uri).ok()?.0.token);
    offered.map(str::to_owned).or_else(in_query)
}

pub(super) fn no_token() -> Problem {
    problem!(Unauthorized, "a token is needed: send the header \"Authorization: Bearer TOKEN\"")
}

impl FromRequestParts<Arc<App>> for Access {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ErrorResponse> {
        let access = app.tokens.check(bearer(&parts.headers).ok_or_else(no_token)?).await?;
        if let Some(socket) = parts.extensions.get::<Arc<SocketState>>() {
            socket.mark_authenticated();
        }
        Ok(access)
    }
}

/// A request about the level in its path, by a token that covers it. The level may not exist.
pub(super) struct LevelContext {
    pub app: Arc<App>,
    pub access: Access,
    /// The name that it has now.
    pub level: String,
    /// The level as it was when the request came, or why there was none.
    pub record: Result<Arc<LevelRecord>, Problem>,
    parameters: RawPathParams,
    /// Work on other threads holds it too, since that goes on if the caller hangs up.
    pub(super) reserved: Mutex<Option<Arc<Reservation>>>,
}

impl FromRequestParts<Arc<App>> for LevelContext {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ErrorResponse> {
        let access = Access::from_request_parts(parts, app).await?;
        let parameters = RawPathParams::from_request_parts(parts, app)
            .await
            .map_err(|error| Code::Invalid.because(error))?;
        let address = parameters.iter().find(|(key, _)| *key == "level").map_or("", |(_, text)| text);
        let FoundLevel { access, name, record } = app.find_level(access, address, false).await?;
        Ok(Self { app: app.clone(), access, level: name, record, parameters, reserved: Mutex::default() })
    }
}

impl LevelContext {
    pub fn parameter<T: std::str::FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<T, Problem> {
        let text = self.parameters.iter().find(|(key, _)| *key == name).map_or("", |(_, text)| text);
        text.parse().map_err(|error| problem!(Invalid, "{name}: {error}"))
    }

    pub fn require(&self, right: Right) -> Result<(), Problem> {
        self.require_despite_protection(right)?;
        self.read_only().filter(|_| right == Right::Edit).map_or(Ok(()), Err)
    }

    /// The same for what leaves the level's content as it is, such as branching it.
    pub fn require_despite_protection(&self, right: Right) -> Result<(), Problem> {
        self.access.role.require(right).map_err(|problem| match self.access.draft {
            Some(_) => problem!(Forbidden, "a plugin may only read and, in an action, send edits and blobs"),
            None => problem,
        })?;
        let is_archived = self.record.as_ref().is_ok_and(|level| level.archived);
        self.read_only().filter(|_| is_archived && right != Right::Read).map_or(Ok(()), Err)
    }

    fn read_only(&self) -> Option<Problem> {
        self.record.as_ref().ok()?.read_only()
    }

    /// The right to edit, which a plugin's action has for its draft alone.
    pub fn require_drafting(&self) -> Result<(), Problem> {
        let drafts = self.access.draft.as_ref().is_some_and(|draft| draft.writable);
        if drafts { Ok(()) } else { self.require(Right::Edit) }
    }

    pub fn author(&self) -> Author {
        self.access.grant.name.clone()
    }

    /// The request's JSON body, which is not read unless the caller has the `right`.
    pub async fn json<T: DeserializeOwned + Send + 'static>(
        &self,
        right: Right,
        request: Request,
    ) -> Result<T, Problem> {
        self.require(right)?;
        let payload = body::receive(request, self.access.max_message_bytes() as u64).await?;
        if payload.size() <= SMALL_MESSAGE_BYTES {
            return body::parse(&payload);
        }
        self.reserve("this request", payload.size() * MESSAGE_FACTOR).await?;
        self.blocking(move || body::parse(&payload)).await
    }

    /// One of the level's blobs.
    pub async fn blob(&self, hash: BlobHash) -> Result<Payload, Problem> {
        let (store, level) = (self.app.store.clone(), self.level.clone());
        self.blocking(move || {
            if !store.has_blob(&level, &hash)? {
                return Err(problem!(NotFound, "{level} has no blob {hash}"));
            }
            store.open_blob(&hash).map_err(|error| {
                let fault = error.is_lost_blob().then_some(Fault::LostBlob);
                Problem::from(error.with_cure()).with_fault(fault)
            })
        })
        .await
    }

    /// Has a worker do a task. What is to ship must pass the level's checks first.
    pub async fn run_job(&self, revision: u64, task: Task, follows: bool) -> Outcome {
        self.release_memory();
        let (Task::Content { profile } | Task::Pack { profile, .. }) = task.clone() else {
            return self.app.run_job(&self.level, revision, task, follows).await;
        };
        let outcome = match run_checks(self, revision).await?.require_passed() {
            // No later revision may take the place of the one that was checked.
            Ok(()) => self.app.run_job(&self.level, revision, task, false).await,
            Err(problem) => Err(problem),
        };
        if let Err(problem) = &outcome {
            self.announce_failed_build(revision, &profile, problem).await;
        }
        outcome
    }

    pub async fn room(&self) -> Result<Handle, Problem> {
        match &self.record {
            Ok(record) => self.app.rooms.open_exactly(record).await,
            Err(_) => self.app.rooms.open(&self.level).await.map_err(|problem| self.explained(problem)),
        }
    }

    async fn view(&self) -> Result<View, Problem> {
        let view = self.app.rooms.own_view(&self.level).await.map_err(|problem| self.explained(problem))?;
        match &self.record {
            Ok(record) if record.id != view.record().id => Err(Error::Changed(self.level.clone()).into()),
            _ => Ok(view),
        }
    }

    /// A refusal, in better words if it is because the level has gone.
    fn explained(&self, problem: Problem) -> Problem {
        match (&self.record, problem.code) {
            (Err(missing), Code::NotFound) => missing.clone(),
            _ => problem,
        }
    }

    /// A function that opens a branch to the tokens that are limited to this level. It blocks, and is for the thread
    /// that stores the change, which a caller cannot stop by hanging up.
    pub fn branch_sharer(&self) -> impl FnOnce(&str) -> Result<(), Problem> + use<> {
        let (app, level, by) = (self.app.clone(), self.level.clone(), self.author());
        let runtime = tokio::runtime::Handle::current();
        move |branch: &str| match app.store.share_branch(&level, branch, &by)? {
            true => runtime.block_on(app.spread_change()),
            false => Ok(()),
        }
    }

    pub async fn call(&self, call: Call) -> Result<Reply, Problem> {
        let caller = self.caller();
        self.in_room(move |room| room.call(&caller, call)).await
    }

    pub async fn submit(&self, info: RevisionInfo, change: Change) -> Result<Answer, Problem> {
        let caller = self.caller();
        self.in_room(move |room| room.submit(&caller, info, change)).await
    }

    /// Runs `work` on the level as it is now, away from its room. It is for work that takes little memory.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&View) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let view = self.view().await?;
        self.blocking(move || work(&view)).await
    }

    /// The same for work that may take as much memory as the level. That is never refused, but takes turns.
    pub async fn read_whole<T: Send + 'static>(
        &self,
        work: impl FnOnce(&View) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let view = self.view().await?;
        self.wait_for_memory(reading_cost(&view.level).max(working_cost(&view))).await;
        self.blocking(move || work(&view)).await
    }

    /// The same for work that resolves objects, which can take far more than the level. `name` is for its refusal.
    pub async fn read_resolving<T: Send + 'static>(
        &self,
        name: &'static str,
        reads_history: bool,
        work: impl Fn(&View, CostCheck) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Result<T, Problem> {
        let view = self.view().await?;
        let share = RESOLVING_SHARE_BYTES + if reads_history { reading_cost(&view.level) } else { 0 };
        self.blocking_within(share, move |share| work(&view, &|cost| memory::check(name, cost, share))).await
    }

    /// Runs `work` on a state and its revision. For a plugin, the newest state is its draft.
    pub async fn read_state<T: Send + 'static>(
        &self,
        at: Option<String>,
        work: impl FnOnce(u64, &Level) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        if let Some(draft) = self.access.draft.clone().filter(|_| at.is_none()) {
            let level = draft.level();
            self.wait_for_memory(reading_cost(&level)).await;
            return self.blocking(move || work(draft.revision, &level)).await;
        }
        self.read_whole(move |view| view.state_at(at.as_deref()).and_then(|(at, level)| work(at, &level)))
            .await
    }
}

/// What reading all of a level takes, with the parts of its instances.
fn reading_cost(level: &Level) -> u64 {
    (level.len() as u64).saturating_add(level.part_count_bound() as u64).saturating_mul(OBJECT_BYTES)
}

pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ErrorResponse> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|error| Code::Invalid.because(error.body_text()))?.0))
    }
}

/// Whether a request's body, or the response that it accepts, is in the packed form.
pub(super) fn is_packed(headers: &HeaderMap, name: header::HeaderName) -> bool {
    headers.get(name).is_some_and(|value| value == PACKED)
}
