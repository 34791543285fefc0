//! Moving what an instance overrides into its prefab, so that every instance has it.
//!
//! An override moves one step, to what its part inherits from. For a part of a nested instance that is the nested
//! instance's own override, so no prefab changes but the one that the instance is of.

use foldhash::HashMap;

use super::{
    Command,
    planner::{Planned, Planner},
};
use crate::{Address, Field, Id, Kind, OVERRIDE_IDENTITY, Value};

/// The value that the command has given each field of a prefab so far.
type Applied = HashMap<(Id, Field), Value>;

impl Planner<'_> {
    pub(super) fn apply(&mut self, ids: &[Id], command: &Command) -> Planned {
        if let Some(field) = command.fields.iter().find(|field| !Kind::Override.has(field)) {
            return Err(format!("fields: a part of an instance has no field {field}"));
        }
        let mut applied = Applied::default();
        for &id in ids {
            self.apply_overrides(&self.address(id, &command.part)?, &command.fields, &mut applied)?;
        }
        Ok(())
    }

    /// Applies the overrides of one part, or of a whole instance.
    fn apply_overrides(&mut self, address: &Address, fields: &[Field], applied: &mut Applied) -> Planned {
        let instance = address.object;
        self.live(instance)?;
        let prefab = (self.level.prefab_of(instance))
            .ok_or_else(|| format!("id: {} is not an instance of a prefab", self.level.title(instance)))?;
        let is_chosen = |field: &Field| fields.is_empty() || fields.iter().any(|outer| outer.contains(field));
        let mut overrides = self.overrides(instance);
        overrides.retain(|(part, _)| {
            (address.part.is_empty() || part == address) && self.level.is_in_effect(part.id())
        });
        let (first, mut left_behind) = (self.plan.writes.len(), None);
        for (part, overridden) in overrides {
            let Some(source) = part.source() else { continue };
            for (field, value) in overridden.without(&OVERRIDE_IDENTITY).fields() {
                if !is_chosen(&field) {
                    continue;
                }
                if let Some(target) = value.ids().into_iter().find(|it| !self.prefab_can_name(instance, *it))
                {
                    left_behind = Some(target);
                    continue;
                }
                let value = self.with_prefab_references(instance, &value)?;
                if applied.insert((source.id(), field.clone()), value.clone()).is_some_and(|it| it != value) {
                    let title = self.level.title(part.id());
                    return Err(format!("the instances differ in the {field} of {title}; apply one of them"));
                }
                if !source.part.is_empty() {
                    self.make_override(&source)?;
                }
                self.write(source.id(), field.clone(), value);
                self.write(part.id(), field, None::<Id>);
            }
        }
        match left_behind {
            Some(target) if !fields.is_empty() || self.plan.writes.len() == first => Err(format!(
                "the prefab {} cannot refer to {}, which is outside it; that stays an override",
                self.level.title(prefab),
                self.level.title(target)
            )),
            _ => Ok(()),
        }
    }

    /// Whether the prefab of `instance` can name what an override does. It cannot name that instance itself, nor
    /// the nodes of a prefab that the instance is in.
    fn prefab_can_name(&self, instance: Id, target: Id) -> bool {
        match self.level.address_of(target) {
            Some(address) if address.object == instance => !address.part.is_empty(),
            Some(address) if self.level.kind(address.object) == Some(Kind::Node) => {
                self.level.prefab_around(Some(address.object)).is_none()
            }
            _ => true,
        }
    }

    /// The value with the prefab's own nodes in place of the instance's parts, so that each instance means its own.
    fn with_prefab_references(&mut self, instance: Id, value: &Value) -> Result<Value, String> {
        let mut sources = HashMap::default();
        for target in value.ids() {
            let part = self.level.address_of(target).filter(|address| address.object == instance);
            let Some(source) = part.and_then(|part| part.source()) else { continue };
            if !source.part.is_empty() {
                self.make_override(&source)?;
            }
            sources.insert(target, source.id());
        }
        Ok(value.map_ids(|id| sources.get(&id).copied().unwrap_or(id)))
    }
}
