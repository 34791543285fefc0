//! Where the objects of a state are, and how large.

use foldhash::HashMap;
use glam::{DAffine3, DVec3};
use setdress_geometry::{Bounds, Geometry};
use setdress_model::{BlobHash, Id, Kind, Level, Object, Value, field};
use setdress_store::Store;
use setdress_world::{Terrain, World};

/// Of one group or prefab, this many nodes are measured.
const MEASURED_NODES: usize = 1000;
/// Past this much geometry, meshes count as points.
const MEASURED_BYTES: u64 = 64 << 20;

/// Under a stroke or a road, the ground is sampled at its points and on a grid of this many cells each way.
const GROUND_CELLS: u32 = 8;
/// How much is kept in view above and below that ground, in metres.
const GROUND_MARGIN: f64 = 3.0;

/// Measures the objects of one state.
pub(super) struct BoundsCache<'a> {
    pub level: &'a Level,
    /// Strokes and roads lie on its terrain. With none, they are as high as their points.
    pub world: Option<World>,
    store: &'a Store,
    matrices: HashMap<Id, DAffine3>,
    prefabs: HashMap<Id, Option<Bounds>>,
    blobs: HashMap<BlobHash, Option<Bounds>>,
    bytes_read: u64,
}

impl<'a> BoundsCache<'a> {
    pub fn new(level: &'a Level, store: &'a Store) -> Self {
        let (matrices, prefabs, blobs) = Default::default();
        Self { level, world: None, store, matrices, prefabs, blobs, bytes_read: 0 }
    }

    pub fn matrix(&mut self, node: Id) -> DAffine3 {
        self.level.world_matrix(node, &mut self.matrices)
    }

    /// Where in the level an object is, if it has a place of its own.
    pub fn place(&mut self, id: Id) -> Option<Bounds> {
        self.measure(id).filter(|it| it.min.is_finite() && it.max.is_finite())
    }

    fn measure(&mut self, id: Id) -> Option<Bounds> {
        let level = self.level;
        let id = level.address_of(id)?.object;
        match level.kind(id)? {
            Kind::Node if level.is_in_scene(&id.into()) => self.subtree(id),
            Kind::Stroke | Kind::Road => {
                let object = level.object(id)?;
                let stroke = object.value(&field::POINTS);
                let road = object.entries(&field::PATH).into_iter().map(|(_, point)| point);
                let points = stroke.as_list().unwrap_or_default().iter().cloned().chain(road);
                let points = Vec::from_iter(points.filter_map(|point| vector(&point)));
                let reach = if level.kind(id)? == Kind::Road { field::WIDTH } else { field::RADIUS };
                let reach = f64::from(object.float(&reach));
                let mut bounds = Bounds::around(points.iter().copied())?.grown(reach);
                let top = level.ancestors(id).last();
                if let Some(terrain) = top.and_then(|top| self.world.as_ref()?.terrain(top)) {
                    bounds = on_ground(bounds, &points, terrain).unwrap_or(bounds);
                }
                let placer = top.and_then(|top| level.users_by(top, field::TERRAIN).min());
                let space =
                    placer.map_or(DAffine3::IDENTITY, |node| level.world_matrix(node, &mut self.matrices));
                Some(bounds.transformed(space))
            }
            _ => None,
        }
    }

    /// Around what a node or a prefab draws with all below it, or else around their origins.
    fn subtree(&mut self, root: Id) -> Option<Bounds> {
        let level = self.level;
        let (mut drawn, mut origins, mut pending) = (Vec::new(), Vec::new(), vec![root]);
        while let Some(id) = pending.pop().filter(|_| origins.len() < MEASURED_NODES) {
            let matrix = level.world_matrix(id, &mut self.matrices);
            drawn.extend(self.own(&level.own_fields(id)).map(|bounds| bounds.transformed(matrix)));
            origins.push(matrix.translation);
            pending.extend(level.children(Some(id)));
        }
        drawn.into_iter().reduce(Bounds::union).or_else(|| Bounds::around(origins))
    }

    /// In the node's own space.
    fn own(&mut self, node: &Object) -> Option<Bounds> {
        if node.has(&field::SHAPE) {
            let size = vector(&node.value(&field::SIZE))?;
            return Some(Bounds {
                min: size * DVec3::new(-0.5, 0.0, -0.5),
                max: size * DVec3::new(0.5, 1.0, 0.5),
            });
        }
        if let Some(prefab) = node.id(&field::PREFAB) {
            if !self.prefabs.contains_key(&prefab) {
                self.prefabs.insert(prefab, None);
                let bounds = self.subtree(prefab);
                self.prefabs.insert(prefab, bounds);
            }
            return self.prefabs[&prefab];
        }
        let slots = self.level.get(node.id(&field::MESH)?)?.geometry_slots();
        slots.into_iter().filter_map(|slot| self.geometry(slot)).reduce(Bounds::union)
    }

    /// One that is lost or damaged has no size, and does not stand in the way of a review.
    fn geometry(&mut self, hash: BlobHash) -> Option<Bounds> {
        *self.blobs.entry(hash).or_insert_with(|| {
            let blob = (self.bytes_read < MEASURED_BYTES).then(|| self.store.open_blob(&hash).ok())??;
            self.bytes_read += blob.size();
            let bytes = (blob.size() < MEASURED_BYTES).then(|| blob.to_vec().ok())??;
            Geometry::decode(&bytes).ok()?.bounds()
        })
    }
}

pub(super) fn lies_on_terrain(kind: Option<Kind>) -> bool {
    matches!(kind, Some(Kind::Stroke | Kind::Road))
}

/// `bounds`, as high and as low as the ground is there.
fn on_ground(mut bounds: Bounds, points: &[DVec3], terrain: &Terrain) -> Option<Bounds> {
    let (corner, cell) = (bounds.min, bounds.size() / f64::from(GROUND_CELLS));
    let row = |x: u32| (0..=GROUND_CELLS).map(move |z| corner + cell * DVec3::new(x.into(), 0.0, z.into()));
    let places = (0..=GROUND_CELLS).flat_map(row).chain(points.iter().copied());
    let ground =
        Bounds::around(places.filter_map(|it| Some(it.with_y(terrain.ground(it.x, it.z)?.height.into()))))?;
    (bounds.min.y, bounds.max.y) = (ground.min.y - GROUND_MARGIN, ground.max.y + GROUND_MARGIN);
    Some(bounds)
}

fn vector(value: &Value) -> Option<DVec3> {
    Some(glam::Vec3::from(value.as_floats::<3>()?).as_dvec3())
}
