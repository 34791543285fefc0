//! A light, a camera or a terrain is an object of its own, but an artist takes it to be part of the node that
//! carries it. So a copy of the node gets a copy of it, where meshes and materials stay shared.

use std::{collections::BTreeSet, sync::LazyLock};

use foldhash::{HashMap, HashSet};

use super::planner::{Planned, Planner};
use crate::{Field, Id, Kind, Object, Value, field, schema};

pub(super) static CARRIED: LazyLock<Vec<Field>> =
    LazyLock::new(|| schema::fields_where(|spec| matches!(spec.targets(), [kind] if kind.is_carried())));

impl Planner<'_> {
    /// The live lights, cameras and terrains that these nodes or overrides carry, and all that is in those terrains.
    pub(super) fn carried_by(&self, carriers: impl IntoIterator<Item = Object>) -> Vec<Id> {
        let mut carried = BTreeSet::new();
        for carrier in carriers {
            carried.extend(CARRIED.iter().filter_map(|field| carrier.id(field)));
        }
        let live = carried.into_iter().filter(|id| self.level.is_live(*id));
        live.flat_map(|id| [id].into_iter().chain(self.level.descendants(id))).collect()
    }

    /// Gives the nodes that an instance's parts become their own lights, cameras and terrains. One that an animation
    /// or a graph drives stays shared, so that it goes on being driven.
    pub(super) fn unpack_carried<'a>(&mut self, parts: impl Iterator<Item = &'a mut Object>) -> Planned {
        let parts: Vec<&mut Object> = parts.collect();
        let mut carried = self.carried_by(parts.iter().map(|part| (**part).clone()));
        let drives = |user| matches!(self.level.kind(user), Some(Kind::Animation | Kind::Level));
        carried.retain(|id| !self.level.users(*id).any(drives));
        if carried.is_empty() {
            return Ok(());
        }
        let copies = self.copy_ids(&carried);
        let copy_of = |id| copies.get(&id).copied().unwrap_or(id);
        for &id in &carried {
            self.create(copies[&id], &self.level.own_fields(id).map_ids(copy_of))?;
        }
        self.name_terrains(&carried, &copies, None);
        for part in parts {
            *part = part.overlaid(&part.only(&CARRIED).map_ids(copy_of));
        }
        Ok(())
    }

    /// Gives a node its own copy of each light, camera and terrain that another node carries too.
    pub(super) fn unshare(&mut self, node: Id) -> Planned {
        self.nodes(&[node])?;
        let is_shared = |(field, value): &(Field, Value)| {
            let carried = value.as_id().filter(|id| self.level.is_live(*id));
            carried.is_some_and(|id| self.level.users_by(id, field.clone()).any(|user| user != node))
        };
        let shared: Object = self.level.own_fields(node).only(&CARRIED).fields().filter(is_shared).collect();
        let title = self.level.title(node);
        if shared.is_empty() {
            return Err(format!("id: {title} shares no terrain, light or camera with another node"));
        }
        let mut own = shared.clone();
        self.unpack_carried([&mut own].into_iter())?;
        if own == shared {
            return Err(format!(
                "id: what {title} shares must stay shared, as an animation or a graph drives it"
            ));
        }
        own.differing(&shared).fields().for_each(|(field, copy)| self.write(node, field, copy));
        self.preview();
        Ok(())
    }

    /// People pick a terrain by its name, so each copy gets one that no other has: `wanted`, or else the original's,
    /// with a number if that is taken.
    pub(super) fn name_terrains(&mut self, originals: &[Id], copies: &HashMap<Id, Id>, wanted: Option<&str>) {
        let terrains = self.level.of_kind(Kind::Terrain);
        let mut taken: HashSet<String> = terrains.iter().map(|(_, it)| it.name().to_owned()).collect();
        for &id in originals {
            if self.level.kind(id) != Some(Kind::Terrain) || self.level.name(id).is_empty() {
                continue;
            }
            let name = wanted.unwrap_or(self.level.name(id));
            let stem = name.rsplit_once(' ').filter(|(_, end)| end.parse::<u16>().is_ok());
            let stem = stem.map_or(name, |(stem, _)| stem);
            let numbered = (2..).map(|number: u32| format!("{stem:.200} {number}"));
            let free = [name.to_owned()].into_iter().chain(numbered).find(|it| taken.insert(it.clone()));
            self.write(copies[&id], field::NAME, free);
        }
    }
}
