// How much of a light reaches a point. Depth is reversed: nearer the light is greater.
import setdress::lighting::{Light, lighting};

// A layer for each of the sun's cascades, then layers of tiles for the local lights.
@group(1) @binding(1) var shadow_maps: texture_depth_2d_array;
@group(1) @binding(2) var shadow_sampler: sampler_comparison;

const LOCAL_NEAR_PLANE = 0.1;

// Four bilinear comparisons, which make a tent three texels wide.
fn filtered(uv: vec2f, layer: i32, depth: f32) -> f32 {
    let half_texel = 0.5 * lighting.grids.x;
    return 0.25 * (
        textureSampleCompareLevel(shadow_maps, shadow_sampler, uv + vec2f(-half_texel, -half_texel), layer, depth)
        + textureSampleCompareLevel(shadow_maps, shadow_sampler, uv + vec2f(half_texel, -half_texel), layer, depth)
        + textureSampleCompareLevel(shadow_maps, shadow_sampler, uv + vec2f(-half_texel, half_texel), layer, depth)
        + textureSampleCompareLevel(shadow_maps, shadow_sampler, uv + vec2f(half_texel, half_texel), layer, depth)
    );
}

// The normal bias and the depth bias, in texels: enough to lift the filter clear of a slope.
fn bias(normal: vec3f, towards_light: vec3f) -> vec3f {
    let cosine = dot(normal, towards_light);
    return normal * (0.5 + 1.6 * sqrt(saturate(1.0 - cosine * cosine))) + towards_light * 0.75;
}

fn covers(cascade: vec4f, metres: vec2f) -> bool {
    let clip = abs(metres * cascade.x + cascade.yz);
    return max(clip.x, clip.y) < 0.99;
}

fn sun_visibility(position: vec3f, normal: vec3f) -> f32 {
    let metres = vec2f(dot(lighting.sun_x.xyz, position), dot(lighting.sun_y.xyz, position));
    let in_middle = covers(lighting.cascades[1], metres);
    let in_nearest = covers(lighting.cascades[2], metres);
    let layer = select(select(0, 1, in_middle), 2, in_nearest);
    let cascade = select(select(lighting.cascades[0], lighting.cascades[1], in_middle), lighting.cascades[2], in_nearest);

    let lifted = vec4f(position + bias(normal, lighting.sun_direction.xyz) * cascade.w, 1.0);
    let clip = vec2f(dot(lighting.sun_x, lifted), dot(lighting.sun_y, lifted)) * cascade.x + cascade.yz;
    let visible = filtered(clip * vec2f(0.5, -0.5) + 0.5, layer, saturate(dot(lighting.sun_z, lifted)));
    return select(1.0, visible, covers(cascade, metres));
}

// `offset` leads from the light to the point.
fn local_visibility(light: Light, offset: vec3f, normal: vec3f) -> f32 {
    let tiles = lighting.grids.y;
    let spread = light.cone_and_shadow.z;
    let reach = max(length(offset), 1e-3);
    let texel = 2.0 * spread * reach * tiles * lighting.grids.x;
    let lifted = offset + bias(normal, -offset / reach) * texel;

    // The faces of a cube are +X, -X, +Y, -Y, +Z and -Z.
    let size = abs(lifted);
    let along_x = size.x >= max(size.y, size.z);
    let axis = select(select(vec3f(0.0, 0.0, 1.0), vec3f(0.0, 1.0, 0.0), size.y >= size.z), vec3f(1.0, 0.0, 0.0), along_x);
    let negative = dot(axis, lifted) < 0.0;
    let cube = light.cone_and_shadow.w > 0.5;
    let forward = select(light.direction.xyz, select(axis, -axis, negative), cube);
    let face = select(0.0, dot(axis, vec3f(0.0, 2.0, 4.0)) + select(0.0, 1.0, negative), cube);

    let right = normalize(cross(forward, select(vec3f(1.0, 0.0, 0.0), vec3f(0.0, 1.0, 0.0), abs(forward.y) < 0.9)));
    let depth = max(dot(lifted, forward), 1e-3);
    let clip = vec2f(dot(lifted, right), dot(lifted, cross(right, forward))) / (depth * spread);
    let margin = 2.0 * tiles * lighting.grids.x;
    let within = clamp(clip * vec2f(0.5, -0.5) + 0.5, vec2f(margin), vec2f(1.0 - margin));

    // `tiles` is a power of two, so these divisions are exact.
    let tile = max(light.cone_and_shadow.y, 0.0) + face;
    let row = floor(tile / tiles);
    let layer = floor(row / tiles);
    let uv = (vec2f(tile - row * tiles, row - layer * tiles) + within) / tiles;
    let visible = filtered(uv, i32(layer), LOCAL_NEAR_PLANE / depth);
    return select(1.0, visible, light.cone_and_shadow.y >= 0.0);
}
