// Flat bands of light from a fixed direction, whatever lights the level has.
import setdress::frame::view;
import setdress::surface::{Fragment, Surface, plain_surface, unit};
import setdress::textures;

struct Properties {
    @initial(1, 1, 1, 1) @color base_color: vec4f,
    @initial(0.3, 0.28, 0.45) @color shade: vec3f,
    @initial(0.5, 0.8, 0.3) towards_light: vec3f,
    @initial(3) @range(2, 8) bands: f32,
    @initial(0.25) @range(0, 1) ink_width: f32,
}

struct Textures {
    base_color_texture: Color,
}

@unlit
fn surface(fragment: Fragment, material: Properties) -> Surface {
    let light = 0.5 + 0.5 * dot(fragment.normal, unit(material.towards_light));
    let band = saturate(floor(light * material.bands) / max(material.bands - 1.0, 1.0));
    var tint = mix(material.shade, vec3f(1.0), band);
    @if(INK) {
        let towards_eye = unit(view.eye.xyz - fragment.position * view.eye.w);
        tint *= step(material.ink_width, dot(fragment.normal, towards_eye));
    }
    var out = plain_surface(fragment);
    out.color = material.base_color * fragment.color * textures::base_color_texture(fragment) * vec4f(tint, 1.0);
    return out;
}
