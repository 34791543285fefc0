// The entry points of every pass, wrapped around one surface shader and one material block.
import setdress::author::surface;
import setdress::block::{alpha_cutoff, properties};
import setdress::frame::view;
import setdress::lighting::{display, local_light, sun_and_sky};
import setdress::surface::{Fragment, Surface, unit};

struct Instance {
    // The rows of the object's 3x4 world matrix.
    @location(8) x: vec4f,
    @location(9) y: vec4f,
    @location(10) z: vec4f,
    // The first row of the material's block, and the number that picking writes.
    @location(11) block_and_id: vec2u,
    // How far, in metres, the level of detail that is drawn may lie under the one that casts its shadow.
    @location(12) sag: f32,
}

struct Attributes {
    // Zero where the mesh has none; w is 1 on points and lines that have none, which are unlit.
    @location(1) normal: vec4f,
    @if(TANGENTS) @location(2) tangent: vec4f,
    @if(UVS) @location(3) uv: vec4f,
    @location(4) color: vec4f,
}

struct Varyings {
    @builtin(position) clip: vec4f,
    // w is the instance's sag.
    @location(0) position: vec4f,
    @location(1) normal: vec4f,
    @location(2) color: vec4f,
    @location(3) @interpolate(flat, either) block_and_id: vec2u,
    @if(UVS) @location(4) uv: vec4f,
    @if(TANGENTS) @location(5) tangent: vec4f,
}

fn world_position(position: vec3f, instance: Instance) -> vec3f {
    let local = vec4f(position, 1.0);
    let world = vec3f(dot(instance.x, local), dot(instance.y, local), dot(instance.z, local));
    @if(DISPLACE) {
        // Culling trusts the declared reach, so no vertex may go further.
        let offset = setdress::author::displace(world, position, properties(instance.block_and_id.x));
        return world + offset * min(1.0, setdress::block::reach / max(length(offset), 1e-20));
    } @else {
        return world;
    }
}

fn varyings(position: vec3f, attributes: Attributes, instance: Instance) -> Varyings {
    let x = instance.x.xyz;
    let y = instance.y.xyz;
    let z = instance.z.xyz;
    // The cofactors carry normals through any scale, and their determinant tells a mirror.
    let cofactors = mat3x3f(cross(y, z), cross(z, x), cross(x, y));
    let handedness = select(1.0, -1.0, dot(x, cofactors[0]) < 0.0);

    var out: Varyings;
    out.position = vec4f(world_position(position, instance), instance.sag);
    out.clip = view.clip_from_world * vec4f(out.position.xyz, 1.0);
    out.normal = vec4f(unit(attributes.normal.xyz * cofactors) * handedness, attributes.normal.w);
    out.color = attributes.color;
    out.block_and_id = instance.block_and_id;
    @if(UVS) {
        out.uv = attributes.uv;
    }
    @if(TANGENTS) {
        out.tangent = vec4f(unit(attributes.tangent.xyz * mat3x3f(x, y, z)), attributes.tangent.w * handedness);
    }
    return out;
}

// A caster between the light and its near plane is flattened onto that plane instead of clipped.
// Depth is reversed, so the near plane is at z = w.
fn clamped_to_near_plane(clip: vec4f) -> vec4f {
    return vec4f(clip.xy, select(min(clip.z, clip.w), clip.z, view.eye.w > 0.5), clip.w);
}

fn towards_eye(position: vec3f) -> vec3f {
    return unit(view.eye.xyz - position * view.eye.w);
}

fn fragment_of(in: Varyings, front: bool) -> Fragment {
    let face = cross(dpdx(in.position.xyz), dpdy(in.position.xyz));
    let face_seen = face * sign(dot(face, view.eye.xyz - in.position.xyz * view.eye.w));
    var out: Fragment;
    out.side = select(-1.0, 1.0, front);
    out.position = in.position.xyz;
    out.sag = in.position.w;
    out.normal = unit(select(face_seen, in.normal.xyz * out.side, dot(in.normal.xyz, in.normal.xyz) > 1e-8));
    out.color = in.color;
    out.block = in.block_and_id.x;
    @if(UVS) {
        out.uv0 = in.uv.xy;
        out.uv1 = in.uv.zw;
    }
    @if(TANGENTS) {
        out.tangent = in.tangent;
    }
    return out;
}

fn surface_of(fragment: Fragment) -> Surface {
    let out = surface(fragment, properties(fragment.block));
    @if(ALPHA_MASK) if out.color.a < alpha_cutoff(fragment.block) {
        discard;
    }
    return out;
}

// The pixel, with its alpha premultiplied.
fn pixel(in: Varyings, shaded: Surface, reflected: vec3f) -> vec4f {
    var color = shaded.color.rgb + shaded.emission;
    @if(!UNLIT) {
        color = select(display(reflected, shaded.emission), color, in.normal.w > 0.5);
    }
    var alpha = 1.0;
    @if(ALPHA_BLEND) {
        alpha = saturate(shaded.color.a);
    }
    return vec4f(color * alpha, alpha);
}

@vertex
fn surface_vertex(@location(0) position: vec3f, attributes: Attributes, instance: Instance) -> Varyings {
    return varyings(position, attributes, instance);
}

@fragment
fn forward_fragment(in: Varyings, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    let fragment = fragment_of(in, front);
    let shaded = surface_of(fragment);
    var reflected = vec3f(0.0);
    @if(!UNLIT) {
        let eye = towards_eye(fragment.position);
        reflected = sun_and_sky(fragment, shaded, eye) + local_light(fragment, shaded, eye, in.clip.xy);
    }
    return pixel(in, shaded, reflected);
}

// The forward pass of a level with one sun and no other light. A software rasteriser runs the
// body of a loop at least once, so leaving the loop out is far cheaper than an empty list.
@if(!UNLIT)
@fragment
fn sunlit_fragment(in: Varyings, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    let fragment = fragment_of(in, front);
    let shaded = surface_of(fragment);
    return pixel(in, shaded, sun_and_sky(fragment, shaded, towards_eye(fragment.position)));
}

@if(!ALPHA_MASK && !ALPHA_BLEND)
@vertex
fn shadow_vertex(@location(0) position: vec3f, instance: Instance) -> @builtin(position) vec4f {
    return clamped_to_near_plane(view.clip_from_world * vec4f(world_position(position, instance), 1.0));
}

@if(ALPHA_MASK || ALPHA_BLEND)
@vertex
fn shadow_vertex(@location(0) position: vec3f, attributes: Attributes, instance: Instance) -> Varyings {
    var out = varyings(position, attributes, instance);
    out.clip = clamped_to_near_plane(out.clip);
    return out;
}

// A blended surface casts where it is more than half opaque: leaves do, and glass does not.
@if(ALPHA_MASK || ALPHA_BLEND)
@fragment
fn shadow_fragment(in: Varyings, @builtin(front_facing) front: bool) {
    let shaded = surface_of(fragment_of(in, front));
    @if(ALPHA_BLEND) if shaded.color.a <= 0.5 {
        discard;
    }
}

@fragment
fn picking_fragment(in: Varyings, @builtin(front_facing) front: bool) -> @location(0) u32 {
    @if(ALPHA_MASK || ALPHA_BLEND) let shaded = surface_of(fragment_of(in, front));
    @if(ALPHA_BLEND) if shaded.color.a < 0.02 {
        discard;
    }
    return in.block_and_id.y;
}
