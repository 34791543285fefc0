//! A world as plain nodes, meshes and materials, so that the cook and glTF need know nothing of it.
//!
//! Below each node that places a terrain comes one group, and below that a node for each tile and for each
//! mesh of each batch. Their blobs are named by the hash of what they are made from, and made only when asked
//! for: as geometry, a large terrain is many times the size of its heights.

mod instances;
mod origin;
mod palette;
mod shear;
mod surface;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use glam::{DAffine3, DMat3};
use setdress_geometry::Geometry;
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object, Resolved, Value, field};

pub use instances::INSTANCE_ATTRIBUTES;
use instances::SourceMesh;
pub use origin::BakedFrom;
pub use palette::BLENDED_LAYERS;
use palette::Layers;
use surface::{LayerStyle, Surface};

use crate::reader::Digest;
use crate::{Batch, Blobs, Error, SHAPE_FIELDS, Scatter, SizedShape, TILE_CELLS, Terrain, Tile, World};

/// What the name of a baked group ends in. It is the one mark that every tool keeps in a glTF file.
pub const BAKED: &str = " (baked)";

/// Part of every baked blob's name. Change it with the bytes that any of them has, for caches keep those.
const VERSION: &str = "baked 4";

/// How many meshes the scatters of a level may draw, counting each of a prefab's and each placing of a terrain.
const MAX_DRAWN: usize = 1 << 25;

/// The colour of a terrain with no layers, and of a layer with no material.
const DEFAULT_COLOR: [f32; 4] = [0.35, 0.35, 0.33, 1.0];

/// Bakes one level again and again, each time at the cost of what changed.
#[derive(Default)]
pub struct Baker {
    for_cook: bool,
    world: World,
    baked: Level,
    cache: Cache,
    blobs: HashMap<BlobHash, LazyBlob>,
    warnings: Vec<String>,
}

/// The objects that stand for one group, tile or batch.
struct CacheEntry {
    /// The hash of all that they are made from.
    inputs: BlobHash,
    objects: Vec<(Id, Object)>,
    blobs: Vec<(BlobHash, LazyBlob)>,
}

/// What a baked blob is made from, once it is asked for.
#[derive(Clone)]
enum LazyBlob {
    Surface(Arc<Tile>, Surface),
    /// With the number of a source, and the place of a mesh in that.
    Instances(Arc<Batch>, usize, DAffine3),
    /// A geometry of the level, with the shear that it is scattered with.
    Sheared(BlobHash, DMat3),
    /// Likewise a shape, which need not be sheared.
    Shape(SizedShape, Option<DMat3>),
}

impl Baker {
    /// A baker whose materials blend textured layers, and whose scatters have colliders. The default one keeps to
    /// what glTF has.
    pub fn for_cook() -> Self {
        Self { for_cook: true, ..Self::default() }
    }

    /// `level` with what its world comes to added. After a failure the baker is as it was.
    pub fn bake(&mut self, level: &Level, blobs: &Blobs) -> Result<Level, Error> {
        let mut deltas = self.world.update_with_deltas(level, blobs)?;
        let mut pass =
            BakePass { level, old: &self.cache, cache: HashMap::default(), drawn: 0, warnings: Vec::new() };
        for terrain in self.world.terrains() {
            let mut nodes: Vec<Id> = level.users_by(terrain.id, field::TERRAIN).collect();
            nodes.sort_unstable();
            let groups: Vec<Id> = nodes.into_iter().map(|node| pass.group(terrain.id, Some(node))).collect();
            pass.terrain(terrain, &groups, self.for_cook);
            for scatter in self.world.scatters().filter(|scatter| scatter.terrain == Some(terrain.id)) {
                pass.scatter(scatter, &groups, self.for_cook);
            }
        }
        for scatter in self.world.scatters().filter(|scatter| scatter.terrain.is_none()) {
            let group = pass.group(scatter.id, None);
            pass.scatter(scatter, &[group], self.for_cook);
        }
        let BakePass { cache, warnings, .. } = pass;
        if self.cache.is_empty() || cache.is_empty() {
            (self.baked, deltas) = (level.clone(), Vec::new());
            self.cache.clear();
        }
        let (old, new) = (objects_only_in(&self.cache, &cache), objects_only_in(&cache, &self.cache));
        let nothing = Object::default();
        let gone = old.iter().filter(|(id, _)| !new.contains_key(id)).map(|(id, old)| (*id, *old, &nothing));
        let made = new.iter().map(|(id, new)| (*id, old.get(id).copied().unwrap_or(&nothing), *new));
        deltas.extend(gone.chain(made).filter_map(|(id, old, new)| Delta::between(id, old, new)));
        if !old.is_empty() || !new.is_empty() || cache.is_empty() {
            self.blobs = cache.values().flat_map(|entry| entry.blobs.iter().cloned()).collect();
        }
        self.baked.apply(&deltas);
        self.warnings = self.world.warnings().iter().cloned().chain(warnings).collect();
        self.cache = cache;
        Ok(self.baked.clone())
    }

    /// The bytes of a blob that the last bake added, or none for any other. `blobs` gives those of the level.
    pub fn blob(&self, hash: BlobHash, blobs: &Blobs) -> Option<io::Result<Vec<u8>>> {
        let geometry = match self.blobs.get(&hash)? {
            LazyBlob::Surface(tile, surface) => Ok(surface.geometry(tile)),
            LazyBlob::Instances(batch, source, matrix) => instances::table(batch.of_source(*source), *matrix),
            LazyBlob::Shape(shape, None) => Ok(shape.geometry()),
            LazyBlob::Shape(shape, Some(matrix)) => Ok(shear::apply(shape.geometry(), *matrix)),
            LazyBlob::Sheared(original, matrix) => match blobs(*original) {
                Ok(bytes) => match Geometry::decode(&bytes) {
                    Ok(geometry) => Ok(shear::apply(geometry, *matrix)),
                    // The copy is broken as the mesh is, and gets the same placeholder.
                    Err(_) => return Some(Ok(bytes)),
                },
                Err(error) => return Some(Err(error)),
            },
        };
        Some(geometry.and_then(|geometry| geometry.encode()).map_err(io::Error::other))
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// What the last bake left out, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// What the group of a terrain or a free scatter is called, or the material of a layer. Blender keeps 63 bytes
/// of a name, and may add four.
pub fn baked_name(level: &Level, source: Id) -> String {
    let title = level.title(source);
    format!("{}{BAKED}", &title[..title.floor_char_boundary(48)])
}

type Cache = HashMap<Id, Arc<CacheEntry>>;

/// The objects of the entries that `other` does not share.
fn objects_only_in<'a>(cache: &'a Cache, other: &Cache) -> HashMap<Id, &'a Object> {
    let own = cache.iter().filter(|(id, entry)| other.get(id).is_none_or(|it| !Arc::ptr_eq(it, entry)));
    own.flat_map(|(_, entry)| entry.objects.iter().map(|(id, object)| (*id, object))).collect()
}

/// An object of values that are canonical already.
fn object<const COUNT: usize>(kind: Kind, name: String, fields: [(Field, Value); COUNT]) -> Object {
    let fields = fields.into_iter().filter(|(_, value)| *value != Value::Null);
    [(field::KIND, kind.into()), (field::NAME, name.into())].into_iter().chain(fields).collect()
}

/// Whether the terrain shader can draw all that a resolved material has.
fn can_blend(material: &Object) -> bool {
    let occlusion = material.id(&field::OCCLUSION_TEXTURE);
    ![field::SHADER, field::EMISSIVE_TEXTURE].iter().any(|field| material.has(field))
        && !material.flag(&field::UNLIT)
        && material.float(&field::GRID) == 0.0
        && material.text(&field::ALPHA_MODE).is_none_or(|mode| mode == "opaque")
        && (occlusion.is_none() || occlusion == material.id(&field::METALLIC_ROUGHNESS_TEXTURE))
}

/// One bake in progress.
struct BakePass<'a> {
    level: &'a Level,
    old: &'a Cache,
    cache: Cache,
    drawn: usize,
    warnings: Vec<String>,
}

impl BakePass<'_> {
    /// Keeps the objects from the last bake if their inputs are the same, and else has `fill` make them.
    fn entry(&mut self, id: Id, inputs: BlobHash, fill: impl FnOnce(&mut CacheEntry)) {
        let entry = self.old.get(&id).filter(|old| old.inputs == inputs).cloned().unwrap_or_else(|| {
            let mut entry = CacheEntry { inputs, objects: Vec::new(), blobs: Vec::new() };
            fill(&mut entry);
            // An object that a user gave one of these ids stands.
            entry.objects.retain(|(id, _)| self.level.object(*id).is_none());
            Arc::new(entry)
        });
        self.cache.insert(id, entry);
    }

    fn single(&mut self, id: Id, object: Object) -> Id {
        self.entry(id, BlobHash::of(object.bytes()), |entry| entry.objects.push((id, object)));
        id
    }

    fn group(&mut self, source: Id, parent: Option<Id>) -> Id {
        let name = baked_name(self.level, source);
        // It sorts after its siblings, so that it moves none of them in a file.
        let fields = [(field::PARENT, parent.into()), (field::ORDER, "zz".into())];
        self.single(parent.unwrap_or(source).derive(BAKED), object(Kind::Node, name, fields))
    }

    /// The style of each layer or, for a terrain that has none, its own.
    fn styles(&mut self, terrain: &Terrain, may_blend: bool) -> Vec<LayerStyle> {
        let level = self.level;
        let layers = if terrain.layers.is_empty() { &[terrain.id][..] } else { &terrain.layers };
        let material = |layer: &Id| level.resolve(&level.object(*layer)?.id(&field::MATERIAL)?.into());
        let materials: Vec<_> = layers.iter().map(material).collect();
        let textures = [field::BASE_COLOR_TEXTURE, field::METALLIC_ROUGHNESS_TEXTURE, field::NORMAL_TEXTURE];
        // Plain colours blend in the vertices, which needs no further shader.
        let blends = may_blend
            && materials.iter().flatten().any(|it| textures.iter().any(|field| it.object.has(field)));
        let style = |(&id, material): (&Id, Option<Resolved>)| {
            let tiling = level.object(id).map_or(1.0, |layer| layer.number(&field::TILING));
            let (base, fields) = material.map(|it| (it.id, it.object)).unzip();
            let is_plain =
                fields.iter().all(|it| !it.has(&field::BASE_COLOR_TEXTURE) && !it.has(&field::SHADER));
            let [red, green, blue, alpha] = fields
                .as_ref()
                .and_then(|it| it.value(&field::BASE_COLOR).as_floats())
                .unwrap_or(DEFAULT_COLOR);
            let color = (is_plain && !blends && id != terrain.id).then_some([red, green, blue]);
            let material = base.filter(|_| color.is_none()).unwrap_or_else(|| {
                let fields = [
                    (field::BASE, base.into()),
                    (field::BASE_COLOR, color.map_or(DEFAULT_COLOR, |_| [1.0, 1.0, 1.0, alpha]).into()),
                    (field::METALLIC, base.is_none().then_some(0.0_f32).into()),
                ];
                self.single(id.derive(BAKED), object(Kind::Material, baked_name(level, id), fields))
            });
            LayerStyle { material, color, tiling, blends: blends && fields.as_ref().is_none_or(can_blend) }
        };
        layers.iter().zip(materials).map(style).collect()
    }

    /// The material that blends these layers.
    fn blend(&mut self, terrain: Id, layers: Layers, styles: &[LayerStyle]) {
        let layer = |LayerStyle { material, tiling, .. }: &LayerStyle| {
            Value::map([("material", (*material).into()), ("tiling", (*tiling as f32).into())])
        };
        let blend = Value::list(palette::numbers(layers).map(|number| layer(&styles[number])));
        let material = object(Kind::Material, baked_name(self.level, terrain), [(field::BLEND, blend)]);
        self.single(terrain.derive(layers.to_le_bytes()), material);
    }

    fn terrain(&mut self, terrain: &Terrain, groups: &[Id], may_blend: bool) {
        let (styles, mut blended) = (self.styles(terrain, may_blend), BTreeSet::new());
        let title = format!("{:.200}", self.level.title(terrain.id));
        let mut shared = Digest::default();
        shared.add(&title).numbers(&terrain.extent()).add_all(groups);
        for LayerStyle { material, color, tiling, blends } in &styles {
            let settings = [*tiling, f64::from(*blends), f64::from(color.is_some())];
            shared.add(material).numbers(&color.unwrap_or_default().map(f64::from)).numbers(&settings);
        }
        let shared = shared.finish();
        for tile in &terrain.tiles {
            let index = tile.area.start / TILE_CELLS;
            let mesh = terrain.id.derive(index.to_array().map(i32::to_le_bytes).as_flattened());
            self.entry(mesh, Digest::default().add(shared.0).add(tile.hash.0).finish(), |entry| {
                let (name, corner) =
                    (format!("{title} {},{}", index.x, index.y), terrain.grid.corner(tile.area.start));
                let (mut geometry, mut materials) = (Vec::new(), Vec::new());
                for (slot, surface) in Surface::all(tile, terrain.grid, &styles).into_iter().enumerate() {
                    let blob = surface.digest().add(VERSION).add(tile.hash.0).finish();
                    let material = match surface.layers {
                        one if one.is_power_of_two() => styles[one.trailing_zeros() as usize].material,
                        several => terrain.id.derive(several.to_le_bytes()),
                    };
                    materials.push((field::MATERIALS.entry(slot), material.into()));
                    geometry.push(blob);
                    entry.blobs.push((blob, LazyBlob::Surface(tile.clone(), surface)));
                }
                let fields = object(Kind::Mesh, name.clone(), [(field::GEOMETRY, Value::list(geometry))]);
                entry.objects.push((mesh, fields.overlaid(&materials.into_iter().collect())));
                // Adding zero turns a negative zero into a positive one.
                let translation = [corner.x as f32 + 0.0, 0.0, corner.y as f32 + 0.0];
                for &group in groups {
                    let fields = [
                        (field::PARENT, group.into()),
                        (field::TRANSLATION, translation.into()),
                        (field::MESH, mesh.into()),
                    ];
                    entry.objects.push((group.derive(mesh), object(Kind::Node, name.clone(), fields)));
                }
            });
            blended.extend(self.cache[&mesh].blobs.iter().filter_map(|(_, blob)| match blob {
                LazyBlob::Surface(_, surface) if !surface.layers.is_power_of_two() => Some(surface.layers),
                _ => None,
            }));
        }
        for layers in blended {
            self.blend(terrain.id, layers, &styles);
        }
    }

    /// Leaves a source's mesh a matrix that a table can hold, by drawing a sheared copy of it if need be.
    fn move_shear_into_mesh(&mut self, drawn: &mut SourceMesh) {
        let (plain, Some(shear)) = shear::split(drawn.matrix) else { return };
        let Some(mesh) = drawn.fields.id(&field::MESH) else { return };
        let (original, mut digest) = (self.level.own_fields(mesh), Digest::default());
        digest.numbers(&shear.to_cols_array());
        let copy = mesh.derive(digest.finish().0);
        let sheared = |blob: BlobHash| {
            (digest.clone().add(VERSION).add(blob.0).finish(), LazyBlob::Sheared(blob, shear))
        };
        let geometry = original.value(&field::GEOMETRY);
        let blobs: Vec<_> =
            geometry.as_list().unwrap_or_default().iter().filter_map(Value::as_blob).map(sheared).collect();
        let geometry = [(field::GEOMETRY, Value::list(blobs.iter().map(|(blob, _)| *blob)))];
        let fields = object(Kind::Mesh, baked_name(self.level, mesh), geometry).overlaid(&original.only(&[
            field::MATERIALS,
            field::WEIGHTS,
            field::EXTRAS,
        ]));
        self.entry(copy, BlobHash::of(fields.bytes()), |entry| {
            entry.objects.push((copy, fields));
            entry.blobs = blobs;
        });
        *drawn = SourceMesh { fields: drawn.fields.with(field::MESH, copy), matrix: plain };
    }

    /// Gives a source a mesh in place of its shape, with any shear in it. A scattered shape cannot be resized.
    fn bake_shape(&mut self, drawn: &mut SourceMesh, shape: SizedShape) {
        let ((plain, shear), mut digest) = (shear::split(drawn.matrix), Digest::default());
        digest.add(VERSION).add(shape.id()).numbers(&shear.unwrap_or(DMat3::IDENTITY).to_cols_array());
        let blob = digest.finish();
        let mesh = shape.id().derive(blob.0);
        let material = object(Kind::Material, format!("Grid{BAKED}"), []);
        let material = material.overlaid(&SizedShape::default_material());
        let mut fields = object(Kind::Mesh, format!("{shape}{BAKED}"), [(field::GEOMETRY, [blob].into())]);
        let look = drawn.fields.without(&SHAPE_FIELDS);
        let mesh = if self.level.slot_material(&look, 0).0.is_some() {
            mesh
        } else {
            let material = self.single(Id::LEVEL.derive(material.name()), material);
            fields = fields.with(field::MATERIALS.entry(0), material);
            mesh.derive(material)
        };
        self.entry(mesh, blob, |entry| {
            entry.objects.push((mesh, fields));
            entry.blobs.push((blob, LazyBlob::Shape(shape, shear)));
        });
        *drawn = SourceMesh { fields: look.with(field::MESH, mesh), matrix: plain };
    }

    fn scatter(&mut self, scatter: &Scatter, groups: &[Id], may_collide: bool) {
        let collides = may_collide && self.level.own_fields(scatter.id).flag(&field::SOLID);
        let title = format!("{:.200}", self.level.title(scatter.id));
        let mut shared = Digest::default();
        shared.add(&title).add_all(groups);
        let mut source_meshes = Vec::new();
        for (source, &id) in scatter.sources.iter().enumerate() {
            match instances::source_meshes(self.level, id, collides) {
                Ok(found) => source_meshes.extend(found.into_iter().map(|mesh| (source, mesh))),
                Err(why) => {
                    self.warnings.push(format!("{} is left out of {title}: {why}", self.level.title(id)))
                }
            }
        }
        let count = |source| scatter.batches().map(|(_, batch)| batch.of_source(source).len()).sum::<usize>();
        let counts: Vec<usize> = (0..scatter.sources.len()).map(count).collect();
        let drawn = self.drawn
            + groups.len() * source_meshes.iter().map(|(source, _)| counts[*source]).sum::<usize>();
        if drawn > MAX_DRAWN {
            self.warnings
                .push(format!("{title} is left out: the level's scatters draw over {MAX_DRAWN} meshes"));
            return;
        }
        self.drawn = drawn;
        for (source, mesh) in &mut source_meshes {
            if counts[*source] > 0 {
                match SizedShape::of(&mesh.fields) {
                    Some(shape) => self.bake_shape(mesh, shape),
                    None => self.move_shear_into_mesh(mesh),
                }
            }
            shared.add([*source as u8]).add(mesh.fields.bytes()).numbers(&mesh.matrix.to_cols_array());
        }
        let shared = shared.finish();
        for (name, batch) in scatter.batches() {
            let id = scatter.id.derive(&name);
            self.entry(id, Digest::default().add(shared.0).add(batch.hash.0).finish(), |entry| {
                let drawn =
                    source_meshes.iter().enumerate().filter(|(_, it)| !batch.of_source(it.0).is_empty());
                for (number, (source, mesh)) in drawn {
                    let mut digest = Digest::default();
                    digest.add(VERSION).add(batch.hash.0).add([*source as u8]);
                    let table = digest.numbers(&mesh.matrix.to_cols_array()).finish();
                    entry.blobs.push((table, LazyBlob::Instances(batch.clone(), *source, mesh.matrix)));
                    for &group in groups {
                        let fields = [(field::PARENT, group.into()), (field::INSTANCES, table.into())];
                        let node =
                            object(Kind::Node, format!("{title} {name}"), fields).overlaid(&mesh.fields);
                        entry.objects.push((group.derive(id.derive((number as u32).to_le_bytes())), node));
                    }
                }
            });
        }
    }
}
