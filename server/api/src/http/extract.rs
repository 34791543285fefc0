//! What handlers take from a request. Every refusal is a [`Problem`].

use std::{sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, header, request::Parts},
};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use setdress_model::{Author, BlobHash, Level};
use setdress_plugins::{Host, run_checks};
use setdress_protocol::api::{
    Answer, Call, Code, MAX_MESSAGE_BYTES, PACKED, Problem, Reply, Right, Task, problem,
};
use setdress_room::{Change, RevisionInfo, View};
use setdress_store::blocking;

use super::ErrorResponse;
use crate::{App, jobs::Outcome, listener::SocketState, rooms::Handle, tokens::Access};

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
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
    pub level: String,
    parameters: RawPathParams,
}

impl FromRequestParts<Arc<App>> for LevelContext {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ErrorResponse> {
        let access = Access::from_request_parts(parts, app).await?;
        let parameters = RawPathParams::from_request_parts(parts, app)
            .await
            .map_err(|error| Code::Invalid.because(error))?;
        let mut context = Self { app: app.clone(), access, level: String::new(), parameters };
        context.level = context.parameter("level")?;
        context.access.require_level(&context.level)?;
        Ok(context)
    }
}

impl LevelContext {
    pub fn parameter<T: std::str::FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<T, Problem> {
        let text = self.parameters.iter().find(|(key, _)| *key == name).map_or("", |(_, text)| text);
        text.parse().map_err(|error| problem!(Invalid, "{name}: {error}"))
    }

    pub fn require(&self, right: Right) -> Result<(), Problem> {
        self.access.grant.role.require(right).map_err(|problem| match self.access.draft {
            Some(_) => {
                problem!(Forbidden, "a plugin may only read and, in an action, send edits and blobs")
            }
            None => problem,
        })
    }

    /// The right to edit, which a plugin's action has for its draft alone.
    pub fn require_drafting(&self) -> Result<(), Problem> {
        let drafts = self.access.draft.as_ref().is_some_and(|draft| draft.writable);
        if drafts { Ok(()) } else { self.require(Right::Edit) }
    }

    pub fn author(&self) -> Author {
        self.access.grant.name.clone()
    }

    /// One of the level's blobs. It blocks.
    pub fn blob(&self, hash: &BlobHash) -> Result<Vec<u8>, Problem> {
        if !self.app.store.has_blob(&self.level, hash)? {
            return Err(problem!(NotFound, "{} has no blob {hash}", self.level));
        }
        Ok(self.app.store.blob(hash)?)
    }

    /// Has a worker do a task. What is to ship must pass the level's checks first.
    pub async fn run_job(&self, revision: u64, task: Task, follows: bool) -> Outcome {
        let ships = matches!(task, Task::Content { .. } | Task::Pack { .. });
        if ships {
            run_checks(self, revision).await?.require_passed()?;
        }
        // No later revision may take the place of the one that was checked.
        self.app.run_job(&self.level, revision, task, follows && !ships).await
    }

    pub async fn room(&self) -> Result<Handle, Problem> {
        self.app.rooms.open(&self.level).await
    }

    pub async fn call(&self, call: Call) -> Result<Reply, Problem> {
        let caller = self.caller();
        self.in_room(move |room| room.call(&caller, call)).await
    }

    pub async fn submit(&self, info: RevisionInfo, change: Change) -> Result<Answer, Problem> {
        let caller = self.caller();
        self.in_room(move |room| room.submit(&caller, info, change)).await
    }

    /// Runs `work` on the level as it is now, away from its room.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&View) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let view = self.room().await?.view().await?;
        blocking(move || work(&view)).await
    }

    /// Runs `work` on a state and its revision. For a plugin, the newest state is its draft.
    pub async fn read_state<T: Send + 'static>(
        &self,
        at: Option<String>,
        work: impl FnOnce(u64, &Level) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        if let Some(draft) = self.access.draft.clone().filter(|_| at.is_none()) {
            return blocking(move || work(draft.revision, &draft.level())).await;
        }
        self.read(move |view| view.state_at(at.as_deref()).and_then(|(at, level)| work(at, &level))).await
    }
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

/// A request's whole body. One that says it is too large is refused before any of it is read.
pub(crate) async fn body(request: Request, limit: usize) -> Result<Bytes, Problem> {
    let too_large = || problem!(TooLarge, "the body is over the limit of {limit} bytes");
    let stated = request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok());
    if stated.and_then(|text| text.parse::<u64>().ok()).is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let wait =
        request.extensions().get::<Arc<SocketState>>().map_or(Duration::MAX, |socket| socket.timeout());
    let (mut parts, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    loop {
        let part = tokio::time::timeout(wait, parts.try_next())
            .await
            .map_err(|_| problem!(Invalid, "the body stopped arriving"))?
            .map_err(|error| problem!(Invalid, "the body could not be read: {error}"))?;
        match part {
            Some(part) if bytes.len() + part.len() > limit => return Err(too_large()),
            Some(part) => bytes.extend_from_slice(&part),
            None => return Ok(bytes.into()),
        }
    }
}

/// A JSON body, whatever content type it claims: `curl -d` claims a form.
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned + Send + 'static, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = ErrorResponse;

    async fn from_request(request: Request, _: &S) -> Result<Self, ErrorResponse> {
        /// Anything smaller parses in less time than handing it to another thread takes.
        const SMALL_BYTES: usize = 16 << 10;
        let bytes = body(request, MAX_MESSAGE_BYTES).await?;
        let small = bytes.len() <= SMALL_BYTES;
        let parse = move || setdress_model::from_json(&bytes).map_err(|error| Code::Invalid.because(error));
        Ok(Self(if small { parse()? } else { blocking(parse).await? }))
    }
}
