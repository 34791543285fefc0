//! Two editors, Ana and Bo, whose changes meet in the merge. Nothing of Ana's may harm Bo's work.

mod applying;
mod branches;
mod clock;
mod epochs;
mod memory;
mod placement;
mod queued;
mod removal;

use std::sync::Arc;

use setdress_model::{Command, Context, Edit, Id, Kind, Level, Op, Value, field};
use setdress_protocol::api::{
    Answer, Call, Conflict, Grant, LockRequest, Merge, Notice, NoticeKind, Origin, Problem, Reply, Revert,
    Role, Selection, Time,
};
use setdress_room::{Caller, RevisionInfo, Room, merge_base};
use setdress_store::{Action, LevelRecord, Store};
use tempfile::TempDir;

const ANA: &str = "Ana";
const BO: &str = "Bo";
/// A quarter turn about Y.
const TURNED: [f32; 4] = [0.0, std::f32::consts::FRAC_1_SQRT_2, 0.0, std::f32::consts::FRAC_1_SQRT_2];

fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

fn add(kind: Kind, name: &str) -> Command {
    Command::add(kind).id(id(name)).set(field::NAME, name)
}

fn node(name: &str, at: [i32; 3]) -> Command {
    add(Kind::Node, name).set(field::TRANSLATION, at)
}

fn child(name: &str, parent: &str) -> Command {
    add(Kind::Node, name).set(field::PARENT, id(parent))
}

fn update(name: &str) -> Command {
    Command::update(id(name))
}

fn put(name: &str, at: [i32; 3]) -> Command {
    update(name).set(field::TRANSLATION, at)
}

fn delete(name: &str) -> Command {
    Command::delete(id(name))
}

fn op(op: Op, names: &[&str]) -> Command {
    Command::new(op, names.iter().map(|name| id(name)))
}

fn reparent(name: &str, parent: &str) -> Command {
    Command::reparent([id(name)], Some(id(parent)))
}

fn caller(name: &str) -> Caller {
    Caller { grant: Grant::new(name, Role::Editor).into(), peer: None }
}

/// An open level.
struct Fixture {
    room: Room,
    store: Arc<Store>,
    record: LevelRecord,
    folder: Arc<TempDir>,
}

impl Fixture {
    /// A level in which a third editor has run these commands, as revision 2.
    fn new(commands: impl IntoIterator<Item = Command>) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let store = Arc::new(Store::open(folder.path()).unwrap());
        let record =
            setdress_room::create(&store, "main", None, "Cy".into(), String::new(), &Level::default());
        let mut level = Self::open(store, record.unwrap(), folder);
        level.make("Cy", commands);
        level
    }

    /// A crate and a barrel at the root, and a shelf that is turned and scaled.
    fn yard() -> Self {
        let shelf = node("shelf", [0, 5, 0]).set(field::ROTATION, TURNED).set(field::SCALE, [2, 2, 2]);
        Self::new([node("crate", [10, 0, 0]), node("barrel", [20, 0, 0]), shelf])
    }

    fn open(store: Arc<Store>, record: LevelRecord, folder: Arc<TempDir>) -> Self {
        let mut room = Room::load(store.clone(), record.clone(), fastrand::u32(..)).unwrap();
        room.set_time(Time::now());
        Self { room, store, record, folder }
    }

    fn restart(&mut self) {
        *self = Self::open(self.store.clone(), self.record.clone(), self.folder.clone());
    }

    fn branch(&self, name: &str) -> Self {
        let record = self.room.view().branch(name, None, ANA.into()).unwrap();
        Self::open(self.store.clone(), record, self.folder.clone())
    }

    /// The same, and a branch of it.
    fn and_branch(self) -> (Self, Self) {
        let branch = self.branch("night");
        (self, branch)
    }

    fn level(&self) -> &Level {
        self.room.level()
    }

    fn call(&mut self, author: &str, call: Call) -> Result<Reply, Problem> {
        let reply = self.room.call(&caller(author), call);
        self.room.commit().unwrap();
        reply
    }

    #[track_caller]
    fn answer(&mut self, author: &str, call: Call) -> Answer {
        match self.call(author, call).unwrap() {
            Reply::Answer(answer) => answer,
            other => panic!("{other:?} is no answer"),
        }
    }

    fn lock(&mut self, author: &str, name: &str) {
        self.call(author, Call::Lock(LockRequest { objects: vec![id(name)], ..Default::default() })).unwrap();
    }

    /// An edit that must land whole. Gives what it made.
    #[track_caller]
    fn make(&mut self, author: &str, commands: impl IntoIterator<Item = Command>) -> Vec<Id> {
        let answer = self.answer(author, Call::Edit(Edit::new("", commands)));
        assert_eq!(answer.held, []);
        answer.created
    }

    /// An edit of Ana's, who has seen nothing of others' since `base`.
    #[track_caller]
    fn queued(&mut self, base: u64, commands: impl IntoIterator<Item = Command>) -> Answer {
        self.answer(ANA, Call::Edit(Edit { base: Some(base), ..Edit::new("", commands) }))
    }

    #[track_caller]
    fn refusal(&mut self, base: Option<u64>, commands: impl IntoIterator<Item = Command>) -> String {
        self.call(ANA, Call::Edit(Edit { base, ..Edit::new("", commands) })).unwrap_err().error
    }

    fn undo(&mut self) -> Answer {
        self.answer(ANA, Call::Undo)
    }

    fn revert(&mut self, author: &str, revert: Revert) -> Answer {
        let prepared = self.room.view().prepare_revert(&revert).unwrap();
        let answer = self.room.revert(&caller(author), prepared).unwrap();
        self.room.commit().unwrap();
        answer
    }

    /// Ana merges `source` in. The dry run must have foretold what is held.
    fn merge(&mut self, source: &Self) -> Merge {
        let (target, source, levels) = (self.room.view(), source.room.view(), self.store.levels().unwrap());
        let (holder, revision) = merge_base(&target, &source, &levels).unwrap();
        let base = if holder.id == self.record.id { &target } else { &source }.state(revision).unwrap();
        let locks = self.room.locks();
        let prepared = target.prepare_merge(base, &source, &Context::trial(ANA, &locks), false).unwrap();
        let action = Action::Merge(Origin { level: source.record().id, revision: source.revision });
        let answer =
            self.room.submit(&caller(ANA), RevisionInfo::new(action, "Merge"), prepared.change).unwrap();
        self.room.commit().unwrap();
        assert_eq!(prepared.preview.answer.held, answer.held);
        Merge { answer, ..prepared.preview }
    }

    fn conflicts(&mut self) -> Vec<Conflict> {
        let Ok(Reply::Conflicts(conflicts)) = self.call(ANA, Call::Conflicts) else { panic!("no list") };
        conflicts
    }

    /// Ana applies all her conflicts, which must then be gone.
    #[track_caller]
    fn use_mine(&mut self) {
        assert_ne!(self.conflicts(), []);
        let answer = self.answer(ANA, Call::ApplyConflicts(Selection { all: true, ..Selection::default() }));
        assert_eq!((answer.held, self.conflicts()), (vec![], vec![]));
    }

    fn notices(&mut self, author: &str) -> Vec<(NoticeKind, Vec<Id>)> {
        let Ok(Reply::Notices(notices)) = self.call(author, Call::Notices) else { panic!("no list") };
        notices.into_iter().map(|Notice { kind, objects, .. }| (kind, objects)).collect()
    }

    /// Where a live node is in the world, to the nearest metre.
    #[track_caller]
    fn position(&self, node: Id) -> [i32; 3] {
        assert!(self.level().is_live(node), "{} is gone", self.level().title(node));
        let exact = self.level().world_matrix(node, &mut Default::default()).translation;
        assert!(exact.abs_diff_eq(exact.round(), 1e-4), "{exact}");
        exact.round().as_ivec3().to_array()
    }

    #[track_caller]
    fn at(&self, name: &str) -> [i32; 3] {
        self.position(id(name))
    }

    fn parent(&self, name: &str) -> Option<Id> {
        self.level().parent(id(name))
    }

    fn has(&self, name: &str) -> bool {
        self.level().is_live(id(name))
    }

    fn nodes(&self) -> usize {
        self.level().of_kind(Kind::Node).len()
    }
}

/// A lever whose component names a door, which has a handle.
fn lever_and_door() -> Fixture {
    let properties: Value = r#"{"target": {"type": "reference", "kind": "node"}}"#.parse().unwrap();
    Fixture::new([
        add(Kind::ComponentType, "switch").set(field::PROPERTIES, properties),
        node("door", [3, 0, 0]),
        child("handle", "door"),
        node("lever", [0, 0, 0]),
    ])
}

fn aim(at: &str) -> Command {
    update("lever").set("components.switch.target", id(at))
}
