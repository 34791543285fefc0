//! Making levels, branching them and merging them again.

use foldhash::HashMap;
use setdress_model::{
    Author, BlobHash, Context, Delta, Held, Id, Level, Object, Reason, Write,
    merge::{ChangeKind, Merged, branch_writes},
};
use setdress_protocol::api::{
    Answer, Code, Conflict, Merge, ObjectChange, Origin, Problem, Time, pack_deltas,
};
use setdress_store::{Batch, Credit, LevelRecord, Position, Revision, Store};

use super::{
    Change, Cursor, View, check_object_count, clashes::BlamedLevel, diff::readable_changes,
    merges::latest_meeting,
};
use crate::memory::{new_room_size, note_size};

const LISTED_CHANGES: usize = 1000;

/// Makes a level whose first revision is `level`. That revision cannot be undone.
pub fn create(
    store: &Store,
    name: &str,
    fork: Option<Origin>,
    author: Author,
    label: String,
    level: &Level,
) -> Result<LevelRecord, Problem> {
    check_object_count(level.len())?;
    let deltas: Vec<Delta> = Level::default().diff(level);
    let mut batch = Batch { position: Position { revision: 1, sequence: 1 }, ..Batch::default() };
    batch.revisions.push(&Revision {
        number: 1,
        author,
        time: Time::now(),
        label,
        previous_of_object: vec![0; deltas.len()],
        deltas,
        ..Revision::default()
    });
    let record = store.create_level(name, fork, &batch)?;
    store.note_libraries(&record, level.libraries().into_keys())?;
    note_size(store, &record, new_room_size(level));
    Ok(record)
}

/// A merge that has yet to be submitted, and what it would do as things stand.
pub struct PreparedMerge {
    pub preview: Merge,
    pub change: Change,
    pub credits: Vec<Credit>,
}

/// What came of merging into a copy of the level.
pub(super) struct Trial {
    pub merged: Level,
    pub deltas: Vec<Delta>,
    pub changes: Vec<ObjectChange>,
    pub answer: Answer,
    pub conflicts: Vec<Conflict>,
    pub fingerprint: String,
}

impl View {
    /// Makes a new level from the state that `at` names.
    pub fn branch(&self, name: &str, at: Option<&str>, author: Author) -> Result<LevelRecord, Problem> {
        let store = &self.timeline.store;
        let (revision, level) = self.state_at(at)?;
        // Checked first, so that a level that has the name gains no blobs.
        if store.level(name)?.is_some() {
            return Err(Code::Conflict.because(format_args!("the level {name} exists already")));
        }
        store.grant_blobs(name, level.all_blobs())?;
        let fork = Origin { level: self.record().id, revision };
        let label = format!("Branch from {} at {revision}", self.record().name);
        create(store, name, Some(fork), author, label, &level)
    }

    /// The level as it was at a revision, for a merge of just that.
    pub fn as_of(&self, revision: u64) -> Result<Self, Problem> {
        Ok(Self {
            revision,
            level: self.state(revision)?,
            merges: self.merges.until(revision).into(),
            ..self.clone()
        })
    }

    /// Works out the merge of what `source` has changed since `base`.
    pub fn prepare_merge(
        &self,
        base: Level,
        source: &View,
        context: &Context,
        dry_run: bool,
    ) -> Result<PreparedMerge, Problem> {
        let change = self.branch_change(base, source)?;
        let Trial { mut changes, deltas, answer, conflicts, fingerprint: outcome, .. } =
            self.try_merge(change.clone(), source, context);
        let changed = changes.len();
        changes.truncate(LISTED_CHANGES);
        source.name_authors(&mut changes, 1, source.revision)?;
        let mut credits = Vec::new();
        if !dry_run {
            self.grant_blobs(&change)?;
            credits = source.credits(&deltas, 1)?;
        }
        let preview =
            Merge { answer, source: source.revision, outcome, changed, objects: changes, conflicts };
        Ok(PreparedMerge { preview, change, credits })
    }

    pub(super) fn branch_change(&self, base: Level, source: &View) -> Result<Change, Problem> {
        let base = self.without_locked_writes(base, source)?;
        let writes = branch_writes(&self.level, &base, &source.level);
        let changed = base.diff(&source.level).into_iter().map(|delta| delta.id);
        let never_seen = changed.filter(|id| source.level.kind(*id).is_none()).collect();
        Ok(Change { base: Some(base), writes, kind: ChangeKind::Branch, never_seen })
    }

    pub(super) fn try_merge(&self, change: Change, source: &View, context: &Context) -> Trial {
        let mut merged = self.level.clone();
        let Merged { ruling, revived, .. } = change.merge_into(&mut merged, context);
        let changes = readable_changes(&ruling.accepted, &self.level, &merged);
        let blame =
            BlamedLevel { level: &self.level, last_writes: &self.last_writes, accounts: &self.accounts };
        let clashes = blame
            .clashes(context.author, &ruling.held, |id| revived.contains(&id).then(|| blame.deleter(id)));
        let by_write: HashMap<_, _> = clashes.iter().map(|it| ((it.object, &it.field), it)).collect();
        let conflict = |(held, id): (&Held, u64)| Conflict {
            id,
            object: held.object,
            name: title_in(
                if self.level.kind(held.object).is_some() { &self.level } else { &source.level },
                held.object,
            ),
            field: held.field.clone(),
            value: held.value.clone(),
            theirs: self.level.value(held.object, &held.field),
            author: context.author.into(),
            reason: held.reason,
            detail: held.detail.clone(),
            clash: by_write.get(&(held.object, &held.field)).map(|clash| (*clash).clone()),
            revision: self.revision,
            label: String::new(),
        };
        let conflicts = ruling.held.iter().zip(1..).map(conflict).collect();
        let answer = Answer { revision: self.revision, held: ruling.held, clashes, ..Answer::default() };
        Trial {
            merged,
            changes,
            answer,
            conflicts,
            fingerprint: fingerprint(source.revision, &ruling.accepted),
            deltas: ruling.accepted,
        }
    }

    /// Lets this level have the blobs that a change from another one names.
    pub fn grant_blobs(&self, change: &Change) -> Result<(), Problem> {
        let blobs = change.writes.iter().flat_map(Write::blobs);
        Ok(self.timeline.store.grant_blobs(&self.record().name, blobs)?)
    }

    /// A write that a lock held in the last merge met no clash. It has yet to be merged, so it is not in the base.
    fn without_locked_writes(&self, mut base: Level, source: &View) -> Result<Level, Problem> {
        let Some((origin, number)) = self.latest_meeting(source) else { return Ok(base) };
        let receiver = if origin.level == self.record().id { source } else { self };
        let mut held = Cursor::new(&receiver.timeline, None).heading(number)?.held;
        held.retain(|it| it.reason == Reason::Locked);
        if held.is_empty() {
            return Ok(base);
        }
        let merged = receiver.state(number)?;
        let mut deltas = Vec::new();
        for writes in held.chunk_by(|a, b| a.object == b.object) {
            let id = writes[0].object;
            let values = |level: &Level| -> Object {
                writes.iter().filter_map(|it| Some((it.field.clone(), level.own(id, &it.field)?))).collect()
            };
            deltas.extend(Delta::between(id, &values(&base), &values(&merged)));
        }
        base.apply(&deltas);
        Ok(base)
    }

    fn latest_meeting(&self, other: &View) -> Option<(Origin, u64)> {
        latest_meeting((self.record().id, &self.merges), (other.record().id, &other.merges))
    }
}

/// With the instance or the parent that tells it from others of its name.
fn title_in(level: &Level, id: Id) -> String {
    let instance = level.address_of(id).map(|it| it.object).filter(|it| *it != id);
    match instance.or_else(|| level.parent(id)) {
        Some(holder) => format!("{} in {}", level.title(id), level.title(holder)),
        None => level.title(id),
    }
}

/// Stands for a change that comes from a revision. A delta has the values that it replaces, so an edit of one of those
/// gives another.
pub(super) fn fingerprint(revision: u64, deltas: &[Delta]) -> String {
    format!("{revision}-{:.16}", BlobHash::of(&pack_deltas(deltas)).to_string())
}

/// The last state that both levels have taken in: that of the latest merge either way that stands, or else the fork.
///
/// What clashed in that merge is behind the base, and so never clashes again.
pub fn merge_base<'a>(
    target: &View,
    source: &View,
    levels: &'a [LevelRecord],
) -> Result<(&'a LevelRecord, u64), Problem> {
    let base = target
        .latest_meeting(source)
        .map(|(origin, _)| origin)
        .or_else(|| common_fork(target, source, levels));
    if let Some(base) =
        base.filter(|base| base.level == source.record().id && base.revision > source.revision)
    {
        let (source, target) = (&source.record().name, &target.record().name);
        return Err(Code::Conflict
            .because(format_args!("{target} has {source} up to revision {} already", base.revision)));
    }
    let found =
        base.and_then(|base| Some((levels.iter().find(|level| level.id == base.level)?, base.revision)));
    found.ok_or_else(|| {
        let parent =
            |level: &LevelRecord| levels.iter().find(|it| level.fork.is_some_and(|fork| fork.level == it.id));
        let is_orphan = |view: &View| {
            let root = std::iter::successors(Some(view.record()), |level| parent(level)).last();
            root.is_some_and(|root| root.fork.is_some())
        };
        let why = if is_orphan(source) || is_orphan(target) {
            "cannot be merged: a level that they stem from has been deleted"
        } else {
            "are not branches of one level"
        };
        Code::Invalid.because(format_args!("{} and {} {why}", source.record().name, target.record().name))
    })
}

fn common_fork(target: &View, source: &View, levels: &[LevelRecord]) -> Option<Origin> {
    let lineage = |view: &View| {
        let own = Origin { level: view.record().id, revision: view.revision };
        std::iter::successors(Some(own), |origin| levels.iter().find(|level| level.id == origin.level)?.fork)
            .collect::<Vec<_>>()
    };
    let theirs = lineage(source);
    lineage(target).into_iter().find_map(|ours| {
        let common = theirs.iter().find(|it| it.level == ours.level)?;
        Some(Origin { revision: ours.revision.min(common.revision), ..ours })
    })
}
