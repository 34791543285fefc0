// Averages the four samples of each pixel. Unlike a render pass's own resolve, it can be scissored.

@group(0) @binding(0) var samples: texture_multisampled_2d<f32>;

@fragment
fn resolve(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let pixel = vec2i(position.xy);
    let sum = textureLoad(samples, pixel, 0) + textureLoad(samples, pixel, 1)
        + textureLoad(samples, pixel, 2) + textureLoad(samples, pixel, 3);
    return sum * 0.25;
}

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(f32(corner & 1u), f32(corner >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
}
