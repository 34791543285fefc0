//! The Setdress worker: a client of the server that cooks levels and draws their pictures.
//!
//! [`run`] takes jobs from a server. Each level that it works on has a [`LevelWorker`], which remembers its
//! last cook and its last frame, and so redoes only what an edit touched. A [`LevelHistory`] gives it the
//! level at any revision, and a [`JobRequest`] says what to make of it: a picture, a time-lapse, a report.
//!
//! A worker keeps nothing that matters, so any number may come and go. Programs ask through a [`JobTarget`],
//! which does the job in their own process when the level is a file or the server has no worker.

mod animation;
mod caption;
mod error;
mod history;
mod jobs;
mod level_worker;
mod memory;
mod server_cache;
mod service;
mod target;

pub use animation::AnimationFormat;
pub use error::{Error, Result};
pub use history::{LevelHistory, ServerHistory};
pub use jobs::*;
pub use level_worker::{LevelWorker, OnProgress, PREVIEW_PROFILE};
pub use memory::MemoryLimit;
pub use server_cache::ServerCache;
pub use service::run;
pub use target::{JobTarget, LevelFile};
