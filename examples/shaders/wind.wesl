// Foliage that leans with the wind, more the higher it grows. A game advances `phase` each frame.
import package::lib::noise;
import setdress::surface::{Fragment, Surface, plain_surface};
import setdress::textures;

struct Properties {
    @initial(1, 1, 1, 1) @color base_color: vec4f,
    @initial(0.9) @range(0, 1) roughness: f32,
    @initial(1, 0) direction: vec2f,
    @initial(0.04) @range(0, 1) strength: f32,
    @hidden phase: f32,
}

struct Textures {
    base_color_texture: Color,
}

@reach(1.5)
fn displace(world: vec3f, local: vec3f, material: Properties) -> vec3f {
    let height = max(local.y, 0.0);
    var lean = material.strength * height * height;
    @if(GUSTS) {
        lean *= 2.0 * noise::value(world.xz * 0.2 - material.direction * material.phase);
    }
    return vec3f(material.direction.x, 0.0, material.direction.y) * lean;
}

fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = material.base_color * fragment.color * textures::base_color_texture(fragment);
    out.roughness = material.roughness;
    return out;
}
