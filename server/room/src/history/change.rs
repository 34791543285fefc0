//! A change that was worked out away from the room, and has yet to be merged.

use foldhash::HashSet;
use setdress_import::PlannedChange;
use setdress_model::{
    Context, Delta, Field, Id, Level, Object, Write, field,
    merge::{Base, ChangeKind, Merge, Merged, writes_for},
};

#[derive(Clone, Default)]
pub struct Change {
    /// The state that it was prepared against. With none, its writes say all that their author saw.
    pub base: Option<Level>,
    pub writes: Vec<Write>,
    pub kind: ChangeKind,
    /// The objects of the base that never reached its author, since an earlier merge held them.
    pub never_seen: HashSet<Id>,
}

impl Change {
    /// The change that `deltas` make to `base`, for a level that is now `current`.
    pub fn between(current: &Level, base: Level, deltas: &[Delta]) -> Self {
        Self { writes: writes_for(current, &base, deltas), base: Some(base), ..Self::default() }
    }

    /// Merges it into `level`. To see what it would do, pass a clone.
    pub fn merge_into(self, level: &mut Level, context: &Context) -> Merged {
        let base = self.base.as_ref().map(|level| PartlySeen { level, never_seen: &self.never_seen });
        Merge { base: base.as_ref().map(|base| base as &dyn Base), kind: self.kind, context }
            .run(level, self.writes)
    }
}

struct PartlySeen<'a> {
    level: &'a Level,
    never_seen: &'a HashSet<Id>,
}

impl Base for PartlySeen<'_> {
    fn object(&self, id: Id, _: &Object) -> Object {
        self.level.own_fields(id)
    }

    fn held_fields(&self, id: Id) -> Vec<Field> {
        if self.never_seen.contains(&id) { vec![field::KIND] } else { Vec::new() }
    }
}

impl From<PlannedChange> for Change {
    fn from(PlannedChange { base, writes }: PlannedChange) -> Self {
        Self { base, writes, ..Self::default() }
    }
}

impl From<Vec<Write>> for Change {
    fn from(writes: Vec<Write>) -> Self {
        Self { writes, ..Self::default() }
    }
}
