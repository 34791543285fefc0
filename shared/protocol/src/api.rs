//! What clients ask and what they are told, alike over HTTP, the thin websocket and the Yjs one.

mod access;
mod activity;
mod approvals;
mod changes;
mod diff;
mod editing;
mod history;
mod jobs;
mod libraries;
mod limits;
mod packed;
mod plugins;
mod requests;
mod review;
mod socket;
mod studio;
mod time;
mod transfer;
mod webhooks;
mod world;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use access::*;
pub use activity::*;
pub use approvals::*;
pub use changes::*;
pub use diff::*;
pub use editing::*;
pub use history::*;
pub use jobs::*;
pub use libraries::*;
pub use limits::*;
pub use packed::*;
pub use plugins::*;
pub use requests::*;
pub use review::*;
pub use socket::*;
pub use studio::*;
pub use time::*;
pub use transfer::*;
pub use webhooks::*;
pub use world::*;

pub use crate::problem;

/// Why a request was refused. Nothing has changed, unless the code is `unavailable`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{error}")]
pub struct Problem {
    pub code: Code,
    /// The cause, in words.
    pub error: String,
    /// For an edit that one of its commands is at fault for: the same cause, in parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub refusal: Option<Box<Refusal>>,
    /// The cause, if it is one that a program may act on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The server has no more memory for open levels.
    LevelMemory,
    /// The level has just been renamed, archived, deleted or purged.
    LevelChanged,
    /// The store has lost a blob, or has only a damaged copy.
    LostBlob,
    /// A job's worker ran out of memory, which another may not.
    WorkerMemory,
}

impl Problem {
    #[must_use]
    pub fn with_fault(self, fault: impl Into<Option<Fault>>) -> Self {
        Self { fault: fault.into(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    /// A plugin failed, or its check stopped a cook.
    Failed,
    TooFast,
    /// The server cannot do it now. An edit may have landed, and is safe to send again under its id.
    Unavailable,
}

/// A [`Problem`] with a formatted cause, as in `problem!(NotFound, "there is no level {name:?}")`.
#[macro_export]
macro_rules! problem {
    ($code:ident, $($cause:tt)+) => { $crate::api::Code::$code.because(format_args!($($cause)+)) };
}

impl Code {
    pub fn because(self, cause: impl std::fmt::Display) -> Problem {
        Problem { code: self, error: cause.to_string(), refusal: None, fault: None }
    }

    pub fn http_status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::Conflict => 409,
            Self::TooLarge => 413,
            Self::Failed => 422,
            Self::TooFast => 429,
            Self::Unavailable => 503,
        }
    }

    /// The code that closes a websocket. Yjs clients retry unless it is from 4400 to 4499.
    pub fn close_code(self) -> u16 {
        match self {
            Self::TooFast | Self::Unavailable => 1013,
            other => 4000 + other.http_status(),
        }
    }

    /// The final refusal that a close code stands for.
    pub fn from_close_code(code: u16) -> Option<Self> {
        [Self::Invalid, Self::Unauthorized, Self::Forbidden, Self::NotFound, Self::Conflict, Self::TooLarge]
            .into_iter()
            .find(|it| it.close_code() == code)
    }
}

/// The MessagePack of a message, with named members as in its JSON.
pub fn to_msgpack(message: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(message).expect("a message has a MessagePack form")
}

pub fn from_msgpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(2 * setdress_model::MAX_DEPTH);
    T::deserialize(&mut reader).map_err(|error| problem!(Invalid, "bad MessagePack: {error}"))
}
