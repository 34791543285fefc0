// Rippled water for a level surface. A game advances `phase` each frame.
import package::lib::noise;
import setdress::surface::{Fragment, Surface, plain_surface, unit};
import setdress::textures;

struct Properties {
    @initial(0.02, 0.2, 0.3, 1) @color base_color: vec4f,
    @initial(0.1) @range(0, 1) roughness: f32,
    @initial(1.2) @range(0.05, 20) ripple_size: f32,
    @initial(0.35) @range(0, 1) ripple_slope: f32,
    @initial(0.2) @range(0, 1) foam_amount: f32,
    @hidden phase: f32,
}

struct Textures {
    foam: Color,
}

fn height(at: vec2f, phase: f32) -> f32 {
    return 0.65 * noise::value(at + vec2f(phase, 0.0)) + 0.35 * noise::value(at * 2.3 - vec2f(0.0, phase));
}

fn surface(fragment: Fragment, material: Properties) -> Surface {
    let at = fragment.position.xz / material.ripple_size;
    let here = height(at, material.phase);
    let beside = vec2f(height(at + vec2f(0.05, 0.0), material.phase), height(at + vec2f(0.0, 0.05), material.phase));
    let slope = (beside - here) / 0.05 * material.ripple_slope;

    var out = plain_surface(fragment);
    out.color = material.base_color;
    out.roughness = material.roughness;
    out.normal = unit(fragment.normal - vec3f(slope.x, 0.0, slope.y));
    @if(CRESTS) {
        let crest = saturate((here + material.foam_amount - 1.0) * 8.0);
        out.color = mix(out.color, textures::foam_at(fragment, at), crest);
        out.roughness = mix(out.roughness, 0.9, crest);
    }
    return out;
}
