// Stands in for the engine's `shadows.wesl` in the viewport, which has one map for the sun and none for other
// lights. The lighting's `sun_x`, `sun_y` and `sun_z` lead to that map's clip space, whose depth is not reversed.
import setdress::lighting::{Light, lighting};

@group(1) @binding(1) var shadow_map: texture_depth_2d;
@group(1) @binding(2) var shadow_sampler: sampler_comparison;

fn sun_visibility(position: vec3f, normal: vec3f) -> f32 {
    let lifted = vec4f(position + (normal * 1.5 + lighting.sun_direction.xyz) * lighting.cascades[0].w, 1.0);
    let clip = vec3f(dot(lighting.sun_x, lifted), dot(lighting.sun_y, lifted), dot(lighting.sun_z, lifted));
    let visible = textureSampleCompareLevel(shadow_map, shadow_sampler, clip.xy * 0.5 + 0.5, clip.z * 0.5 + 0.5);
    return select(1.0, visible, max(abs(clip.x), max(abs(clip.y), clip.z)) < 1.0);
}

fn local_visibility(light: Light, offset: vec3f, normal: vec3f) -> f32 {
    return 1.0;
}
