// The passes of the browser's viewport, around the engine's own. They take three.js's attributes and its clip
// space, and write sRGB whose alpha is not premultiplied.
import setdress::frame::view;
import setdress::lighting::{local_light, sun_and_sky};
import setdress::passes::{Attributes, Instance, Varyings, fragment_of, pixel, surface_of, towards_eye, varyings, world_position};
import setdress::surface::{Fragment, Surface, mapped_normal, unit};

struct Inputs {
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) uv0: vec2f,
    @location(3) uv1: vec2f,
    @location(4) color: vec4f,
    // The rest come with each instance: first the rows of its world matrix.
    @location(5) x: vec4f,
    @location(6) y: vec4f,
    @location(7) z: vec4f,
    @location(8) outline_color: vec4f,
    // The first row of the material's block, and 1 for points and lines with no normals.
    @location(9) block_and_unlit: vec2f,
    // How many sets of normals, UVs and colours the mesh has. WebGL leaves the others as another draw had them.
    @location(10) sets: vec3f,
}

// One layer of one patch of terrain.
struct Layer {
    // Scales and shifts local X and Z to the layer's texture.
    place: vec4f,
    normal_matrix: mat3x3f,
    // Metres across one repeat of the material.
    tiling: f32,
}

@group(3) @binding(0) var<uniform> layer: Layer;
// The normal's X and Z in the terrain's space, and how much the layer hides those below it.
@group(3) @binding(1) var layer_texture: texture_2d<f32>;
@group(3) @binding(2) var layer_sampler: sampler;

fn instance_of(in: Inputs) -> Instance {
    return Instance(in.x, in.y, in.z, vec2u(u32(in.block_and_unlit.x), 0u), 0.0);
}

@vertex
fn surface_vertex(in: Inputs) -> Varyings {
    var attributes: Attributes;
    attributes.normal = vec4f(select(vec3f(0.0), in.normal, in.sets.x > 0.5), in.block_and_unlit.y);
    attributes.color = select(vec4f(1.0), in.color, in.sets.z > 0.5);
    @if(UVS) {
        attributes.uv = vec4f(select(vec2f(0.0), in.uv0, in.sets.y > 0.5), select(vec2f(0.0), in.uv1, in.sets.y > 1.5));
    }
    @if(TERRAIN_LAYER) {
        // A terrain has no colours, so their place carries where the layer's texture is read.
        attributes.color = vec4f(in.position.xz * layer.place.xy + layer.place.zw, 0.0, 0.0);
    }
    @if(TERRAIN_LAYER && UVS) {
        attributes.uv = in.position.xzxz / layer.tiling;
    }
    return varyings(in.position, attributes, instance_of(in));
}

fn viewport_fragment(in: Varyings, front: bool) -> Fragment {
    var out = fragment_of(in, front);
    @if(TERRAIN_LAYER) {
        let lean = textureSample(layer_texture, layer_sampler, in.color.xy).xy * (255.0 / 127.0) - 1.0;
        out.normal = unit(layer.normal_matrix * vec3f(lean.x, sqrt(saturate(1.0 - dot(lean, lean))), lean.y));
        out.color = vec4f(1.0);
    }
    @if(TANGENTS && NORMAL_TEXTURE) {
        // A cook would give this mesh tangents. Here they come from how its UVs run.
        let along = mapped_normal(out, out.uv0, vec4f(1.0, 0.5, 0.0, 0.0), 1.0) * out.side;
        let up = mapped_normal(out, out.uv0, vec4f(0.5, 1.0, 0.0, 0.0), 1.0);
        out.tangent = vec4f(along, select(1.0, -1.0, dot(cross(out.normal, along), up) < 0.0));
    }
    return out;
}

fn encoded(linear: vec3f) -> vec3f {
    let color = saturate(linear);
    return select(1.055 * pow(color, vec3f(1.0 / 2.4)) - 0.055, 12.92 * color, color < vec3f(0.0031308));
}

fn viewport_pixel(in: Varyings, shaded: Surface, reflected: vec3f) -> vec4f {
    var shown = shaded;
    @if(TERRAIN_LAYER) {
        shown.color.a = textureSample(layer_texture, layer_sampler, in.color.xy).z;
    }
    let premultiplied = pixel(in, shown, reflected);
    return vec4f(encoded(premultiplied.rgb / max(premultiplied.a, 1e-6)), premultiplied.a);
}

@fragment
fn forward_fragment(in: Varyings, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    let fragment = viewport_fragment(in, front);
    let shaded = surface_of(fragment);
    var reflected = vec3f(0.0);
    @if(!UNLIT) {
        let eye = towards_eye(fragment.position);
        reflected = sun_and_sky(fragment, shaded, eye) + local_light(fragment, shaded, eye, in.clip.xy);
    }
    return viewport_pixel(in, shaded, reflected);
}

@fragment
fn sunlit_fragment(in: Varyings, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    let fragment = viewport_fragment(in, front);
    let shaded = surface_of(fragment);
    var reflected = vec3f(0.0);
    @if(!UNLIT) {
        reflected = sun_and_sky(fragment, shaded, towards_eye(fragment.position));
    }
    return viewport_pixel(in, shaded, reflected);
}

@fragment
fn shadow_fragment(in: Varyings, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    @if(ALPHA_MASK || ALPHA_BLEND) let shaded = surface_of(viewport_fragment(in, front));
    @if(ALPHA_BLEND) if shaded.color.a <= 0.5 {
        discard;
    }
    return vec4f(0.0);
}

struct Outline {
    @builtin(position) clip: vec4f,
    @location(0) color: vec4f,
}

@vertex
fn outline_vertex(in: Inputs) -> Outline {
    return Outline(view.clip_from_world * vec4f(world_position(in.position, instance_of(in)), 1.0), in.outline_color);
}

@fragment
fn outline_fragment(in: Outline) -> @location(0) vec4f {
    return vec4f(encoded(in.color.rgb), 1.0);
}
