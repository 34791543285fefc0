//! A cooked level flattened into objects, lights and cameras, and kept up to date with it.

mod assets;
mod cost;
mod extent;

use std::collections::{BTreeMap, BTreeSet, hash_map::Entry};
use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use glam::{Affine3A, Vec3A};
use setdress_pack::{self as pack, CookedLevel, Id, Kind, Placed, Settings, World};
use slab::Slab;
use smallvec::SmallVec;

pub(crate) use self::assets::{PosedShape, SceneAssets, SceneMaterial};
pub use self::cost::{Cost, CostMeter};
pub(crate) use self::extent::Extent;
use crate::damage::Damage;
use crate::space::Aabb;
use crate::{Error, Result};

/// Nothing farther from the origin is drawn: squares of such distances still fit an `f32`.
const DISTANCE_MAX: f32 = 1e12;
/// Drawing one takes up to a kilobyte of memory.
const OBJECTS_MAX: usize = 10_000_000;

/// One primitive of one node's mesh.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SceneObject {
    pub bounds: Aabb,
    pub matrix: Affine3A,
    pub node: Id,
    pub slot: u32,
    /// Which of the node's instances it is.
    pub copy: u32,
    pub shape: u32,
    pub material: u32,
    /// The most that the matrix stretches an axis.
    pub stretch: f32,
    pub mirrored: bool,
}

/// A light or a camera, with its node's name and place.
#[derive(Clone, Debug)]
pub(crate) struct Attachment<T> {
    pub item: T,
    pub node_name: String,
    pub matrix: Affine3A,
}

/// What there is to draw. It needs no GPU.
#[derive(Default)]
pub struct Scene {
    pub(crate) level: CookedLevel,
    pub(crate) world: World,
    pub(crate) settings: Settings,
    pub(crate) assets: SceneAssets,
    pub(crate) objects: Slab<SceneObject>,
    pub(crate) lights: BTreeMap<Id, Attachment<pack::Light>>,
    pub(crate) cameras: BTreeMap<Id, Attachment<pack::Camera>>,
    pub(crate) extent: Extent,
    objects_by_node: HashMap<Id, SmallVec<[usize; 2]>>,
}

impl Scene {
    /// Materials that are drawn as the default one, and why.
    pub fn warnings(&self) -> Vec<String> {
        let warnings: BTreeSet<_> =
            self.assets.materials.iter().filter_map(|(_, material)| material.warning.clone()).collect();
        warnings.into_iter().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// For each node that is drawn, or has a light, a camera or components: a hash of all that and of its place, but
    /// not of names.
    pub fn appearances(&self) -> BTreeMap<Id, u64> {
        let hasher = foldhash::quality::FixedState::default();
        let appearance = |SceneMaterial { cooked, version, .. }: &SceneMaterial| {
            let textures: Vec<_> =
                cooked.textures.iter().map(|bound| (bound.texture, bound.sampler)).collect();
            hasher.hash_one((version.1, cooked.double_sided, &cooked.constants, textures))
        };
        let materials: HashMap<usize, u64> =
            self.assets.materials.iter().map(|(index, it)| (index, appearance(it))).collect();
        let node = |indices: &[usize]| {
            indices.iter().map(|&index| &self.objects[index]).fold(0, |hash, object| {
                let shape = self.assets.shapes[object.shape as usize].id;
                let matrix = object.matrix.to_cols_array().map(f32::to_bits);
                hasher.hash_one((hash, matrix, shape, materials[&(object.material as usize)]))
            })
        };
        let mut all =
            BTreeMap::from_iter(self.objects_by_node.iter().map(|(&id, indices)| (id, node(indices))));
        for Placed { node, matrix, .. } in self.world.nodes().filter(|placed| placed.visible) {
            if node.light.is_some() || node.camera.is_some() || node.components.is_some() {
                let light = node.light.clone().map(|it| pack::Light { name: String::new(), ..*it });
                let camera = node.camera.clone().map(|it| pack::Camera { name: String::new(), ..*it });
                // They hold floats, which have no hash of their own.
                let text = format!("{light:?} {camera:?} {:?} {matrix}", node.components);
                *all.entry(node.id).or_default() ^= hasher.hash_one(text);
            }
        }
        all
    }

    /// Where a visible node is, if it has nothing to draw.
    pub(crate) fn origin_if_undrawn(&self, node: Id) -> Option<Vec3A> {
        let placed =
            self.world.node(node).filter(|it| it.visible && !self.objects_by_node.contains_key(&node))?;
        Some(placed.matrix.translation)
    }

    /// The name of a node of the level.
    pub fn node_name(&self, node: Id) -> Option<&str> {
        self.world.node(node).map(|placed| placed.node.name.as_str())
    }

    /// Follows `level`, at a cost that depends on what differs from the last one. After an error the
    /// scene is empty.
    pub(crate) fn update(&mut self, level: &CookedLevel, damage: &mut Damage) -> Result<()> {
        let updated = self.follow(level, damage);
        if updated.is_err() {
            *self = Self { assets: self.assets.emptied(), ..Self::default() };
            *damage = Damage::Everything;
        }
        updated
    }

    fn follow(&mut self, level: &CookedLevel, damage: &mut Damage) -> Result<()> {
        let changes = level.changes_since(&self.level);
        if changes.is_empty() {
            return Ok(());
        }
        self.level = level.clone();
        let mut nodes = self.world.update(level)?;
        let settings = level.settings()?;
        let new_default = settings.default_material != self.settings.default_material;
        self.settings = settings;

        let changed = |kind| changes.iter().filter(move |key| key.kind == kind).map(|key| key.id);
        let reshaped: HashSet<Id> = changed(Kind::Mesh).chain(changed(Kind::Skin)).collect();
        if new_default || !reshaped.is_empty() {
            let uses = |id: Option<Id>| id.is_some_and(|id| new_default || reshaped.contains(&id));
            let users = self.world.nodes().filter(|placed| uses(placed.node.mesh) || uses(placed.node.skin));
            nodes.extend(users.map(|placed| placed.node.id));
            nodes.sort_unstable();
            nodes.dedup();
        }
        self.assets.forget(&changes);
        self.check_count(&nodes)?;
        let mut moved = false;
        for node in nodes {
            moved |= self.replace_node(node, damage)?;
        }
        let restyled = self.assets.refresh(level, &changes, self.settings.default_material)?;
        if !restyled.is_empty() {
            for (_, object) in
                self.objects.iter_mut().filter(|(_, object)| restyled.contains(&object.material))
            {
                let bounds = self.assets.bounds(object.shape, object.material, &object.matrix);
                moved |= bounds != object.bounds;
                damage.add(std::mem::replace(&mut object.bounds, bounds).union(bounds));
            }
        }
        if moved {
            self.extent = Extent::of(&self.objects);
        }
        Ok(())
    }

    /// Refuses too many objects before any is made: a few bytes of scatter can come to millions.
    fn check_count(&mut self, changed: &[Id]) -> Result<()> {
        let (mut count, mut tables) = (self.objects.len(), HashMap::default());
        for id in changed {
            count -= self.objects_by_node.get(id).map_or(0, SmallVec::len);
            let Some(node) = self.world.node(*id).filter(|placed| placed.visible).map(|placed| &placed.node)
            else {
                continue;
            };
            let Some(mesh) = node.mesh else { continue };
            let copies = match node.instances.map(|table| tables.entry(table)) {
                None => 1,
                Some(Entry::Occupied(known)) => *known.get(),
                Some(Entry::Vacant(new)) => {
                    let length = self.level.instances(*new.key())?.0.len();
                    *new.insert(length)
                }
            };
            count += copies * self.assets.mesh(&self.level, mesh)?.primitives.len();
        }
        if count > OBJECTS_MAX { Err(Error::TooMany { count, count_max: OBJECTS_MAX }) } else { Ok(()) }
    }

    /// Returns whether the node's objects are other than they were.
    fn replace_node(&mut self, id: Id, damage: &mut Damage) -> Result<bool> {
        self.lights.remove(&id);
        self.cameras.remove(&id);
        let placed = self.world.node(id).filter(|placed| placed.matrix.is_finite());
        if let Some(placed) = placed {
            self.cameras.extend(placed.node.camera.as_deref().map(|camera| (id, attach(camera, placed))));
            let light = placed.node.light.as_deref().filter(|_| placed.visible);
            self.lights.extend(light.map(|light| (id, attach(light, placed))));
        }
        let objects = self.objects_of(id)?;
        let old = self.objects_by_node.get(&id).map_or(&[][..], SmallVec::as_slice);
        if old.iter().map(|&index| &self.objects[index]).eq(&objects) {
            return Ok(false);
        }
        for index in self.objects_by_node.remove(&id).unwrap_or_default() {
            let object = self.objects.remove(index);
            self.assets.count_user(&object, -1);
            damage.add(object.bounds);
        }
        self.objects.reserve(objects.len());
        for object in objects {
            self.assets.count_user(&object, 1);
            damage.add(object.bounds);
            self.objects_by_node.entry(id).or_default().push(self.objects.insert(object));
        }
        Ok(true)
    }

    fn objects_of(&mut self, id: Id) -> Result<SmallVec<[SceneObject; 2]>> {
        let mut objects = SmallVec::new();
        let placed = self.world.node(id).filter(|placed| placed.visible && placed.matrix.is_finite());
        let Some((placed, mesh)) = placed.and_then(|placed| Some((placed, placed.node.mesh?))) else {
            return Ok(objects);
        };
        let mesh = self.assets.mesh(&self.level, mesh)?;
        let weights = if placed.node.weights.is_empty() { &mesh.weights } else { &placed.node.weights };
        let is_posed = placed.node.skin.is_some() || weights.iter().any(|&weight| weight != 0.0);
        let default = self.settings.default_material;
        let matrices: SmallVec<[Affine3A; 1]> = match placed.node.instances {
            Some(id) => self.level.instances(id)?.0.iter().map(|it| placed.matrix * it.matrix()).collect(),
            None => [placed.matrix].into(),
        };
        for (slot, primitive) in (0..).zip(&mesh.primitives) {
            let shape = if is_posed {
                let mut geometry = self.level.geometry(primitive.geometry)?;
                self.world.pose(&self.level, id, &mut geometry)?;
                self.assets.posed_shape(primitive.geometry, geometry)?
            } else {
                self.assets.shape(&self.level, primitive.geometry)?
            };
            let replaced = placed.node.materials.iter().find(|replaced| replaced.slot == slot);
            let material = replaced.map(|replaced| replaced.material).or(primitive.material);
            let material = self.assets.material(&self.level, material.unwrap_or(default), default)?;
            for (copy, &matrix) in (0..).zip(&matrices) {
                let (bounds, axes) = (self.assets.bounds(shape, material, &matrix), matrix.matrix3);
                // This also leaves out geometry with no vertices, whose bounds are not numbers.
                if bounds.min.abs().max(bounds.max.abs()).cmplt(Vec3A::splat(DISTANCE_MAX)).all() {
                    let stretch = axes.x_axis.length().max(axes.y_axis.length()).max(axes.z_axis.length());
                    let mirrored = axes.determinant() < 0.0;
                    objects.push(SceneObject {
                        bounds,
                        matrix,
                        node: id,
                        slot,
                        copy,
                        shape,
                        material,
                        stretch,
                        mirrored,
                    });
                }
            }
        }
        Ok(objects)
    }
}

fn attach<T: Clone>(item: &T, placed: &Placed) -> Attachment<T> {
    Attachment { item: item.clone(), node_name: placed.node.name.clone(), matrix: placed.matrix }
}
