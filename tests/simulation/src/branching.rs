//! What happens to a level beside its clients' edits: a branch and its merges, reverts, exports and re-imports.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use serde_json::{Value as Json, json};
use setdress_model::{Command, Context, Edit, Id, Kind, Level, Locks, field, rule};
use setdress_protocol::api::{Answer, Call, Conflict, Grant, ImportQuery, Origin, Revert, Role};
use setdress_room::{Caller, Content, Import, RevisionInfo, Room, Upload, UploadedFile, merge_base};
use setdress_store::{Action, LevelRecord, Position, Revision, Store};

use crate::{
    edits,
    oracle::{Counts, Intent, Oracle},
};

/// A room, and the oracle that is told of its changes.
pub struct JudgedRoom {
    pub record: LevelRecord,
    pub room: Room,
    pub oracle: Oracle,
}

fn caller(name: &str) -> Caller {
    Caller { grant: Arc::new(Grant::new(name, Role::Editor)), peer: None }
}

impl JudgedRoom {
    pub fn open(store: &Arc<Store>, record: LevelRecord, salt: u32) -> Result<Self> {
        Ok(Self { room: Room::load(store.clone(), record.clone(), salt)?, record, oracle: Oracle::default() })
    }

    /// Checks the whole journal, and shows it if there is a fault.
    pub fn judge(
        &self,
        store: &Store,
        conflicts: &[Conflict],
        solo: bool,
        counts: &mut Counts,
    ) -> Result<()> {
        setdress_room::check(store, &self.record)?;
        let mut revisions = Vec::new();
        store.replay(&self.record, Position::default(), |batch| {
            batch
                .revisions
                .numbers()
                .try_for_each(|number| batch.revisions.get(number).map(|it| revisions.push(it)))
        })?;
        self.oracle.judge(&revisions, conflicts, solo, counts).map_err(|error| {
            let line = |it: &Revision| {
                format!("\n{} by {}, {}: {:?}, held {:?}", it.number, it.author, it.label, it.deltas, it.held)
            };
            anyhow!("{error:#}{}", revisions.iter().map(line).collect::<String>())
        })
    }

    fn expect(&mut self, answer: &Answer, intent: Intent) {
        if answer.label.is_some() {
            self.oracle.changes.insert(answer.revision, intent);
        }
    }

    /// The one artist of a branch makes an edit, or now and then undoes one.
    pub fn work_alone(&mut self, seed: u64, serial: u32) -> Result<()> {
        let edit = edits::edit(self.room.level(), seed, serial, true).filter(|_| !seed.is_multiple_of(8));
        // Neither is sure to be possible.
        drop(self.room.call(&caller("branch"), edit.map_or(Call::Undo, Call::Edit)));
        Ok(self.room.commit().map(drop)?)
    }

    /// Both rooms must have committed.
    pub fn merge(&mut self, source: &Self, author: &str) -> Result<()> {
        let (target, from) = (self.room.view(), source.room.view());
        let levels = [self.record.clone(), source.record.clone()];
        let (holder, revision) = merge_base(&target, &from, &levels)?;
        let base = if *holder == self.record { &target } else { &from }.state(revision)?;
        let prepared =
            target.prepare_merge(base, &from, &Context::trial(author, &self.room.locks()), false)?;
        let base = prepared.change.base.clone().unwrap_or_default();
        let action = Action::Merge(Origin { level: source.record.id, revision: from.revision });
        let answer =
            self.room.submit(&caller(author), RevisionInfo::new(action, "Merge"), prepared.change)?;
        ensure!(prepared.preview.answer.held == answer.held, "the dry run of a merge was wrong");
        self.expect(&answer, Intent::new(base, from.level));
        Ok(())
    }

    /// The room must have committed.
    pub fn revert(&mut self, author: &str, random: &mut Rng) -> Result<()> {
        let view = self.room.view();
        let state = random.u64(view.revision.saturating_sub(12).max(1)..=view.revision);
        let mut objects: Vec<Id> = view.level.ids_of_kind(Kind::Node).collect();
        objects.sort_unstable();
        let (id, to) = (objects[random.usize(..objects.len())], state.to_string());
        let revert = match random.u8(..10) {
            0..6 if state > 1 => Revert::Edit(to),
            0..7 => Revert::Restore(vec![id]),
            7 => Revert::Object { id, to, subtree: random.bool() },
            8 => Revert::Author { name: author.to_owned(), since: to, until: None },
            _ => Revert::Level { to },
        };
        // The author may have made no edit yet.
        if let Ok(prepared) = view.prepare_revert(&revert) {
            self.room.revert(&caller(author), prepared)?;
        }
        Ok(())
    }

    /// The room must have committed.
    pub fn export(&self) -> Result<ExportedFile> {
        let glb = self.room.view().export(None)?.1.file.to_vec()?;
        let length = u32::from_le_bytes(glb[12..16].try_into()?) as usize;
        Ok(ExportedFile {
            json: serde_json::from_slice(&glb[20..20 + length])?,
            level: self.room.level().clone(),
        })
    }

    /// Edits an export as another program would, and imports it. The room must have committed.
    pub fn reimport(
        &mut self,
        store: &Arc<Store>,
        mut file: ExportedFile,
        author: &str,
        random: &mut Rng,
        unique: u32,
    ) -> Result<()> {
        let mut made = file.level.clone();
        for _ in 0..random.u8(1..3) {
            let commands = file.edit(&made, random, unique);
            let writes = Edit::new("", commands).plan(&mut made)?.writes;
            rule(&mut made, writes, &Context::open());
        }
        // A file that lacks most of the nodes is taken for the export of a selection.
        let nodes = |level: &Level| level.flattened().of_kind(Kind::Node).len();
        if nodes(&made) * 2 < nodes(&file.level) {
            return Ok(());
        }
        let view = self.room.view();
        let import = Import {
            store: store.clone(),
            name: self.record.name.clone(),
            author: author.into(),
            label: "Import".to_owned(),
            query: ImportQuery::default(),
            view: Some(view.clone()),
            locks: Locks::default(),
            stamped: [(self.record.id, view)].into(),
            levels: vec![self.record.clone()],
            used_elsewhere: Default::default(),
        };
        let mut model = setdress_gltf::import(&serde_json::to_vec(&file.json)?, &|_| Ok(Vec::new()))?;
        let (path, blobs) = (format!("{unique}.gltf"), std::mem::take(&mut model.blobs));
        let content = Ok(Content::Model(model));
        let files = vec![UploadedFile {
            source: path.clone(),
            path,
            content,
            warnings: Vec::new(),
            path_in_folder: None,
        }];
        let (_, change) = import.run(Upload { files, blobs, ..Upload::default() })?;
        let Some(change) = change else { return Ok(()) };
        let answer = self.room.submit(&caller(author), RevisionInfo::new(Action::Edit, "Import"), change)?;
        self.expect(&answer, Intent::new(file.level, made));
        Ok(())
    }
}

/// A glTF export, and the level that it was made from.
pub struct ExportedFile {
    json: Json,
    level: Level,
}

impl ExportedFile {
    /// Moves or removes one of the file's nodes, and gives the command that does the same to `level`.
    fn edit(&mut self, level: &Level, random: &mut Rng, unique: u32) -> Option<Command> {
        let nodes = self.json.get_mut("nodes")?.as_array_mut()?;
        let index = random.choice(0..nodes.len())?;
        let id: Id = nodes[index]["extras"]["setdress_id"].as_str()?.parse().ok()?;
        level.get(id).filter(|node| node.kind() == Some(Kind::Node))?;
        if random.bool() || nodes[index].get("children").is_some() {
            nodes[index]["translation"] = json!([unique, 1, 0]);
            return Some(Command::update(id).set(field::TRANSLATION, [unique, 1, 0]));
        }
        nodes.remove(index);
        for (list, key) in [("nodes", "children"), ("scenes", "nodes")] {
            for indexes in self.json[list].as_array_mut()?.iter_mut().filter_map(|it| it.get_mut(key)) {
                let kept =
                    indexes.as_array()?.iter().filter_map(Json::as_u64).filter(|it| *it != index as u64);
                *indexes = kept.map(|it| it - u64::from(it > index as u64)).collect();
            }
        }
        Some(Command::delete(id).force())
    }
}
