//! Loading and checkpointing a room.

use std::sync::Arc;

use serde::de::IgnoredAny;
use setdress_model::{Delta, Level, Locks};
use setdress_protocol::{
    Authority, DocumentGrowth, Log, Snapshot,
    api::{Code, Problem},
};
use setdress_store::{Batch, LevelRecord, Position, Revision, Series, Store};

use super::{Room, delivery::Outbox, presence::PresenceTable};
use crate::history::{HistoryIndex, Timeline};

/// A checkpoint is only a cache, so one of any other format is made again from the journal.
const CHECKPOINT_FORMAT: u32 = 3;
/// A busy room is checkpointed when its journal has grown by this, or by twice its last checkpoint.
const BUSY_GROWTH_BYTES: usize = 8 << 20;
/// Less than this is quicker to replay than to checkpoint.
const LEAST_GROWTH_BYTES: usize = 256 << 10;

/// How much there is to replay.
#[derive(Default)]
pub(super) struct JournalGrowth {
    since_room: usize,
    room_size: usize,
    since_level: usize,
}

impl JournalGrowth {
    pub fn call_for_checkpoint(&mut self) {
        (self.since_room, self.room_size) = (BUSY_GROWTH_BYTES, 0);
    }

    pub fn add(&mut self, batch: &Batch) {
        self.since_room +=
            batch.revisions.size() + batch.document.updates.iter().map(|it| it.len()).sum::<usize>();
        self.since_level += batch.revisions.size();
    }
}

/// What the journal comes to, up to some position.
struct Replayed {
    position: Position,
    index: HistoryIndex,
    authority: Authority,
    salt: u32,
    growth: JournalGrowth,
}

impl Replayed {
    fn empty(salt: u32) -> Self {
        Self {
            position: Position::default(),
            index: HistoryIndex::default(),
            authority: Authority::new(salt),
            salt,
            growth: JournalGrowth::default(),
        }
    }

    /// The newest checkpoint, if there is one that can be read.
    fn checkpointed(store: &Store, record: &LevelRecord, salt: u32) -> Result<Option<Self>, Problem> {
        let Some(checkpoint) = store.checkpoints(record, Series::Room)?.pop() else { return Ok(None) };
        let read = || -> Result<Option<Self>, Box<dyn std::error::Error>> {
            let position = Some(checkpoint.position).filter(|it| it.sequence > record.epoch_start);
            let position = position.ok_or("it does not belong to this journal")?;
            let bytes = store.checkpoint(record, &checkpoint)?;
            // The store has checked the bytes, so any other shape is another format.
            let Ok((CHECKPOINT_FORMAT, IgnoredAny, IgnoredAny)) = rmp_serde::from_slice(&bytes) else {
                return Ok(None);
            };
            let (_, index, progress): (u32, HistoryIndex, DocumentGrowth) = rmp_serde::from_slice(&bytes)?;
            let mut replayed = Self { position, index, ..Self::empty(salt) };
            replayed.growth.room_size = bytes.len();
            drop(bytes);
            replayed.authority.replay(progress)?;
            Ok(Some(replayed))
        };
        match read() {
            Ok(Some(replayed)) => return Ok(Some(replayed)),
            Ok(None) => tracing::info!(
                level = record.name,
                "a checkpoint is of another version; rebuilding it from the journal"
            ),
            Err(error) => {
                tracing::warn!(level = record.name, %error, "a checkpoint is damaged; rebuilding it from the journal")
            }
        }
        store.remove_checkpoint(record, &checkpoint)?;
        Ok(None)
    }

    /// Replays the rest of the journal. `each` sees every revision.
    fn finish(
        &mut self,
        store: &Store,
        record: &LevelRecord,
        mut each: impl FnMut(&Revision),
    ) -> Result<(), Problem> {
        store.replay(record, self.position, |batch| {
            self.growth.add(&batch);
            for number in batch.revisions.numbers() {
                let revision = batch.revisions.get(number)?;
                self.index.add(&revision);
                each(&revision);
            }
            self.index.dismiss(&batch.dismissed);
            let before = std::mem::replace(&mut self.position, batch.position);
            self.index.handed_in.join(&batch.document.handed_in);
            if batch.document.begins {
                self.index.end_epoch(before, self.authority.clocks());
                self.authority = Authority::new(self.salt);
            }
            match self.authority.replay(batch.document) {
                // A document from before a restore serves only its replicas, and must not keep the level shut.
                Err(_) if batch.position.sequence <= record.epoch_start => {
                    self.authority = Authority::new(self.salt)
                }
                replayed => replayed.map_err(|error| Code::Unavailable.because(error))?,
            }
            Ok(())
        })
    }
}

/// Where a level's journal ends, unless something shows that it once went further. A checkpoint that is
/// ahead of it may be the only copy of that work, so it is for a person to throw away.
fn whole_head(store: &Store, record: &LevelRecord) -> Result<Position, Problem> {
    // Listed first, because a running server may write more of both.
    let checkpoints = [store.checkpoints(record, Series::Room)?, store.checkpoints(record, Series::Level)?];
    let head = store.head(record)?;
    if head.revision == 0 {
        return Err(Code::Unavailable.because("its journal is missing"));
    }
    match checkpoints.iter().flatten().map(|it| it.position).max().filter(|newest| *newest > head) {
        Some(newest) => Err(Code::Unavailable.because(format_args!(
            "its journal ends at revision {}, but it had reached {}; restore a backup, or move checkpoints/{} \
             away to go on from there",
            head.revision, newest.revision, record.id
        ))),
        None => Ok(head),
    }
}

impl Room {
    /// Opens a level. One that cannot be read whole is refused. `salt` must be random.
    pub fn load(store: Arc<Store>, record: LevelRecord, salt: u32) -> Result<Self, Problem> {
        let mut room = Self::peek(store, record, salt)?;
        room.load_locks()?;
        room.commit().map(|_| room)
    }

    /// The same with nothing committed, so the level's owner may be writing meanwhile.
    pub fn peek(store: Arc<Store>, record: LevelRecord, salt: u32) -> Result<Self, Problem> {
        let record = Arc::new(record);
        let unreadable = |problem| {
            Code::Unavailable.because(format_args!("the level {} cannot be read: {problem}", record.name))
        };
        let read = || {
            let head = whole_head(&store, &record)?;
            let mut replayed =
                Replayed::checkpointed(&store, &record, salt)?.unwrap_or_else(|| Replayed::empty(salt));
            let timeline = Arc::new(Timeline::new(store.clone(), record.clone())?);
            // The level's own checkpoints may be older or newer than the room's.
            let start = timeline.latest_checkpoint().max(replayed.position.revision);
            let mut level = timeline.load(start)?;
            replayed.finish(&store, &record, |revision| {
                if revision.number > start {
                    level.apply(&revision.deltas);
                }
            })?;
            if replayed.position < head {
                return Err(Code::Unavailable.because("its journal breaks off"));
            }
            Ok((replayed, timeline, level))
        };
        let (Replayed { position, mut index, mut authority, growth, .. }, timeline, level) =
            read().map_err(unreadable)?;
        if authority.items() == 0 || position.sequence <= record.epoch_start {
            index.end_epoch(position, authority.clocks());
            authority = Authority::new(salt);
            authority.seed(&level);
        }
        Ok(Self {
            store,
            record,
            timeline,
            level,
            authority,
            now: index.time,
            stale_inboxes: index.last_revisions().into_keys().collect(),
            index,
            views: Default::default(),
            locks: Locks::default(),
            presences: PresenceTable::new(salt),
            kept_locks: Default::default(),
            peers: Default::default(),
            outdated_peers: Default::default(),
            committed: position,
            growth,
            batch: Batch::default(),
            fault: Default::default(),
            outbox: Outbox::default(),
        })
    }

    /// The checkpoint that is due, if any, to write away from the room. Call it just after a commit, and
    /// not again until the last one has ended.
    pub fn checkpoint(&mut self, closing: bool) -> Option<Checkpoint> {
        let JournalGrowth { since_room, room_size, since_level } = self.growth;
        let room_due = since_room
            > if closing {
                LEAST_GROWTH_BYTES.max(room_size / 8)
            } else {
                BUSY_GROWTH_BYTES.max(2 * room_size)
            };
        // So that the level's checkpoints never take more disk than its journal.
        let level_due = since_level > LEAST_GROWTH_BYTES.max(self.timeline.checkpoint_bytes());
        if room_due {
            self.growth.since_room = 0;
        }
        if level_due {
            self.growth.since_level = 0;
        }
        (room_due || level_due).then(|| self.capture(room_due, level_due))
    }

    /// A checkpoint of the room, the level or both, whether or not one is due.
    pub fn capture(&mut self, room: bool, level: bool) -> Checkpoint {
        Checkpoint {
            timeline: self.timeline.clone(),
            position: self.committed,
            room: room.then(|| (self.index.clone(), self.authority.snapshot())),
            level: level.then(|| self.level.clone()),
        }
    }

    pub fn adopt(&mut self, written: Checkpointed) {
        if let Some((log, size)) = written.0 {
            self.authority.adopt(log);
            self.growth.room_size = size;
        }
    }
}

/// A room at one moment, ready to be written.
pub struct Checkpoint {
    timeline: Arc<Timeline>,
    position: Position,
    room: Option<(HistoryIndex, Snapshot)>,
    level: Option<Level>,
}

/// The compacted log, for [`Room::adopt`], and the checkpoint's size.
pub struct Checkpointed(Option<(Log, usize)>);

impl Checkpoint {
    pub fn write(self) -> Result<Checkpointed, Problem> {
        if let Some(level) = self.level {
            self.timeline.save(self.position.revision, &level)?;
        }
        let Some((index, mut snapshot)) = self.room else { return Ok(Checkpointed(None)) };
        let progress = snapshot.compact().map_err(|error| Code::Unavailable.because(error))?;
        let bytes =
            rmp_serde::to_vec(&(CHECKPOINT_FORMAT, index, progress)).expect("a room has a MessagePack form");
        self.timeline.store.put_checkpoint(&self.timeline.record, Series::Room, self.position, &bytes)?;
        Ok(Checkpointed(Some((snapshot.log, bytes.len()))))
    }
}

/// Replays a level's whole journal, trusting no checkpoint, and gives its newest revision.
///
/// Every revision must replace the values that were there, every blob that one names must be whole, and
/// the document must read as the level.
pub fn check(store: &Store, record: &LevelRecord) -> Result<u64, Problem> {
    whole_head(store, record)?;
    let (mut replayed, mut level) = (Replayed::empty(fastrand::u32(..)), Level::default());
    let (mut blobs, mut broken) = (std::collections::BTreeMap::new(), None);
    replayed.finish(store, record, |revision| {
        let replaces =
            |delta: &Delta| delta.changes().all(|(field, old, _)| level.own(delta.id, &field) == old);
        if broken.is_none() && !revision.deltas.iter().all(replaces) {
            broken = Some(revision.number);
        }
        for delta in revision.deltas.iter() {
            blobs.extend(delta.after.blobs().map(|hash| (hash, delta.id)));
        }
        level.apply(&revision.deltas);
    })?;
    let fault = |why: String| Err(Code::Unavailable.because(why));
    if let Some(number) = broken {
        return fault(format!("revision {number} does not follow from those before it"));
    }
    crate::transfer::check_blobs(store, &level, &blobs)?;
    match replayed.authority.read_level() {
        Ok(None) => {}
        Ok(Some(document)) if document == level => {}
        _ => return fault("its document differs from its history".to_owned()),
    }
    Ok(replayed.position.revision)
}
