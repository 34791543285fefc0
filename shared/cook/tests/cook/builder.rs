//! Small levels, built and edited by hand.

use std::collections::BTreeMap;
use std::io::{self, Cursor};

use image::{ImageFormat, RgbaImage};
use setdress_cook::{Compression, CookError, Cooker, Packing, Profile, pack};
use setdress_geometry::{Array, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object, Value, field};
use setdress_pack::{self as pack, CookedLevel, Mounts, Pack, World};

/// Compiling shaders is most of a small cook, so tests that are not about them leave them out.
pub const QUICK: Profile =
    Profile { name: "quick", shader_formats: &[], compression: Compression::Bc, max_texture_side: 512 };

#[derive(Clone, Default)]
pub struct LevelBuilder {
    pub level: Level,
    pub blobs: BTreeMap<BlobHash, Vec<u8>>,
}

impl LevelBuilder {
    pub fn add<const N: usize>(&mut self, kind: Kind, fields: [(Field, Value); N]) -> Id {
        let id = Id::LEVEL.derive(self.level.len().to_le_bytes());
        self.level.apply(&[Delta::creating(id, Object::new(kind, fields).unwrap())]);
        id
    }

    /// `Value::Null` unsets the field.
    pub fn set(&mut self, id: Id, field: Field, value: impl Into<Value>) {
        let before = self.level.own_fields(id);
        let set = Object::fitted([(field.clone(), value.into())]).unwrap();
        let unset = [(field, Value::Null)].into_iter().collect();
        self.replace(id, &before.patched(&unset, &set));
    }

    pub fn replace(&mut self, id: Id, object: &Object) {
        let before = self.level.own_fields(id);
        self.level.apply(Delta::between(id, &before, object).as_slice());
    }

    pub fn blob(&mut self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.blobs.insert(hash, bytes);
        hash
    }

    pub fn mesh(&mut self, geometry: &Geometry, material: Option<Id>) -> Id {
        let blob = self.blob(geometry.encode().unwrap());
        self.add(Kind::Mesh, [(field::GEOMETRY, [blob].into()), (field::MATERIALS.entry(0), material.into())])
    }

    /// Adds a node that draws `geometry`, and returns that node.
    pub fn place(&mut self, geometry: &Geometry, material: Option<Id>) -> Id {
        let mesh = self.mesh(geometry, material);
        self.add(Kind::Node, [(field::MESH, mesh.into())])
    }

    /// Places a square of a new material, and returns that material.
    pub fn show<const N: usize>(&mut self, material: [(Field, Value); N]) -> Id {
        let material = self.add(Kind::Material, material);
        self.place(&grid(1), Some(material));
        material
    }

    pub fn texture(&mut self, image: &RgbaImage) -> Id {
        let blob = self.blob(image_file(image, ImageFormat::Png));
        self.add(Kind::Texture, [(field::IMAGE, blob.into())])
    }

    pub fn try_cook(&self, cooker: &mut Cooker) -> Result<CookedLevel, CookError> {
        cooker.cook(&self.level, &|hash| {
            Ok(self.blobs.get(&hash).ok_or(io::ErrorKind::NotFound)?.clone().into())
        })
    }

    pub fn cook_with(&self, cooker: &mut Cooker) -> CookedLevel {
        let cooked = self.try_cook(cooker).unwrap();
        cooked.verify().unwrap();
        cooked
    }

    pub fn cook(&self) -> CookedLevel {
        self.cook_with(&mut Cooker::new(QUICK))
    }
}

/// The unit square in the XY plane, facing +Z, with an image upright on it.
pub fn grid(cells: u32) -> Geometry {
    let points = || {
        (0..(cells + 1).pow(2))
            .map(|at| [at % (cells + 1), at / (cells + 1)].map(|n| n as f32 / cells as f32))
    };
    let corners = (0..cells * cells).map(|cell| cell + cell / cells);
    let indices = corners.flat_map(|at| [at, at + 1, at + cells + 2, at, at + cells + 2, at + cells + 1]);
    Geometry::new(Mode::Triangles, Some(indices.collect()))
        .with(POSITION, Array::from_floats(&points().map(|[x, y]| [x, y, 0.0]).collect::<Vec<_>>()))
        .with(NORMAL, Array::from_floats(&points().map(|_| [0.0, 0.0, 1.0]).collect::<Vec<_>>()))
        .with(TEXCOORD_0, Array::from_floats(&points().map(|[x, y]| [x, 1.0 - y]).collect::<Vec<_>>()))
}

pub fn image(width: u32, height: u32, texel: impl Fn(u32, u32) -> [u8; 4]) -> RgbaImage {
    RgbaImage::from_fn(width, height, |x, y| texel(x, y).into())
}

pub fn image_file(image: &RgbaImage, format: ImageFormat) -> Vec<u8> {
    let (image, mut file) = (image::DynamicImage::from(image.clone()), Cursor::new(Vec::new()));
    image.write_to(&mut file, format).unwrap();
    file.into_inner()
}

pub fn json(text: &str) -> Value {
    text.parse().unwrap()
}

pub fn packed(id: Id) -> pack::Id {
    pack::Id(*id.as_bytes())
}

pub fn file(level: &CookedLevel, base: Option<&CookedLevel>) -> Vec<u8> {
    pack(level, base, &Packing::default()).unwrap().to_bytes().unwrap()
}

pub fn mount(files: &[&[u8]]) -> CookedLevel {
    let mut mounts = Mounts::default();
    files.iter().for_each(|file| mounts.mount(&Pack::from_bytes(file.to_vec()).unwrap()).unwrap());
    mounts.level().verify().unwrap();
    mounts.level().clone()
}

pub fn world(level: &CookedLevel) -> World {
    let mut world = World::default();
    world.update(level).unwrap();
    world
}

pub fn count(level: &CookedLevel, kind: pack::Kind) -> usize {
    level.ids(kind).count()
}
