//! Inheritance: what an object is once prefabs, overrides and bases have had their say.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashSet;

use super::{Home, Level, OVERRIDE_IDENTITY};
use crate::{Field, Id, Kind, Object, Value, field, schema};

/// How deep prefabs may nest.
pub(crate) const MAX_PREFAB_DEPTH: usize = 16;

/// An object, or a part of an instance: a node of its prefab, reached through any nested instances.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub object: Id,
    pub part: Vec<Id>,
}

impl Address {
    /// The id that it has in the resolved level. A part's override has this id too.
    pub fn id(&self) -> Id {
        derived(self.object, &self.part)
    }

    /// An override of this part that overrides nothing yet.
    pub fn empty_override(&self) -> Object {
        let part = Value::list(self.part.iter().copied());
        [(field::KIND, Kind::Override.into()), (field::INSTANCE, self.object.into()), (field::PART, part)]
            .into_iter()
            .collect()
    }

    /// What a part inherits from: its prefab's node, or a part of an instance that is nested in that prefab.
    pub(crate) fn source(&self) -> Option<Self> {
        self.part.split_first().map(|(object, rest)| Self { object: *object, part: rest.to_vec() })
    }

    /// The same thing as it appears in `instance`.
    pub(crate) fn inside(&self, instance: Id) -> Self {
        Self { object: instance, part: [self.object].into_iter().chain(self.part.iter().copied()).collect() }
    }
}

fn derived(object: Id, part: &[Id]) -> Id {
    part.split_first().map_or(object, |(inner, rest)| object.derive(derived(*inner, rest)))
}

impl From<Id> for Address {
    fn from(object: Id) -> Self {
        Self { object, part: Vec::new() }
    }
}

/// An object with all that it inherits. A field that it still lacks has its default.
///
/// A part is a node whose `parent` is its instance or another part, and which has `instance` and `part`.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub id: Id,
    pub object: Object,
    /// The object that each inherited field comes from.
    pub from: BTreeMap<Field, Id>,
}

impl Resolved {
    /// Lays `own` over this, which becomes `id`.
    fn overlay(&mut self, id: Id, own: &Object) {
        for (field, _) in self.object.fields() {
            self.from.entry(field).or_insert(self.id);
        }
        for (field, _) in own.fields() {
            self.from.remove(&field);
        }
        self.object = self.object.overlaid(own);
        self.id = id;
    }
}

impl Level {
    /// The address of an object, or of the part that an override belongs to.
    pub fn address_of(&self, id: Id) -> Option<Address> {
        match self.object(id).filter(|object| object.kind() == Some(Kind::Override)) {
            None => self.kind(id).map(|_| id.into()),
            Some(object) => Some(Address {
                object: object.id(&field::INSTANCE)?,
                part: object.get(&field::PART)?.as_list()?.iter().filter_map(Value::as_id).collect(),
            }),
        }
    }

    /// The live prefab that a node is an instance of.
    pub fn prefab_of(&self, instance: Id) -> Option<Id> {
        let prefab = self.object(instance)?.id(&field::PREFAB)?;
        (self.get(prefab)?.kind() == Some(Kind::Prefab)).then_some(prefab)
    }

    /// The base of a material or a component type.
    pub(crate) fn base(&self, id: Id) -> Option<Id> {
        let object = self.object(id)?;
        object.id(&field::BASE).or_else(|| object.id(&field::EXTENDS))
    }

    /// The live bases of an object, nearest first. A cycle ends the list.
    fn bases(&self, id: Id) -> impl Iterator<Item = (Id, &Object)> {
        let mut seen = HashSet::default();
        std::iter::successors(self.base(id), |id| self.base(*id))
            .map_while(move |base| Some((base, self.get(base).filter(|_| base != id && seen.insert(base))?)))
    }

    /// The object's own value of `field`, or else its nearest base's.
    pub(crate) fn inherited(&self, id: Id, field: &Field) -> Option<Value> {
        let passes_on = !NOT_INHERITED.contains(field);
        self.own(id, field)
            .or_else(|| self.bases(id).filter(|_| passes_on).find_map(|(_, base)| base.get(field)))
    }

    /// What an author sees in a field: its own value, or the inherited one, or the default.
    pub fn value(&self, id: Id, field: &Field) -> Option<Value> {
        match self.address_of(id) {
            Some(address) if !address.part.is_empty() => self.part_value(&address, field),
            _ => self.inherited(id, field).or_else(|| self.default_value(field)),
        }
    }

    pub(crate) fn part_value(&self, address: &Address, field: &Field) -> Option<Value> {
        self.resolve(address)?.object.get(field).or_else(|| self.default_value(field))
    }

    fn default_value(&self, field: &Field) -> Option<Value> {
        match field.key() {
            Some(key) if field.whole() == field::COMPONENTS => self.component_default(key),
            _ => field.default_value(),
        }
    }

    /// What is at `address`, if it is live. Overrides are not objects of the resolved level.
    pub fn resolve(&self, address: &Address) -> Option<Resolved> {
        let mut resolved =
            self.resolve_in(address.object, &address.part, &mut Vec::new(), &mut Vec::new())?;
        if !address.part.is_empty() {
            let part = Value::list(address.part.iter().copied());
            resolved.object = resolved.object.with(field::INSTANCE, address.object).with(field::PART, part);
        }
        Some(resolved)
    }

    /// `named_parts` gets the parts of `id` that the result names. They are no objects, so nothing else tells of them.
    fn resolve_in(
        &self,
        id: Id,
        part: &[Id],
        open: &mut Vec<Id>,
        named_parts: &mut Vec<Id>,
    ) -> Option<Resolved> {
        let own = self.get(id).filter(|object| object.kind() != Some(Kind::Override))?;
        let Some((&inner, rest)) = part.split_first() else { return Some(self.resolve_object(id, own)) };
        let prefab = self.expandable(id, open).filter(|prefab| self.home(inner) == Home::In(*prefab))?;
        open.push(prefab);
        let mut resolved = self.resolve_in(inner, rest, open, named_parts)?;

        // What names a node of the prefab, or a part of an instance in it, now names that one's part.
        let mut source = resolved.object.without(&[field::PARENT]);
        let is_inside = |target: &Id| {
            named_parts.contains(target)
                || self.address_of(*target).is_some_and(|it| self.home(it.object) == Home::In(prefab))
        };
        let mut inside: Vec<Id> = source.references().filter(is_inside).collect();
        inside.sort_unstable();
        if !inside.is_empty() {
            source = source.map_ids(|it| if inside.binary_search(&it).is_ok() { id.derive(it) } else { it });
        }
        *named_parts = inside.into_iter().map(|target| id.derive(target)).collect();
        let parent = resolved.object.id(&field::PARENT).filter(|parent| *parent != prefab);
        resolved.object = source.with(field::PARENT, parent.map_or(id, |parent| id.derive(parent)));
        let part_id = id.derive(resolved.id);
        let overrides =
            self.get(part_id).map(|object| object.without(&OVERRIDE_IDENTITY)).unwrap_or_default();
        resolved.overlay(part_id, &overrides);
        Some(resolved)
    }

    fn resolve_object(&self, id: Id, own: &Object) -> Resolved {
        let own = if self.is_lifted(id) { own.without(&[field::PARENT]) } else { own.clone() };
        let mut resolved = Resolved { id, object: own, from: BTreeMap::new() };
        for (base, object) in self.bases(id) {
            let inherited = object.without(&NOT_INHERITED);
            for (field, _) in inherited.fields().filter(|(field, _)| !resolved.object.has(field)) {
                resolved.from.insert(field, base);
            }
            resolved.object = inherited.overlaid(&resolved.object);
        }
        resolved
    }

    /// The prefab of `instance`, unless it is among the `open` ones or they are too many: a replica can
    /// hold a cycle for a moment.
    fn expandable(&self, instance: Id, open: &[Id]) -> Option<Id> {
        self.prefab_of(instance).filter(|prefab| open.len() < MAX_PREFAB_DEPTH && !open.contains(prefab))
    }

    /// Every part of an instance, each after its parent.
    pub fn parts(&self, instance: Id) -> Vec<Address> {
        self.parts_in(instance, &mut Vec::new())
    }

    fn parts_in(&self, instance: Id, open: &mut Vec<Id>) -> Vec<Address> {
        let Some(prefab) = self.expandable(instance, open) else { return Vec::new() };
        open.push(prefab);
        let mut parts = Vec::new();
        for node in self.descendants(prefab) {
            parts.push(Address { object: instance, part: vec![node] });
            parts.extend(self.parts_in(node, open).iter().map(|inner| inner.inside(instance)));
        }
        open.pop();
        parts
    }

    /// Every live object and part, resolved, in no particular order.
    pub fn resolved(&self) -> impl Iterator<Item = Resolved> + use<> {
        let level = Arc::new(self.clone());
        let ids =
            std::iter::once(self.clone()).flat_map(|level| level.all().map(|(id, _)| id).collect::<Vec<_>>());
        ids.flat_map(move |id| {
            let (addresses, level) = ([id.into()].into_iter().chain(level.parts(id)), level.clone());
            addresses.filter_map(move |address| level.resolve(&address))
        })
    }

    /// A level of the resolved objects, with no prefabs, bases or overrides left.
    pub fn flattened(&self) -> Self {
        let in_prefab = |id| matches!(self.home(id), Home::In(home) if self.kind(home) == Some(Kind::Prefab));
        let placed = self.resolved().filter(|Resolved { id, object, .. }| {
            object.kind() != Some(Kind::Prefab) && !in_prefab(object.id(&field::INSTANCE).unwrap_or(*id))
        });
        placed
            .map(|it| (it.id, it.object.without(&[field::PREFAB, field::INSTANCE, field::PART, field::BASE])))
            .collect()
    }

    /// The materials that a resolved node, and then its mesh, name for `slot`, whether or not they are live.
    pub fn slot_choices(&self, node: &Object, slot: usize) -> impl Iterator<Item = Id> + use<> {
        let key = field::MATERIALS.entry(slot);
        let mesh = node.id(&field::MESH).and_then(|mesh| self.get(mesh));
        [node.id(&key), mesh.and_then(|mesh| mesh.id(&key))].into_iter().flatten()
    }

    /// The live material in `slot` of a mesh or a resolved node, and the parameters that the node lays over it.
    pub fn slot_material(&self, node: &Object, slot: usize) -> (Option<Id>, Object) {
        let is_material = |id: &Id| self.get(*id).and_then(Object::kind) == Some(Kind::Material);
        let material = self.slot_choices(node, slot).find(is_material);
        let slot_of = |key: &str| schema::slot(key.split_once('.')?.0);
        let mut parameters = node.entries(&field::PARAMETERS);
        parameters.retain(|(key, _)| slot_of(key).is_none_or(|only| only == slot));
        // One slot's value wins over the one for all slots.
        parameters.sort_by_key(|(key, _)| slot_of(key).is_some());
        let parameters =
            parameters.into_iter().filter_map(|(key, value)| Some((schema::parameter(&key).ok()?, value)));
        (material, parameters.collect())
    }
}

static NOT_INHERITED: [Field; 10] = [
    field::KIND,
    field::DELETED,
    field::NAME,
    field::FOLDER,
    field::BASE,
    field::EXTENDS,
    field::LIBRARY,
    field::ORPHANED,
    field::COPIED_FROM,
    field::UNLINKED_FROM,
];
