// The renderer's own triangle over the whole target, at the far plane. No material uses it.

struct View {
    clip_from_world: mat4x4f,
    eye: vec4f,
    forward: vec4f,
    right: vec4f,
    up: vec4f,
    sky: vec4f,
    ground: vec4f,
}

@group(0) @binding(0) var<uniform> view: View;

struct Varyings {
    @builtin(position) clip: vec4f,
    @location(0) ray: vec3f,
}

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> Varyings {
    let clip = vec2f(f32(corner & 1u), f32(corner >> 1u)) * 4.0 - 1.0;
    return Varyings(vec4f(clip, 0.0, 1.0), view.forward.xyz + view.right.xyz * clip.x + view.up.xyz * clip.y);
}

// Haze at the horizon, which clears to the sky above and darkens towards the ground below.
@fragment
fn backdrop(in: Varyings) -> @location(0) vec4f {
    let height = in.ray.y * inverseSqrt(dot(in.ray, in.ray));
    let haze = view.sky.rgb * 1.3;
    let zenith = haze * haze * 0.8 / max(max(haze.r, max(haze.g, haze.b)), 1e-6);
    let nadir = 0.3 * zenith + 0.1 * view.ground.rgb;
    return vec4f(mix(haze, select(nadir, zenith, height > 0.0), abs(height) * (2.0 - abs(height))), 1.0);
}

@fragment
fn nothing() -> @location(0) vec4f {
    return vec4f(0.0);
}
