//! The JSON of a glTF 2.0 file, for reading and writing.
//!
//! A property that is not declared here is reported as lost when a file is read.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use setdress_import::{AtPlace, Result, invalid};

use super::container::parse_part;

/// JSON as it was written, so that numbers of any size survive.
pub type Raw = Box<RawValue>;
pub type Extensions = BTreeMap<String, Raw>;

/// An index, count or offset. glTF lets whole numbers be written as `2.0` or `2e3`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Uint(pub usize);

impl<'de> Deserialize<'de> for Uint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Uint;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a whole number from 0 to 2^48")
            }

            fn visit_u64<E: de::Error>(self, value: u64) -> Result<Uint, E> {
                match usize::try_from(value) {
                    Ok(whole) if value <= Uint::MAX => Ok(Uint(whole)),
                    _ => Err(E::invalid_value(de::Unexpected::Unsigned(value), &self)),
                }
            }

            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Uint, E> {
                if value >= 0.0 && value.fract() == 0.0 {
                    return self.visit_u64(value as u64);
                }
                Err(E::invalid_value(de::Unexpected::Float(value), &self))
            }
        }
        deserializer.deserialize_u64(Visitor)
    }
}

impl Uint {
    /// It keeps sums and products with element sizes far from overflow.
    pub const MAX: u64 = 1 << 48;

    /// The entry that this index names in `list`, which the file calls `name`.
    pub fn within<'a, T>(self, list: &'a [T], name: &str) -> Result<&'a T> {
        list.get(self.0)
            .ok_or_else(|| invalid!("there is no {name}[{}]: the file has {}", self.0, list.len()))
    }

    /// As a code of an enumeration. No code is as large as the one that stands in for a huge number.
    pub fn code(self) -> u32 {
        u32::try_from(self.0).unwrap_or(u32::MAX)
    }
}

/// One axis of a translation. A file may have more digits than the level's 32 bits hold.
#[derive(Debug, Clone, Copy)]
pub struct Coordinate(pub f64);

impl<'de> Deserialize<'de> for Coordinate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            value if (value as f32).is_finite() => Ok(Self(value)),
            _ => Err(de::Error::custom("number out of range")),
        }
    }
}

impl Serialize for Coordinate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Further out, the shortest digits of a 32-bit number are millimetres off for a 64-bit reader.
        if self.0.abs() < 8192.0 {
            serializer.serialize_f32(self.0 as f32)
        } else {
            serializer.serialize_f64(self.0)
        }
    }
}

/// Parses the extension `name`, if it is there.
pub fn extension<T: DeserializeOwned>(extensions: &Extensions, name: &str) -> Result<Option<T>> {
    extensions.get(name).map(|raw| parse_part(raw.get()).at(name).at("extensions")).transpose()
}

pub fn to_raw(value: &impl Serialize) -> Raw {
    serde_json::value::to_raw_value(value).expect("glTF objects have only text keys")
}

/// A property that is left out of the file when it is empty.
trait Optional: Default {
    fn is_absent(&self) -> bool;
}

impl<T> Optional for Option<T> {
    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<T> Optional for Vec<T> {
    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

impl<T> Optional for BTreeMap<String, T> {
    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

/// Some exporters write `null` for a property that they have no value for.
fn absent_if_null<'de, D: Deserializer<'de>, T: Optional + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// `"extras": null` is a value like any other.
fn even_if_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Raw>, D::Error> {
    Raw::deserialize(from).map(Some)
}

/// Declares objects as `Name (required properties) { optional properties }`. A trailing `+ extras`
/// adds `extensions` and `extras`.
macro_rules! objects {
    ($($name:ident ($($required:ident: $required_type:ty),*) { $($optional:ident: $optional_type:ty),* $(,)? } $(+ $extras:ident)?;)*) => {$(
        #[derive(Debug, Clone, Default, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $(pub $required: $required_type,)*
            $(
                #[serde(default, deserialize_with = "absent_if_null", skip_serializing_if = "Optional::is_absent")]
                pub $optional: $optional_type,
            )*
            $(
                #[serde(default, deserialize_with = "absent_if_null", skip_serializing_if = "Optional::is_absent")]
                pub extensions: Extensions,
                #[serde(default, deserialize_with = "even_if_null", skip_serializing_if = "Optional::is_absent")]
                pub $extras: Option<Raw>,
            )?
        }
    )*};
}

pub type Name = Option<String>;
pub type Index = Option<Uint>;
pub type AccessorMap = BTreeMap<String, Uint>;

objects! {
    Document (asset: Asset) {
        extensions_used: Vec<String>,
        extensions_required: Vec<String>,
        scene: Index,
        scenes: Vec<Scene>,
        nodes: Vec<Node>,
        cameras: Vec<Camera>,
        meshes: Vec<Mesh>,
        skins: Vec<Skin>,
        animations: Vec<Animation>,
        materials: Vec<Material>,
        textures: Vec<Texture>,
        samplers: Vec<Sampler>,
        images: Vec<Image>,
        accessors: Vec<Accessor>,
        buffer_views: Vec<BufferView>,
        buffers: Vec<Buffer>,
    } + extras;
    Asset (version: String) { min_version: Name, generator: Name, copyright: Name } + extras;

    Scene () { name: Name, nodes: Vec<Uint> } + extras;
    Node () {
        name: Name,
        children: Vec<Uint>,
        matrix: Option<Box<[f64; 16]>>,
        translation: Option<[Coordinate; 3]>,
        rotation: Option<[f32; 4]>,
        scale: Option<[f32; 3]>,
        mesh: Index,
        skin: Index,
        camera: Index,
        weights: Vec<f32>,
    } + extras;
    Camera (r#type: String) { name: Name, perspective: Option<Perspective>, orthographic: Option<Orthographic> } + extras;
    Perspective (yfov: f32, znear: f32) { zfar: Option<f32>, aspect_ratio: Option<f32> };
    Orthographic (xmag: f32, ymag: f32, znear: f32, zfar: f32) {};

    Mesh () { primitives: Vec<Primitive>, name: Name, weights: Vec<f32> } + extras;
    Primitive () { attributes: AccessorMap, indices: Index, material: Index, mode: Index, targets: Vec<AccessorMap> } + extras;
    Skin () { joints: Vec<Uint>, name: Name, inverse_bind_matrices: Index, skeleton: Index } + extras;
    Animation () { channels: Vec<Channel>, samplers: Vec<AnimationSampler>, name: Name } + extras;
    Channel (sampler: Uint, target: ChannelTarget) {} + extras;
    ChannelTarget (path: String) { node: Index } + extras;
    AnimationSampler (input: Uint, output: Uint) { interpolation: Name };

    Material () {
        name: Name,
        pbr_metallic_roughness: Option<MetallicRoughness>,
        normal_texture: Option<TextureInfo>,
        occlusion_texture: Option<TextureInfo>,
        emissive_texture: Option<TextureInfo>,
        emissive_factor: Option<[f32; 3]>,
        alpha_mode: Name,
        alpha_cutoff: Option<f32>,
        double_sided: Option<bool>,
    } + extras;
    MetallicRoughness () {
        base_color_factor: Option<[f32; 4]>,
        base_color_texture: Option<TextureInfo>,
        metallic_factor: Option<f32>,
        roughness_factor: Option<f32>,
        metallic_roughness_texture: Option<TextureInfo>,
    } + extras;
    TextureInfo (index: Uint) { tex_coord: Index, scale: Option<f32>, strength: Option<f32> } + extras;
    Texture () { name: Name, source: Index, sampler: Index } + extras;
    Sampler () { name: Name, mag_filter: Index, min_filter: Index, wrap_s: Index, wrap_t: Index } + extras;
    Image () { name: Name, uri: Name, mime_type: Name, buffer_view: Index } + extras;

    Accessor (component_type: Uint, r#type: String, count: Uint) {
        buffer_view: Index,
        byte_offset: Index,
        normalized: Option<bool>,
        min: Option<Raw>,
        max: Option<Raw>,
        sparse: Option<Box<Sparse>>,
    };
    Sparse (count: Uint, indices: SparseIndices, values: SparseValues) {};
    SparseIndices (buffer_view: Uint, component_type: Uint) { byte_offset: Index };
    SparseValues (buffer_view: Uint) { byte_offset: Index };
    BufferView (buffer: Uint, byte_length: Uint) {
        byte_offset: Index,
        byte_stride: Index,
        target: Index,
        extensions: Extensions,
    };
    Buffer (byte_length: Uint) { uri: Name, extensions: Extensions };

    // Extensions that Setdress interprets.
    Lights () { lights: Vec<Light> };
    Light (r#type: String) {
        name: Name,
        color: Option<[f32; 3]>,
        intensity: Option<f32>,
        range: Option<f32>,
        spot: Option<Spot>,
    } + extras;
    Spot () { inner_cone_angle: Option<f32>, outer_cone_angle: Option<f32> };
    NodeLight (light: Uint) {};
    NodeVisibility () { visible: Option<bool> };
    Instancing (attributes: AccessorMap) {};
    TextureTransform () { offset: Option<[f32; 2]>, rotation: Option<f32>, scale: Option<[f32; 2]>, tex_coord: Index };
    TextureSource (source: Uint) {};
    EmissiveStrength () { emissive_strength: Option<f32> };
    Draco (buffer_view: Uint, attributes: AccessorMap) {};
    Meshopt (buffer: Uint, byte_length: Uint, byte_stride: Uint, count: Uint, mode: String) {
        byte_offset: Index,
        filter: Name,
    };
}

pub const ANIMATION_POINTER: &str = "KHR_animation_pointer";
pub const INTERACTIVITY: &str = "KHR_interactivity";
pub const LIGHTS: &str = "KHR_lights_punctual";
pub const VISIBILITY: &str = "KHR_node_visibility";
pub const INSTANCING: &str = "EXT_mesh_gpu_instancing";
pub const TEXTURE_TRANSFORM: &str = "KHR_texture_transform";
pub const EMISSIVE_STRENGTH: &str = "KHR_materials_emissive_strength";
pub const UNLIT: &str = "KHR_materials_unlit";
pub const QUANTIZATION: &str = "KHR_mesh_quantization";
pub const DRACO: &str = "KHR_draco_mesh_compression";
pub const MESHOPT: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];
