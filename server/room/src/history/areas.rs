//! Sorting changes into areas, so that a reviewer can look at each in one picture.
//!
//! All start in one area. The one with the most changes is cut in two, at the widest gap that has many on both sides,
//! until each is small or there are enough.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use glam::{DAffine3, DVec3};
use setdress_geometry::Geometry;
use setdress_model::{BlobHash, Id, Kind, Level, Object, Value, field};
use setdress_protocol::api::{Area, ChangeCounts, ChangeKind, ObjectChange};
use setdress_store::Store;

const MAX_AREAS: usize = 12;
/// An area that spreads less than this many metres is not cut.
const SMALL: f64 = 25.0;
/// At each end of each axis, this share of an area's changes may be outside its picture.
const STRAYS_ONE_IN: usize = 50;
/// Of one group or prefab, this many nodes are measured.
const MEASURED_NODES: usize = 1000;
/// Past this much geometry, meshes count as points.
const MEASURED_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
struct Bounds(DVec3, DVec3);

impl Bounds {
    fn around(points: impl IntoIterator<Item = DVec3>) -> Option<Self> {
        points.into_iter().map(|point| Self(point, point)).reduce(Self::union)
    }

    fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn centre(self) -> DVec3 {
        self.0.midpoint(self.1)
    }

    fn transformed(self, matrix: DAffine3) -> Self {
        let (centre, half) =
            (matrix.transform_point3(self.centre()), matrix.matrix3.abs() * (self.1 - self.0) / 2.0);
        Self(centre - half, centre + half)
    }
}

/// Measures the objects of one state.
struct BoundsCache<'a> {
    level: &'a Level,
    store: &'a Store,
    matrices: HashMap<Id, DAffine3>,
    prefabs: HashMap<Id, Option<Bounds>>,
    blobs: HashMap<BlobHash, Option<Bounds>>,
    bytes_read: u64,
}

impl<'a> BoundsCache<'a> {
    fn new(level: &'a Level, store: &'a Store) -> Self {
        let (matrices, prefabs, blobs) = Default::default();
        Self { level, store, matrices, prefabs, blobs, bytes_read: 0 }
    }

    /// Where in the level an object is, if it has a place of its own.
    fn place(&mut self, id: Id) -> Option<Bounds> {
        let level = self.level;
        let id = level.address_of(id)?.object;
        match level.kind(id)? {
            Kind::Node if level.is_in_scene(&id.into()) => self.subtree(id),
            Kind::Stroke | Kind::Road => {
                let object = level.object(id)?;
                let stroke = object.value(&field::POINTS);
                let road = object.entries(&field::PATH).into_iter().map(|(_, point)| point);
                let points = stroke.as_list().unwrap_or_default().iter().cloned().chain(road);
                let Bounds(least, most) = Bounds::around(points.filter_map(|point| vector(&point)))?;
                let reach = if level.kind(id)? == Kind::Road { field::WIDTH } else { field::RADIUS };
                let reach = f64::from(object.float(&reach));
                let placer =
                    level.ancestors(id).last().and_then(|top| level.users_by(top, field::TERRAIN).min());
                let space =
                    placer.map_or(DAffine3::IDENTITY, |node| level.world_matrix(node, &mut self.matrices));
                Some(Bounds(least - reach, most + reach).transformed(space))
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
            return Some(Bounds(size * DVec3::new(-0.5, 0.0, -0.5), size * DVec3::new(0.5, 1.0, 0.5)));
        }
        if let Some(prefab) = node.id(&field::PREFAB) {
            if !self.prefabs.contains_key(&prefab) {
                self.prefabs.insert(prefab, None);
                let bounds = self.subtree(prefab);
                self.prefabs.insert(prefab, bounds);
            }
            return self.prefabs[&prefab];
        }
        let slots = self.level.get(node.id(&field::MESH)?)?.value(&field::GEOMETRY);
        slots.as_list()?.iter().filter_map(|slot| self.geometry(slot.as_blob()?)).reduce(Bounds::union)
    }

    /// One that is lost or damaged has no size, and does not stand in the way of a review.
    fn geometry(&mut self, hash: BlobHash) -> Option<Bounds> {
        *self.blobs.entry(hash).or_insert_with(|| {
            let blob = (self.bytes_read < MEASURED_BYTES).then(|| self.store.open_blob(&hash).ok())??;
            self.bytes_read += blob.size();
            let bytes = (blob.size() < MEASURED_BYTES).then(|| blob.to_vec().ok())??;
            Bounds::around(
                Geometry::decode(&bytes).ok()?.bounds()?.map(|corner| glam::Vec3::from(corner).as_dvec3()),
            )
        })
    }
}

fn vector(value: &Value) -> Option<DVec3> {
    Some(glam::Vec3::from(value.as_floats::<3>()?).as_dvec3())
}

/// The areas, busiest first, each with the positions of its changes.
pub(super) fn areas(
    changes: &[ObjectChange],
    before: &Level,
    after: &Level,
    store: &Store,
) -> Vec<(Area, Vec<usize>)> {
    let (mut earlier, mut later) = (BoundsCache::new(before, store), BoundsCache::new(after, store));
    let (mut placed, mut unplaced) = (Vec::new(), Vec::new());
    for (position, change) in changes.iter().enumerate() {
        let bounds = if change.change == ChangeKind::Deleted { &mut earlier } else { &mut later };
        match bounds.place(change.object).filter(|it| it.0.is_finite() && it.1.is_finite()) {
            Some(bounds) => placed.push((position, bounds)),
            None => unplaced.push(position),
        }
    }
    let mut found = Vec::new();
    for mut cluster in clusters(placed) {
        cluster.sort_unstable_by_key(|(position, _)| *position);
        let mut bounds = cluster.iter().map(|(_, bounds)| *bounds).reduce(Bounds::union);
        // A picture should show where things came from too, if that is near.
        for (position, now) in &cluster {
            let was = earlier
                .place(changes[*position].object)
                .filter(|was| was.centre().distance(now.centre()) < SMALL);
            bounds = bounds.into_iter().chain(was).reduce(Bounds::union);
        }
        // Neither a stray nor a moved ground may push the camera so far out that the rest cannot be seen.
        if cluster.len() > 1 {
            let Bounds(least, most) = core(&cluster);
            bounds = bounds.map(|all| Bounds(all.0.max(least - SMALL / 2.0), all.1.min(most + SMALL / 2.0)));
        }
        let members: Vec<usize> = cluster.into_iter().map(|(position, _)| position).collect();
        found.push((area(name_of(&members, changes, [after, before]), bounds, &members, changes), members));
    }
    found.sort_by_key(|(area, _)| std::cmp::Reverse(area.counts.total()));
    let mut uses = BTreeMap::<String, usize>::new();
    for (area, _) in &mut found {
        let number = uses.entry(area.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *number > 1 {
            area.name = format!("{} ({number})", area.name);
        }
    }
    if !unplaced.is_empty() {
        found.push((area("Assets and settings".to_owned(), None, &unplaced, changes), unplaced));
    }
    found
}

fn clusters(placed: Vec<(usize, Bounds)>) -> Vec<Vec<(usize, Bounds)>> {
    let is_wide = |cluster: &&mut Vec<(usize, Bounds)>| spread(cluster).max_element() > SMALL;
    let mut clusters = Vec::from_iter((!placed.is_empty()).then_some(placed));
    while clusters.len() < MAX_AREAS
        && let Some(busiest) = clusters.iter_mut().filter(is_wide).max_by_key(|cluster| cluster.len())
    {
        let axis = spread(busiest).max_position();
        busiest.sort_by(|a, b| a.1.centre()[axis].total_cmp(&b.1.centre()[axis]));
        let places: Vec<f64> = busiest.iter().map(|(_, it)| it.centre()[axis]).collect();
        // The root keeps a stray that is far out from counting for more than half of a crowd.
        let worth = |at: &usize| (places[*at] - places[at - 1]).sqrt() * *at.min(&(places.len() - at)) as f64;
        let Some(cut) = (1..places.len()).max_by(|a, b| worth(a).total_cmp(&worth(b))) else { break };
        let rest = busiest.split_off(cut);
        clusters.push(rest);
    }
    clusters
}

/// Around the middles of a cluster's changes, but for a few strays.
fn core(cluster: &[(usize, Bounds)]) -> Bounds {
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let mut places: Vec<f64> = cluster.iter().map(|(_, it)| it.centre()[axis]).collect();
        places.sort_by(f64::total_cmp);
        let strays = places.len() / STRAYS_ONE_IN;
        [places[strays], places[places.len() - 1 - strays]]
    });
    Bounds(DVec3::new(x[0], y[0], z[0]), DVec3::new(x[1], y[1], z[1]))
}

fn spread(cluster: &[(usize, Bounds)]) -> DVec3 {
    let Bounds(least, most) = core(cluster);
    most - least
}

/// After the node that most of its changes are in, or else after the commonest name among them.
fn name_of(members: &[usize], changes: &[ObjectChange], levels: [&Level; 2]) -> String {
    let commonest = |names: Vec<String>| {
        let mut counts = BTreeMap::<String, usize>::new();
        names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
        counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
    };
    let parent =
        |at: &usize| levels.iter().find_map(|level| Some(level.title(level.parent(changes[*at].object)?)));
    let (parent, inside) = commonest(members.iter().filter_map(parent).collect());
    let (name, _) = commonest(members.iter().map(|at| changes[*at].name.clone()).collect());
    if 2 * inside > members.len() { format!("{parent}, around {name}") } else { format!("Around {name}") }
}

fn area(name: String, bounds: Option<Bounds>, members: &[usize], changes: &[ObjectChange]) -> Area {
    let (mut counts, mut authors) = (ChangeCounts::default(), BTreeSet::new());
    for change in members.iter().map(|at| &changes[*at]) {
        counts.add(change.change);
        authors.extend(change.authors.iter().cloned());
    }
    let bounds = bounds.map(|Bounds(least, most)| [least.to_array(), most.to_array()]);
    Area { name, bounds, counts, authors: authors.into_iter().collect() }
}
