//! Pipelines, made on first use from the SPIR-V of a level's shader library.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::num::NonZeroU32;

use foldhash::HashMap;
use setdress_pack::{CookedLevel, Id, PassKind, ShaderFormat, Stage, Topology};
use wgpu::CompareFunction;

use crate::gpu::Gpu;
use crate::layouts::{COLOR_FORMAT, DEPTH_FORMAT, ID_FORMAT, Layouts, VERTEX_STREAMS};
use crate::{Error, Result};

/// Pipelines outlive their materials, since history comes back to them, until there are this many.
const PIPELINES_KEPT: usize = 512;

/// What a material decides of a pipeline. The order of the fields is the order of drawing: what
/// discards pixels comes late, when the depth buffer can reject the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Program {
    pub kind: PassKind,
    pub is_masked: bool,
    pub is_blended: bool,
    pub vertex: Id,
    pub fragment: Option<Id>,
    pub is_double_sided: bool,
    pub texture_slots: u16,
}

/// What the renderer draws over a whole region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FullscreenDraw {
    /// Resets the picture's depth. Unlike a clear, a draw can be scissored.
    ErasePicture,
    EraseShadow,
    /// The sky, wherever nothing opaque was drawn.
    Backdrop,
}

pub(crate) struct Pipelines {
    pub layouts: Layouts,
    stages: HashMap<Id, Stage>,
    modules: HashMap<Id, wgpu::ShaderModule>,
    pipelines: HashMap<(Program, Topology, u32), wgpu::RenderPipeline>,
    fullscreen_module: wgpu::ShaderModule,
    fullscreen_pipelines: HashMap<(FullscreenDraw, u32), wgpu::RenderPipeline>,
}

impl Pipelines {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            layouts: Layouts::new(gpu),
            stages: HashMap::default(),
            modules: HashMap::default(),
            pipelines: HashMap::default(),
            fullscreen_module: gpu.device.create_shader_module(wgpu::include_wgsl!("backdrop.wgsl")),
            fullscreen_pipelines: HashMap::default(),
        }
    }

    pub fn stage(&mut self, level: &CookedLevel, id: Id) -> Result<&Stage> {
        Ok(match self.stages.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(level.stage(ShaderFormat::Spirv, id)?),
        })
    }

    pub fn trim(&mut self, in_use: &[Program]) {
        if self.pipelines.len().max(self.stages.len()) > PIPELINES_KEPT + 4 * in_use.len() {
            let is_used =
                |id: &Id| in_use.iter().any(|program| program.vertex == *id || program.fragment == Some(*id));
            self.pipelines.retain(|(program, ..), _| in_use.binary_search(program).is_ok());
            self.stages.retain(|id, _| is_used(id));
            self.modules.retain(|id, _| is_used(id));
        }
    }

    /// The stages of `program` must have been read with [`Pipelines::stage`].
    pub fn get(
        &mut self,
        gpu: &Gpu,
        program: Program,
        topology: Topology,
        samples: u32,
    ) -> Result<wgpu::RenderPipeline> {
        if let Some(pipeline) = self.pipelines.get(&(program, topology, samples)) {
            return Ok(pipeline.clone());
        }
        let vertex = self.module(gpu, program.vertex)?;
        let fragment = program.fragment.map(|id| self.module(gpu, id)).transpose()?;
        let textures =
            (program.texture_slots != 0).then(|| self.layouts.textures(gpu, program.texture_slots));
        let (format, lighting) = match program.kind {
            PassKind::Forward | PassKind::Sunlit => (Some(COLOR_FORMAT), Some(&self.layouts.lighting)),
            PassKind::Picking => (Some(ID_FORMAT), None),
            PassKind::Shadow => (None, None),
        };
        let blend = program.is_blended.then_some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
        let pipeline = Description {
            groups: &[Some(&self.layouts.frame), lighting, textures.as_ref()],
            vertex: (&vertex, None),
            fragment: fragment.as_ref().map(|module| (module, None)),
            streams: &VERTEX_STREAMS,
            target: format.map(|format| wgpu::ColorTargetState { blend, ..format.into() }),
            primitive: wgpu::PrimitiveState {
                topology: match topology {
                    Topology::Triangles => wgpu::PrimitiveTopology::TriangleList,
                    Topology::Lines => wgpu::PrimitiveTopology::LineList,
                    Topology::Points => wgpu::PrimitiveTopology::PointList,
                },
                cull_mode: (!program.is_double_sided).then_some(wgpu::Face::Back),
                ..Default::default()
            },
            depth: Some((CompareFunction::GreaterEqual, !program.is_blended)),
            samples,
        }
        .create(gpu);
        self.pipelines.insert((program, topology, samples), pipeline.clone());
        Ok(pipeline)
    }

    pub fn fullscreen(&mut self, gpu: &Gpu, draw: FullscreenDraw, samples: u32) -> wgpu::RenderPipeline {
        let unwritten =
            wgpu::ColorTargetState { write_mask: wgpu::ColorWrites::empty(), ..COLOR_FORMAT.into() };
        let (fragment, target, depth) = match draw {
            FullscreenDraw::ErasePicture => {
                (Some("nothing"), Some(unwritten), (CompareFunction::Always, true))
            }
            FullscreenDraw::EraseShadow => (None, None, (CompareFunction::Always, true)),
            FullscreenDraw::Backdrop => {
                (Some("backdrop"), Some(COLOR_FORMAT.into()), (CompareFunction::GreaterEqual, false))
            }
        };
        let description = Description {
            groups: &[Some(&self.layouts.frame)],
            vertex: (&self.fullscreen_module, Some("cover")),
            fragment: fragment.map(|name| (&self.fullscreen_module, Some(name))),
            streams: &[],
            target,
            primitive: wgpu::PrimitiveState::default(),
            depth: Some(depth),
            samples,
        };
        self.fullscreen_pipelines.entry((draw, samples)).or_insert_with(|| description.create(gpu)).clone()
    }

    fn module(&mut self, gpu: &Gpu, id: Id) -> Result<wgpu::ShaderModule> {
        if !self.modules.contains_key(&id) {
            let options = naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
            let mut module = naga::front::spv::parse_u8_slice(&self.stages[&id].code, &options)
                .map_err(|error| Error::Asset { kind: "shader stage", id, problem: error.to_string() })?;
            if let Some(window_bytes) = gpu.uniform_window {
                read_blocks_from_uniform(&mut module, window_bytes);
            }
            let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
            let module =
                gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            self.modules.insert(id, module);
        }
        Ok(self.modules[&id].clone())
    }
}

/// Turns the storage buffer of material blocks into a uniform window onto it. One library then
/// serves every adapter, with the widest window that each allows.
fn read_blocks_from_uniform(module: &mut naga::Module, window_bytes: u64) {
    for (_, global) in module.global_variables.iter_mut() {
        if matches!(global.space, naga::AddressSpace::Storage { .. }) {
            global.space = naga::AddressSpace::Uniform;
        }
    }
    let types: Vec<_> = module.types.iter().map(|(handle, ty)| (handle, ty.clone())).collect();
    for (handle, mut ty) in types {
        match &mut ty.inner {
            naga::TypeInner::Array { size: size @ naga::ArraySize::Dynamic, stride, .. } => {
                let Some(rows) = NonZeroU32::new(window_bytes as u32 / (*stride).max(1)) else { continue };
                *size = naga::ArraySize::Constant(rows);
                ty.name = Some(format!("Window{}", handle.index()));
            }
            naga::TypeInner::Struct { members, span }
                if members
                    .iter()
                    .any(|member| module.types[member.ty].inner.size(module.to_ctx()) > *span) =>
            {
                *span = window_bytes as u32;
            }
            naga::TypeInner::Pointer { space: space @ naga::AddressSpace::Storage { .. }, .. } => {
                *space = naga::AddressSpace::Uniform;
                ty.name = Some(format!("Pointer{}", handle.index()));
            }
            _ => continue,
        }
        module.types.replace(handle, ty);
    }
}

/// Reads the multisampled texture that `layout` describes.
pub(crate) fn resolver(gpu: &Gpu, layout: &wgpu::BindGroupLayout) -> wgpu::RenderPipeline {
    let module = gpu.device.create_shader_module(wgpu::include_wgsl!("resolve.wgsl"));
    let description = Description {
        groups: &[Some(layout)],
        vertex: (&module, None),
        fragment: Some((&module, None)),
        streams: &[],
        target: Some(COLOR_FORMAT.into()),
        primitive: wgpu::PrimitiveState::default(),
        depth: None,
        samples: 1,
    };
    description.create(gpu)
}

/// What differs between the renderer's pipelines.
struct Description<'a> {
    groups: &'a [Option<&'a wgpu::BindGroupLayout>],
    vertex: (&'a wgpu::ShaderModule, Option<&'a str>),
    fragment: Option<(&'a wgpu::ShaderModule, Option<&'a str>)>,
    streams: &'a [Option<wgpu::VertexBufferLayout<'a>>],
    target: Option<wgpu::ColorTargetState>,
    primitive: wgpu::PrimitiveState,
    /// The test, and whether depth is written.
    depth: Option<(CompareFunction, bool)>,
    samples: u32,
}

impl Description<'_> {
    fn create(self, gpu: &Gpu) -> wgpu::RenderPipeline {
        let layout = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: self.groups,
            immediate_size: 0,
        };
        let targets: Vec<_> = self.target.into_iter().map(Some).collect();
        gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: Some(&gpu.device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module: self.vertex.0,
                entry_point: self.vertex.1,
                compilation_options: Default::default(),
                buffers: self.streams,
            },
            primitive: self.primitive,
            depth_stencil: self.depth.map(|(compare, writes)| wgpu::DepthStencilState {
                format: DEPTH_FORMAT,
                depth_compare: Some(compare),
                depth_write_enabled: Some(writes),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            multisample: wgpu::MultisampleState { count: self.samples, ..Default::default() },
            fragment: self.fragment.map(|(module, entry_point)| wgpu::FragmentState {
                module,
                entry_point,
                compilation_options: Default::default(),
                targets: &targets,
            }),
            multiview_mask: None,
            cache: None,
        })
    }
}
