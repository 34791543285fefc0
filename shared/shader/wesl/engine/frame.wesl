// Bind group 0, which every pass shares.

struct View {
    clip_from_world: mat4x4f,
    // A position (w = 1), or for a parallel projection the direction towards the viewer (w = 0).
    eye: vec4f,
}

@group(0) @binding(0) var<uniform> view: View;

// The blocks of all materials, end to end.
@if(!UNIFORM_BLOCKS)
@group(0) @binding(1) var<storage, read> blocks: array<vec4f>;

// With no storage buffers, a 16 KiB window onto them: the most that GL ES 3.0 promises.
@if(UNIFORM_BLOCKS)
@group(0) @binding(1) var<uniform> blocks: array<vec4f, 1024>;
