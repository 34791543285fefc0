//! How high strokes and roads lie, which only the evaluated terrain tells.
//!
//! That is costly and can be refused, so it only aims cameras. It has no say in which changes make an area.

use setdress_geometry::Bounds;
use setdress_model::Level;
use setdress_protocol::api::Problem;
use setdress_store::Store;
use setdress_world::World;

use super::{
    Proposal,
    areas::{AreaWithMembers, frame},
    comparison::Comparison,
    measures::MeasuredChange,
    places::{BoundsCache, lies_on_terrain},
};

impl Proposal {
    /// The level whose world [`Self::review`] and [`Self::picture`] need, if there are strokes or roads to aim at.
    pub fn level_with_terrain_work(&self) -> Result<Option<Level>, Problem> {
        let comparison = self.comparison()?;
        Ok(comparison.changes.values().any(is_terrain_work).then(|| comparison.changed.clone()))
    }
}

fn is_terrain_work(it: &MeasuredChange) -> bool {
    lies_on_terrain(it.change.kind)
}

pub(super) struct Ground<'a> {
    comparison: &'a Comparison,
    places: BoundsCache<'a>,
}

impl<'a> Ground<'a> {
    /// With no `world`, strokes and roads are as high as their points.
    pub fn new(comparison: &'a Comparison, store: &'a Store, world: Option<World>) -> Self {
        let mut places = BoundsCache::new(&comparison.changed, store);
        places.world = world;
        Self { comparison, places }
    }

    pub fn place(&mut self, it: &MeasuredChange) -> Option<Bounds> {
        if is_terrain_work(it) { self.places.place(it.change.object).or(it.place) } else { it.place }
    }

    pub fn around(&mut self, AreaWithMembers { area, groups }: &AreaWithMembers) -> Option<[[f64; 3]; 2]> {
        let changes = &self.comparison.changes;
        let members = || groups.iter().flatten().map(|id| &changes[id]);
        if !members().any(is_terrain_work) {
            return area.bounds;
        }
        frame(&Vec::from_iter(members().filter_map(|it| self.place(it)))).map(Bounds::corners)
    }
}
