//! The vertex streams and bind groups that a library's shaders expect.

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use glam::{Mat4, Vec4};
use wgpu::{
    BindingType, BufferBindingType, ShaderStages, TextureSampleType, TextureViewDimension, vertex_attr_array,
};

use crate::gpu::Gpu;

pub(crate) const COLOR_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
pub(crate) const DEPTH_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;
pub(crate) const ID_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R32Uint;

pub(crate) const FRAME_GROUP: u32 = 0;
pub(crate) const BLOCKS_BINDING: u32 = 1;
pub(crate) const LIGHTING_GROUP: u32 = 1;
pub(crate) const TEXTURES_GROUP: u32 = 2;
pub(crate) const TEXTURE_SLOTS: u32 = 9;

/// All of a vertex but its position, which has a stream of its own for the shadow pass.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Attributes {
    pub normal: [i16; 4],
    pub tangent: [i16; 4],
    pub uvs: [[f32; 2]; 2],
    pub color: [u16; 4],
}

/// What a draw knows of one object.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct InstanceData {
    pub rows: [[f32; 4]; 3],
    pub block_row: u32,
    /// The object's index plus one; zero is the background.
    pub id: u32,
    /// How far its level of detail may lie under the one that casts its shadow, in metres.
    pub sag: f32,
}

/// `View` in `frame.wesl`, then what the backdrop needs, padded to the alignment of a dynamic offset.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ViewUniform {
    pub clip_from_world: Mat4,
    pub eye: Vec4,
    /// Forward, right and up: the ray through the picture's middle, and from there to its edges.
    pub rays: [Vec4; 3],
    pub sky: Vec4,
    pub ground: Vec4,
    pub padding: [Vec4; 6],
}

pub(crate) const VERTEX_STREAMS: [Option<wgpu::VertexBufferLayout<'static>>; 3] = [
    stream::<[f32; 3]>(wgpu::VertexStepMode::Vertex, &vertex_attr_array![0 => Float32x3]),
    stream::<Attributes>(
        wgpu::VertexStepMode::Vertex,
        &vertex_attr_array![1 => Snorm16x4, 2 => Snorm16x4, 3 => Float32x4, 4 => Unorm16x4],
    ),
    stream::<InstanceData>(
        wgpu::VertexStepMode::Instance,
        &vertex_attr_array![8 => Float32x4, 9 => Float32x4, 10 => Float32x4, 11 => Uint32x2, 12 => Float32],
    ),
];

const fn stream<T>(
    step_mode: wgpu::VertexStepMode,
    attributes: &'static [wgpu::VertexAttribute],
) -> Option<wgpu::VertexBufferLayout<'static>> {
    Some(wgpu::VertexBufferLayout { array_stride: size_of::<T>() as u64, step_mode, attributes })
}

pub(crate) struct Layouts {
    pub frame: wgpu::BindGroupLayout,
    pub lighting: wgpu::BindGroupLayout,
    textures: HashMap<u16, wgpu::BindGroupLayout>,
}

impl Layouts {
    pub fn new(gpu: &Gpu) -> Self {
        let buffer =
            |ty, has_dynamic_offset| BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None };
        let blocks = match gpu.uniform_window {
            Some(_) => BufferBindingType::Uniform,
            None => BufferBindingType::Storage { read_only: true },
        };
        let frame = [buffer(BufferBindingType::Uniform, true), buffer(blocks, true)];
        let lighting = [
            buffer(BufferBindingType::Uniform, false),
            texture(TextureSampleType::Depth, TextureViewDimension::D2Array),
            BindingType::Sampler(wgpu::SamplerBindingType::Comparison),
            buffer(BufferBindingType::Uniform, false),
            texture(TextureSampleType::Uint, TextureViewDimension::D2),
        ];
        Self {
            frame: layout(gpu, ShaderStages::VERTEX_FRAGMENT, (0..).zip(frame)),
            lighting: layout(gpu, ShaderStages::FRAGMENT, (0..).zip(lighting)),
            textures: HashMap::default(),
        }
    }

    /// For a material whose filled texture slots are the bits of `slots`.
    pub fn textures(&mut self, gpu: &Gpu, slots: u16) -> wgpu::BindGroupLayout {
        let entries = (0..TEXTURE_SLOTS).filter(|slot| slots >> slot & 1 != 0).flat_map(|slot| {
            let image = texture(TextureSampleType::Float { filterable: true }, TextureViewDimension::D2Array);
            [(2 * slot, image), (2 * slot + 1, BindingType::Sampler(wgpu::SamplerBindingType::Filtering))]
        });
        self.textures.entry(slots).or_insert_with(|| layout(gpu, ShaderStages::FRAGMENT, entries)).clone()
    }
}

fn texture(sample_type: TextureSampleType, view_dimension: TextureViewDimension) -> BindingType {
    BindingType::Texture { sample_type, view_dimension, multisampled: false }
}

pub(crate) fn layout(
    gpu: &Gpu,
    visibility: ShaderStages,
    entries: impl Iterator<Item = (u32, BindingType)>,
) -> wgpu::BindGroupLayout {
    let entries: Vec<_> = entries
        .map(|(binding, ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None })
        .collect();
    gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}

pub(crate) fn bind_group<'a>(
    gpu: &Gpu,
    layout: &wgpu::BindGroupLayout,
    resources: impl Iterator<Item = (u32, wgpu::BindingResource<'a>)>,
) -> wgpu::BindGroup {
    let entries: Vec<_> =
        resources.map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}
