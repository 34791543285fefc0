//! The JSON of a glTF 2.0 file, for reading and writing.
//!
//! A property that is not declared here is reported as lost when a file is read.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use setdress_model::JsonCursor;

use super::container::parse_part;
use super::scan::{CamelCase, Scan};
use crate::error::{Place, Result, invalid};

/// JSON as it was written, so that numbers of any size survive.
pub type Raw = Box<RawValue>;
pub type Extensions = BTreeMap<String, Raw>;

/// An index, count or offset. glTF lets whole numbers be written as `2.0` or `2e3`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Whole(pub usize);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Whole;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a whole number from 0 to 2^48")
            }

            fn visit_u64<E: de::Error>(self, value: u64) -> Result<Whole, E> {
                match usize::try_from(value) {
                    Ok(whole) if value <= Whole::MAX => Ok(Whole(whole)),
                    _ => Err(E::invalid_value(de::Unexpected::Unsigned(value), &self)),
                }
            }

            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Whole, E> {
                if value >= 0.0 && value.fract() == 0.0 {
                    return self.visit_u64(value as u64);
                }
                Err(E::invalid_value(de::Unexpected::Float(value), &self))
            }
        }
        deserializer.deserialize_u64(Visitor)
    }
}

impl Whole {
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

        scanned!($name ($($required),*) ($($optional,)* $(extensions, $extras,)?));
    )*};
}

macro_rules! scanned {
    ($name:ident ($($required:ident),*) ($($optional:ident,)*)) => {
        impl Scan for $name {
            fn scan(cursor: &mut JsonCursor) -> Option<Self> {
                scanned!(@ cursor, scan, $($required),*; $($optional),*)
            }

            fn scan_top(cursor: &mut JsonCursor) -> Option<Self> {
                scanned!(@ cursor, scan_top, $($required),*; $($optional),*)
            }
        }
    };
    (@ $cursor:ident, $method:ident, $($required:ident),*; $($optional:ident),*) => {{
        $(let mut $required = None;)*
        $(let mut $optional = None;)*
        $cursor.members(|cursor, key| {
            $(if const { CamelCase::of(stringify!($required)) }.is(&key) {
                return $required.replace(Scan::$method(cursor)?).is_none().then_some(());
            })*
            $(if const { CamelCase::of(stringify!($optional)) }.is(&key) {
                return $optional.replace(Scan::$method(cursor)?).is_none().then_some(());
            })*
            None
        })?;
        Some(Self { $($required: $required?,)* $($optional: $optional.unwrap_or_default(),)* })
    }};
}

pub type Name = Option<String>;
pub type Index = Option<Whole>;
pub type AccessorMap = BTreeMap<String, Whole>;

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

    Scene () { name: Name, nodes: Vec<Whole> } + extras;
    Node () {
        name: Name,
        children: Vec<Whole>,
        matrix: Option<Box<[f64; 16]>>,
        translation: Option<[f32; 3]>,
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

    Mesh (primitives: Vec<Primitive>) { name: Name, weights: Vec<f32> } + extras;
    Primitive (attributes: AccessorMap) { indices: Index, material: Index, mode: Index, targets: Vec<AccessorMap> } + extras;
    Skin (joints: Vec<Whole>) { name: Name, inverse_bind_matrices: Index, skeleton: Index } + extras;
    Animation (channels: Vec<Channel>, samplers: Vec<AnimationSampler>) { name: Name } + extras;
    Channel (sampler: Whole, target: ChannelTarget) {} + extras;
    ChannelTarget (path: String) { node: Index } + extras;
    AnimationSampler (input: Whole, output: Whole) { interpolation: Name };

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
    TextureInfo (index: Whole) { tex_coord: Index, scale: Option<f32>, strength: Option<f32> } + extras;
    Texture () { name: Name, source: Index, sampler: Index } + extras;
    Sampler () { name: Name, mag_filter: Index, min_filter: Index, wrap_s: Index, wrap_t: Index } + extras;
    Image () { name: Name, uri: Name, mime_type: Name, buffer_view: Index } + extras;

    Accessor (component_type: Whole, r#type: String, count: Whole) {
        buffer_view: Index,
        byte_offset: Index,
        normalized: Option<bool>,
        min: Option<Raw>,
        max: Option<Raw>,
        sparse: Option<Box<Sparse>>,
    };
    Sparse (count: Whole, indices: SparseIndices, values: SparseValues) {};
    SparseIndices (buffer_view: Whole, component_type: Whole) { byte_offset: Index };
    SparseValues (buffer_view: Whole) { byte_offset: Index };
    BufferView (buffer: Whole, byte_length: Whole) {
        byte_offset: Index,
        byte_stride: Index,
        target: Index,
        extensions: Extensions,
    };
    Buffer (byte_length: Whole) { uri: Name, extensions: Extensions };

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
    NodeLight (light: Whole) {};
    NodeVisibility () { visible: Option<bool> };
    Instancing (attributes: AccessorMap) {};
    TextureTransform () { offset: Option<[f32; 2]>, rotation: Option<f32>, scale: Option<[f32; 2]>, tex_coord: Index };
    TextureSource (source: Whole) {};
    EmissiveStrength () { emissive_strength: Option<f32> };
    Draco (buffer_view: Whole, attributes: AccessorMap) {};
    Meshopt (buffer: Whole, byte_length: Whole, byte_stride: Whole, count: Whole, mode: String) {
        byte_offset: Index,
        filter: Name,
    };
}

pub const ANIMATION_POINTER: &str = "KHR_animation_pointer";
pub const LIGHTS: &str = "KHR_lights_punctual";
pub const VISIBILITY: &str = "KHR_node_visibility";
pub const INSTANCING: &str = "EXT_mesh_gpu_instancing";
pub const TEXTURE_TRANSFORM: &str = "KHR_texture_transform";
pub const EMISSIVE_STRENGTH: &str = "KHR_materials_emissive_strength";
pub const UNLIT: &str = "KHR_materials_unlit";
pub const QUANTIZATION: &str = "KHR_mesh_quantization";
pub const DRACO: &str = "KHR_draco_mesh_compression";
pub const MESHOPT: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];
