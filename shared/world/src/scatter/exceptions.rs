//! Which instances a scatter's exceptions are about.
//!
//! An exception is about the instance that its cell had in the layout that it states. It keeps its key when the
//! scatter gets another layout, so undoing it and queued edits of it go on working. The instance that the cell
//! has then needs another key, and gets the cell followed by the number of its layout.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use glam::IVec2;
use setdress_model::{Id, Object, field, schema::world::Layout};

use super::placement::Face;
use super::rules::{Exception, Rules};
use super::{BATCH_CELLS, BatchKey, InstanceKey};
use crate::stroke::Stroke;

#[derive(Default)]
pub(super) struct Exceptions {
    /// The instances that their batches leave out.
    pub taken: BTreeSet<(BatchKey, InstanceKey)>,
    /// By what follows the cell in their keys.
    pub singles: BTreeMap<Option<i32>, Vec<SingleInstance>>,
}

/// An instance that is grown by itself.
pub(super) struct SingleInstance {
    pub key: InstanceKey,
    /// The scatter's rules, with the layout that the instance is of.
    pub rules: Arc<Rules>,
    pub exception: Option<Exception>,
}

impl Exceptions {
    pub fn read(
        scatter: &Object,
        sources: &[Option<u8>],
        live_sources: &[Id],
        on_terrain: bool,
        strokes: &[&Stroke],
    ) -> Self {
        let (layout, fields) = (Layout::of(scatter), scatter.without(&[field::EXCEPTIONS]));
        let mut known = HashMap::default();
        let mut rules_of = |layout: &Layout| {
            let stated = layout.fields();
            let read = || Arc::new(Rules::read(&fields.overlaid(&stated), sources.to_vec()));
            known.entry(stated.bytes().clone()).or_insert_with(read).clone()
        };
        let current = rules_of(&layout);
        let entries = scatter.entries(&field::EXCEPTIONS).into_iter();
        let entries: BTreeMap<_, _> =
            entries.filter_map(|(name, value)| Some((parse_key(&name, on_terrain)?, value))).collect();

        let (mut all, mut claimed) = (Self::default(), BTreeSet::new());
        for (&(key, suffix), value) in &entries {
            let (rules, exception) =
                (rules_of(&layout.stated_in(value)), Exception::read(value, strokes, live_sources));
            let is_current =
                Arc::ptr_eq(&rules, &current) || current.shares_candidate(&rules, IVec2::new(key[0], key[1]));
            // Edits that crossed can leave one instance two exceptions, of which the first applies.
            let applies = !is_current || claimed.insert(key);
            if applies && !exception.is_removed {
                all.singles.entry(suffix).or_default().push(SingleInstance {
                    key,
                    rules,
                    exception: Some(exception),
                });
            }
        }
        let number = Some(layout.number());
        for &(key, _) in entries.keys().filter(|(_, suffix)| suffix.is_none()) {
            if claimed.insert(key) {
                all.singles.entry(number).or_default().push(SingleInstance {
                    key,
                    rules: current.clone(),
                    exception: None,
                });
            }
        }
        all.taken = claimed.into_iter().map(|key| (batch_of(key), key)).collect();
        all
    }
}

/// The cell that a key names, and the number after that if there is one.
fn parse_key(name: &str, on_terrain: bool) -> Option<(InstanceKey, Option<i32>)> {
    let mut numbers: Vec<i32> = name.split(',').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let suffix = if numbers.len() % 2 == 1 { numbers.pop() } else { None };
    let key = match (&numbers[..], on_terrain) {
        (&[column, row], true) => [column, row, 0, 0],
        (&[column, row, depth, face @ 0..6], false) => [column, row, depth, face],
        _ => return None,
    };
    // No grid has a cell farther out, and the neighbours of one could overflow.
    (key[0].unsigned_abs().max(key[1].unsigned_abs()) <= 1 << 30).then_some((key, suffix))
}

fn batch_of([column, row, _, face]: InstanceKey) -> BatchKey {
    (Face(face), row.div_euclid(BATCH_CELLS), column.div_euclid(BATCH_CELLS))
}
