//! The indexes, against a level that is built afresh.

use std::collections::BTreeMap;

use setdress_model::{Delta, Object};

use crate::*;

fn shape(level: &Level) -> Vec<impl PartialEq + std::fmt::Debug + use<>> {
    let mut ids: Vec<Id> = level.all().map(|(id, _)| id).collect();
    ids.sort_unstable();
    let users = |id| level.users(id).collect::<std::collections::BTreeSet<_>>();
    ids.into_iter()
        .map(|id| {
            (level.home(id), level.parent(id), level.children(Some(id)), level.children(None), users(id))
        })
        .collect()
}

fn resolved(level: &Level) -> BTreeMap<Id, Object> {
    level.resolved().map(|it| (it.id, it.object)).collect()
}

#[test]
fn any_objects_read_as_one_tree_however_they_came_about() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut level, mut view) = (Level::default(), BTreeMap::new());
        for _ in 0..40 {
            let ids: [Id; 3] = std::array::from_fn(|_| Id::LEVEL.derive([random.u8(..7)]));
            let kind = if ids[0].as_bytes()[0].is_multiple_of(3) { Kind::Prefab } else { Kind::Node };
            let fields = [
                (field::PARENT, ids[1].into(), 2),
                (field::PREFAB, ids[2].into(), 3),
                (field::DELETED, true.into(), 6),
            ];
            let fields =
                fields.into_iter().filter(|(field, _, odds)| kind.has(field) && random.u8(..*odds) == 0);
            let new = Object::new(kind, fields.map(|(field, value, _)| (field, value))).unwrap();
            let old = level.own_fields(ids[0]);
            let deltas = Vec::from_iter(Delta::between(
                ids[0],
                &old,
                &if random.u8(..8) == 0 { Object::default() } else { new },
            ));
            level.apply(&deltas);

            let afresh: Level = level.all().map(|(id, object)| (id, object.clone())).collect();
            assert_eq!(shape(&level), shape(&afresh), "seed {seed}");
            assert!(level.all().all(|(id, _)| level.ancestors(id).take(8).count() < 8), "seed {seed}");
            for (id, address) in level.touched(&deltas) {
                view.remove(&id);
                view.extend(level.resolve(&address).map(|it| (id, it.object)));
            }
            assert_eq!(view, resolved(&afresh), "seed {seed}");
        }
    }
}

#[test]
fn a_chain_of_fifty_thousand_parents_needs_no_stack() {
    let name = |index: usize| index.to_string();
    let mut level = level_of(
        (0..50_000_usize).map(|index| node(&name(index), index.checked_sub(1).map(name).as_deref())),
    );
    assert_eq!(ruled(&mut level, [update("0").set(field::PARENT, id("49999"))]).held.len(), 1);
    assert_eq!(ruled(&mut level, [Command::delete(id("0"))]).rehomed.len(), 50_000);
    assert!(!level.is_live(id("49999")));
}

#[test]
fn a_clone_is_not_changed_by_later_edits_and_diffs_to_them() {
    let mut level = level_of([node("a", None), node("b", Some("a"))]);
    let mut earlier = level.clone();
    make(&mut level, [Command::delete(id("a")), node("c", None)]);
    assert_eq!(earlier.descendants(id("a")), [id("b")]);
    earlier.apply(&earlier.diff(&level));
    assert_eq!(shape(&earlier), shape(&level));
}
