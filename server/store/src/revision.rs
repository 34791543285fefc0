//! One edit as history keeps it.

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteArray, ByteBuf, Bytes};
use setdress_model::{Author, Delta, Field, Held, Id};
use setdress_protocol::api::{self, NoticeKind, Origin, PackedHeld, Time};

use crate::{Error, Result};

/// The tops of one author's undo and redo stacks. The rest of each is linked through the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stacks {
    /// Zero if there is nothing to undo.
    pub undo: u64,
    pub redo: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    #[default]
    Edit,
    Undo,
    Redo,
    Revert,
    /// It took in the changes up to this revision of another level.
    Merge(Origin),
}

/// Revisions link back to the last of their author and of each object, so history needs no index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revision {
    pub number: u64,
    /// Stock Yjs clients give their edits no id.
    pub id: Option<Id>,
    pub author: Author,
    pub time: Time,
    pub label: String,
    pub action: Action,
    pub gesture: Option<Id>,
    /// The author's revision before this one, or zero.
    pub previous_of_author: u64,
    pub stacks_before: Stacks,
    pub stacks_after: Stacks,
    /// The accepted writes with the values that they replaced, in order of id.
    pub deltas: Vec<Delta>,
    /// For each delta, the revision that changed its object before this one, or zero.
    pub previous_of_object: Vec<u64>,
    pub held: Vec<Held>,
    pub created: Vec<Id>,
    pub notified: Vec<Notified>,
    /// For each node whose placement the merge converted: what its author saw, and what they made of it.
    pub as_written: Vec<Delta>,
    /// For a revert: the branch merges that it took back, and the revisions that had taken those back.
    pub reverted: Vec<u64>,
    /// For a merge: who had made its changes. They are kept here because a branch can be deleted.
    pub credits: Vec<Credit>,
}

/// One author's part in a merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credit {
    pub author: Author,
    /// An object comes with no field if all of its change is theirs.
    pub writes: Vec<(Id, Option<Field>)>,
}

/// An author whose work a revision affected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notified {
    pub author: Author,
    pub objects: Vec<Id>,
    #[serde(default)]
    pub kind: NoticeKind,
}

/// The stored form: a MessagePack array. Its `optional` part is most often absent.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    id: Option<ByteArray<16>>,
    author: &'a str,
    time: u64,
    label: &'a str,
    previous_of_author: u64,
    stacks: [u64; 4],
    #[serde(borrow)]
    deltas: &'a Bytes,
    previous_of_object: std::borrow::Cow<'a, [u64]>,
    optional: Option<OptionalParts>,
}

/// Format 1 ends with `notified`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct OptionalParts {
    action: Action,
    gesture: Option<Id>,
    held: Vec<PackedHeld>,
    created: Vec<Id>,
    notified: Vec<Notified>,
    #[serde(default)]
    as_written: ByteBuf,
    #[serde(default)]
    reverted: Vec<u64>,
    #[serde(default)]
    credits: Vec<Credit>,
}

/// The revisions of one commit, each behind its length, so that one can be read without the others.
#[derive(Clone, Debug, Default)]
pub struct Revisions {
    pub(crate) bytes: Vec<u8>,
    pub(crate) last: u64,
    /// Where each starts.
    starts: Vec<usize>,
}

impl Revisions {
    pub(crate) fn read(bytes: Vec<u8>, last: u64) -> Result<Self> {
        let (mut starts, mut start) = (Vec::new(), 0);
        while let Some(length) = bytes.get(start..).and_then(<[u8]>::first_chunk) {
            starts.push(start);
            start += 4 + u32::from_le_bytes(*length) as usize;
        }
        if start != bytes.len() || starts.len() as u64 > last {
            return Err(Error::Damaged(format!("the journal cannot be read at revision {last}")));
        }
        Ok(Self { bytes, last, starts })
    }

    pub fn push(&mut self, revision: &Revision) {
        let Revision { stacks_before, stacks_after, as_written, .. } = revision;
        let optional = OptionalParts {
            action: revision.action,
            gesture: revision.gesture,
            held: revision.held.iter().cloned().map(Into::into).collect(),
            created: revision.created.clone(),
            notified: revision.notified.clone(),
            as_written: ByteBuf::from(if as_written.is_empty() {
                Vec::new()
            } else {
                api::pack_deltas(as_written)
            }),
            reverted: revision.reverted.clone(),
            credits: revision.credits.clone(),
        };
        let deltas = api::pack_deltas(&revision.deltas);
        let stored = Stored {
            id: revision.id.map(|id| ByteArray::new(*id.as_bytes())),
            author: &revision.author,
            time: revision.time.0,
            label: &revision.label,
            previous_of_author: revision.previous_of_author,
            stacks: [stacks_before.undo, stacks_before.redo, stacks_after.undo, stacks_after.redo],
            deltas: Bytes::new(&deltas),
            previous_of_object: (&revision.previous_of_object).into(),
            optional: (optional != OptionalParts::default()).then_some(optional),
        };
        let start = self.bytes.len();
        self.bytes.reserve(deltas.len() + 128);
        self.bytes.extend([0; 4]);
        rmp_serde::encode::write(&mut self.bytes, &stored).expect("a revision has a MessagePack form");
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        self.starts.push(start);
        self.last = revision.number;
    }

    /// The numbers of these revisions.
    pub fn numbers(&self) -> std::ops::RangeInclusive<u64> {
        self.last + 1 - self.starts.len() as u64..=self.last
    }

    /// How many bytes they take.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    fn stored(&self, number: u64) -> Result<Stored<'_>> {
        let start =
            number.checked_sub(*self.numbers().start()).and_then(|index| self.starts.get(index as usize));
        start
            .and_then(|start| rmp_serde::from_slice(&self.bytes[start + 4..]).ok())
            .ok_or_else(|| unreadable(number))
    }

    /// Only what a revision changed.
    pub fn deltas(&self, number: u64) -> Result<Vec<Delta>> {
        api::unpack_deltas(self.stored(number)?.deltas).map_err(|_| unreadable(number))
    }

    /// The objects that a revision changed, each with the revision that changed it before.
    pub fn objects(&self, number: u64) -> Result<Vec<(Id, u64)>> {
        let stored = self.stored(number)?;
        let objects = api::packed_objects(stored.deltas).map_err(|_| unreadable(number))?;
        Ok(objects.into_iter().map(|(id, _)| id).zip(stored.previous_of_object.iter().copied()).collect())
    }

    /// A revision without its deltas, which may be as large as the level.
    pub fn heading(&self, number: u64) -> Result<Revision> {
        let stored = self.stored(number)?;
        let [undo, redo, undo_after, redo_after] = stored.stacks;
        let OptionalParts { action, gesture, held, created, notified, as_written, reverted, credits } =
            stored.optional.unwrap_or_default();
        let as_written = if as_written.is_empty() { Ok(Vec::new()) } else { api::unpack_deltas(&as_written) };
        Ok(Revision {
            number,
            id: stored.id.map(|id| Id::from_bytes(*id)),
            author: stored.author.into(),
            time: Time(stored.time),
            label: stored.label.to_owned(),
            action,
            gesture,
            previous_of_author: stored.previous_of_author,
            stacks_before: Stacks { undo, redo },
            stacks_after: Stacks { undo: undo_after, redo: redo_after },
            deltas: Vec::new(),
            previous_of_object: stored.previous_of_object.into_owned(),
            held: held.into_iter().map(Into::into).collect(),
            created,
            notified,
            as_written: as_written.map_err(|_| unreadable(number))?,
            reverted,
            credits,
        })
    }

    pub fn get(&self, number: u64) -> Result<Revision> {
        Ok(Revision { deltas: self.deltas(number)?, ..self.heading(number)? })
    }
}

fn unreadable(number: u64) -> Error {
    Error::Damaged(format!("revision {number} cannot be read"))
}
