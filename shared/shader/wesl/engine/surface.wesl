// What a surface shader is given and what it gives back. Every vector is in world space.

struct Fragment {
    position: vec3f,
    // Of unit length, on the side that is seen.
    normal: vec3f,
    // Zero where the mesh has none; w is the sign of the bitangent.
    tangent: vec4f,
    uv0: vec2f,
    uv1: vec2f,
    color: vec4f,
    // 1 on a front face and -1 on a back face.
    side: f32,
    // The first row of this material's block.
    block: u32,
    // How far a simplified surface may lie under its own shadow caster, in metres.
    sag: f32,
}

struct Surface {
    // Linear base colour and alpha.
    color: vec4f,
    normal: vec3f,
    metallic: f32,
    emission: vec3f,
    roughness: f32,
    occlusion: f32,
}

// A white, rough dielectric.
fn plain_surface(fragment: Fragment) -> Surface {
    return Surface(vec4f(1.0), fragment.normal, 0.0, vec3f(0.0), 1.0, 1.0);
}

// `normalize`, except that zero stays zero.
fn unit(vector: vec3f) -> vec3f {
    return vector * inverseSqrt(max(dot(vector, vector), 1e-37));
}

// Applies a texel of a tangent-space normal map that was read at `uv`. A mesh without tangents
// gets them from how `uv` runs across the triangle.
fn mapped_normal(fragment: Fragment, uv: vec2f, texel: vec4f, scale: f32) -> vec3f {
    let across = dpdx(fragment.position);
    let down = dpdy(fragment.position);
    let uv_across = dpdx(uv);
    let uv_down = dpdy(uv);
    let orientation = select(1.0, -1.0, uv_across.x * uv_down.y < uv_down.x * uv_across.y);
    let along_u = (across * uv_down.y - down * uv_across.y) * orientation;
    let along_v = (down * uv_across.x - across * uv_down.x) * orientation;

    let front = fragment.normal * fragment.side;
    let given = abs(fragment.tangent.w) > 0.5;
    let direction = select(along_u, fragment.tangent.xyz, given);
    let tangent = unit(direction - front * dot(front, direction));
    let sideways = cross(front, tangent);
    // glTF's v runs down the image, and a normal map's green points up it.
    let is_flipped = select(dot(sideways, along_v) > 0.0, fragment.tangent.w < 0.0, given);
    let bitangent = select(sideways, -sideways, is_flipped);

    // Cooked normal maps keep only x and y.
    let tilt = texel.xy * 2.0 - 1.0;
    let local = vec3f(tilt * scale, sqrt(saturate(1.0 - dot(tilt, tilt))));
    return unit(tangent * local.x + bitangent * local.y + front * local.z) * fragment.side;
}
