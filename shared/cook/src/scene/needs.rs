//! What the nodes ask of the assets.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use setdress_model::Id;

use crate::assets::{Asset, MaterialUse, Tangents};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    Mesh(Id),
    Material(MaterialUse),
    Skin(Id),
    /// The node puts a normal map on a slot of this mesh.
    Tangents(Id, Tangents),
}

/// How many nodes have each need.
pub(crate) struct Needs {
    counts: HashMap<Need, usize>,
    changed: bool,
}

impl Default for Needs {
    fn default() -> Self {
        Self { counts: HashMap::default(), changed: true }
    }
}

impl Needs {
    pub fn add(&mut self, needs: &[Need]) {
        for need in needs {
            let count = self.counts.entry(need.clone()).or_default();
            self.changed |= *count == 0;
            *count += 1;
        }
    }

    pub fn remove(&mut self, needs: &[Need]) {
        for need in needs {
            let Entry::Occupied(mut count) = self.counts.entry(need.clone()) else { continue };
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
                self.changed = true;
            }
        }
    }

    /// Whether a need has come or gone since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    pub fn assets(&self) -> impl Iterator<Item = Asset> {
        let mut tangents = HashMap::<Id, Vec<Tangents>>::default();
        for need in self.counts.keys() {
            if let Need::Tangents(mesh, request) = need {
                tangents.entry(*mesh).or_default().push(*request);
            }
        }
        self.counts.keys().filter_map(move |need| match need {
            Need::Mesh(id) => {
                let mut tangents = tangents.remove(id).unwrap_or_default();
                tangents.sort_unstable();
                Some(Asset::Mesh(*id, tangents))
            }
            Need::Material(material) => Some(Asset::Material(material.clone())),
            Need::Skin(id) => Some(Asset::Skin(*id)),
            Need::Tangents(..) => None,
        })
    }
}
