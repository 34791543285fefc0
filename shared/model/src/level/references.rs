//! References between objects. Deleting, merging, copying and making prefabs all find them here.
//!
//! The schema says which fields hold references, and which of those are weak. A weak one, such as an animation's
//! to the nodes that it moves, may outlive its target. Any other is a **use**, which a delete must not break.
//! A link from carried glTF is weak too, but an asset that it leads to counts as in use.

use foldhash::HashSet;

use super::{Home, Level, OVERRIDE_IDENTITY};
use crate::{Field, Id, Kind, Object, field};

impl Object {
    /// Each reference that the object needs, with the field that holds it. Its parent is not one.
    pub fn uses(&self) -> impl Iterator<Item = (Field, Id)> + use<> {
        let mut uses = Vec::new();
        if self.references().next().is_some() {
            for (field, value) in self.fields().filter(|(field, _)| field.spec().is_some_and(|it| !it.weak)) {
                uses.extend(value.ids().into_iter().map(|id| (field.clone(), id)));
            }
        }
        uses.into_iter()
    }

    /// The objects that its carried data links to, which is what a file held and Setdress does not interpret.
    pub fn links(&self) -> impl Iterator<Item = Id> + use<> {
        self.entries(&field::GLTF_LINKS).into_iter().filter_map(|(_, target)| target.as_id())
    }

    /// Whether it is an override that overrides nothing.
    pub fn is_idle_override(&self) -> bool {
        self.kind() == Some(Kind::Override) && self.without(&OVERRIDE_IDENTITY).is_empty()
    }
}

impl Level {
    /// The objects that name `id` in a field other than `parent`, deleted or not, in no particular order.
    pub fn all_users(&self, id: Id) -> impl Iterator<Item = Id> {
        self.indexes().users.to(id)
    }

    /// The live objects that name `id` in a field other than `parent`, in no particular order.
    pub fn users(&self, id: Id) -> impl Iterator<Item = Id> {
        self.all_users(id).filter(|user| self.is_live(*user))
    }

    /// The live objects whose `field` is `id`.
    pub fn users_by(&self, id: Id, field: Field) -> impl Iterator<Item = Id> {
        self.users(id).filter(move |user| self.object(*user).and_then(|it| it.id(&field)) == Some(id))
    }

    /// Whether `object` names `id`. A component names its type by name.
    pub fn names(&self, object: &Object, id: Id) -> bool {
        object.references().any(|target| target == id) || self.is_component_of(object, id)
    }

    /// All that `object` [names](Self::names).
    pub fn named_by(&self, object: &Object) -> impl Iterator<Item = Id> {
        object.references().chain(self.component_types().filter(|id| self.is_component_of(object, *id)))
    }

    fn is_component_of(&self, object: &Object, id: Id) -> bool {
        self.kind(id) == Some(Kind::ComponentType) && object.has(&field::COMPONENTS) && {
            let component = field::COMPONENTS.entry(self.name(id));
            object.names().any(|field| component.contains(&field))
        }
    }

    /// The live objects that name `id`, weakly or not, but for those that [go with it](Self::gone_with).
    pub fn referrers(&self, id: Id) -> impl Iterator<Item = Id> {
        // Only a component type's users have to be searched for.
        let searched = if self.kind(id) == Some(Kind::ComponentType) { usize::MAX } else { 0 };
        let components =
            self.all().take(searched).filter(move |(_, object)| self.is_component_of(object, id));
        let components = components.map(|(user, _)| user).filter(|user| self.is_live(*user));
        self.users(id)
            .filter(move |user| !self.goes_with(*user, id))
            .chain(components)
            .filter(|user| self.is_in_effect(*user))
    }

    /// The live objects that would break without `id`.
    pub fn dependants(&self, id: Id) -> impl Iterator<Item = Id> {
        self.referrers(id).filter(move |user| {
            self.object(*user).is_some_and(|it| {
                it.uses().any(|(_, used)| used == id)
                    || self.is_component_of(it, id)
                    || self.is_linked_asset(it, id)
            })
        })
    }

    /// Whether `id` is an asset that an extension of `object` names, such as the material of a variant.
    fn is_linked_asset(&self, object: &Object, id: Id) -> bool {
        self.kind(id).is_some_and(Kind::is_asset) && object.links().any(|target| target == id)
    }

    /// Whether `user` is an override of `id` or of a part of it, or the schema says that it goes with `id`.
    pub(crate) fn goes_with(&self, user: Id, id: Id) -> bool {
        match self.kind(user) {
            Some(Kind::Override) => {
                self.address_of(user).is_some_and(|it| it.object == id || it.part.contains(&id))
            }
            kind => {
                let mut hosts = kind.into_iter().flat_map(Kind::hosts).filter_map(Field::spec);
                hosts.any(|host| self.kind(id).is_some_and(|kind| host.targets().contains(&kind)))
            }
        }
    }

    /// These deleted objects, and what has gone out of sight with them although nobody deleted it: their overrides,
    /// the paint of a layer, and all of a terrain that no node places any more.
    pub fn gone_with(&self, mut deleted: Vec<Id>) -> Vec<Id> {
        deleted.sort_unstable();
        deleted.dedup();
        let mut listed: HashSet<Id> = deleted.iter().copied().collect();
        let mut attached = Vec::new();
        for &id in &deleted {
            let users = self.all_users(id).filter(|user| self.goes_with(*user, id));
            attached.extend(users.filter(|user| {
                let instance = self.address_of(*user).map_or(*user, |address| address.object);
                self.is_live(instance) || listed.contains(&instance)
            }));
            if let Some(terrain) = self.object(id).and_then(|node| node.id(&field::TERRAIN))
                && self.is_live(terrain)
                && self.placers(terrain).next().is_none()
            {
                attached.extend([terrain].into_iter().chain(self.descendants(terrain)));
            }
        }
        attached.sort_unstable();
        deleted.extend(attached.into_iter().filter(|id| listed.insert(*id)));
        deleted
    }

    /// Whether `id` is a node that nothing is below or refers to, and that nothing else [goes with](Self::gone_with).
    pub fn stands_alone(&self, id: Id) -> bool {
        self.object(id).is_some_and(|it| it.kind() == Some(Kind::Node) && !it.has(&field::TERRAIN))
            && self.all_children(id).chain(self.all_users(id)).next().is_none()
    }

    /// What an object shows through, beside its parents: an override's instance and part, a stroke's layer, and
    /// the deleted node of a terrain that has no other.
    pub(crate) fn supports(&self, id: Id) -> Vec<Id> {
        match self.kind(id) {
            Some(Kind::Override) => {
                let Some(address) = self.address_of(id) else { return Vec::new() };
                [address.object].into_iter().chain(address.part).collect()
            }
            Some(kind) if kind.is_world() || !kind.hosts().is_empty() => {
                let top = self.ancestors(id).last().unwrap_or(id);
                let is_unplaced = self.kind(top) == Some(Kind::Terrain) && self.placers(top).next().is_none();
                let places = |user: &Id| self.own(*user, &field::TERRAIN) == Some(top.into());
                let placer = if is_unplaced { self.all_users(top).filter(places).min() } else { None };
                let hosts = kind.hosts().iter().filter_map(|field| self.object(id)?.id(field));
                placer.into_iter().chain(hosts.filter(|host| self.goes_with(id, *host))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether an object is live and, if it is an override, its part is there.
    pub fn is_in_effect(&self, id: Id) -> bool {
        self.is_live(id)
            && (self.kind(id) != Some(Kind::Override)
                || self.address_of(id).is_some_and(|it| self.resolve(&it).is_some()))
    }

    /// Whether an object is in effect, and has not [gone with](Self::gone_with) another.
    pub fn is_in_sight(&self, id: Id) -> bool {
        self.is_in_effect(id) && self.supports(id).into_iter().all(|needed| self.is_live(needed))
    }

    /// The prefab that `id` is, or is in.
    pub fn prefab_around(&self, id: Option<Id>) -> Option<Id> {
        let container = match self.home(id?) {
            Home::In(container) => container,
            Home::Level | Home::Deleted => id?,
        };
        (self.kind(container) == Some(Kind::Prefab)).then_some(container)
    }

    /// Whether a reference from `user` to `target` leads anywhere. A node in a prefab exists only as the parts of
    /// instances, so only that prefab's own nodes can name it.
    pub fn reaches(&self, user: Id, target: Id) -> bool {
        let node = |id| {
            self.address_of(id).map(|address| address.object).filter(|it| self.kind(*it) == Some(Kind::Node))
        };
        let prefab = self.prefab_around(node(target));
        self.is_in_effect(target)
            && (prefab.is_none() || node(user).is_none() || self.prefab_around(node(user)) == prefab)
    }
}
