//! The second half of a merge: changes in a format's terms, as writes to a level that has prefabs,
//! overrides and artists.

mod variants;

use foldhash::{HashMap, HashSet};
use setdress_model::{Delta, Field, Id, Kind, Level, Object, Seen, Transform, Value, Write, field, order};

use super::compare::Changes;
use super::compare::origin::Candidate;
use super::kinds::{standalone_assets, used_assets};
use super::record::{PlacedCopy, Record, is_per_copy};
use crate::tolerance::{same_numbers, same_transform};
use crate::{Blobs, ExportedLevel, Loss, Merge, Origin, Placement, Plan, RoundTrip, Warnings};

/// Writes the changes to each copy of the file that the level has, and places a further one if asked to.
pub fn plan(merge: &Merge, round_trip: &dyn RoundTrip, mut current: ExportedLevel, changes: Changes) -> Plan {
    let Changes { candidate, base, edited, unsure, spared } = changes;
    let Candidate { origin, mut record, exported, .. } = candidate;
    if let Some(exported) = exported {
        current.variants.extend(exported.variants);
        current.parts.extend(exported.parts);
        // An earlier import of the file may have made some of them assets of their own.
        current.variants.retain(|id, _| !merge.level.is_live(*id));
    }
    if matches!(origin, Origin::Import { .. }) && record.exported_from.is_none() {
        record.copies.retain(|copy| copy.is_live(&base, merge.level));
    }

    let mut writer = Writer {
        level: merge.level,
        round_trip,
        current,
        unsure,
        writes: Vec::new(),
        created: HashSet::default(),
        written: HashMap::default(),
        orders: HashMap::default(),
        warnings: Warnings::default(),
    };
    for copy in &record.copies {
        writer.change(&copy.place(&base), &copy.place(&edited), copy.container.is_none());
    }
    if !is_placed_already(merge, &record.copies) {
        let container = match &merge.placement {
            Placement::AsBefore | Placement::Separate => None,
            Placement::Under(node) => Some(*node),
            Placement::Prefab(name) => Some(writer.add_prefab(name)),
        };
        // Only a file's first copy may keep the file's own ids.
        let first_salt = container.unwrap_or(Id::LEVEL);
        let mut copy = PlacedCopy { container, salt: (!base.is_empty()).then_some(first_salt) };
        while !copy.has_free_ids(&edited, merge.level) {
            copy.salt = Some(copy.salt.map_or(first_salt, |salt| salt.derive(merge.source)));
        }
        let shared = base.all().filter(|(id, object)| *id != Id::LEVEL && !is_per_copy(object));
        let shared = shared.map(|(id, object)| (id, object.clone())).collect();
        writer.change(&shared, &copy.place(&edited), container.is_none());
        record.copies.push(copy);
    }
    writer.restore_used_assets();

    let mut blobs = Blobs::new();
    if !writer.writes.is_empty() {
        let generation = record.generation.saturating_add(1);
        let hash = Record { level: edited, generation, ..record }.store(&mut blobs);
        writer.write(Id::LEVEL, field::IMPORTS.entry(merge.source), Seen::Current, Some(hash.into()));
    }
    Plan { writes: writer.writes, blobs, origin, spared, warnings: writer.warnings.finish() }
}

fn is_placed_already(merge: &Merge, copies: &[PlacedCopy]) -> bool {
    let mut containers = copies.iter().filter_map(|copy| copy.container);
    match merge.placement {
        Placement::AsBefore | Placement::Separate => !copies.is_empty(),
        Placement::Under(node) => containers.any(|container| container == node),
        Placement::Prefab(_) => containers.any(|container| merge.level.kind(container) == Some(Kind::Prefab)),
    }
}

struct Writer<'a> {
    level: &'a Level,
    round_trip: &'a dyn RoundTrip,
    current: ExportedLevel,
    /// Objects with no known base. Whether the file or the level changed them is for a person to say.
    unsure: HashSet<Id>,
    writes: Vec<Write>,
    created: HashSet<Id>,
    /// What has been written to each field of an asset. Several copies in the file can stand for one asset.
    written: HashMap<(Id, Field), Option<Value>>,
    /// The last `order` given out in each parent, and to each kind of asset.
    orders: HashMap<(Kind, Option<Id>), String>,
    warnings: Warnings,
}

impl Writer<'_> {
    /// The file may use an asset that an artist had deleted, perhaps with all that it uses in turn.
    fn restore_used_assets(&mut self) {
        let (mut wanted, mut restored) = (Vec::new(), HashSet::default());
        for value in self.writes.iter().flat_map(|write| &write.value) {
            value.for_each_leaf(&mut |leaf| wanted.extend(leaf.as_id()));
        }
        while let Some(id) = wanted.pop() {
            let Some(object) = self.level.object(id) else { continue };
            if object.flag(&field::DELETED)
                && object.kind().is_some_and(Kind::is_asset)
                && restored.insert(id)
            {
                wanted.extend(object.references());
                self.write(id, field::DELETED, Seen::Current, None);
            }
        }
    }

    fn write(&mut self, object: Id, field: Field, seen: Seen, value: Option<Value>) {
        self.writes.push(Write { object, field, seen, value });
    }

    fn warn(&mut self, id: Id, reason: &'static str) {
        self.warnings.add(self.current.level.title(id), Loss::LeftOut(reason));
    }

    fn add_prefab(&mut self, name: &str) -> Id {
        let mut id = Id::LEVEL.derive("prefab").derive(name);
        while self.level.object(id).is_some() {
            id = id.derive(name);
        }
        self.create(id, &Object::default().with(field::KIND, Kind::Prefab).with(field::NAME, name));
        id
    }

    fn create(&mut self, id: Id, object: &Object) {
        if self.created.insert(id) {
            self.writes.extend(Write::of(&Delta::creating(id, object.clone())));
        }
    }

    /// Writes what turns `before` into `after`. `is_whole_level` is false for a prop or a prefab.
    fn change(&mut self, before: &Level, after: &Level, is_whole_level: bool) {
        let mut deltas = before.diff(after);
        deltas.sort_by_cached_key(|delta| after.order(delta.id));
        let (mut removed, mut copies) = (Vec::new(), Vec::new());
        for Delta { id, .. } in deltas {
            match (before.object(id), after.object(id)) {
                (old, Some(new)) if id == Id::LEVEL => self.change_level(old, new, is_whole_level),
                (None, Some(new)) if new.kind() == Some(Kind::ComponentType) => {
                    self.add_component_type(id, new)
                }
                (None, Some(new)) => {
                    let mut new = self.in_level_terms(id, new, before, after);
                    // Below a new parent, the file's own order serves.
                    if new.id(&field::PARENT).is_none_or(|parent| self.level.object(parent).is_some()) {
                        new = new.with(field::ORDER, self.next_order(&new));
                    }
                    self.create(id, &new);
                }
                (Some(old), Some(new)) if self.current.variants.contains_key(&id) => {
                    copies.push((id, old, new))
                }
                (Some(old), Some(new)) => self.update(id, old, &self.in_level_terms(id, new, before, after)),
                (_, None) => removed.push(id),
            }
        }
        // An asset's own changes come before those of its copies.
        for (id, old, new) in copies {
            self.change_variant(id, old, new, after);
        }
        let deleted = self.delete_nodes(&removed, before, after);
        self.delete_assets(&removed, before, deleted);
    }

    /// A file adds the component types that the level lacks, and changes none.
    fn add_component_type(&mut self, id: Id, component_type: &Object) {
        if self.level.component_type(component_type.name()).is_none() {
            self.create(id, component_type);
        }
    }

    fn next_order(&mut self, object: &Object) -> String {
        let (kind, parent) = (object.kind().unwrap_or(Kind::Node), object.id(&field::PARENT));
        let next = match self.orders.get(&(kind, parent)) {
            Some(last) => order::after(last),
            None if kind == Kind::Node => self.level.next_order(parent),
            None => {
                let assets = self.level.of_kind(kind).into_iter();
                order::after(assets.filter_map(|(_, asset)| asset.text(&field::ORDER)).max().unwrap_or(""))
            }
        };
        self.orders.insert((kind, parent), next.clone());
        next
    }

    /// A file that comes into a level for the first time fills in only what the level lacks.
    fn change_level(&mut self, old: Option<&Object>, new: &Object, is_whole_level: bool) {
        if is_whole_level && let Some(old) = old {
            return self.update(Id::LEVEL, old, new);
        }
        let own = self.level.object(Id::LEVEL).cloned().unwrap_or_default();
        let carried = self.round_trip.carried_fields();
        let has_carried = carried.iter().any(|field| own.has(field));
        let is_unset =
            |field: &Field| if carried.contains(&field.whole()) { !has_carried } else { !own.has(field) };
        let mut is_lost = false;
        for (field, value) in new.differing(old.unwrap_or(&own)).without(&[field::NAME]).fields() {
            if is_unset(&field) && (is_whole_level || field.whole() != field::EXTRAS) {
                self.write(Id::LEVEL, field, Seen::Value(None), Some(value));
            } else {
                is_lost |= !self.round_trip.is_layout_note(&field, &value);
            }
        }
        if is_lost {
            let reason = "the extras, extensions and copyright of the file as a whole are not kept, since it is only a part of the level";
            self.warnings.add("scene", Loss::LeftOut(reason));
        }
    }

    /// The object in the level's terms: variants become overrides, and no node hangs from a part.
    fn in_level_terms(&self, id: Id, object: &Object, before: &Level, after: &Level) -> Object {
        let mut object = self.without_variants(object);
        let parent = object.id(&field::PARENT);
        if let Some(instance) =
            parent.and_then(|parent| self.current.parts.get(&parent)).map(|part| part.object)
            && !self.current.parts.contains_key(&id)
            && before.parent(id) != parent
        {
            let known = &mut HashMap::default();
            let relative = after.world_matrix(instance, known).inverse() * after.world_matrix(id, known);
            object = object.with(field::PARENT, instance);
            // Below an instance that is scaled to nothing, no transform gives that place.
            if let Some(Ok(transform)) =
                Transform::from_matrix(relative).map(|it| Object::fitted(it.fields()))
            {
                object = object.overlaid(&transform);
            }
        }
        object
    }

    fn update(&mut self, id: Id, old: &Object, new: &Object) {
        let (old, target) = (self.without_variants(old), self.source(id));
        let shown = self.current.level.object(target).or(self.level.object(target));
        let shown = shown.map(|object| self.without_variants(object)).unwrap_or_default();
        let is_same = |first: &Object, second: &Object, field: &Field| match field.whole() {
            field::EXTRAS | field::COMPONENTS => first.get(field) == second.get(field),
            field::TRANSLATION | field::ROTATION | field::SCALE => {
                let only = |node: &Object| Object::default().with(field.clone(), node.value(field));
                same_transform(&only(first), &only(second))
            }
            _ => same_numbers(&first.value(field), &second.value(field)),
        };
        for (field, _, value) in Delta::between(id, &old, new).iter().flat_map(Delta::changes) {
            let is_untouched = is_same(&shown, &old, &field);
            if is_same(&shown, new, &field) {
                continue;
            } else if id != Id::LEVEL && target == Id::LEVEL {
                self.warn(id, "the default material has no name or extras to change");
                continue;
            } else if self.current.parts.contains_key(&id) && field == field::PARENT {
                let reason =
                    "a part of a prefab instance cannot get another parent; unpack the instance first";
                self.warn(id, reason);
                self.writes.retain(|write| write.object != id);
                return;
            }
            if field == field::PARENT {
                let order = self.next_order(new);
                self.write(target, field::ORDER, Seen::Current, Some(order.into()));
            }
            let seen = if is_untouched && !self.unsure.contains(&id) {
                Seen::Value(self.level.own(target, &field))
            } else {
                Seen::Stale
            };
            // Unsetting would let the field inherit.
            let value = value.or_else(|| field.default_value());
            if self.level.kind(target).is_some_and(Kind::is_asset) {
                self.written.insert((target, field.clone()), new.get(&field));
            }
            self.override_part(target);
            self.write(target, field, seen, value);
        }
    }

    /// Makes the override that holds the changes to a part.
    fn override_part(&mut self, id: Id) {
        if let Some(address) = self.current.parts.get(&id)
            && self.level.object(id).is_none()
        {
            self.create(id, &address.empty_override());
        }
    }

    /// Deletes or hides the `removed` objects that are not assets. Gives all that is gone with them.
    fn delete_nodes(&mut self, removed: &[Id], before: &Level, after: &Level) -> HashSet<Id> {
        let is_removed: HashSet<Id> = removed.iter().copied().collect();
        let mut deleted = HashSet::default();
        for &id in removed.iter().filter(|id| !before.kind(**id).is_some_and(Kind::is_asset)) {
            let now = |id: Id| self.current.level.get(id).or(self.level.get(id));
            let parent_now = self.current.level.parent(id).or(self.level.parent(id));
            let goes_with_parent =
                parent_now == before.parent(id) && parent_now.is_some_and(|it| is_removed.contains(&it));
            if now(id).is_none() || goes_with_parent {
                continue;
            }
            let mut subtree = [vec![id], self.level.descendants(id)].concat();
            subtree.retain(|id| after.object(*id).is_none());
            // A delete would take a colleague's work with it, so it waits as a conflict.
            let is_untouched = subtree.iter().all(|id| same_but_for_order(now(*id), before.object(*id)));
            let seen = if is_untouched { Seen::Current } else { Seen::Stale };
            if self.current.parts.contains_key(&id) {
                self.override_part(id);
                self.write(id, field::VISIBLE, seen, Some(false.into()));
                continue;
            }
            if is_untouched {
                deleted.extend(subtree);
            }
            self.write(id, field::DELETED, seen, Some(true.into()));
        }
        deleted
    }

    /// An asset goes only if nobody has changed it and nothing still uses it.
    fn delete_assets(&mut self, removed: &[Id], before: &Level, mut deleted: HashSet<Id>) {
        let level = self.level;
        let accepted = self.writes.iter().filter(|write| write.seen != Seen::Stale);
        let rewritten: HashSet<_> = accepted.map(|write| (write.object, &write.field)).collect();
        let still_uses = |user: Id, asset: Id| {
            let mut fields = level.object(user).into_iter().flat_map(Object::fields);
            fields.any(|(field, value)| mentions(&value, asset) && !rewritten.contains(&(user, &field)))
        };
        let mut assets = Vec::new();
        for kind in standalone_assets().chain(used_assets()) {
            for &id in removed.iter().filter(|id| level.is_live(**id) && before.kind(**id) == Some(kind)) {
                let is_used = level.users(id).any(|user| !deleted.contains(&user) && still_uses(user, id));
                if !is_used && same_but_for_order(level.object(id), before.object(id)) {
                    deleted.insert(id);
                    assets.push(id);
                }
            }
        }
        for id in assets {
            self.write(id, field::DELETED, Seen::Current, Some(true.into()));
        }
    }
}

fn same_but_for_order(first: Option<&Object>, second: Option<&Object>) -> bool {
    first.map(|it| it.without(&[field::ORDER])) == second.map(|it| it.without(&[field::ORDER]))
}

fn mentions(value: &Value, id: Id) -> bool {
    let mut found = false;
    value.for_each_leaf(&mut |leaf| found |= leaf.as_id() == Some(id));
    found
}
