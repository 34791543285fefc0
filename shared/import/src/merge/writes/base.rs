//! The base of the merge: the level as the file's author knew it, in the level's own ids and terms.

use foldhash::{HashMap, HashSet};
use setdress_model::{Field, Id, Level, Object, field};

use super::{PlanWriter, with_value};
use crate::tolerance::same_field;

impl PlanWriter<'_> {
    /// Takes the objects of one copy of the file into the base. `exported` is what an export showed of `start`.
    pub(super) fn know(&mut self, before: &Level, exported: &Level, is_new: impl Fn(Id) -> bool) {
        let places = &mut HashMap::default();
        for (id, object) in before.all() {
            let is_as_exported =
                exported.object(id) == Some(object) && self.start.object(id) == self.level.object(id);
            if is_as_exported || is_new(id) || self.current.variants.contains_key(&id) {
                continue;
            }
            let mut known = match self.level.object(id) {
                Some(own) if self.current.level.object(id) == Some(object) => own.clone(),
                _ => self.as_known(id, &self.in_level_terms(id, object, before, places), exported),
            };
            // These show in a file only through what they bring.
            let has_parts = || before.live_children(Some(id)).any(|it| self.current.parts.contains_key(&it));
            for field in [field::PREFAB, field::BASE] {
                if self.start.object(id).is_some() {
                    known = with_value(&known, &field, self.start.own(id, &field));
                } else if let Some(value) = self.level.own(id, &field) {
                    known = with_value(&known, &field, has_parts().then_some(value));
                }
            }
            // Sorting an asset into a folder is no work that a file's change could undo.
            known = with_value(&known, &field::FOLDER, self.level.own(id, &field::FOLDER));
            if !known.is_idle_override() || self.level.object(id).is_some() {
                self.base.insert(id, known);
            }
        }
    }

    /// What an earlier import of the export has removed is no longer the file's to answer for.
    pub(super) fn forget_removed(&mut self, before: &Level, exported: &Level) {
        for (id, _) in exported.all().filter(|(id, _)| exported.is_live(*id) && before.object(*id).is_none())
        {
            let hiding = self.level.object(id).filter(|_| self.current.parts.contains_key(&id));
            self.base.insert(id, hiding.cloned().unwrap_or_default());
        }
    }

    /// The own fields of an object that the file's base has as `wanted`.
    ///
    /// A value that the level still shows is taken as the level holds it, which may be inherited, set to its default
    /// or rounded otherwise. The merge would take any of those for a colleague's change.
    fn as_known(&self, id: Id, wanted: &Object, exported: &Level) -> Object {
        let states = [(&self.current.level, self.level), (exported, &self.start)];
        let states = states.map(|(shown, own)| Some((self.without_variants(shown.object(id)?), own)));
        let part = self.current.parts.get(&id);
        let shown = states.iter().flatten().map(|(shown, _)| shown);
        let fields: HashSet<Field> = shown.chain([wanted]).flat_map(Object::names).collect();
        let inherent = |field: &Field| part.is_some() && [field::KIND, field::PARENT].contains(field);
        let values = fields.into_iter().filter(|field| !inherent(field)).filter_map(|field| {
            let holder = states.iter().flatten().find(|(shown, _)| same_field(shown, wanted, &field));
            let value = holder.map_or_else(|| wanted.get(&field), |(_, own)| own.own(id, &field));
            Some((field, value?))
        });
        let object: Object = values.collect();
        part.map_or_else(|| object.clone(), |part| object.overlaid(&part.empty_override()))
    }

    /// The object in the base. One that the file knows nothing of, such as the node that it is placed under, is
    /// taken as it is now.
    pub(super) fn known(&mut self, id: Id) -> Object {
        if let Some(object) = self.base.get(&id).or(self.start.object(id)) {
            return object.clone();
        }
        let Some(object) = self.level.get(id).filter(|_| !self.current.parts.contains_key(&id)) else {
            return Object::default();
        };
        self.base.insert(id, object.clone());
        object.clone()
    }

    /// The base, with all that its objects and the new ones hang from.
    pub(super) fn whole_base(&mut self) -> Level {
        let above = |object: &Object| object.id(&field::PARENT).or_else(|| object.id(&field::INSTANCE));
        let mut pending: Vec<Id> = self.base.values().chain(self.made.values()).filter_map(above).collect();
        while let Some(id) = pending.pop() {
            if !self.base.contains_key(&id) && self.start.object(id).is_none() {
                pending.extend(above(&self.known(id)));
            }
        }
        let unchanged = self.start.all().filter(|(id, _)| !self.base.contains_key(id));
        let changed = self.base.iter().map(|(id, object)| (*id, object));
        unchanged.chain(changed).map(|(id, object)| (id, object.clone())).collect()
    }
}
