//! Writes one entry point in each shader format, with the slots that its resources take there.
//!
//! A resource has the same slot in every stage and variant, so a game binds it once.

use naga::ResourceBinding;
use naga::back::{glsl, hlsl, msl, spv};
use setdress_pack::{Binding, ShaderFormat, Stage, StageKind};

use crate::link::Isolated;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The first slot of each bind group in the formats that have no groups.
const FIRST_SLOTS: [u32; 3] = [0, 2, 7];
/// The Metal buffer index at which naga expects the length of each storage buffer.
const METAL_SIZES_BUFFER: u8 = 7;
/// The D3D12 register space of naga's sampler heaps; each group's table of indices into them follows.
const HLSL_SAMPLER_SPACE: u8 = 3;

struct EmittedCode {
    entry_point: String,
    bytes: Vec<u8>,
    bindings: Vec<Binding>,
}

pub(crate) fn emit(stage: &Isolated, format: ShaderFormat) -> Result<Stage> {
    let code = match format {
        ShaderFormat::Spirv => spirv(stage)?,
        ShaderFormat::Hlsl => direct3d(stage)?,
        ShaderFormat::Msl => metal(stage)?,
        ShaderFormat::Essl300 => gl(stage, 300, glsl::Options::default().writer_flags)?,
        ShaderFormat::Essl310 => gl(stage, 310, glsl::Options::default().writer_flags)?,
        ShaderFormat::Dxil | ShaderFormat::Metallib | ShaderFormat::SpirvOptimized => {
            return Err("only an external compiler makes that format".into());
        }
    };
    Ok(finished(stage, code))
}

/// GLSL ES 3.0 that leaves clip space as the view's matrix has it, where a pack's turns WebGPU's into GL's.
pub(crate) fn emit_for_viewport(stage: &Isolated) -> Result<Stage> {
    Ok(finished(stage, gl(stage, 300, glsl::WriterFlags::FORCE_POINT_SIZE)?))
}

fn finished(stage: &Isolated, EmittedCode { entry_point, bytes, mut bindings }: EmittedCode) -> Stage {
    bindings.sort_by_key(|binding| (binding.group, binding.binding));
    let is_vertex = stage.module.entry_points[0].stage == naga::ShaderStage::Vertex;
    let kind = if is_vertex { StageKind::Vertex } else { StageKind::Fragment };
    Stage { kind, entry_point, bindings, code: bytes.into() }
}

fn resources(stage: &Isolated) -> impl Iterator<Item = (ResourceBinding, &naga::TypeInner)> {
    let globals = stage.module.global_variables.iter();
    globals.filter_map(|(_, global)| Some((global.binding?, &stage.module.types[global.ty].inner)))
}

fn binding(resource: ResourceBinding, slot: u32, name: &str) -> Binding {
    Binding { group: resource.group, binding: resource.binding, slot, name: name.to_owned() }
}

fn bindings(stage: &Isolated, slot: impl Fn(ResourceBinding) -> u32) -> Vec<Binding> {
    resources(stage).map(|(resource, _)| binding(resource, slot(resource), "")).collect()
}

/// A material's texture and its sampler share a slot, which keeps all nine within Metal's 16 samplers.
fn flat_slot(resource: ResourceBinding) -> u32 {
    let within = if resource.group == 2 { resource.binding / 2 } else { resource.binding };
    FIRST_SLOTS[(resource.group as usize).min(2)] + within
}

fn spirv(stage: &Isolated) -> Result<EmittedCode> {
    // Clip space stays as in WebGPU, with +Y up: a Vulkan host flips its viewport.
    let options = spv::Options {
        flags: spv::WriterFlags::empty(),
        force_loop_bounding: false,
        ..spv::Options::default()
    };
    let words = spv::write_vec(&stage.module, &stage.info, &options, None)?;
    Ok(EmittedCode {
        entry_point: stage.module.entry_points[0].name.clone(),
        bytes: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
        bindings: bindings(stage, |resource| resource.binding),
    })
}

fn direct3d(stage: &Isolated) -> Result<EmittedCode> {
    let target =
        |space: u8, register: u32| hlsl::BindTarget { space, register, ..hlsl::BindTarget::default() };
    let options = hlsl::Options {
        fake_missing_bindings: false,
        force_loop_bounding: false,
        binding_map: resources(stage)
            .map(|(resource, _)| (resource, target(resource.group as u8, resource.binding)))
            .collect(),
        sampler_heap_target: hlsl::SamplerHeapBindTargets {
            standard_samplers: target(HLSL_SAMPLER_SPACE, 0),
            comparison_samplers: target(HLSL_SAMPLER_SPACE + 1, 0),
        },
        sampler_buffer_binding_map: (0..3)
            .map(|group| (hlsl::SamplerIndexBufferKey { group }, target(HLSL_SAMPLER_SPACE + 2, group)))
            .collect(),
        ..hlsl::Options::default()
    };
    let mut text = String::new();
    let pipeline = hlsl::PipelineOptions::default();
    let mut writer = hlsl::Writer::new(&mut text, &options, &pipeline);
    let mut reflection = writer.write(&stage.module, &stage.info, None)?;
    Ok(EmittedCode {
        entry_point: reflection.entry_point_names.remove(0)?,
        bytes: text.into_bytes(),
        bindings: bindings(stage, |resource| resource.binding),
    })
}

fn metal(stage: &Isolated) -> Result<EmittedCode> {
    let targets = resources(stage).map(|(resource, kind)| {
        let slot = flat_slot(resource) as u8;
        let mut target = msl::BindTarget::default();
        match kind {
            naga::TypeInner::Image { .. } => target.texture = Some(slot),
            naga::TypeInner::Sampler { .. } => target.sampler = Some(msl::BindSamplerTarget::Resource(slot)),
            _ => target.buffer = Some(slot),
        }
        (resource, target)
    });
    let entry_resources = msl::EntryPointResources {
        resources: targets.collect(),
        immediates_buffer: None,
        sizes_buffer: Some(METAL_SIZES_BUFFER),
    };
    let options = msl::Options {
        lang_version: (2, 1),
        per_entry_point_map: [(stage.module.entry_points[0].name.clone(), entry_resources)].into(),
        fake_missing_bindings: false,
        force_loop_bounding: false,
        ..msl::Options::default()
    };
    let (text, mut translation) =
        msl::write_string(&stage.module, &stage.info, &options, &msl::PipelineOptions::default())?;
    Ok(EmittedCode {
        entry_point: translation.entry_point_names.remove(0)?,
        bytes: text.into_bytes(),
        bindings: bindings(stage, flat_slot),
    })
}

fn gl(stage: &Isolated, version: u16, writer_flags: glsl::WriterFlags) -> Result<EmittedCode> {
    let entry = &stage.module.entry_points[0];
    let options = glsl::Options {
        version: glsl::Version::new_gles(version),
        writer_flags,
        binding_map: resources(stage).map(|(resource, _)| (resource, flat_slot(resource) as u8)).collect(),
        ..glsl::Options::default()
    };
    let pipeline =
        glsl::PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone(), multiview: None };
    let policies = naga::proc::BoundsCheckPolicies::default();
    let mut text = String::new();
    let reflection =
        glsl::Writer::new(&mut text, &stage.module, &stage.info, &options, &pipeline, policies)?.write()?;
    let buffers = reflection.uniforms.iter().map(|(&global, name)| (global, name));
    let textures = reflection.texture_mapping.iter().map(|(name, mapping)| (mapping.texture, name));
    let bindings = buffers.chain(textures).filter_map(|(global, name)| {
        let resource = stage.module.global_variables[global].binding?;
        Some(binding(resource, flat_slot(resource), name))
    });
    Ok(EmittedCode { entry_point: "main".to_owned(), bindings: bindings.collect(), bytes: text.into_bytes() })
}
