//! The Setdress worker: a client of the server that cooks levels and draws their pictures.
//!
//! [`run`] takes jobs from a server. Each level that it works on has a [`Studio`], which remembers
//! its last cook and its last frame and so redoes only what an edit touched. A [`Source`] gives the
//! level at any revision, and an [`Order`] says what to make of it. The command line fulfils the
//! same orders itself when there is no worker.

mod animation;
mod caption;
mod error;
mod orders;
mod service;
mod sharing;
mod source;
mod studio;

pub use animation::Animation;
pub use error::{Error, Result};
pub use orders::*;
pub use service::run;
pub use sharing::ServerCache;
pub use source::{Follower, Source};
pub use studio::{PREVIEW_PROFILE, Progress, Studio};
