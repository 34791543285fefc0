//! How the level's fields and values are spelled in glTF. Import and export read the same tables.

use setdress_model::{Field, field};
use setdress_world::{COLLIDER_FIELDS, SHAPE_FIELDS};

use crate::file::document::{Material, TextureInfo, Uint};

/// Whether a glTF file can hold the field. An export lists the others as lost, and a re-import leaves
/// them alone, so a field that the schema gains is safe until it is added here.
pub fn is_expressed(field: &Field) -> bool {
    use field::*;
    static FIELDS: &[Field] = &[
        NAME,
        EXTRAS,
        GLTF,
        GLTF_LINKS,
        GLTF_BLOBS,
        PARENT,
        TRANSLATION,
        ROTATION,
        SCALE,
        MESH,
        LIGHT,
        CAMERA,
        VISIBLE,
        EDITOR_ONLY,
        COMPONENTS,
        MATERIALS,
        SKIN,
        WEIGHTS,
        GEOMETRY,
        BASE_COLOR,
        METALLIC,
        ROUGHNESS,
        EMISSIVE,
        EMISSIVE_STRENGTH,
        ALPHA_MODE,
        ALPHA_CUTOFF,
        DOUBLE_SIDED,
        UNLIT,
        NORMAL_SCALE,
        OCCLUSION_STRENGTH,
        IMAGE,
        WRAP_U,
        WRAP_V,
        MAG_FILTER,
        MIN_FILTER,
        LIGHT_TYPE,
        COLOR,
        INTENSITY,
        RANGE,
        INNER_CONE,
        OUTER_CONE,
        PROJECTION,
        FIELD_OF_VIEW,
        ASPECT_RATIO,
        NEAR,
        FAR,
        HALF_SIZE,
        JOINTS,
        INVERSE_BIND_MATRICES,
        SKELETON,
        CURVES,
        CHANNELS,
        MARKER,
        GRID,
    ];
    let field = field.whole();
    [FIELDS, &SHAPE_FIELDS, &COLLIDER_FIELDS].iter().any(|fields| fields.contains(&field))
        || TEXTURE_SLOTS.iter().any(|slot| slot.texture == field || slot.uv == field)
}

/// The fields that a file has in `extras`, with their keys there.
pub static IN_EXTRAS: [(Field, &str); 2] =
    [(field::MARKER, "setdress_marker"), (field::GRID, "setdress_grid")];

pub type Codes = &'static [(usize, &'static str)];

const FILTERS: Codes = &[
    (9728, "nearest"),
    (9729, "linear"),
    (9984, "nearest_mipmap_nearest"),
    (9985, "linear_mipmap_nearest"),
    (9986, "nearest_mipmap_linear"),
    (9987, "linear_mipmap_linear"),
];
const WRAPS: Codes = &[(10497, "repeat"), (33071, "clamp_to_edge"), (33648, "mirrored_repeat")];

/// A sampler's `magFilter`, `minFilter`, `wrapS` and `wrapT`.
pub static SAMPLER_FIELDS: [(Field, Codes); 4] = [
    (field::MAG_FILTER, FILTERS),
    (field::MIN_FILTER, FILTERS),
    (field::WRAP_U, WRAPS),
    (field::WRAP_V, WRAPS),
];

pub fn name_of(codes: Codes, code: Uint) -> Option<&'static str> {
    codes.iter().find(|entry| entry.0 == code.0).map(|entry| entry.1)
}

pub fn code_of(codes: Codes, name: &str) -> Option<Uint> {
    codes.iter().find(|entry| entry.1 == name).map(|entry| Uint(entry.0))
}

/// One of the five textures of a material.
pub struct TextureSlot {
    pub property: &'static str,
    pub texture: Field,
    pub uv: Field,
    pub info: fn(&mut Material) -> &mut Option<TextureInfo>,
}

pub static TEXTURE_SLOTS: [TextureSlot; 5] = [
    TextureSlot {
        property: "baseColorTexture",
        texture: field::BASE_COLOR_TEXTURE,
        uv: field::BASE_COLOR_UV,
        info: |material| &mut material.pbr_metallic_roughness.get_or_insert_default().base_color_texture,
    },
    TextureSlot {
        property: "metallicRoughnessTexture",
        texture: field::METALLIC_ROUGHNESS_TEXTURE,
        uv: field::METALLIC_ROUGHNESS_UV,
        info: |material| {
            &mut material.pbr_metallic_roughness.get_or_insert_default().metallic_roughness_texture
        },
    },
    TextureSlot {
        property: "normalTexture",
        texture: field::NORMAL_TEXTURE,
        uv: field::NORMAL_UV,
        info: |material| &mut material.normal_texture,
    },
    TextureSlot {
        property: "occlusionTexture",
        texture: field::OCCLUSION_TEXTURE,
        uv: field::OCCLUSION_UV,
        info: |material| &mut material.occlusion_texture,
    },
    TextureSlot {
        property: "emissiveTexture",
        texture: field::EMISSIVE_TEXTURE,
        uv: field::EMISSIVE_UV,
        info: |material| &mut material.emissive_texture,
    },
];
