// Smooth noise from 0 to 1, with features about one unit across.

// Whole-number hashing gives the same picture on every GPU, which a hash built on `sin` does not.
fn corner(cell: vec2i) -> f32 {
    var bits = bitcast<u32>(cell.x) * 0x9e3779b1u + bitcast<u32>(cell.y) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 15u)) * 0x2c1b3c6du;
    return f32((bits ^ (bits >> 13u)) & 0xffffu) / 65535.0;
}

fn value(at: vec2f) -> f32 {
    let cell = vec2i(floor(at));
    let blend = smoothstep(vec2f(0.0), vec2f(1.0), fract(at));
    let near = mix(corner(cell), corner(cell + vec2i(1, 0)), blend.x);
    let far = mix(corner(cell + vec2i(0, 1)), corner(cell + vec2i(1, 1)), blend.x);
    return mix(near, far, blend.y);
}
