//! From a baked node back to what an artist can edit.

use setdress_model::{Address, Home, Id, Kind, field};

use super::{Baker, LazyBlob};
use crate::Scatter;

/// What a baked node stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BakedFrom {
    /// The node that places a terrain, or a scatter.
    pub id: Id,
    pub name: String,
    /// The key of an instance in its scatter's `exceptions`.
    pub key: Option<String>,
}

impl Baker {
    /// What the last bake made this node from, or this instance of it. Any other node has no origin.
    pub fn origin(&self, node: Id, copy: usize) -> Option<BakedFrom> {
        let (level, mut address) = (self.world.level(), self.address(node)?);
        let baked = *address.part.last().unwrap_or(&address.object);
        let object = self.baked.get(baked).filter(|_| level.object(baked).is_none())?;
        if let Some(LazyBlob::Instances(batch, source, _)) =
            object.get(&field::INSTANCES).and_then(|table| self.blobs.get(&table.as_blob()?))
        {
            let has_it = |entry| {
                self.cache.get(&entry).is_some_and(|it| it.objects.iter().any(|(id, _)| *id == baked))
            };
            let made_it = |it: &&Scatter| {
                it.batches().any(|(name, own)| own.hash == batch.hash && has_it(it.id.derive(name)))
            };
            let scatter = self.world.scatters().find(made_it)?.id;
            let key = Some(batch.key(batch.of_source(*source).get(copy)?));
            return Some(BakedFrom { id: scatter, name: level.title(scatter), key });
        }
        let terrain_node = self.baked.ancestors(baked).nth(1)?;
        *address.part.last_mut().unwrap_or(&mut address.object) = terrain_node;
        Some(BakedFrom { id: address.id(), name: level.name(terrain_node).to_owned(), key: None })
    }

    /// A part's id says nothing of its address, so that is searched for, but only if a prefab has a terrain.
    fn address(&self, node: Id) -> Option<Address> {
        if self.baked.kind(node) == Some(Kind::Node) {
            return Some(node.into());
        }
        let mut terrain_nodes =
            self.world.terrains().flat_map(|it| self.baked.users_by(it.id, field::TERRAIN));
        terrain_nodes.find(|terrain_node| matches!(self.baked.home(*terrain_node), Home::In(_)))?;
        self.baked.all().flat_map(|(id, _)| self.baked.parts(id)).find(|part| part.id() == node)
    }
}
