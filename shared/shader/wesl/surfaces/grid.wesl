// A colour with lines over it, `spacing` apart in the world. They lie in the plane that the surface most nearly faces.
fn with_grid(fragment: Fragment, color: vec4f, spacing: f32) -> vec4f {
    // The share of a cell that a line takes.
    const WIDTH = 0.02;
    let place = fragment.position / spacing;
    let footprint = fwidth(place);
    // The margins keep a face at 45 degrees from flickering between two planes.
    let facing = abs(fragment.normal);
    let is_floor = facing.y >= 0.99 * max(facing.x, facing.z);
    let faces_x = facing.x > 1.01 * facing.z;
    let at = select(select(place.xy, place.zy, faces_x), place.xz, is_floor);
    let pixel = max(select(select(footprint.xy, footprint.zy, faces_x), footprint.xz, is_floor), vec2f(1e-6));

    // A line that is thinner than a pixel is drawn wider and fainter, and far ones fade to their average.
    let width = clamp(pixel, vec2f(WIDTH), vec2f(0.5));
    let away = abs(fract(at + 0.5) - 0.5);
    let sharp = saturate((0.5 * width - away) / pixel + 0.5) * saturate(2.0 * WIDTH / width);
    let lines = mix(sharp, vec2f(2.0 * WIDTH), saturate(2.0 * pixel - 0.5));
    let ink = select(color.rgb + 0.1, color.rgb * 0.4, color.r + color.g + color.b > 0.15);
    return vec4f(mix(color.rgb, ink, max(lines.x, lines.y)), color.a);
}
