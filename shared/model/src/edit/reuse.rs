//! Operations on prefabs and inheritance, as adds and updates.

use super::{
    Command,
    planner::{Planned, Planner},
};
use crate::{Id, Kind, Object, field, level::OVERRIDE_IDENTITY, order};

impl Planner<'_> {
    /// Moves each node into a new prefab, and leaves an instance where it stood.
    pub(super) fn make_prefab(&mut self, ids: &[Id], command: &Command) -> Planned {
        self.nodes(ids)?;
        for id in self.topmost(ids) {
            let (node, prefab, instance) = (self.live(id)?, self.new_id(), self.new_id());
            let place = [field::PARENT, field::ORDER, field::TRANSLATION, field::ROTATION, field::SCALE];
            let copied = place
                .clone()
                .into_iter()
                .chain([field::NAME])
                .filter_map(|it| Some((it.clone(), node.get(&it)?)));
            self.create(prefab, &Object::new(Kind::Prefab, [(field::NAME, node.name().into())])?)?;
            self.create(instance, &Object::new(Kind::Node, copied.chain([(field::PREFAB, prefab.into())]))?)?;
            place.into_iter().for_each(|field| self.write(id, field, None::<Id>));
            self.write(id, field::PARENT, prefab);
            self.plan.created.extend([prefab, instance]);
            self.set(&prefab.into(), command)?;
        }
        Ok(())
    }

    /// A material's variant inherits from it. A prefab's holds one instance of it, to override.
    pub(super) fn make_variant(&mut self, id: Id, command: &Command) -> Planned {
        let (source, variant) = (self.live(id)?, self.new_id());
        let name = (field::NAME, format!("{} variant", self.level.title(id)).into());
        self.plan.created.push(variant);
        match source.kind() {
            Some(Kind::Material) => {
                self.create(variant, &Object::new(Kind::Material, [name, (field::BASE, id.into())])?)?
            }
            Some(Kind::Prefab) => {
                let instance = self.new_id();
                let fields = [
                    (field::NAME, source.name().into()),
                    (field::PARENT, variant.into()),
                    (field::ORDER, order::nth(0).into()),
                    (field::PREFAB, id.into()),
                ];
                self.create(variant, &Object::new(Kind::Prefab, [name])?)?;
                self.create(instance, &Object::new(Kind::Node, fields)?)?;
                self.plan.created.push(instance);
            }
            _ => return Err(format!("id: {} is neither a material nor a prefab", self.level.title(id))),
        }
        self.set(&variant.into(), command)
    }

    /// Unsets all that a part, an instance, a node's materials or a derived material overrides.
    pub(super) fn revert(&mut self, id: Id, part: &[Id]) -> Planned {
        let address = self.address(id, part)?;
        let own = self.level.object(address.id()).cloned().unwrap_or_default();
        let overridden: Vec<(Id, Object)> = match own.kind() {
            _ if !address.part.is_empty() => vec![(address.id(), own)],
            Some(Kind::Node) => {
                let slots = own.differing(&own.without(&[field::MATERIALS, field::PARAMETERS]));
                self.overrides(id)
                    .into_iter()
                    .map(|(address, object)| (address.id(), object))
                    .chain([(id, slots)])
                    .collect()
            }
            Some(Kind::Material) if own.has(&field::BASE) => {
                vec![(id, own.without(&[field::NAME, field::BASE, field::DELETED]))]
            }
            _ => return Err(format!("id: {} inherits nothing", self.level.title(id))),
        };
        for (id, object) in overridden {
            object
                .without(&OVERRIDE_IDENTITY)
                .fields()
                .for_each(|(field, _)| self.write(id, field, None::<Id>));
        }
        Ok(())
    }

    /// Turns an instance's parts, nested ones too, into nodes of its own that look the same.
    pub(super) fn unpack(&mut self, id: Id) -> Planned {
        self.nodes(&[id])?;
        if self.level.prefab_of(id).is_none() {
            return Err(format!("id: {} is not an instance of a prefab", self.level.title(id)));
        }
        let parts: Vec<_> = self.level.parts(id).iter().filter_map(|part| self.level.resolve(part)).collect();
        let nodes = self.new_ids(&parts.iter().map(|part| part.id).collect::<Vec<_>>());
        for part in parts {
            let node = part.object.without(&[field::PREFAB, field::INSTANCE, field::PART]);
            self.create(
                nodes[&part.id],
                &node.map_ids(|target| nodes.get(&target).copied().unwrap_or(target)),
            )?;
        }
        for (address, overrides) in self.overrides(id) {
            overrides
                .without(&OVERRIDE_IDENTITY)
                .fields()
                .for_each(|(field, _)| self.write(address.id(), field, None::<Id>));
        }
        self.write(id, field::PREFAB, None::<Id>);
        Ok(())
    }
}
