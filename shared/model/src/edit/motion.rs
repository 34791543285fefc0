//! Skins, animations and behaviour graphs name nodes from outside the tree. Copies of the nodes need their own.

use std::{collections::BTreeSet, sync::LazyLock};

use foldhash::HashMap;

use super::planner::{Planned, Planner};
use crate::{Address, Field, Id, Kind, Object, PartIndex, Value, field, order, schema};

/// From each original to its copy.
type Copies = HashMap<Id, Id>;

/// The weak fields by which these name nodes: all but those that say where an object itself is.
static NAMING: LazyLock<Vec<Field>> = LazyLock::new(|| {
    schema::fields_where(|spec| {
        spec.weak && ![field::PARENT, field::INSTANCE, field::PART].contains(&spec.field())
    })
});

fn copy_in(copies: &Copies, id: Id) -> Id {
    copies.get(&id).copied().unwrap_or(id)
}

impl Planner<'_> {
    /// Copies the skins, animations and graphs of duplicated nodes, and adds the first two to `copies`.
    pub(super) fn duplicate_motion(&mut self, copies: &mut Copies) -> Planned {
        let (mut nodes, orders) = (copies.clone(), &mut HashMap::default());
        let is_shared = |kind: Kind| kind.is_asset() && !kind.is_carried();
        nodes.retain(|id, _| !self.level.kind(*id).is_some_and(is_shared));
        let skins = self.users_of_kind(Kind::Skin, nodes.keys().copied());
        for (id, skin) in skins {
            if !copies.contains_key(&id) && self.level.users(id).any(|user| nodes.contains_key(&user)) {
                copies.insert(id, self.add_asset(orders, &skin.map_ids(|joint| copy_in(&nodes, joint)))?);
            }
        }
        for (id, animation) in self.users_of_kind(Kind::Animation, nodes.keys().copied()) {
            let copy = self.level.animation_for(&animation, |node| Vec::from_iter(nodes.get(&node).copied()));
            if let Some(copy) = copy.filter(|_| !copies.contains_key(&id)) {
                copies.insert(id, self.add_asset(orders, &copy)?);
            }
        }
        for graph in self.level.added_graphs() {
            if self.level.is_graph_of(&graph, |node| nodes.contains_key(&node)) {
                self.add_graph(graph.map_ids(|id| copy_in(copies, id)));
            }
        }
        Ok(())
    }

    /// Gives an instance that is being unpacked its own skins, animations and graphs, and has its `parts` name
    /// those and each other's nodes. `nodes` has the node that each part becomes.
    pub(super) fn unpack_motion(
        &mut self,
        instance: Id,
        parts: &mut [(Address, Object)],
        nodes: &Copies,
    ) -> Planned {
        let index = PartIndex::new(self.level, parts.iter().map(|(address, _)| address));
        let (mut copies, orders) = (nodes.clone(), &mut HashMap::default());
        for (id, animation) in self.users_of_kind(Kind::Animation, index.nodes()) {
            let unpacked = |node| index.of(node).iter().map(|part| nodes[&part.id()]).collect();
            if let Some(copy) = self.level.animation_for(&animation, unpacked) {
                copies.insert(id, self.add_asset(orders, &copy)?);
            }
        }
        let mut skins = HashMap::default();
        for (address, part) in parts {
            // A link into a nested prefab still names that prefab's node.
            let links = part.only(&[field::GLTF_LINKS]);
            let links = links.map_ids(|id| index.nearest(id, address).map_or(id, Address::id));
            *part = part.overlaid(&links).map_ids(|id| copy_in(&copies, id));
            let Some(id) = part.id(&field::SKIN) else { continue };
            let Some((skin, inner)) = self.level.get(id).zip(self.level.instance_of(address)) else {
                continue;
            };
            let own = self.level.skin_in(&inner, skin);
            if own != *skin {
                let copy = match skins.get(&(id, inner.clone())) {
                    Some(copy) => *copy,
                    None => self.add_asset(orders, &own.map_ids(|joint| copy_in(nodes, joint)))?,
                };
                skins.insert((id, inner), copy);
                *part = part.with(field::SKIN, copy);
            }
        }
        for graph in self.level.added_graphs() {
            let graphs: Vec<_> = self.level.graph_instances(&graph, &index).into_iter().flatten().collect();
            graphs.iter().for_each(|graph| self.add_graph(graph.map_ids(|id| copy_in(&copies, id))));
        }
        self.follow_unpacked(instance, &index, &copies);
        Ok(())
    }

    /// Has all that named a part of the instance name the node that it becomes. An extension that names a prefab's
    /// node once means the first instance's part, and with it that instance's animations.
    fn follow_unpacked(&mut self, instance: Id, index: &PartIndex, copies: &Copies) {
        let level = &*self.level;
        let named = copies.keys().copied().chain(index.nodes());
        let users: BTreeSet<Id> = named.flat_map(|id| level.users(id)).collect();
        let (mut writes, no_parts) = (Vec::new(), PartIndex::default());
        for user in users {
            let first_part = |node: Id| {
                index.of(node).first()?;
                self.first_part(node, user, instance)
            };
            for (field, value) in level.own_fields(user).only(&NAMING).fields() {
                let names_once = match level.kind(user) {
                    Some(Kind::Skin | Kind::Animation | Kind::Override) => false,
                    _ if field.whole() == field::GLTF_GRAPHS => {
                        level.graph_instances(&value, &no_parts).is_none()
                    }
                    _ => true,
                };
                let followed = value.map_ids(|id| match level.get(id) {
                    Some(animation) if animation.kind() == Some(Kind::Animation) => {
                        let is_first =
                            || animation.channel_targets().into_iter().flatten().find_map(first_part);
                        if names_once && is_first().is_some() { copy_in(copies, id) } else { id }
                    }
                    _ if names_once => copy_in(copies, first_part(id).unwrap_or(id)),
                    _ => copy_in(copies, id),
                });
                if followed != value && !level.goes_with(user, instance) {
                    writes.push((user, field, followed));
                }
            }
        }
        // The next instance of the command may be named in the same field.
        if !writes.is_empty() {
            writes.into_iter().for_each(|(user, field, value)| self.write(user, field, value));
            self.preview();
        }
    }

    /// The part of `instance` that `user` means by a prefab's node, unless an earlier instance has the node too.
    fn first_part(&self, node: Id, user: Id, instance: Id) -> Option<Id> {
        let (level, copies) = (&*self.level, self.level.copies(node));
        let home = level.prefab_around(Some(user));
        let in_reach = copies.values().filter(|part| level.prefab_around(Some(part.object)) == home);
        let first = in_reach.min_by_key(|part| (level.order(part.object), *part))?;
        let path = [&[first.object], &first.part[..]].concat();
        let at = path.iter().position(|id| *id == instance)?;
        Some(Address { object: instance, part: path[at + 1..].to_vec() }.id())
    }

    /// The objects of one kind that name any of these nodes, in the order that an export lists them in.
    fn users_of_kind(&self, kind: Kind, nodes: impl Iterator<Item = Id>) -> Vec<(Id, Object)> {
        let level = &*self.level;
        let users = nodes.flat_map(|node| level.users(node)).filter(|user| level.kind(*user) == Some(kind));
        let users: BTreeSet<_> = users.map(|id| (level.order(id), id)).collect();
        users.into_iter().map(|(_, id)| (id, level.own_fields(id))).collect()
    }

    /// Adds an asset after the others of its kind. `orders` has the last place given out in each kind.
    fn add_asset(&mut self, orders: &mut HashMap<Kind, String>, asset: &Object) -> Result<Id, String> {
        let (id, kind) = (self.new_id(), asset.kind().unwrap_or(Kind::Animation));
        let last = orders.entry(kind).or_insert_with(|| {
            let taken = self.level.ids_of_kind(kind).map(|other| self.level.order(other));
            taken.max().unwrap_or_default().to_owned()
        });
        *last = order::after(last);
        let asset = asset.with(field::ORDER, last.as_str());
        self.create(id, &asset)?;
        Ok(id)
    }

    fn add_graph(&mut self, graph: Value) {
        let field = self.level.own_fields(Id::LEVEL).key_for_graph(&graph);
        self.write(Id::LEVEL, field, graph);
    }
}
