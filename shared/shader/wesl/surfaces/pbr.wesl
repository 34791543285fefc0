// glTF's metallic-roughness material.
import setdress::surface::{Fragment, Surface, mapped_normal, plain_surface};
import setdress::textures;

struct Properties {
    @initial(1, 1, 1, 1) @range(0, 1) @color base_color: vec4f,
    @initial(0, 0, 0) @range(0, 1) @color emissive: vec3f,
    @initial(1) emissive_strength: f32,
    @initial(1) @range(0, 1) metallic: f32,
    @initial(1) @range(0, 1) roughness: f32,
    @initial(1) normal_scale: f32,
    @initial(1) @range(0, 1) occlusion_strength: f32,
}

struct Textures {
    base_color_texture: Color,
    metallic_roughness_texture: Data,
    normal_texture: Normal,
    occlusion_texture: Data,
    emissive_texture: Color,
}

fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = material.base_color * fragment.color * textures::base_color_texture(fragment);
    let metallic_roughness = textures::metallic_roughness_texture(fragment);
    out.metallic = material.metallic * metallic_roughness.b;
    out.roughness = material.roughness * metallic_roughness.g;
    out.emission = material.emissive * material.emissive_strength * textures::emissive_texture(fragment).rgb;
    @if(OCCLUSION_TEXTURE) {
        out.occlusion = mix(1.0, textures::occlusion_texture(fragment).r, material.occlusion_strength);
    }
    @if(NORMAL_TEXTURE) {
        let uv = textures::normal_texture_uv(fragment);
        out.normal = mapped_normal(fragment, uv, textures::normal_texture_at(fragment, uv), material.normal_scale);
    }
    return out;
}
