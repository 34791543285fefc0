//! Checks each revision by what it does to the world: nobody's change harms what another has since done, nothing is
//! left broken, and nothing that was meant vanishes without a conflict.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use setdress_model::{Author, Field, Id, Kind, Level, Reason, Value, field, merge::PLACEMENT};
use setdress_store::{Action, Revision};

use super::{
    Intent,
    placings::Placings,
    scene::{container, dangling, is_empty_instance, is_in_place, may_have_moved, nodes},
};

const TRANSFORM: [Field; 3] = [field::TRANSLATION, field::ROTATION, field::SCALE];

#[derive(Default)]
pub struct WorldOracle {
    /// Who last wrote each field, and in which revision.
    writers: HashMap<(Id, Field), (Author, u64)>,
    placings: Placings,
    /// All that each author has written to each field, by revision.
    values: HashMap<(Author, Id, Field), Vec<Written>>,
    /// For each author and object, the last change of theirs that the server worked out, and no client showed at once.
    unshown: HashMap<(Author, Id), u64>,
}

/// One revision, with the levels around it.
struct Case<'a> {
    oracle: &'a WorldOracle,
    revision: &'a Revision,
    intent: &'a Intent,
    /// The level at the intent's base, if it has one.
    base: Option<&'a Level>,
    states: &'a [Level],
    before: &'a Level,
    after: &'a Level,
}

impl WorldOracle {
    /// `states` end with the one that the revision leads to. One with no intent may replace whatever it likes.
    pub fn judge(&mut self, revision: &Revision, intent: Option<&Intent>, states: &[Level]) -> Result<()> {
        let [.., before, after] = states else { return Ok(()) };
        if let Some(intent) = intent {
            let base = intent.base.and_then(|base| states.get(base as usize));
            let case = Case { oracle: self, revision, intent, base, states, before, after };
            case.check_fields()?;
            case.check_moves()?;
            case.check_removals()?;
            case.check_references()?;
            case.check_arrival()?;
        }
        let signature = || (revision.author.clone(), revision.number);
        let was_shown = intent.is_some_and(|it| it.base.is_some() && it.made.is_some());
        // A client goes on showing a held or converted write as it made it until its answer comes, which is after the revision.
        let held =
            revision.held.iter().filter(|held| PLACEMENT.contains(&held.field)).map(|held| held.object);
        for id in held.chain(revision.as_written.iter().map(|converted| converted.id)) {
            self.unshown.insert((revision.author.clone(), id), revision.number + 1);
        }
        for delta in &revision.deltas {
            for (field, _, value) in delta.changes() {
                self.values
                    .entry((revision.author.clone(), delta.id, field))
                    .or_default()
                    .push((revision.number, value));
            }
            if !was_shown {
                self.unshown.insert((revision.author.clone(), delta.id), revision.number);
            }
            self.writers.extend(delta.fields().map(|field| ((delta.id, field), signature())));
        }
        self.placings.add(revision, before, after);
        Ok(())
    }
}

impl Case<'_> {
    /// Whether something was someone else's doing that the author had not seen.
    fn is_unseen(&self, signature: Option<&(Author, u64)>) -> bool {
        let Some(base) = self.intent.base else { return true };
        signature.is_some_and(|(author, revision)| *author != self.revision.author && *revision > base)
    }

    fn has_unseen_placing(&self, node: Id) -> bool {
        self.is_unseen(self.oracle.placings.last_since(
            self.intent.base.unwrap_or_default(),
            node,
            self.states,
        ))
    }

    /// Whether a field holds a value that the author had not seen, and that is not the one that they wanted.
    fn has_unseen_value(&self, id: Id, field: &Field) -> bool {
        let value = self.before.value(id, field);
        let is_known = |level: &Level| {
            is_about(&level.value(id, field), &value) || level.own(id, field) == self.before.own(id, field)
        };
        let is_inherited =
            self.before.kind(id) == Some(Kind::Override) && self.before.own(id, field).is_none();
        self.is_unseen(self.oracle.writers.get(&(id, field.clone())))
            && !is_inherited
            && !is_known(&self.intent.seen)
            && !self.base.is_some_and(|base| base.is_live(id) && is_known(base))
            && !self.has_written(id, field)
            && !self.intent.made.as_ref().is_some_and(|made| made.kind(id).is_some() && is_known(made))
    }

    /// Whether the author has, since the base, written the very value that a field now holds.
    fn has_written(&self, id: Id, field: &Field) -> bool {
        let mut writes =
            self.oracle.values.get(&(self.revision.author.clone(), id, field.clone())).into_iter().flatten();
        let now = self.before.own(id, field);
        let making =
            self.oracle.writers.get(&(id, field::KIND)).filter(|(by, _)| *by == self.revision.author);
        self.intent.base.is_some_and(|base| {
            writes.any(|(at, value)| *at > base && *value == now)
                || making.is_some_and(|(_, at)| *at > base && self.states[*at as usize].own(id, field) == now)
        })
    }

    /// Whether the author had yet to be shown a change of their own to a node, or to something above it.
    fn is_behind_own_change(&self, node: Id) -> bool {
        let above =
            [&self.intent.seen, self.before, self.after].into_iter().flat_map(|it| it.ancestors(node));
        let mut changes =
            above.chain([node]).filter_map(|id| self.oracle.unshown.get(&(self.revision.author.clone(), id)));
        self.intent.unanswered_since.is_some_and(|base| changes.any(|revision| *revision > base))
    }

    fn is_held(&self, id: Id) -> bool {
        self.revision.held.iter().any(|held| held.object == id)
    }

    fn name(&self, id: Id) -> String {
        format!("{} ({id})", self.after.title(id))
    }

    fn check_fields(&self) -> Result<()> {
        for delta in self.revision.deltas.iter().filter(|delta| self.before.is_live(delta.id)) {
            // Where a node is has checks of its own, and a level's imports are no one's work.
            let is_checked = |field: &Field| {
                let is_placement =
                    TRANSFORM.contains(field) && self.before.kind(delta.id) == Some(Kind::Node);
                // An operation that asked for the parent that was there already leaves no trace of that.
                let may_be_own =
                    *field == field::PARENT && self.intent.is_blind && self.is_behind_own_change(delta.id);
                !is_placement
                    && !may_be_own
                    && ![field::ORDER, field::DELETED, field::IMPORTS].contains(&field.whole())
            };
            for field in delta.fields().filter(is_checked) {
                ensure!(
                    !self.has_unseen_value(delta.id, &field),
                    "an unseen {field} of {} was replaced",
                    self.name(delta.id)
                );
            }
        }
        Ok(())
    }

    fn check_moves(&self) -> Result<()> {
        let Self { before, after, intent: Intent { seen, made, .. }, .. } = self;
        let stays_in_sight = |id: &Id| before.is_live(*id) && container(before, *id) == container(after, *id);
        for node in nodes(after).filter(stays_in_sight).filter(|id| !is_in_place(before, after, *id)) {
            let name = self.name(node);
            let Some(made) = made else { anyhow::bail!("an operation moved {name}") };
            // An instance moves in the stead of the node that has become its prefab.
            let roots = after.prefab_of(node).into_iter().flat_map(|prefab| after.all_children(prefab));
            if roots.into_iter().any(|root| {
                container(seen, root) != container(after, root) && may_have_moved(seen, made, root)
            }) {
                continue;
            }
            // Both sides of a merge can have a node that their base lacks, and then neither can be said to have moved it.
            if seen.kind(node).is_none() && is_in_place(made, after, node) {
                continue;
            }
            let is_own = self.is_behind_own_change(node);
            ensure!(
                is_own || seen.kind(node).is_some() && may_have_moved(seen, made, node),
                "{name} moved although the author had not moved it"
            );
            let is_same = |field: &Field| before.value(node, field) == after.value(node, field);
            let only_turns = is_same(&field::PARENT)
                && is_same(&field::TRANSLATION)
                && seen.parent(node) == made.parent(node);
            if only_turns && TRANSFORM.iter().all(|it| is_same(it) || !self.has_unseen_value(node, it)) {
                continue;
            }
            if [seen, made, after].iter().all(|level| level.parent(node) == before.parent(node)) {
                for field in
                    TRANSFORM.iter().filter(|field| before.value(node, field) != after.value(node, field))
                {
                    ensure!(!self.has_unseen_value(node, field), "an unseen {field} of {name} was replaced");
                    ensure!(
                        is_own
                            || after.value(node, field) == made.value(node, field)
                            || is_in_place(made, after, node),
                        "{name} is where nobody put it"
                    );
                }
            } else {
                let was_placed = self.has_unseen_placing(node)
                    && !is_in_place(seen, before, node)
                    // Moves that have been taken back are nobody's work.
                    && PLACEMENT.iter().any(|field| self.has_unseen_value(node, field))
                    && !self.base.is_some_and(|base| base.is_live(node) && is_in_place(base, before, node));
                ensure!(!was_placed, "{name} was moved from where someone else had since put it");
                ensure!(is_own || is_in_place(made, after, node), "{name} is where nobody put it");
            }
        }
        Ok(())
    }

    fn check_removals(&self) -> Result<()> {
        let Self { before, after, intent: Intent { seen, made, .. }, .. } = self;
        let is_paint_left = |level: &Level, id| {
            let layer = level
                .object(id)
                .and_then(|it| it.id(&field::LAYER))
                .filter(|_| level.kind(id) == Some(Kind::Stroke));
            let terrain = level.ancestors(id).last().filter(|top| level.kind(*top) == Some(Kind::Terrain));
            layer.is_none_or(|it| level.is_live(it))
                && terrain.is_none_or(|it| level.users_by(it, field::TERRAIN).next().is_some())
        };
        let is_there = |level: &Level, id| level.is_live(id) && is_paint_left(level, id);
        for (id, object) in before.all().filter(|(id, _)| is_there(before, *id) && !is_there(after, *id)) {
            if object.kind() == Some(Kind::Override) && object.fields().count() <= 3 {
                continue;
            }
            let is_work = |field: &Field| {
                let is_converted = TRANSFORM.contains(field)
                    && object.kind() == Some(Kind::Node)
                    && !self.has_unseen_placing(id);
                *field != field::ORDER && !is_converted && self.has_unseen_value(id, field)
            };
            let changed =
                object.names().chain(seen.object(id).into_iter().flat_map(|it| it.names())).find(is_work);
            // A thin client is shown parts, and not the overrides behind them.
            let is_shown = object.kind() != Some(Kind::Override) || seen.kind(id) != Some(Kind::Node);
            ensure!(
                changed.is_none() || !is_shown,
                "{} was removed with an unseen {changed:?}",
                self.name(id)
            );
            let is_kept = self.intent.base.is_none()
                && object.kind() == Some(Kind::Node)
                && made.as_ref().is_some_and(|made| made.is_live(id));
            ensure!(!is_kept, "{} was removed although the author had kept it", self.name(id));
        }
        Ok(())
    }

    fn check_references(&self) -> Result<()> {
        let Self { before, after, intent, .. } = self;
        let broken = dangling(after);
        if !broken.is_empty() {
            let mut known = dangling(before);
            known.extend(intent.made.iter().chain([&intent.seen]).flat_map(dangling));
            // A copy of what was broken is broken too.
            let is_known = |target: Id| {
                // A thin client goes on showing the parts of a node that it deletes, or takes out of its prefab.
                let is_gone = |node: &Id| {
                    intent.seen.is_live(*node)
                        && intent.made.as_ref().is_some_and(|it| {
                            !it.is_live(*node) || container(it, *node) != container(&intent.seen, *node)
                        })
                };
                let is_copy_of_lost_part = before.kind(target).is_none()
                    && after.address_of(target).is_some_and(|it| {
                        it.part.iter().any(|node| before.kind(*node).is_some() && !before.is_live(*node))
                    });
                known.iter().any(|(_, known)| *known == target)
                    || is_copy_of_lost_part && !known.is_empty()
                    || intent.seen.kind(target) == Some(Kind::Node)
                        && after.address_of(target).is_some_and(|it| it.part.iter().any(is_gone))
            };
            // A new prefab gives a broken reference another address.
            let was_broken = |user: Id| known.iter().any(|(known, _)| *known == user);
            let is_readdressed = |user, target| was_broken(user) && before.kind(target).is_none();
            let new =
                broken.iter().find(|(user, target)| !is_known(*target) && !is_readdressed(*user, *target));
            ensure!(new.is_none() || intent.is_blind, "a reference was left dangling: {new:?}");
        }
        for node in nodes(after) {
            let is_theirs = !intent.made.iter().chain([&intent.seen]).any(|level| level.is_live(node))
                && self.is_unseen(self.oracle.writers.get(&(node, field::KIND)))
                && self.oracle.writers.get(&(node, field::DELETED)).is_none_or(|it| self.is_unseen(Some(it)));
            let was_emptied =
                before.is_live(node) && !is_empty_instance(before, node) && is_empty_instance(after, node);
            ensure!(!(is_theirs && was_emptied), "the instance {} was emptied", self.name(node));
            let is_empty = |level: &Level| level.live_children(Some(node)).next().is_none();
            let is_new_group = after.name(node) == "Group" && before.object(node).is_none();
            let is_all_new =
                |made: &Level| made.live_children(Some(node)).all(|it| before.kind(it).is_none());
            let was_meant =
                intent.made.as_ref().is_none_or(is_all_new) || !matches!(self.revision.action, Action::Edit);
            ensure!(!(is_new_group && is_empty(after)) || was_meant, "an empty group was made");
        }
        Ok(())
    }

    /// All that was meant has landed or is a conflict. What an undo leaves alone is in its answer instead.
    fn check_arrival(&self) -> Result<()> {
        let Self { before, after, revision, intent: Intent { seen, made: Some(made), .. }, .. } = self else {
            return Ok(());
        };
        if ["Undo", "Redo", "Revert"].iter().any(|verb| revision.label.starts_with(verb)) {
            return Ok(());
        }
        for delta in seen.diff(made).iter().filter(|delta| !self.is_held(delta.id)) {
            let (id, name) = (delta.id, self.name(delta.id));
            if !made.is_live(id) {
                let is_spared = revision.held.iter().any(|held| held.reason != Reason::Invalid);
                let was_meant =
                    seen.is_live(id) && made.object(id).is_some_and(|it| it.flag(&field::DELETED));
                ensure!(!was_meant || !after.is_live(id) || is_spared, "the deletion of {name} vanished");
            } else if !seen.is_live(id) && made.kind(id) != Some(Kind::Override) {
                let is_below_held = made
                    .ancestors(id)
                    .any(|above| self.is_held(above) || !before.is_live(above) && seen.is_live(above));
                ensure!(
                    after.is_live(id)
                        || is_below_held
                        || self.intent.is_blind && after.kind(id).is_some()
                        || before.object(id).is_some(),
                    "the new {name} vanished"
                );
            } else if made.kind(id) == Some(Kind::Node)
                && after.is_live(id)
                && container(made, id) == container(after, id)
            {
                let changed = TRANSFORM.into_iter().filter(|field| delta.touches(field));
                let has_landed =
                    changed.into_iter().all(|field| made.value(id, &field) == after.value(id, &field));
                let is_merged = !is_in_place(seen, before, id) && !is_in_place(before, after, id);
                let was_moved = !is_in_place(seen, made, id);
                ensure!(
                    !was_moved
                        || has_landed
                        || self.is_behind_own_change(id)
                        || is_merged
                        || is_in_place(made, after, id),
                    "the move of {name} vanished"
                );
            }
        }
        Ok(())
    }
}

/// Whether two values differ by no more than what converting a transform leaves behind.
fn is_about(a: &Option<Value>, b: &Option<Value>) -> bool {
    let vector = |value: &Option<Value>| value.as_ref()?.as_floats::<3>();
    let vectors = vector(a).zip(vector(b));
    a == b || vectors.is_some_and(|(a, b)| a.into_iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-5))
}

/// A revision, and what it wrote to a field.
type Written = (u64, Option<Value>);
