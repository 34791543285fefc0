// KHR_materials_unlit: the colour as authored, with no light and no tone mapping.
import setdress::surface::{Fragment, Surface, plain_surface};
import setdress::textures;

struct Properties {
    @initial(1, 1, 1, 1) @range(0, 1) @color base_color: vec4f,
}

struct Textures {
    base_color_texture: Color,
}

@unlit
fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = material.base_color * fragment.color * textures::base_color_texture(fragment);
    return out;
}
