//! The level as the author of a queued edit saw it: at its base, with their own later edits.

use std::{cell::RefCell, collections::BTreeMap};

use foldhash::{HashMap, HashSet};
use setdress_model::{
    Author, Command, Delta, Edit, Field, Held, Id, Kind, Level, OVERRIDE_IDENTITY, Object, Op, Value, field,
    merge::{Base, PLACEMENT, TRANSFORM},
};
use setdress_protocol::api::Problem;
use setdress_store::{Action, Revision};

use super::past::{Journal, ObjectChange};
use crate::history::Timeline;

/// How many objects' views are kept for an author from one edit to the next.
const MAX_CACHED_VIEWS: usize = 10_000;

/// How one author saw objects. It is kept between their edits, so that a long queue does not read its start again
/// for each.
#[derive(Default)]
pub(super) struct Views {
    base: u64,
    /// The last revision that the client had received, unless it is taken to know of its own undos.
    received: Option<u64>,
    objects: HashMap<Id, SeenObject>,
}

/// Each author's views: those that have their own undos, and those that go by what was received. One queue can take
/// turns between the two.
#[derive(Default)]
pub(super) struct ViewCache(HashMap<(Author, bool), Views>);

impl ViewCache {
    /// Forgets those of the author's that do not serve an edit with this base.
    pub fn of(&mut self, author: &str, base: u64, received: Option<u64>) -> &mut Views {
        let views = self.0.entry((author.into(), received.is_some())).or_default();
        if (views.base, views.received) != (base, received) || views.objects.len() > MAX_CACHED_VIEWS {
            *views = Views { base, received, objects: HashMap::default() };
        }
        views
    }
}

/// An object as it was at the base, with an author's own later edits.
struct SeenObject {
    /// The last revision that has been looked at.
    revision: u64,
    object: Object,
    /// Its placements under earlier parents, oldest first. Each has the next parent, if the server made up its id.
    earlier: Vec<(Object, Option<Id>)>,
    /// Where the author's moves of it land, since someone else has made it a prefab.
    instance: Option<Id>,
}

impl SeenObject {
    fn add(&mut self, change: &ObjectChange) {
        let (revision, delta) = (&change.0, change.delta());
        let before = self.object.only(&PLACEMENT);
        self.object = self.object.patched(&delta.before, &delta.after);
        // What landed may have been converted to a parent that the author has yet to see.
        let saw = |parent| {
            self.earlier.iter().map(|(it, _)| it).chain([&before]).any(|it| it.id(&field::PARENT) == parent)
        };
        if let Ok(at) = revision.as_written.binary_search_by_key(&delta.id, |it| it.id)
            && saw(revision.as_written[at].before.id(&field::PARENT))
        {
            self.object = self.object.without(&PLACEMENT).overlaid(&revision.as_written[at].after);
        }
        let parent = self.object.id(&field::PARENT);
        if parent != before.id(&field::PARENT) && !delta.creates() {
            let is_made_up = |(edit, parent)| {
                revision
                    .created
                    .iter()
                    .position(|id| *id == parent)
                    .is_some_and(|at| Edit::made_up_id(edit, at + 1) == parent)
            };
            self.earlier.push((before, parent.filter(|_| revision.id.zip(parent).is_some_and(is_made_up))));
        }
    }

    /// The placement that an update's transform is relative to.
    ///
    /// A thin client does not show what the server has yet to work out, such as a queued group. Its `expect` tells
    /// what it showed. Without one, an author is taken to know of each parent that they have named.
    fn placement_for(
        &self,
        update: &Command,
        now: &Object,
        has_named: impl Fn(Id) -> bool,
    ) -> Option<Object> {
        let earlier = self.earlier.iter().rev();
        if !expects_placement(update) {
            return earlier
                .take_while(|(_, next)| next.is_some_and(|it| !has_named(it)))
                .last()
                .map(|(it, _)| it.clone());
        }
        let placements = [&self.object].into_iter().chain(earlier.map(|(it, _)| it)).chain([now]);
        if let Some(found) = placements.clone().find(|it| is_expected(update, it)) {
            return Some(found.only(&PLACEMENT));
        }
        // The author's earlier moves under that parent have landed elsewhere, as on the instance of a new prefab.
        let parent = expected_parent(update)?;
        let found = placements.into_iter().find(|it| it.id(&field::PARENT) == parent)?;
        let moved: Vec<Field> = TRANSFORM.into_iter().filter(|it| update.expect.contains_key(it)).collect();
        let shown = moved.iter().filter_map(|it| Some((it.clone(), it.fit(&update.expect[it]).ok()?)));
        (parent != self.object.id(&field::PARENT))
            .then(|| found.only(&PLACEMENT).without(&moved).overlaid(&shown.collect()))
    }
}

/// The level as an author saw it: at a revision, with their own later edits, landed or held.
pub(super) struct SeenBy<'a> {
    journal: &'a Journal<'a>,
    author: &'a str,
    views: RefCell<&'a mut Views>,
    /// What the edit names. Its author knows of these, even of one that was made after the base.
    named: HashSet<Id>,
    /// The first update of each node that the edit moves.
    moves: HashMap<Id, &'a Command>,
    /// Whether the edit makes copies, which may use what the author has deleted as unused.
    duplicates: bool,
    /// Where a replica says that it showed some nodes.
    pub placements: &'a BTreeMap<Id, Object>,
    whole: Option<Level>,
}

impl<'a> SeenBy<'a> {
    pub fn new(
        journal: &'a Journal<'a>,
        author: &'a str,
        views: &'a mut Views,
        edit: Option<&'a Edit>,
    ) -> Self {
        let mut moves = HashMap::default();
        for command in edit.iter().flat_map(|edit| &edit.commands).rev() {
            if command.op == Op::Update
                && command.part.is_empty()
                && TRANSFORM.iter().any(|it| command.set.contains_key(it))
            {
                moves.extend(command.id.iter().chain(&command.ids).map(|id| (*id, command)));
            }
        }
        let named = edit.into_iter().flat_map(Edit::named).collect();
        Self {
            journal,
            author,
            views: views.into(),
            named,
            moves,
            duplicates: edit.iter().flat_map(|edit| &edit.commands).any(|it| it.op == Op::Duplicate),
            placements: const { &BTreeMap::new() },
            whole: None,
        }
    }

    /// Works out all of it, held writes included, for a room whose level is now `level`. It answers from that afterwards.
    pub fn whole_level(&mut self, timeline: &Timeline, level: &Level) -> Result<Level, Problem> {
        let (journal, base) = (self.journal, self.views.borrow().base);
        let mut state = level.clone();
        for number in (journal.committed.max(base) + 1..=journal.index.revision).rev() {
            state.unapply(&journal.revision(number)?.deltas);
        }
        if base < journal.committed {
            state = timeline.seek(base, (journal.committed, &state))?;
        }
        let mut differing = self.named.clone();
        let mut number = journal.index.last_revision_and_stacks(self.author).0;
        while number > base {
            let Revision { deltas, held, previous_of_author, .. } = journal.revision(number)?;
            differing.extend(deltas.iter().map(|delta| delta.id).chain(held.iter().map(|held| held.object)));
            number = previous_of_author;
        }
        let change = |id| {
            Delta::between(
                id,
                &state.own_fields(id),
                &self.with_held(id, self.landed(id, &level.own_fields(id)), |_| true),
            )
        };
        let deltas: Vec<_> = differing.into_iter().filter_map(change).collect();
        state.apply(&deltas);
        // A held parent can close a cycle, since the author's next edit was not planned with it.
        let mut held = deltas;
        held.retain(|delta| self.held_fields(delta.id).contains(&field::PARENT));
        while let Some(closing) = held.iter().find(|delta| closes_cycle(&state, delta)) {
            let (before, after) = (closing.before.only(&PLACEMENT), closing.after.only(&PLACEMENT));
            state.unapply(&[Delta { id: closing.id, before, after }]);
        }
        Ok(self.whole.insert(state).clone())
    }

    /// The writes to an object that were held in the author's edits since the base, each with its revision.
    fn held_since_base(&self, id: Id) -> impl Iterator<Item = (u64, Held)> {
        // A client hears of a revision before it gets the answer that its new object was held.
        let is_unmade =
            self.named.contains(&id) && self.journal.index.is_held_from_the_start(self.author, id);
        let base = self.views.borrow().base;
        let is_edit = |number| self.journal.cached(number).is_some_and(|it| it.id.is_some());
        self.journal
            .index
            .held_on(self.author, id)
            .filter(move |(number, _)| is_unmade || *number > base && is_edit(*number))
    }

    /// `object` with some of what has been held for the author since the base.
    fn with_held(&self, id: Id, mut object: Object, is_wanted: impl Fn(&Field) -> bool) -> Object {
        let index = self.journal.index;
        for (revision, Held { field, value, .. }) in self.held_since_base(id) {
            // A deletion that yielded to the author's change is their conflict, but was not their write.
            let has_yielded =
                || index.writers(id).any(|(_, it)| it.revision == revision && it.field == field);
            if !is_wanted(&field) || has_yielded() {
                continue;
            }
            match value.map(|value| field.fit(&value)) {
                Some(Ok(value)) => object = object.with(field, value),
                Some(Err(_)) => {}
                None => object = object.patched(&Object::default().with(field, true), &Object::default()),
            }
        }
        object
    }

    /// The object with those of the author's writes that landed.
    fn landed(&self, id: Id, now: &Object) -> Object {
        let Views { base, received, objects } = &mut **self.views.borrow_mut();
        // A merge brings others' work under its author's name. No client shows what an import or a revert comes to
        // until that arrives, but a thin one may go on from its undo.
        let is_own = |it: &Revision| {
            let is_undo = matches!(it.action, Action::Undo | Action::Redo);
            *it.author == *self.author
                && !matches!(it.action, Action::Merge(_))
                && (it.id.is_some() || received.map_or(is_undo, |received| it.number <= received))
        };
        let index = self.journal.index;
        let last_unseen = index.last_request_by(self.author);
        let mut writes = self.journal.index.writers(id).filter(|(_, write)| write.revision > *base);
        if writes.all(|(writer, write)| {
            **writer == *self.author && write.field != field::PARENT && last_unseen <= *base
        }) {
            return now.clone();
        }
        let last = self.journal.index.last_revision_of(id);
        let since = objects.get(&id).map_or(*base, |view| view.revision);
        let changes: Vec<_> = self.journal.changes(id, last, since).collect();
        let view = objects.entry(id).or_insert_with(|| {
            let object = changes.iter().fold(now.clone(), |object, change| change.undone(&object));
            SeenObject { revision: *base, object, earlier: Vec::new(), instance: None }
        });
        for change in changes.iter().rev() {
            if is_own(&change.0) {
                view.add(change);
            } else if change.delta().touches(&field::PARENT) {
                view.instance = change.instance_in_its_place();
            }
        }
        if let Some(instance) = view.instance {
            let moves: Vec<_> =
                self.journal.changes(instance, index.last_revision_of(instance), since).collect();
            for Delta { before, after, .. } in
                moves.iter().rev().filter(|it| is_own(&it.0)).map(ObjectChange::delta)
            {
                view.object = view.object.patched(&before.only(&TRANSFORM), &after.only(&TRANSFORM));
            }
        }
        view.revision = index.revision;

        if view.object.kind().is_none() && id != Id::LEVEL {
            return match now.kind() {
                // A part was there before anyone overrode it.
                Some(Kind::Override) => view.object.overlaid(&now.only(&OVERRIDE_IDENTITY)),
                _ if self.named.contains(&id) => now.clone(),
                _ => Object::default(),
            };
        }
        let has_named = |parent| {
            let mut writers = index.writers(parent);
            self.named.contains(&parent)
                || writers.any(|(writer, it)| **writer == *self.author && it.field != field::KIND)
        };
        match self.moves.get(&id).and_then(|update| view.placement_for(update, now, has_named)) {
            Some(placement) => view.object.without(&PLACEMENT).overlaid(&placement),
            None => view.object.clone(),
        }
    }
}

impl Base for SeenBy<'_> {
    /// Of the author's held writes it has those that later ones make no sense without: the making of an object,
    /// and the placements that they go on from.
    fn object(&self, id: Id, now: &Object) -> Object {
        if let Some(whole) = &self.whole {
            return whole.own_fields(id);
        }
        let mut seen = self.landed(id, now);
        if now.is_empty() {
            seen = self.with_held(id, seen, |_| true);
        }
        if let Some(placement) = self.placements.get(&id) {
            return seen
                .without(&PLACEMENT)
                .overlaid(&placement.only(&PLACEMENT))
                .with(field::KIND, Kind::Node);
        }
        let is_reparented = self.held_fields(id).contains(&field::PARENT);
        let held = self.with_held(id, seen.clone(), |field| PLACEMENT.contains(field));
        let goes_on = |update: &Command| {
            let has_its_parent = expected_parent(update).is_none_or(|it| it == held.id(&field::PARENT));
            !expects_placement(update) || !is_expected(update, &seen) && has_its_parent
        };
        // An author whose base has the move that held theirs may move the node again.
        let knows_why = !is_reparented && seen.only(&PLACEMENT) == now.only(&PLACEMENT);
        let is_relative = self.moves.get(&id).is_none_or(|update| expects_placement(update));
        if (is_relative || !knows_why) && self.moves.get(&id).map_or(!is_reparented, |update| goes_on(update))
        {
            return held;
        }
        seen
    }

    fn held_fields(&self, id: Id) -> Vec<Field> {
        self.held_since_base(id).map(|(_, held)| held.field).collect()
    }

    /// Even the author's own revert is news to a client that has yet to hear of it.
    fn has_unseen_deletion(&self, id: Id) -> bool {
        let base = self.views.borrow().base;
        let is_known = |it: &Revision| *it.author == *self.author && it.id.is_some() && !self.duplicates;
        self.journal.index.writers(id).any(|(_, write)| {
            write.field == field::DELETED
                && write.revision > base
                && self.journal.cached(write.revision).is_some_and(|it| !is_known(&it))
        })
    }
}

/// Whether a delta that `level` has applied has made its object its own ancestor.
fn closes_cycle(level: &Level, delta: &Delta) -> bool {
    let parent = |id: &Id| level.object(*id)?.id(&field::PARENT);
    let mut visited = HashSet::default();
    let given = delta.after.id(&field::PARENT).filter(|it| parent(&delta.id) == Some(*it));
    std::iter::successors(given, parent).take_while(|id| visited.insert(*id)).any(|id| id == delta.id)
}

fn expects_placement(update: &Command) -> bool {
    PLACEMENT.iter().any(|field| update.expect.contains_key(field))
}

/// The parent that an update says its node has, if it says.
fn expected_parent(update: &Command) -> Option<Option<Id>> {
    update.expect.get(&field::PARENT).map(|value| field::PARENT.fit(value).ok()?.as_id())
}

/// Whether an object is placed as an update expects.
fn is_expected(update: &Command, object: &Object) -> bool {
    let mut expected = update.expect.iter().filter(|(field, _)| PLACEMENT.contains(field));
    expected.all(|(field, value)| {
        Value::from(field.fit(value).ok().or(field.default_value())) == object.value(field)
    })
}
