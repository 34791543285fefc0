//! One open level and its history, with no networking.
//!
//! A [`Room`] is a state machine. Its caller feeds it messages, calls [`Room::commit`], and sends what that
//! returns. The server does so from one task for each level, and the simulation does so from a seed.
//!
//! A [`View`] is the level at one revision with all that came before. It is cheap to take, so slow work is
//! done on a view while the room goes on: the log, a difference, an export. A merge, a revert or an import is
//! prepared on a view in the same way, and only the resulting [`Change`] goes through [`Room::submit`].
//!
//! The room uses the history, and the history knows nothing of the room.

mod history;
mod memory;
mod purge;
mod room;
mod transfer;
mod unused;

pub use history::{
    Change, LibraryChange, LinkedLibrary, MAX_OBJECTS, NewRevision, OpenLevel, PictureSubject, PreparedMerge,
    PreparedRevert, Proposal, RequestUpdate, ReviewedChange, View, check_review_text, check_step, create,
    decoding_cost, mentions, merge_base, people,
};
pub use memory::{LevelMemory, MemoryBudget, noted_size};
pub use purge::Purge;
pub use room::{
    Caller, Checkpoint, Checkpointed, Format, Listing, Message, Outgoing, PeerId, Protocol, RevisionInfo,
    Room, check,
};
pub use transfer::{
    Content, Import, PreparedCopy, Upload, UploadedFile, blob_faults, failure_of_all, pack_model, read_level,
    refusal, settle_report,
};
