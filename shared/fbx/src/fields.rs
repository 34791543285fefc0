//! The fields that a file has a say in. The rest stay as they are when an export comes back in one of these formats.

use setdress_model::Field;
use setdress_model::field::*;

/// What a material library decides.
pub static SURFACE: &[Field] = &[
    BASE_COLOR,
    BASE_COLOR_TEXTURE,
    BASE_COLOR_UV,
    ALPHA_MODE,
    METALLIC,
    ROUGHNESS,
    METALLIC_ROUGHNESS_TEXTURE,
    METALLIC_ROUGHNESS_UV,
    EMISSIVE,
    EMISSIVE_STRENGTH,
    EMISSIVE_TEXTURE,
    EMISSIVE_UV,
    NORMAL_SCALE,
    NORMAL_TEXTURE,
    NORMAL_UV,
];

pub fn obj_can_hold(field: &Field) -> bool {
    static FIELDS: &[Field] =
        &[NAME, PARENT, TRANSLATION, ROTATION, SCALE, MESH, GEOMETRY, MATERIALS, IMAGE, WRAP_U, WRAP_V];
    [FIELDS, SURFACE, &[COLLIDER, COLLIDER_MESH]].iter().any(|fields| fields.contains(&field.whole()))
}

pub fn fbx_can_hold(field: &Field) -> bool {
    static FIELDS: [&[Field]; 5] = [
        &[EXTRAS, VISIBLE, LIGHT, CAMERA, SKIN, WEIGHTS],
        &[OCCLUSION_TEXTURE, OCCLUSION_UV, DOUBLE_SIDED, UNLIT],
        &[LIGHT_TYPE, COLOR, INTENSITY, INNER_CONE, OUTER_CONE],
        &[PROJECTION, FIELD_OF_VIEW, ASPECT_RATIO, NEAR, FAR, HALF_SIZE],
        &[JOINTS, INVERSE_BIND_MATRICES, CURVES, CHANNELS],
    ];
    obj_can_hold(field) || FIELDS.iter().any(|fields| fields.contains(&field.whole()))
}
