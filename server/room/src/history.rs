//! A level's past, read from the journal and from plain checkpoints. Nothing here holds up a room.

mod approvals;
mod branches;
mod change;
mod changes;
mod clashes;
mod credits;
mod cursor;
mod diff;
mod index;
mod libraries;
mod log;
mod mentions;
mod merges;
mod notices;
mod proposal;
mod requests;
mod revert;
mod review;
mod timeline;
mod worlds;

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;
use setdress_model::{Author, Level};
use setdress_protocol::api::{Code, Edge, Problem, Tag, Time};
use setdress_store::{LevelRecord, TAGS};

pub use branches::{PreparedMerge, create, merge_base};
pub use change::Change;
pub(crate) use index::{Epoch, HistoryIndex, LastWrite};
pub(crate) use libraries::linked_libraries;
pub use libraries::{LibraryChange, LinkedLibrary};
pub use mentions::{mentions, people};
pub use proposal::{OpenLevel, PictureSubject, Proposal, ReviewedChange};
pub use requests::{NewRevision, RequestUpdate, check_step};
pub use revert::PreparedRevert;
pub use review::check_review_text;
pub(crate) use timeline::Timeline;
pub use worlds::decoding_cost;

pub(crate) use cursor::Cursor;
use index::LastWrites;
use merges::Merges;

/// How many objects a level may have, deleted ones included.
pub const MAX_OBJECTS: usize = 10_000_000;

pub(crate) fn check_object_count(count: usize) -> Result<(), Problem> {
    if count > MAX_OBJECTS {
        return Err(Code::TooLarge.because(format_args!("a level may have at most {MAX_OBJECTS} objects")));
    }
    Ok(())
}

/// A level at one committed revision, and the way into all before it. Its calls block.
#[derive(Clone)]
pub struct View {
    pub(crate) timeline: Arc<Timeline>,
    pub revision: u64,
    pub level: Level,
    last_writes: LastWrites,
    accounts: Vec<Author>,
    last_revisions: HashMap<Author, u64>,
    merges: Arc<Merges>,
    clock_resets: Vec<u64>,
}

/// The revision that `text` is the number of: `42`, `r42` or `#42`.
fn revision_number(text: &str) -> Option<u64> {
    let digits = text.strip_prefix(['r', '#']).unwrap_or(text);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| digits.parse().unwrap_or(u64::MAX))
}

impl View {
    pub(crate) fn new(timeline: Arc<Timeline>, level: Level, index: &HistoryIndex) -> Self {
        let (last_writes, last_revisions, merges) =
            (index.last_writes.clone(), index.last_revisions(), index.merges.clone());
        let (accounts, clock_resets) = (index.accounts(), index.clock_resets.clone());
        Self {
            timeline,
            revision: index.revision,
            level,
            last_writes,
            accounts,
            last_revisions,
            merges,
            clock_resets,
        }
    }

    pub fn record(&self) -> &LevelRecord {
        &self.timeline.record
    }

    /// About how many bytes of memory the level's room takes.
    pub fn size(&self) -> u64 {
        self.timeline.room_size()
    }

    /// The revision that a number, a tag or a time names. With none, it is the newest.
    pub fn find(&self, state: Option<&str>, edge: Edge) -> Result<u64, Problem> {
        let Some(text) = state.map(str::trim).filter(|text| !text.eq_ignore_ascii_case("head")) else {
            return Ok(self.revision);
        };
        let name = &self.record().name;
        if let Some(number) = revision_number(text) {
            if number > self.revision {
                return Err(Code::NotFound.because(format_args!(
                    "{name} has no revision {text}; its newest is {}",
                    self.revision
                )));
            }
            return Ok(number);
        } else if let Some(time) = Time::parse(text, edge, &jiff::ZonedDateTime::now()) {
            let time = time.map_err(|why| Code::Invalid.because(why))?;
            return match self.revision_at(time)? {
                0 if edge == Edge::End => {
                    Err(Code::NotFound.because(format_args!("{name} did not exist yet at {time}")))
                }
                number => Ok(number),
            };
        }
        let tag: Option<Tag> = self.timeline.store.record(self.record(), TAGS, text)?;
        tag.map(|tag| tag.revision).ok_or_else(|| {
            Code::NotFound.because(format_args!(
                "{name} has no tag {text:?}; give a revision number, a tag, or a time such as \"2027-01-02 14:00\""
            ))
        })
    }

    /// The last revision that is no later than `time`.
    fn revision_at(&self, time: Time) -> Result<u64, Problem> {
        let mut cursor = Cursor::new(&self.timeline, None);
        // Times are in order only from one reset of the clock to the next.
        let starts = [1].into_iter().chain(self.clock_resets.iter().copied());
        let ends = self.clock_resets.iter().copied().chain([self.revision + 1]);
        let runs = Vec::from_iter(starts.zip(ends).map(|(start, end)| start..end));
        for (index, run) in runs.iter().enumerate().rev() {
            let count = cursor.count_until(run, time)?;
            if count > 0 && (index == 0 || !cursor.is_misdated_at(&runs[index - 1], run, time)?) {
                return Ok(run.start + count - 1);
            }
        }
        Ok(0)
    }

    pub fn state(&self, revision: u64) -> Result<Level, Problem> {
        self.timeline.seek(revision, (self.revision, &self.level))
    }

    /// The state that `at` names, with its revision.
    pub fn state_at(&self, at: Option<&str>) -> Result<(u64, Level), Problem> {
        let revision = self.find(at, Edge::End)?;
        Ok((revision, self.state(revision)?))
    }
}

impl Cursor<'_> {
    /// How many of these revisions, whose times are in order, are no later than `time`.
    fn count_until(&mut self, run: &Range<u64>, time: Time) -> Result<u64, Problem> {
        let (mut low, mut high) = (run.start, run.end);
        while low < high {
            let middle = low.midpoint(high);
            if self.heading(middle)?.time <= time { low = middle + 1 } else { high = middle }
        }
        Ok(low - run.start)
    }

    /// Whether `later` has revisions by `time` only because its clock was behind.
    ///
    /// Where the two runs overlap, either clock may have been the wrong one. It was the earlier run's if that ends in the
    /// future, and else the one that dated fewer revisions.
    fn is_misdated_at(
        &mut self,
        earlier: &Range<u64>,
        later: &Range<u64>,
        time: Time,
    ) -> Result<bool, Problem> {
        let (end, start) = (self.heading(earlier.end - 1)?.time, self.heading(later.start)?.time);
        if time >= end || end > Time::now() {
            return Ok(false);
        }
        let overlapping = earlier.end - earlier.start - self.count_until(earlier, start)?;
        Ok(self.count_until(later, end)? < overlapping)
    }
}
