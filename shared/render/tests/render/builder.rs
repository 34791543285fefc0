//! Cooked levels made by hand, and ways to look at their pictures.

use std::collections::BTreeMap;
use std::f32::consts::FRAC_PI_2;

use glam::{Quat, Vec3};
use setdress_pack::*;
use setdress_render::{self as render, Frame, Picture, Renderer, Request, Size, Viewpoint};
use setdress_shader::{self as shader, Alpha, Shader, TextureUse};

pub const SIZE: Size = Size { width: 96, height: 96 };
pub const RED: [f32; 4] = [1.0, 0.0, 0.0, 1.0];
pub const GREEN: [f32; 4] = [0.0, 1.0, 0.0, 1.0];
pub const BLUE: [f32; 4] = [0.0, 0.0, 1.0, 1.0];
pub const WHITE: [f32; 4] = [1.0; 4];

#[derive(Clone)]
pub struct TestMaterial {
    pub name: String,
    pub shader: &'static Shader,
    pub inputs: shader::Material<(Id, Sampler)>,
    pub double_sided: bool,
}

impl TestMaterial {
    pub fn matte(color: [f32; 4]) -> Self {
        let (name, inputs) = ("Material".into(), Default::default());
        let source = Self { name, shader: Shader::pbr(), inputs, double_sided: false };
        source.with("base_color", &color).with("metallic", &[0.0])
    }

    pub fn unlit(color: [f32; 4]) -> Self {
        Self { shader: Shader::unlit(), ..Self::matte(color) }
    }

    pub fn with(mut self, property: &str, value: &[f32]) -> Self {
        self.inputs.values.insert(property.into(), value.to_vec());
        self
    }

    pub fn masked(mut self, cutoff: f32) -> Self {
        self.inputs.alpha = Alpha::Mask { cutoff };
        self
    }

    pub fn blended(mut self) -> Self {
        self.inputs.alpha = Alpha::Blend;
        self
    }

    pub fn texture(mut self, slot: &str, texture: TextureUse<(Id, Sampler)>) -> Self {
        self.inputs.textures.insert(slot.into(), texture);
        self
    }
}

#[derive(Default)]
pub struct Builder {
    level: CookedLevel,
    pub settings: Settings,
    pub nodes: BTreeMap<Id, Node>,
    count: u128,
}

impl Builder {
    pub fn new() -> Self {
        let mut builder = Self::default();
        builder.settings.default_material = builder.material(TestMaterial::matte(WHITE));
        builder
    }

    pub fn id(&mut self) -> Id {
        self.count += 1;
        Id::of(&self.count.to_le_bytes())
    }

    pub fn material(&mut self, source: TestMaterial) -> Id {
        let id = self.id();
        self.set_material(id, source);
        id
    }

    pub fn set_material(&mut self, id: Id, source: TestMaterial) {
        let bound = source.shader.bind(&source.inputs).unwrap();
        let variant = Id::of(bound.variant.to_string().as_bytes());
        let key = Kind::Variant(ShaderFormat::Spirv).key(variant);
        if self.level.hash(key).is_none() {
            let compiled = source.shader.compile(&bound.variant, &[ShaderFormat::Spirv]).unwrap().remove(0);
            self.insert(key, &compiled.variant);
            for (&id, stage) in &compiled.stages {
                self.insert(Kind::Stage(ShaderFormat::Spirv).key(id), stage);
            }
        }
        let textures = bound.textures.iter().map(|bound| TextureBinding {
            slot: bound.slot,
            texture: bound.texture.0,
            sampler: bound.texture.1,
        });
        let material = Material {
            name: source.name,
            variant,
            alpha_mode: match source.inputs.alpha {
                Alpha::Opaque => AlphaMode::Opaque,
                Alpha::Mask { .. } => AlphaMode::Mask,
                Alpha::Blend => AlphaMode::Blend,
            },
            double_sided: source.double_sided,
            textures: textures.collect(),
            constants: bound.constants,
            ..Material::default()
        };
        self.insert(Kind::Material.key(id), &material);
    }

    pub fn insert(&mut self, key: Key, asset: &impl serde::Serialize) {
        self.level.insert(key, Entry::encode(asset));
    }

    /// A square image with no mips, read without filtering.
    pub fn texture(&mut self, srgb: bool, texels: &[[u8; 4]]) -> TextureUse<(Id, Sampler)> {
        let side = texels.len().isqrt() as u32;
        let mips = vec![texels.concat().into()];
        let entry =
            Entry::encode(&Texture { format: TextureFormat::Rgba8, srgb, width: side, height: side, mips });
        let id = entry.hash();
        self.level.insert(Kind::Texture.key(id), entry);
        let sampler = Sampler { magnify: Filter::Nearest, minify: Filter::Nearest, ..Sampler::default() };
        TextureUse::new((id, sampler))
    }

    pub fn mesh(&mut self, geometry: &Geometry) -> Id {
        let (id, entry) = (self.id(), Entry::encode(geometry));
        let primitives = vec![Primitive { geometry: entry.hash(), material: None }];
        self.level.insert(Kind::Geometry.key(entry.hash()), entry);
        self.insert(Kind::Mesh.key(id), &Mesh { primitives, ..Mesh::default() });
        id
    }

    pub fn node(&mut self, translation: [f32; 3]) -> &mut Node {
        let id = self.id();
        let transform = Transform { translation, ..Transform::default() };
        self.nodes.entry(id).or_insert(Node { id, transform, ..Node::default() })
    }

    pub fn place(&mut self, mesh: Id, material: Id, translation: [f32; 3]) -> &mut Node {
        let node = self.node(translation);
        node.mesh = Some(mesh);
        node.materials = vec![SlotOverride { slot: 0, material }];
        node
    }

    pub fn add(&mut self, geometry: &Geometry, source: TestMaterial, translation: [f32; 3]) -> &mut Node {
        let (mesh, material) = (self.mesh(geometry), self.material(source));
        self.place(mesh, material, translation)
    }

    /// A white floor, eight metres a side, at y = 0.
    pub fn floor(&mut self) {
        let floor = &mut self.add(&square(), TestMaterial::matte(WHITE), [0.0; 3]).transform;
        (floor.rotation, floor.scale) = (Quat::from_rotation_x(-FRAC_PI_2).into(), [4.0; 3]);
    }

    pub fn light(
        &mut self,
        shape: LightShape,
        intensity: f32,
        position: [f32; 3],
        direction: [f32; 3],
    ) -> &mut Node {
        let node = self.node(position);
        node.transform.rotation =
            Quat::from_rotation_arc(Vec3::NEG_Z, Vec3::from(direction).normalize()).into();
        let (name, color) = (String::new(), [1.0; 3]);
        let light = Light { name, shape, color, intensity, range: None, casts_shadows: true, extras: None };
        node.light = Some(Box::new(light));
        node
    }

    pub fn level(&self) -> CookedLevel {
        let mut level = self.level.clone();
        level.insert(Key::SETTINGS, Entry::encode(&self.settings));
        let chunk = Chunk { nodes: self.nodes.values().cloned().collect() };
        level.insert(Kind::Chunk.key(Id::default()), Entry::encode(&chunk));
        level
    }

    /// With a renderer that has drawn nothing before.
    pub fn draw(&self, request: &Request) -> Frame {
        self.draw_with(&mut Renderer::default(), request)
    }

    pub fn draw_with(&self, renderer: &mut Renderer, request: &Request) -> Frame {
        renderer.load(&self.level()).unwrap();
        renderer.draw(request).unwrap_or_else(|error| panic!("{error}"))
    }
}

pub fn geometry(positions: Vec<[f32; 3]>, indices: Vec<u32>) -> Geometry {
    Geometry { positions, lods: vec![Lod { error: 0.0, indices }], ..Geometry::default() }
}

/// From -1 to 1, facing +Z, with the image upright.
pub fn square() -> Geometry {
    let corners = vec![[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]];
    let uvs = [vec![[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]], Vec::new()];
    Geometry { normals: vec![[0.0, 0.0, 1.0]; 4], uvs, ..geometry(corners, vec![0, 1, 2, 0, 2, 3]) }
}

/// With no normals, so it is shaded flat.
pub fn cube(half: f32) -> Geometry {
    let corners = (0..8).map(|bits| [1, 2, 4].map(|bit| if bits & bit == 0 { -half } else { half }));
    let faces = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
    geometry(corners.collect(), faces.into_iter().flat_map(|[a, b, c, d]| [a, b, c, a, c, d]).collect())
}

/// Eight metres across, twelve pixels a metre.
fn parallel(position: [f32; 3]) -> Request {
    let projection = Projection::Orthographic { half_width: 4.0, half_height: 4.0 };
    let viewpoint = Viewpoint { projection, ..Viewpoint::looking_at(position, [0.0; 3], 1.0) };
    Request { size: SIZE, camera: render::Camera::At(viewpoint), ..Request::default() }
}

/// +X is to the right and +Y is up.
pub fn from_front() -> Request {
    parallel([0.0, 0.0, 20.0])
}

/// +X is to the right and -Z is up.
pub fn from_above() -> Request {
    parallel([0.0, 20.0, 0.0])
}

/// The pixel this many metres right of and above the middle of those two views.
pub fn pixel_at(right: f32, up: f32) -> [u32; 2] {
    [48.0 + right * 12.0, 48.0 - up * 12.0].map(|side| side as u32)
}

pub fn color_at(picture: &Picture, right: f32, up: f32) -> [u8; 3] {
    let [x, y] = pixel_at(right, up);
    let [red, green, blue, _] = picture.pixel(x, y);
    [red, green, blue]
}

#[track_caller]
pub fn assert_near(color: [u8; 3], expected: [u8; 3]) {
    assert!(color.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 3), "{color:?} is not {expected:?}");
}

/// How many pixels differ by more than `tolerance` in a channel.
pub fn differing(a: &Picture, b: &Picture, tolerance: u8) -> usize {
    let pixels = a.rgba.chunks(4).zip(b.rgba.chunks(4));
    pixels.filter(|(a, b)| a.iter().zip(*b).any(|(a, b)| a.abs_diff(*b) > tolerance)).count()
}

/// A floor with `count` props in every kind of material, some mirrored and some in the same place.
pub fn yard(random: &mut fastrand::Rng, count: usize) -> (Builder, Vec<Id>, Vec<Id>) {
    let mut level = Builder::new();
    level.floor();
    let holes = level.texture(true, &[[255; 4], [0; 4], [0; 4], [255, 200, 0, 255]]);
    let stripes = level.texture(true, &[[255; 4], [255; 4], [0, 0, 255, 255], [0, 0, 255, 255]]);
    let sources = [
        TestMaterial::matte(RED),
        TestMaterial::matte(GREEN).with("roughness", &[0.3]),
        TestMaterial::unlit(BLUE),
        TestMaterial::matte([1.0, 1.0, 0.0, 0.6]).blended(),
        TestMaterial::matte(WHITE).texture("base_color_texture", stripes),
        TestMaterial { double_sided: true, ..TestMaterial::matte(WHITE) }
            .texture("base_color_texture", holes)
            .masked(0.5),
    ];
    let materials: Vec<Id> = sources.into_iter().map(|source| level.material(source)).collect();
    let card = Geometry {
        positions: square().positions.iter().map(|point| point.map(|side| side * 0.2)).collect(),
        ..square()
    };
    let meshes = [level.mesh(&cube(0.15)), level.mesh(&card)];
    let props = (0..count).map(|_| {
        let node =
            level.place(meshes[random.usize(..2)], materials[random.usize(..materials.len())], spot(random));
        node.transform.scale[0] = if random.u8(..4) == 0 { -1.0 } else { 1.0 };
        node.id
    });
    let props = props.collect();
    (level, props, materials)
}

/// On a coarse grid, so that surfaces often coincide.
pub fn spot(random: &mut fastrand::Rng) -> [f32; 3] {
    [random.i8(-6..=6), random.i8(1..=2), random.i8(-6..=6)].map(|steps| f32::from(steps) * 0.5)
}
