//! Changes to the copies of an asset that an export made for the nodes that override it.

use setdress_model::{Delta, Field, Id, Kind, Level, Object, field};

use super::PlanWriter;

impl PlanWriter<'_> {
    pub(super) fn source(&self, id: Id) -> Id {
        self.current.variants.get(&id).map_or(id, |variant| variant.source)
    }

    pub(super) fn without_variants(&self, object: &Object) -> Object {
        let variant = |id| self.current.variants.get(&id);
        if object.references().all(|id| variant(id).is_none()) {
            return object.clone();
        }
        let plain = object.map_ids(|id| self.source(id));
        if plain.kind() == Some(Kind::Animation) {
            // An export repeats a channel for each copy of the asset that it drives.
            return plain.without_repeated_pointers();
        }
        match object.id(&look_field(object)).and_then(variant).filter(|it| !it.overrides.is_empty()) {
            Some(variant) => plain.without(&[field::MATERIALS]).overlaid(&variant.overrides),
            None => plain,
        }
    }

    /// A change of look goes to the variant's nodes and any other to its source, unless another copy has
    /// changed that differently.
    pub(super) fn change_variant(&mut self, id: Id, old: &Object, new: &Object, after: &Level) {
        let new = self.write_overrides(id, old, new, after);
        let new = self.without_variants(&new);
        let Some(delta) = Delta::between(id, &self.without_variants(old), &new) else { return };
        let source = self.source(id);
        let clashes = |(field, _, value)| self.written.get(&(source, field)).is_some_and(|it| *it != value);
        if delta.changes().any(clashes) { self.split(&delta, after) } else { self.update(id, old, &new) }
    }

    /// Makes a variant an asset of its own. It keeps its id, which the file goes on calling it by.
    fn split(&mut self, Delta { id, before, after: changed }: &Delta, file: &Level) {
        let source = self.level.own_fields(self.source(*id));
        let asset = source.without(&[field::DELETED]).patched(before, changed);
        if !self.made.contains_key(id) {
            let order = self.next_order(&asset);
            self.made.insert(*id, asset.with(field::ORDER, order));
        }
        let uses = match asset.kind() {
            Some(Kind::Material) => slots_with(*id, file)
                .map(|(mesh, slot)| (field::MESH, mesh, field::MATERIALS.entry(slot)))
                .collect(),
            Some(Kind::Skin) => vec![(field::SKIN, *id, field::SKIN)],
            _ => vec![(field::MESH, *id, field::MESH)],
        };
        for (through, variant, key) in uses {
            for (node, through, variant) in users(file, variant, through) {
                let now =
                    self.current.level.object(node).map(|node| node.id(&through).map(|id| self.source(id)));
                let is_untouched = now.is_none_or(|now| now == Some(self.source(variant)));
                self.write_seen(node, &key, Some((*id).into()), is_untouched);
            }
        }
    }

    /// Writes the changes of look as overrides, and gives `new` without them.
    fn write_overrides(&mut self, id: Id, old: &Object, new: &Object, after: &Level) -> Object {
        let mut rest = new.clone();
        for (field, before, value) in Delta::between(id, old, new).iter().flat_map(Delta::changes) {
            // Each mesh with the field that overrides this one on its nodes.
            let overrides: Vec<(Id, Field)> = if field::MATERIALS.contains(&field) {
                vec![(id, field.clone())]
            } else if Kind::Material.spec().fields.contains(&field) && new.kind() == Some(Kind::Material) {
                let parameter = |slot| field::PARAMETERS.entry(format_args!("{slot}.{field}"));
                slots_with(id, after).map(|(mesh, slot)| (mesh, parameter(slot))).collect()
            } else {
                continue;
            };
            let written = value.clone().or_else(|| field.default_value());
            let written = written.map(|value| value.map_ids(|id| self.source(id)));
            for (mesh, key) in overrides {
                for (node, through, variant) in users(after, mesh, field::MESH) {
                    // A variant's id derives from its content, so this says that nobody has repainted the node,
                    // unless an earlier import of the file has.
                    let now = self.current.level.object(node);
                    let is_untouched = now.is_none_or(|node| node.id(&through) == Some(variant))
                        || before.is_some() && self.level.own(node, &key) == before;
                    self.write_seen(node, &key, written.clone(), is_untouched);
                }
            }
            let side = |value: Option<_>| value.map(|value| (field.clone(), value)).into_iter().collect();
            rest = rest.patched(&side(value), &side(before));
        }
        rest
    }
}

/// The field of an exported node that names the variant which its overrides come to.
fn look_field(node: &Object) -> Field {
    if node.has(&field::SHAPE) { field::MATERIALS.entry(0) } else { field::MESH }
}

/// Each node whose `field` is `asset`, with that field and value. A shape stands in for its own mesh, and gives
/// the field and value of its material.
fn users(level: &Level, asset: Id, field: Field) -> Vec<(Id, Field, Id)> {
    match level.get(asset).filter(|it| it.has(&field::SHAPE)) {
        Some(shape) => Vec::from_iter(shape.id(&look_field(shape)).map(|it| (asset, look_field(shape), it))),
        None => level.users_by(asset, field.clone()).map(|node| (node, field.clone(), asset)).collect(),
    }
}

/// Each mesh or shape and slot that has `material`.
fn slots_with(material: Id, level: &Level) -> impl Iterator<Item = (Id, std::sync::Arc<str>)> {
    level.users(material).flat_map(move |mesh| {
        let slots = level.object(mesh).into_iter().flat_map(|mesh| mesh.entries(&field::MATERIALS));
        slots.filter(move |(_, own)| own.as_id() == Some(material)).map(move |(slot, _)| (mesh, slot))
    })
}
