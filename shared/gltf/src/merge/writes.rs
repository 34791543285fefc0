//! Changes in glTF's terms, as writes to a level that has prefabs, overrides and artists.

mod variants;

use foldhash::{HashMap, HashSet};
use setdress_model::{Delta, Field, Id, Kind, Level, Object, Seen, Transform, Value, Write, field, order};

use super::likeness::{same_numbers, same_transform};
use crate::portable::Portable;
use crate::warning::{Loss, Warning, Warnings};

pub struct Writer<'a> {
    level: &'a Level,
    current: &'a Portable,
    /// Objects with no known base. Whether the file or the level changed them is for a person to say.
    unsure: &'a HashSet<Id>,
    writes: Vec<Write>,
    created: HashSet<Id>,
    /// What has been written to each field of an asset. Several copies in the file can stand for one asset.
    written: HashMap<(Id, Field), Option<Value>>,
    /// The last `order` given out in each parent, and to each kind of asset.
    orders: HashMap<(Kind, Option<Id>), String>,
    warnings: Warnings,
}

impl<'a> Writer<'a> {
    pub fn new(level: &'a Level, current: &'a Portable, unsure: &'a HashSet<Id>) -> Self {
        Self {
            level,
            current,
            unsure,
            writes: Vec::new(),
            created: HashSet::default(),
            written: HashMap::default(),
            orders: HashMap::default(),
            warnings: Warnings::default(),
        }
    }

    pub fn finish(mut self) -> (Vec<Write>, Vec<Warning>) {
        // The file uses an asset that an artist had deleted, perhaps with all that it uses in turn.
        let mut wanted = Vec::new();
        self.writes
            .iter()
            .flat_map(|write| &write.value)
            .for_each(|value| value.for_each_leaf(&mut |leaf| wanted.extend(leaf.as_id())));
        let mut restored = HashSet::default();
        while let Some(id) = wanted.pop() {
            if let Some(asset) = self
                .level
                .object(id)
                .filter(|object| object.flag(&field::DELETED) && object.kind().is_some_and(Kind::is_asset))
                && restored.insert(id)
            {
                wanted.extend(asset.references());
                self.write(id, field::DELETED, Seen::Current, None);
            }
        }
        (self.writes, self.warnings.finish())
    }

    fn write(&mut self, object: Id, field: Field, seen: Seen, value: Option<Value>) {
        self.writes.push(Write { object, field, seen, value });
    }

    fn warn(&mut self, id: Id, reason: &'static str) {
        self.warnings.add(self.current.level.title(id), Loss::LeftOut(reason));
    }

    pub fn add_prefab(&mut self, name: &str) -> Id {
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
    pub fn change(&mut self, before: &Level, after: &Level, is_whole_level: bool) {
        let mut deltas = before.diff(after);
        deltas.sort_by_cached_key(|delta| after.order(delta.id));
        let (mut removed, mut copies) = (Vec::new(), Vec::new());
        for Delta { id, .. } in deltas {
            match (before.object(id), after.object(id)) {
                (old, Some(new)) if id == Id::LEVEL => self.change_level(old, new, is_whole_level),
                (None, Some(new)) if new.kind() == Some(Kind::ComponentType) => self.declare(id, new),
                (None, Some(new)) => {
                    let new = self.lowered(id, new, before, after);
                    let is_among_strangers =
                        new.id(&field::PARENT).is_none_or(|parent| self.level.object(parent).is_some());
                    let order = is_among_strangers.then(|| self.next_order(&new));
                    self.create(
                        id,
                        &order.map_or_else(|| new.clone(), |order| new.with(field::ORDER, order)),
                    );
                }
                (Some(old), Some(new)) if self.current.variants.contains_key(&id) => {
                    copies.push((id, old, new))
                }
                (Some(old), Some(new)) => self.update(id, old, &self.lowered(id, new, before, after)),
                (_, None) => removed.push(id),
            }
        }
        // An asset's own changes come before those of its copies.
        copies.into_iter().for_each(|(id, old, new)| self.change_variant(id, old, new, after));
        self.delete(&removed, before, after);
    }

    /// A file adds the component types that the level lacks, and changes none.
    fn declare(&mut self, id: Id, component_type: &Object) {
        if self.level.component_type(component_type.name()).is_none() {
            self.create(id, component_type);
        }
    }

    fn next_order(&mut self, object: &Object) -> String {
        let (kind, parent) = (object.kind().unwrap_or(Kind::Node), object.id(&field::PARENT));
        let next = match self.orders.get(&(kind, parent)) {
            Some(last) => order::after(last),
            None if kind == Kind::Node => self.level.next_order(parent),
            None => order::after(
                self.level
                    .of_kind(kind)
                    .iter()
                    .filter_map(|(_, asset)| asset.text(&field::ORDER))
                    .max()
                    .unwrap_or(""),
            ),
        };
        self.orders.insert((kind, parent), next.clone());
        next
    }

    /// A file that comes into a level for the first time fills in only what the level lacks.
    fn change_level(&mut self, old: Option<&Object>, new: &Object, is_whole_level: bool) {
        if let (Some(old), true) = (old, is_whole_level) {
            return self.update(Id::LEVEL, old, new);
        }
        let own = self.level.object(Id::LEVEL).cloned().unwrap_or_default();
        let is_vacant = |field: &Field| match field.whole() {
            whole if super::carried::FIELDS.contains(&whole) => !own.has(&field::GLTF),
            _ => !own.has(field),
        };
        let mut is_lost = false;
        for (field, value) in new.differing(old.unwrap_or(&own)).without(&[field::NAME]).fields() {
            if is_vacant(&field) && (is_whole_level || field.whole() != field::EXTRAS) {
                self.write(Id::LEVEL, field, Seen::Value(None), Some(value));
            } else {
                is_lost |= field != field::GLTF
                    || ["file", "asset", "extensions", "extras"].iter().any(|key| value.get(key).is_some());
            }
        }
        if is_lost {
            let reason = "the extras, extensions and copyright of the file as a whole are not kept, since it is only a part of the level";
            self.warnings.add("scene", Loss::LeftOut(reason));
        }
    }

    /// The object in the level's terms: variants become overrides, and no node hangs from a part.
    fn lowered(&self, id: Id, object: &Object, before: &Level, after: &Level) -> Object {
        let mut object = self.without_variants(object);
        let parent = object.id(&field::PARENT);
        if let Some(instance) =
            parent.and_then(|parent| self.current.parts.get(&parent)).map(|part| part.object)
            && !self.current.parts.contains_key(&id)
            && before.parent(id) != parent
        {
            let known = &mut HashMap::default();
            let relative = after.world_matrix(instance, known).inverse() * after.world_matrix(id, known);
            let transform = Transform::from_matrix(relative).unwrap_or_else(|| Transform::of(&object));
            object = object
                .with(field::PARENT, instance)
                .overlaid(&Object::fitted(transform.fields()).unwrap_or_default());
        }
        object
    }

    fn update(&mut self, id: Id, old: &Object, new: &Object) {
        let (old, variant) = (self.without_variants(old), self.current.variants.get(&id));
        let target = variant.map_or(id, |variant| variant.source);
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
            } else if variant.is_some() && target == Id::LEVEL {
                self.warn(id, "the default material has no name or extras to change");
                continue;
            } else if self.current.parts.contains_key(&id) && field == field::PARENT {
                self.warn(
                    id,
                    "a part of a prefab instance cannot get another parent; unpack the instance first",
                );
                return self.writes.retain(|write| write.object != id);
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
        if let Some(address) = self.current.parts.get(&id).filter(|_| self.level.object(id).is_none()) {
            self.create(id, &address.empty_override());
        }
    }

    fn delete(&mut self, removed: &[Id], before: &Level, after: &Level) {
        let is_removed: HashSet<Id> = removed.iter().copied().collect();
        let view = |id: Id| self.current.level.get(id).or(self.level.get(id));
        let mut deleted = HashSet::default();
        for &id in
            removed.iter().filter(|id| !before.kind(**id).is_some_and(Kind::is_asset) && view(**id).is_some())
        {
            if before.parent(id).is_some_and(|parent| is_removed.contains(&parent))
                && self.parent_now(id) == before.parent(id)
            {
                continue;
            }
            let below: Vec<Id> = [id]
                .into_iter()
                .chain(self.level.descendants(id))
                .filter(|id| after.object(*id).is_none())
                .collect();
            let is_as_before = |id: &Id| {
                view(*id).map(|it| it.without(&[field::ORDER]))
                    == before.object(*id).map(|it| it.without(&[field::ORDER]))
            };
            // A delete would take a colleague's work with it, so it waits as a conflict.
            let seen = if below.iter().all(is_as_before) { Seen::Current } else { Seen::Stale };
            if self.current.parts.contains_key(&id) {
                self.override_part(id);
                self.write(id, field::VISIBLE, seen, Some(false.into()));
            } else {
                deleted.extend(below.into_iter().filter(|_| seen == Seen::Current));
                self.write(id, field::DELETED, seen, Some(true.into()));
            }
        }
        // An asset goes only if nobody has changed it and nothing still uses it.
        let rewritten: HashSet<(Id, &Field)> = self
            .writes
            .iter()
            .filter(|write| write.seen != Seen::Stale)
            .map(|write| (write.object, &write.field))
            .collect();
        let mut assets = Vec::new();
        for kind in [
            Kind::Animation,
            Kind::Mesh,
            Kind::Skin,
            Kind::Light,
            Kind::Camera,
            Kind::Material,
            Kind::Texture,
        ] {
            for &id in removed.iter().filter(|id| self.level.is_live(**id) && before.kind(**id) == Some(kind))
            {
                let lets_go = |user: Id| {
                    let uses = self
                        .level
                        .object(user)
                        .into_iter()
                        .flat_map(Object::fields)
                        .filter(|(_, value)| mentions(value, id));
                    deleted.contains(&user)
                        || uses.into_iter().all(|(field, _)| rewritten.contains(&(user, &field)))
                };
                let [now, then] = [self.level, before]
                    .map(|level| level.object(id).map(|asset| asset.without(&[field::ORDER])));
                if now == then && self.level.users(id).all(lets_go) {
                    deleted.insert(id);
                    assets.push(id);
                }
            }
        }
        assets.into_iter().for_each(|id| self.write(id, field::DELETED, Seen::Current, Some(true.into())));
    }

    fn parent_now(&self, id: Id) -> Option<Id> {
        self.current.level.parent(id).or(self.level.parent(id))
    }
}

fn mentions(value: &Value, id: Id) -> bool {
    let mut found = false;
    value.for_each_leaf(&mut |leaf| found |= leaf.as_id() == Some(id));
    found
}
