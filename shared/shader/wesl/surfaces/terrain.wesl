// Up to three layers of a terrain, each a metallic-roughness material. The vertex colour holds their weights.
import setdress::surface::{Fragment, Surface, mapped_normal, plain_surface, unit};
import setdress::textures;

// A layer's `finish` is its metallic, roughness, normal scale and occlusion strength. Occlusion is the red of
// its metallic-roughness texture.
struct Properties {
    first_color: vec3f,
    first_emission: vec3f,
    first_finish: vec4f,
    second_color: vec3f,
    second_emission: vec3f,
    second_finish: vec4f,
    third_color: vec3f,
    third_emission: vec3f,
    third_finish: vec4f,
}

struct Textures {
    first_albedo: Color,
    first_data: Data,
    first_normals: Normal,
    second_albedo: Color,
    second_data: Data,
    second_normals: Normal,
    third_albedo: Color,
    third_data: Data,
    third_normals: Normal,
}

fn finished(finish: vec4f, texel: vec4f) -> vec3f {
    return vec3f(finish.x * texel.b, finish.y * texel.g, mix(1.0, texel.r, finish.w));
}

fn surface(fragment: Fragment, material: Properties) -> Surface {
    let weights = fragment.color.rgb / max(dot(fragment.color.rgb, vec3f(1.0)), 1e-6);
    let colors = mat3x3f(
        material.first_color * textures::first_albedo(fragment).rgb,
        material.second_color * textures::second_albedo(fragment).rgb,
        material.third_color * textures::third_albedo(fragment).rgb,
    );
    let finishes = mat3x3f(
        finished(material.first_finish, textures::first_data(fragment)),
        finished(material.second_finish, textures::second_data(fragment)),
        finished(material.third_finish, textures::third_data(fragment)),
    );
    var normals = mat3x3f(fragment.normal, fragment.normal, fragment.normal);
    @if(FIRST_NORMALS) {
        let uv = textures::first_normals_uv(fragment);
        normals[0] = mapped_normal(fragment, uv, textures::first_normals_at(fragment, uv), material.first_finish.z);
    }
    @if(SECOND_NORMALS) {
        let uv = textures::second_normals_uv(fragment);
        normals[1] = mapped_normal(fragment, uv, textures::second_normals_at(fragment, uv), material.second_finish.z);
    }
    @if(THIRD_NORMALS) {
        let uv = textures::third_normals_uv(fragment);
        normals[2] = mapped_normal(fragment, uv, textures::third_normals_at(fragment, uv), material.third_finish.z);
    }
    let finish = finishes * weights;
    var out = plain_surface(fragment);
    out.color = vec4f(colors * weights, 1.0);
    out.normal = unit(normals * weights);
    out.emission = mat3x3f(material.first_emission, material.second_emission, material.third_emission) * weights;
    out.metallic = finish.x;
    out.roughness = finish.y;
    out.occlusion = finish.z;
    return out;
}
