//! Where one level's history has an asset's data.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use setdress_model::{BlobHash, Field, Id, Kind, Level, Value, field};
use setdress_protocol::api::Problem;
use setdress_store::{Error, LevelRecord, Position, Revision, Store};

use super::data::{AssetData, title, written};

pub(super) struct Findings {
    pub level: LevelRecord,
    /// The commits to write again, up to `searched`.
    pub commits: Vec<Position>,
    pub searched: Position,
    /// The first revision that has the data.
    pub since: Option<u64>,
    /// The revisions at which something that is not deleted has it.
    pub states: Vec<Range<u64>>,
    /// The objects that have had it, with their titles.
    pub users: BTreeMap<Id, String>,
    /// The shaders that have had no source but the asset's.
    pub copies: BTreeSet<Id>,
    /// The titles of other shaders that have had one of its modules.
    pub module_users: Vec<String>,
    /// The blobs that the level names once the data is gone, among them those that take its place.
    pub replacements: BTreeSet<BlobHash>,
}

/// What is known part of the way through a journal.
#[derive(Default)]
struct JournalSearch {
    level: Level,
    users: BTreeSet<Id>,
    module_users: BTreeSet<Id>,
    own_shaders: BTreeSet<Id>,
    replacements: BTreeSet<BlobHash>,
    since: Option<u64>,
    states: Vec<Range<u64>>,
}

impl Findings {
    pub fn of(store: &Store, level: LevelRecord, data: &mut AssetData) -> Result<Self, Problem> {
        let (mut search, mut commits, mut searched) =
            (JournalSearch::default(), Vec::new(), Position::default());
        let replayed = store.replay(&level, searched, |batch| {
            let mut has_data = batch.document.updates.iter().any(|update| data.is_in(update));
            for number in batch.revisions.numbers() {
                let revision = batch.revisions.get(number)?;
                for (_, value) in written(&revision, Id::LEVEL).filter(|(it, _)| it.whole() == field::IMPORTS)
                {
                    value.as_blob().map_or(Ok(()), |hash| data.read_record(store, hash))?;
                }
                has_data |= search.add(&revision, data);
            }
            searched = batch.position;
            commits.extend(has_data.then_some(searched));
            Ok::<_, Error>(())
        });
        replayed.map_err(|error| {
            let Problem { code, error, .. } = error.into();
            code.because(format_args!(
                "{} could not be searched, so nothing is erased from it: {error}",
                level.name
            ))
        })?;
        let JournalSearch { level: head, users, module_users, own_shaders, replacements, since, states } =
            search;
        let is_touched = since.is_some() || !replacements.is_empty();
        Ok(Self {
            level,
            // A level that only shares a module keeps it.
            commits: if is_touched { commits } else { Vec::new() },
            searched,
            since,
            states,
            copies: users
                .iter()
                .filter(|id| head.kind(**id) == Some(Kind::Shader) && !own_shaders.contains(*id))
                .copied()
                .collect(),
            module_users: module_users.intersection(&own_shaders).map(|id| title(&head, *id)).collect(),
            users: users.into_iter().map(|id| (id, title(&head, id))).collect(),
            replacements,
        })
    }
}

impl JournalSearch {
    /// Says whether the revision may have to be written again.
    fn add(&mut self, revision: &Revision, data: &AssetData) -> bool {
        let mut has_data = false;
        for delta in revision.deltas.iter().chain(&revision.as_written) {
            if delta.after.text(&field::SOURCE).is_some_and(|source| !data.covers_source(source)) {
                self.own_shaders.insert(delta.id);
            }
            has_data |= data.erase_from_object(&delta.before, true).is_some();
            if data.erase_from_object(&delta.after, true).is_some() {
                delta.after.fields().for_each(|(field, value)| _ = self.note(delta.id, &field, &value, data));
                has_data = true;
            }
        }
        for held in &revision.held {
            has_data |=
                held.value.as_ref().is_some_and(|value| self.note(held.object, &held.field, value, data));
            has_data |= self.users.contains(&held.object);
        }
        self.level.apply(&revision.deltas);
        if !self.users.is_empty() {
            self.since.get_or_insert(revision.number);
        }
        if revision.deltas.iter().any(|delta| self.users.contains(&delta.id)) {
            self.note_state(revision.number, data);
        }
        has_data
    }

    /// Says whether the value has any of the data.
    fn note(&mut self, id: Id, field: &Field, value: &Value, data: &AssetData) -> bool {
        let left = data.erase(field, value, true);
        if left.as_ref() == Some(value) {
            return false;
        }
        left.iter().for_each(|left| left.for_each_leaf(&mut |leaf| self.replacements.extend(leaf.as_blob())));
        match field.whole() {
            field::IMPORTS => {}
            field::MODULES => _ = self.module_users.insert(id),
            _ => _ = self.users.insert(id),
        }
        true
    }

    fn note_state(&mut self, revision: u64, data: &AssetData) {
        let has_data =
            |id: &Id| self.level.get(*id).is_some_and(|it| data.erase_from_object(it, false).is_some());
        let is_there = self.users.iter().any(has_data);
        match self.states.last_mut().filter(|states| states.end == u64::MAX) {
            Some(states) if !is_there => states.end = revision,
            None if is_there => self.states.push(revision..u64::MAX),
            _ => {}
        }
    }
}
