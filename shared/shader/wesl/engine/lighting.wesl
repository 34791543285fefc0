// Bind group 1, and the light that a surface reflects.
import setdress::shadows::{local_visibility, sun_visibility};
import setdress::surface::{Fragment, Surface, unit};

struct Lighting {
    // Towards the sun.
    sun_direction: vec4f,
    sun_color: vec4f,
    // Ambient radiance from straight above; w is the exposure.
    sky: vec4f,
    // Ambient radiance from straight below.
    ground: vec4f,
    // World space to metres across the sun's view (x, y) and to its reversed depth (z).
    sun_x: vec4f,
    sun_y: vec4f,
    sun_z: vec4f,
    // Widest first. x scales and yz shifts metres to clip space; w is a texel's width in metres.
    cascades: array<vec4f, 3>,
    // One over a shadow layer's width in texels, and the local tiles along that width; then one
    // over a screen tile's width in pixels, and the screen tiles in a row.
    grids: vec4f,
}

struct Light {
    // w is one over the range squared. A directional light has a range of zero here.
    position: vec4f,
    // w is 1 for a light with a position and 0 for a directional one.
    color: vec4f,
    // Where it shines; w scales the cone.
    direction: vec4f,
    // The cone's offset; the first shadow tile, or -1; the tangent of half a tile's field of view;
    // and 1 if there are six tiles, one for each face of a cube.
    cone_and_shadow: vec4f,
}

@group(1) @binding(0) var<uniform> lighting: Lighting;
@group(1) @binding(3) var<uniform> lights: array<Light, 256>;
// A row for each screen tile: a count, then that many indices into `lights`.
@group(1) @binding(4) var light_lists: texture_2d<u32>;

const PI = 3.14159265;

fn diffuse_color(shaded: Surface) -> vec3f {
    return shaded.color.rgb * (1.0 - saturate(shaded.metallic));
}

fn specular_color(shaded: Surface) -> vec3f {
    return mix(vec3f(0.04), shaded.color.rgb, saturate(shaded.metallic));
}

// Lambert plus GGX with height-correlated Smith visibility, times the cosine.
fn reflectance(shaded: Surface, eye: vec3f, light: vec3f) -> vec3f {
    let halfway = unit(eye + light);
    let facing_light = saturate(dot(shaded.normal, light));
    let facing_eye = max(abs(dot(shaded.normal, eye)), 1e-4);
    let facing_halfway = saturate(dot(shaded.normal, halfway));
    let roughness = clamp(shaded.roughness, 0.06, 1.0);
    let alpha2 = roughness * roughness * roughness * roughness;

    let lobe = facing_halfway * facing_halfway * (alpha2 - 1.0) + 1.0;
    let masking = facing_light * sqrt(facing_eye * facing_eye * (1.0 - alpha2) + alpha2)
        + facing_eye * sqrt(facing_light * facing_light * (1.0 - alpha2) + alpha2);
    let specular = 0.5 * alpha2 / max(lobe * lobe * masking, 1e-15);
    let grazing = 1.0 - saturate(dot(eye, halfway));
    let schlick = grazing * grazing * grazing * grazing * grazing;
    let fresnel = mix(specular_color(shaded), vec3f(1.0), schlick);
    return (diffuse_color(shaded) * (0.96 - 0.96 * schlick) + fresnel * specular) * (facing_light / PI);
}

// A sky that fades into the ground, whose horizon blurs in a rough reflection. The split-sum
// terms are Karis's fit in "Physically Based Shading on Mobile".
fn ambient(shaded: Surface, eye: vec3f) -> vec3f {
    let roughness = saturate(shaded.roughness);
    let facing_eye = saturate(dot(shaded.normal, eye));
    let fit = roughness * vec4f(-1.0, -0.0275, -0.572, 0.022) + vec4f(1.0, 0.0425, 1.04, -0.04);
    let grazing = min(fit.x * fit.x, exp2(-9.28 * facing_eye)) * fit.x + fit.y;
    let split = vec2f(-1.04, 1.04) * grazing + fit.zw;
    let specular = specular_color(shaded) * split.x + split.y;

    let mirrored = 2.0 * facing_eye * shaded.normal.y - eye.y;
    let horizon = saturate(0.5 + 0.5 * mirrored / (0.08 + 0.92 * roughness));
    let reflected = mix(lighting.ground.rgb, lighting.sky.rgb, horizon);
    let gathered = mix(lighting.ground.rgb, lighting.sky.rgb, 0.5 + 0.5 * shaded.normal.y);
    return (diffuse_color(shaded) * gathered * (1.0 - specular) + specular * reflected) * shaded.occlusion;
}

fn sun_and_sky(fragment: Fragment, shaded: Surface, eye: vec3f) -> vec3f {
    let sun = lighting.sun_color.rgb * sun_visibility(fragment.position + fragment.normal * fragment.sag, fragment.normal);
    return sun * reflectance(shaded, eye, lighting.sun_direction.xyz) + ambient(shaded, eye);
}

// Every light but the sun, with the falloff and the cone of KHR_lights_punctual.
fn local_light(fragment: Fragment, shaded: Surface, eye: vec3f, pixel: vec2f) -> vec3f {
    let tile = floor(pixel * lighting.grids.z);
    let row = i32(tile.y * lighting.grids.w + tile.x);
    let count = i32(textureLoad(light_lists, vec2i(0, row), 0).x);
    var sum = vec3f(0.0);
    for (var entry = 1; entry <= count; entry++) {
        let light = lights[textureLoad(light_lists, vec2i(entry, row), 0).x];
        let offset = select(-light.direction.xyz, light.position.xyz - fragment.position, light.color.w > 0.5);
        let distance2 = max(dot(offset, offset), 1e-4);
        let towards = offset * inverseSqrt(distance2);
        let reach = distance2 * light.position.w;
        let cone = saturate(-dot(light.direction.xyz, towards) * light.direction.w + light.cone_and_shadow.x);
        let arriving = saturate(1.0 - reach * reach) * cone * cone / distance2;
        let visible = local_visibility(light, fragment.normal * fragment.sag - offset, fragment.normal);
        sum += light.color.rgb * (arriving * visible) * reflectance(shaded, eye, towards);
    }
    return sum;
}

// Exposure, then the shoulder of the Khronos PBR Neutral curve, which keeps hues as they were
// authored. Its toe assumes a white studio all round, and under a sky it would crush the shadows.
fn display(reflected: vec3f, emission: vec3f) -> vec3f {
    let color = min((reflected + emission) * lighting.sky.w, vec3f(6e4));
    let peak = max(max(color.r, max(color.g, color.b)), 0.76);
    let compressed = 1.0 - 0.0576 / (peak - 0.52);
    let whiten = 1.0 - 1.0 / (0.15 * (peak - compressed) + 1.0);
    return mix(color * (compressed / peak), vec3f(compressed), whiten);
}
