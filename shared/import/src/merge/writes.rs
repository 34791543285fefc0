//! The second half of a merge: a base and changes in a format's terms, put in those of a level that has prefabs and
//! overrides.

mod base;
mod placement;
mod removal;
mod variants;

use foldhash::{HashMap, HashSet};
use setdress_blob::placeholder::is_placeholder;
use setdress_model::merge::{TRANSFORM, writes_for};
use setdress_model::{Delta, Field, Id, Kind, Level, Object, Seen, Value, Write, field, order};

use self::placement::{Places, unrounded};
use super::compare::FileChanges;
use super::compare::instances::Duplicate;
use super::compare::origin::BaseCandidate;
use super::kit::SharedAssets;
use super::record::{PlacedCopy, Record, is_per_copy, prefab_ids};
use crate::identity::Salt;
use crate::tolerance::same_field;
use crate::{Blobs, ChosenBase, ExportedLevel, Loss, Merge, Placement, Plan, RoundTrip, Warnings};

/// Makes the changes to each copy of the file that the level has, and places a further one if asked to.
pub fn plan(
    merge: &Merge,
    round_trip: &dyn RoundTrip,
    salt: Salt,
    mut current: ExportedLevel,
    changes: FileChanges,
    sharing: SharedAssets,
    asset_orders: &mut HashMap<Kind, String>,
) -> Plan {
    let FileChanges { candidate, base, edited, unsure, spared, duplicates, parts, is_beside_namesake } =
        changes;
    let BaseCandidate { origin, mut record, key, exported, .. } = candidate;
    let (start, exported) = exported.unwrap_or_default();
    current.parts = parts;
    current.variants.extend(exported.variants);
    // An earlier import of the file may have made some of them assets of their own.
    current.variants.retain(|id, _| !merge.level.is_live(*id));
    if matches!(origin, ChosenBase::Import { .. }) && record.exported_from.is_none() {
        record.copies.retain(|copy| copy.is_live(&base, merge.level));
    }

    let mut writer = PlanWriter {
        level: merge.level,
        round_trip,
        current,
        unsure,
        borrowed: sharing.borrowed,
        start,
        base: HashMap::default(),
        made: HashMap::default(),
        unused: Vec::new(),
        seen: HashMap::default(),
        written: HashMap::default(),
        orders: asset_orders.drain().map(|(kind, last)| ((kind, None), last)).collect(),
        warnings: Warnings::default(),
    };
    for name in sharing.split {
        let reason = "it differs from what other files have, so this file now has one of its own";
        writer.warnings.add(name, Loss::LeftOut(reason));
    }
    let is_placed = is_placed_already(merge, &record.copies);
    if !is_placed || base != edited || !duplicates.is_empty() {
        let new: HashSet<Id> = duplicates.iter().flat_map(|it| it.ids.values().copied()).collect();
        let copies = record
            .copies
            .iter()
            .map(|copy| (copy.place(&base), copy.place(&edited), copy.container.is_none()));
        let copies: Vec<_> = copies.collect();
        for (before, _, is_whole_level) in &copies {
            writer
                .know(before, &exported.level, |id| new.contains(&id) || id == Id::LEVEL && !is_whole_level);
        }
        writer.forget_removed(&base, &exported.level);
        duplicates.iter().for_each(|duplicate| writer.duplicate(duplicate));
        for (before, after, is_whole_level) in &copies {
            writer.change(before, after, *is_whole_level);
        }
    }
    if !is_placed {
        let container = match &merge.placement {
            Placement::AsBefore | Placement::Separate => None,
            Placement::Under(node) => Some(*node),
            Placement::Prefab(name) => Some(writer.add_prefab(name, salt, is_beside_namesake)),
        };
        // Only a file's first copy may keep the file's own ids.
        let first_salt = container.unwrap_or(Id::LEVEL);
        let mut copy = PlacedCopy { container, salt: (!base.is_empty()).then_some(first_salt) };
        while !copy.has_free_ids(&edited, merge.level) {
            copy.salt = Some(copy.salt.map_or(first_salt, |salt| salt.derive(merge.source)));
        }
        // With no other copy left, the assets that went with them come in afresh.
        let is_there = |id| !record.copies.is_empty() || merge.level.is_live(id);
        let shared =
            base.all().filter(|(id, object)| *id != Id::LEVEL && !is_per_copy(object) && is_there(*id));
        let shared = shared.map(|(id, object)| (id, object.clone())).collect();
        writer.know(&shared, &exported.level, |_| false);
        writer.change(&shared, &copy.place(&edited), container.is_none());
        record.copies.push(copy);
    }
    let is_prefab =
        |id: &Id| writer.made.get(id).or(merge.level.get(*id)).and_then(Object::kind) == Some(Kind::Prefab);
    let prefab = record.copies.iter().filter_map(|copy| copy.container).find(is_prefab);

    let (base, mut writes) = writer.finish();
    // An editor may have dropped the mark of an export with placeholders. They must still not replace the real assets.
    writes.retain(|write| {
        !write.blobs().iter().any(is_placeholder)
            || merge.level.get(write.object).is_none_or(|it| it.blobs().any(|hash| is_placeholder(&hash)))
    });
    let further = merge.level.hold_generated_geometry(&mut writes);
    writes.extend(further);
    let orders = writer.orders.drain().filter(|((kind, _), _)| kind.is_asset());
    asset_orders.extend(orders.map(|((kind, _), last)| (kind, last)));
    let mut blobs = Blobs::new();
    if let Some(key) = key.filter(|_| !writes.is_empty() || sharing.has_changed) {
        let generation = record.generation.saturating_add(1);
        let value = Some(Record { level: edited, generation, ..record }.store(&mut blobs).into());
        writes.push(Write {
            object: Id::LEVEL,
            field: field::IMPORTS.entry(key),
            seen: Seen::Current,
            value,
        });
    }
    Plan {
        base,
        writes,
        blobs,
        origin,
        is_beside_namesake,
        prefab,
        spared,
        warnings: writer.warnings.finish(),
    }
}

fn is_placed_already(merge: &Merge, copies: &[PlacedCopy]) -> bool {
    let mut containers = copies.iter().filter_map(|copy| copy.container);
    match merge.placement {
        Placement::AsBefore | Placement::Separate => !copies.is_empty(),
        Placement::Under(node) => containers.any(|container| container == node),
        Placement::Prefab(_) => containers.any(|container| merge.level.kind(container) == Some(Kind::Prefab)),
    }
}

struct PlanWriter<'a> {
    level: &'a Level,
    round_trip: &'a dyn RoundTrip,
    current: ExportedLevel,
    /// Objects with no known base. Whether the file or the level changed them is for a person to say.
    unsure: HashSet<Id>,
    /// Assets that other files have too. This one neither makes nor deletes them.
    borrowed: HashSet<Id>,
    /// The exported state, if the file comes from one.
    start: Level,
    /// The objects of the base that are not simply those of `start`.
    base: HashMap<Id, Object>,
    /// The objects that the file's author has changed or added, as they left them.
    made: HashMap<Id, Object>,
    /// The assets that the file no longer has.
    unused: Vec<Id>,
    /// What the author saw, where that is not the base's value of the same field.
    seen: HashMap<(Id, Field), Seen>,
    /// What has been written to each field of an asset. Several copies in the file can stand for one asset.
    written: HashMap<(Id, Field), Option<Value>>,
    /// The last `order` given out in each parent, and to each kind of asset.
    orders: HashMap<(Kind, Option<Id>), String>,
    warnings: Warnings,
}

impl PlanWriter<'_> {
    /// The base, and the writes that turn it into what the author made. There are none if the level is so already.
    fn finish(&mut self) -> (Level, Vec<Write>) {
        if self.made.is_empty() && self.unused.is_empty() {
            return Default::default();
        }
        // A part is an object that a component can name only once it has an override.
        let named: Vec<Id> = self.made.values().flat_map(Object::uses).map(|(_, target)| target).collect();
        for id in named {
            if self.current.parts.contains_key(&id) && self.level.object(id).is_none() {
                let part = self.own(id);
                self.made.insert(id, part);
            }
        }
        let (base, nothing) = (self.whole_base(), Object::default());
        let deltas = |made: &HashMap<Id, Object>| -> Vec<Delta> {
            made.iter()
                .filter_map(|(id, new)| Delta::between(*id, base.object(*id).unwrap_or(&nothing), new))
                .collect()
        };
        if !self.unused.is_empty() {
            let mut made = base.clone();
            made.apply(&deltas(&self.made));
            self.delete_unused(made);
        }
        let mut writes = writes_for(self.level, &base, &deltas(&self.made));
        for write in &mut writes {
            if let Some(seen) = self.seen.get(&(write.object, write.field.clone())) {
                write.seen = seen.clone();
            }
        }
        let is_new = |Write { object, field, value, .. }: &Write| {
            *value != self.level.own(*object, field)
                || TRANSFORM.contains(field)
                    && self.made[object].id(&field::PARENT) != self.level.parent(*object)
        };
        if !writes.iter().any(is_new) {
            writes.clear();
        }
        (base, writes)
    }

    /// An object's own fields with the changes so far. A part's are those of its override.
    fn own(&mut self, id: Id) -> Object {
        let object = self.made.get(&id).cloned().unwrap_or_else(|| self.known(id));
        match self.current.parts.get(&id) {
            Some(part) if object.is_empty() => part.empty_override(),
            _ => object,
        }
    }

    fn write(&mut self, id: Id, field: &Field, value: Option<Value>) {
        let object = self.own(id);
        if object.get(field) != value {
            self.made.insert(id, with_value(&object, field, value));
        }
    }

    /// A write whose author saw more than its field, such as the whole look of a node.
    fn write_seen(&mut self, id: Id, field: &Field, value: Option<Value>, is_untouched: bool) {
        if is_untouched && self.level.object(id).is_some() {
            let (known, now) = (self.known(id), self.level.own(id, field));
            if !known.is_empty() {
                self.base.insert(id, with_value(&known, field, now));
            }
        }
        self.seen.insert((id, field.clone()), if is_untouched { Seen::Current } else { Seen::Stale });
        self.write(id, field, value);
    }

    fn warn(&mut self, id: Id, reason: &'static str) {
        self.warnings.add(self.current.level.title(id), Loss::LeftOut(reason));
    }

    /// Beside another file's prefab of that name, it gets a number.
    fn add_prefab(&mut self, name: &str, salt: Salt, is_beside_namesake: bool) -> Id {
        let id =
            prefab_ids(name, salt).find(|id| self.level.object(*id).is_none()).expect("the ids never end");
        let others = if is_beside_namesake { self.level.of_kind(Kind::Prefab) } else { Vec::new() };
        let taken: HashSet<&str> = others.iter().map(|(_, it)| it.name()).collect();
        let mut names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name} {number}")));
        let name = names.find(|it| !taken.contains(it.as_str())).expect("nor do the names");
        self.made.insert(id, Object::default().with(field::KIND, Kind::Prefab).with(field::NAME, name));
        id
    }

    /// Copies an instance and its overrides.
    fn duplicate(&mut self, Duplicate { id, name, ids }: &Duplicate) {
        for (original, copy) in ids {
            let mut object = self.known(*original).map_ids(|it| ids.get(&it).copied().unwrap_or(it));
            if copy == id {
                object = object.with(field::NAME, name.as_str()).with(field::ORDER, self.next_order(&object));
            }
            if !object.is_empty() {
                self.made.insert(*copy, object);
            }
        }
    }

    /// Makes the changes that turn `before` into `after`. `is_whole_level` is false for a prop or a prefab.
    fn change(&mut self, before: &Level, after: &Level, is_whole_level: bool) {
        let mut ids: Vec<Id> = before.diff(after).iter().map(|delta| delta.id).collect();
        // What hangs from a part moves with it, though nothing of its own has changed.
        let below_parts = self.current.parts.keys().flat_map(|part| after.live_children(Some(*part)));
        ids.extend(below_parts.filter(|id| !self.current.parts.contains_key(id)));
        ids.sort_by_cached_key(|id| (after.order(*id), *id));
        ids.dedup();
        let (mut removed, mut copies) = (HashSet::default(), Vec::new());
        let [old_places, new_places] = &mut [Places::default(), Places::default()];
        for id in ids {
            match (before.object(id), after.object(id)) {
                (old, Some(new)) if id == Id::LEVEL => self.change_level(old, new, is_whole_level),
                (None, Some(new)) if new.kind() == Some(Kind::ComponentType) => {
                    self.add_component_type(id, new)
                }
                (None, Some(_)) if self.borrowed.contains(&id) => _ = self.known(id),
                (None, Some(new)) => {
                    let mut new = self.in_level_terms(id, new, after, new_places);
                    // Below a new parent, the file's own order serves.
                    if new.id(&field::PARENT).is_none_or(|parent| self.level.object(parent).is_some()) {
                        new = new.with(field::ORDER, self.next_order(&new));
                    }
                    self.made.entry(id).or_insert(new);
                }
                (Some(old), Some(new)) if self.current.variants.contains_key(&id) => {
                    copies.push((id, old, new))
                }
                (Some(old), Some(new)) => {
                    let old = self.in_level_terms(id, old, before, old_places);
                    let mut new = self.in_level_terms(id, new, after, new_places);
                    if old.id(&field::PARENT) != new.id(&field::PARENT) {
                        new = unrounded(id, new, before.world_matrix(id, old_places), after, new_places);
                    }
                    self.update(id, &old, &new);
                }
                (_, None) if self.borrowed.contains(&id) => {}
                (_, None) => _ = removed.insert(id),
            }
        }
        // An asset's own changes come before those of its copies.
        for (id, old, new) in copies {
            self.change_variant(id, old, new, after);
        }
        self.remove(&removed, before);
    }

    /// A file adds the component types that the level lacks, and changes none.
    fn add_component_type(&mut self, id: Id, component_type: &Object) {
        if self.level.component_type(component_type.name()).is_none() {
            self.made.insert(id, component_type.clone());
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
        let own = self.level.own_fields(Id::LEVEL);
        let carried = self.round_trip.carried_fields();
        if is_whole_level && let Some(old) = old {
            if self.level.added_graphs().is_empty() && self.start.added_graphs().is_empty() {
                return self.update(Id::LEVEL, old, new);
            }
            // A file has one graph where the level has several, so their fields do not correspond.
            self.update(Id::LEVEL, &old.without(carried), &new.without(carried));
            return self.add_carried(Some(old), new, is_whole_level);
        }
        let mut is_lost = false;
        for (field, value) in
            new.differing(old.unwrap_or(&own)).without(carried).without(&[field::NAME]).fields()
        {
            if !own.has(&field) && (is_whole_level || field.whole() != field::EXTRAS) {
                self.write_seen(Id::LEVEL, &field, Some(value), true);
            } else {
                is_lost = true;
            }
        }
        if is_lost {
            let reason = "the extras of the file's scene are not kept, since it is only a part of the level";
            self.warnings.add("scene", Loss::LeftOut(reason));
        }
        self.add_carried(old, new, is_whole_level);
    }

    fn add_carried(&mut self, old: Option<&Object>, new: &Object, is_whole_level: bool) {
        let mut before = self.level.own_fields(Id::LEVEL);
        // Another copy of the file may have added its share already.
        if let Some(made) = self.made.get(&Id::LEVEL).cloned() {
            let known = self.known(Id::LEVEL);
            before = before.patched(&known.differing(&made), &made.differing(&known));
        }
        let before = before.only(self.round_trip.carried_fields());
        let exported = self.current.level.own_fields(Id::LEVEL);
        let (after, losses) = self.round_trip.add_carried(&before, &exported, old, new, !is_whole_level);
        for (field, _, value) in Delta::between(Id::LEVEL, &before, &after).iter().flat_map(Delta::changes) {
            self.write_seen(Id::LEVEL, &field, value, true);
        }
        for loss in losses {
            self.warnings.add("scene", loss);
        }
    }

    /// An export has a channel for each instance, so it numbers an animation's channels, and what they carry,
    /// otherwise than the level does. A change to any of them is then written to all. Gives the fields written.
    fn replace_channels(&mut self, id: Id, old: &Object, new: &Object) -> Vec<Field> {
        if self.level.kind(id) != Some(Kind::Animation) || self.unsure.contains(&id) {
            return Vec::new();
        }
        let fields = [self.round_trip.carried_fields(), &[field::CHANNELS]].concat();
        let (known, old, new) = (self.known(id).only(&fields), old.only(&fields), new.only(&fields));
        if old == new || old == known {
            return Vec::new();
        }
        for (field, _, value) in Delta::between(id, &known, &new).iter().flat_map(Delta::changes) {
            self.write(id, &field, value);
        }
        fields
    }

    fn update(&mut self, id: Id, old: &Object, new: &Object) {
        let (old, target) = (self.without_variants(old), self.source(id));
        let shown = self.current.level.object(target).map(|object| self.without_variants(object));
        let shows =
            |object: &Object, field: &Field| shown.as_ref().is_some_and(|it| same_field(it, object, field));
        let replaced = self.replace_channels(id, &old, new);
        for (field, _, value) in Delta::between(id, &old, new).iter().flat_map(Delta::changes) {
            if replaced.contains(&field.whole()) {
                continue;
            }
            if id != Id::LEVEL && target == Id::LEVEL {
                self.warn(id, "the default material has no name or extras to change");
                continue;
            }
            // Unsetting would let the field inherit.
            let value = if shows(new, &field) {
                self.level.own(target, &field)
            } else {
                value.or_else(|| field.default_value())
            };
            if self.level.kind(target).is_some_and(Kind::is_asset) {
                self.written.insert((target, field.clone()), new.get(&field));
            }
            if field == field::PARENT && !shows(new, &field) {
                let order = self.next_order(new);
                self.seen.insert((target, field::ORDER), Seen::Current);
                self.write(target, &field::ORDER, Some(order.into()));
            }
            if self.unsure.contains(&id) || target != id {
                self.write_seen(target, &field, value, !self.unsure.contains(&id) && shows(&old, &field));
            } else if value.is_none()
                && self.current.parts.contains_key(&id)
                && self.own(id).get(&field).is_none()
            {
                if !shows(new, &field) {
                    self.warn(id, "a part of an instance cannot lose what its prefab gives it");
                }
            } else {
                self.write(id, &field, value);
            }
        }
    }
}

fn with_value(object: &Object, field: &Field, value: Option<Value>) -> Object {
    match value {
        Some(value) => object.with(field.clone(), value),
        None if object.has(field) => object.fields().filter(|(own, _)| own != field).collect(),
        None => object.clone(),
    }
}
