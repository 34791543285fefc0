//! A change that was worked out away from the room, and has yet to be merged.

use setdress_model::{
    Context, Delta, Level, Write,
    merge::{Base, ChangeKind, Merge, Merged, writes_for},
};

#[derive(Clone, Default)]
pub struct Change {
    /// The state that it was prepared against. With none, its writes say all that their author saw.
    pub base: Option<Level>,
    pub writes: Vec<Write>,
    pub kind: ChangeKind,
}

impl Change {
    /// The change that `deltas` make to `base`, for a level that is now `current`.
    pub fn between(current: &Level, base: Level, deltas: &[Delta]) -> Self {
        Self { writes: writes_for(current, &base, deltas), base: Some(base), kind: ChangeKind::Edit }
    }

    /// Merges it into `level`. To see what it would do, pass a clone.
    pub fn merge_into(self, level: &mut Level, context: &Context) -> Merged {
        let base = self.base.as_ref().map(|base| base as &dyn Base);
        Merge { base, kind: self.kind, context }.run(level, self.writes)
    }
}

impl From<Vec<Write>> for Change {
    fn from(writes: Vec<Write>) -> Self {
        Self { writes, ..Self::default() }
    }
}
