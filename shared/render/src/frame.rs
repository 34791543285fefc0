//! The buffers and shadow maps that a frame fills, and the bind groups that show them to shaders.

use std::num::NonZeroU64;

use wgpu::{BindingResource, BufferUsages, TextureUsages};

use crate::camera::CameraFrame;
use crate::gpu::{Gpu, array_view, texture_descriptor};
use crate::layouts::{DEPTH_FORMAT, InstanceData, Layouts, ViewUniform, bind_group};
use crate::lights::{LIGHTS_MAX, LIST_LENGTH, LightUniform, Lighting, LightingUniform, TILES_ACROSS};
use crate::resident::Resident;
use crate::shadows::LAYER_TEXELS;
use crate::{Error, Result};

pub(crate) struct FrameResources {
    pub instances: wgpu::Buffer,
    views: wgpu::Buffer,
    lighting: wgpu::Buffer,
    lights: wgpu::Buffer,
    light_lists: wgpu::Texture,
    shadow_maps: wgpu::Texture,
    shadow_sampler: wgpu::Sampler,
    /// With the buffers that it was made for.
    frame_group: Option<([wgpu::Buffer; 2], wgpu::BindGroup)>,
    lighting_group: Option<wgpu::BindGroup>,
}

impl FrameResources {
    pub fn new(gpu: &Gpu) -> Self {
        let uniform = |label, bytes: usize| gpu.buffer(label, bytes as u64, BufferUsages::UNIFORM);
        let lists = texture_descriptor(
            "light lists",
            [LIST_LENGTH as u32, TILES_ACROSS * TILES_ACROSS, 1],
            wgpu::TextureFormat::R16Uint,
            TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
        );
        Self {
            instances: gpu.buffer("objects", size_of::<InstanceData>() as u64, BufferUsages::VERTEX),
            views: uniform("views", size_of::<ViewUniform>()),
            lighting: uniform("lighting", size_of::<LightingUniform>()),
            lights: uniform("lights", size_of::<LightUniform>() * LIGHTS_MAX),
            light_lists: gpu.device.create_texture(&lists),
            shadow_maps: shadow_maps(gpu, 1, 1),
            shadow_sampler: gpu.device.create_sampler(&wgpu::SamplerDescriptor {
                mag_filter: wgpu::FilterMode::Linear,
                min_filter: wgpu::FilterMode::Linear,
                compare: Some(wgpu::CompareFunction::GreaterEqual),
                ..Default::default()
            }),
            frame_group: None,
            lighting_group: None,
        }
    }

    /// Makes room for `layers` of shadow maps. Returns false if that lost the ones already drawn.
    pub fn keep_shadow_maps(&mut self, gpu: &Gpu, layers: u32) -> bool {
        let has = if self.shadow_maps.width() == LAYER_TEXELS {
            self.shadow_maps.depth_or_array_layers()
        } else {
            0
        };
        if layers > has {
            self.shadow_maps = shadow_maps(gpu, LAYER_TEXELS, layers);
            self.lighting_group = None;
        }
        layers <= has
    }

    pub fn shadow_layer(&self, layer: u32) -> wgpu::TextureView {
        self.shadow_maps.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(wgpu::TextureViewDimension::D2),
            base_array_layer: layer,
            array_layer_count: Some(1),
            ..Default::default()
        })
    }

    pub fn write_lighting(&self, gpu: &Gpu, lighting: &Lighting, camera: &CameraFrame) {
        gpu.queue.write_buffer(&self.lighting, 0, bytemuck::bytes_of(&lighting.uniform));
        if !lighting.lights.is_empty() {
            gpu.queue.write_buffer(&self.lights, 0, bytemuck::cast_slice(&lighting.light_uniforms()));
            let lists = lighting.light_lists(camera);
            gpu.queue.write_texture(
                self.light_lists.as_image_copy(),
                bytemuck::cast_slice(lists.as_flattened()),
                wgpu::TexelCopyBufferLayout {
                    bytes_per_row: Some(size_of_val(&lists[0]) as u32),
                    ..Default::default()
                },
                wgpu::Extent3d { height: lists.len() as u32, ..self.light_lists.size() },
            );
        }
    }

    pub fn write_draws(
        &mut self,
        gpu: &Gpu,
        views: &[ViewUniform],
        instances: &[InstanceData],
    ) -> Result<()> {
        fill(gpu, "views", &mut self.views, bytemuck::cast_slice(views))?;
        fill(gpu, "objects", &mut self.instances, bytemuck::cast_slice(instances))
    }

    /// Its dynamic offsets choose the view and the window onto the material blocks.
    pub fn frame_group(&mut self, gpu: &Gpu, layouts: &Layouts, resident: &Resident) -> wgpu::BindGroup {
        let buffers = [self.views.clone(), resident.blocks.rows.buffers[0].clone()];
        self.frame_group.take_if(|(bound, _)| *bound != buffers);
        let create = || {
            let sizes = [Some(size_of::<ViewUniform>() as u64), gpu.uniform_window];
            let resources = buffers.iter().zip(sizes).map(|(buffer, size)| {
                BindingResource::Buffer(wgpu::BufferBinding {
                    buffer,
                    offset: 0,
                    size: size.and_then(NonZeroU64::new),
                })
            });
            (buffers.clone(), bind_group(gpu, &layouts.frame, (0..).zip(resources)))
        };
        self.frame_group.get_or_insert_with(create).1.clone()
    }

    pub fn lighting_group(&mut self, gpu: &Gpu, layouts: &Layouts) -> wgpu::BindGroup {
        let create = || {
            let (maps, lists) =
                (array_view(&self.shadow_maps), self.light_lists.create_view(&Default::default()));
            let resources = [
                self.lighting.as_entire_binding(),
                BindingResource::TextureView(&maps),
                BindingResource::Sampler(&self.shadow_sampler),
                self.lights.as_entire_binding(),
                BindingResource::TextureView(&lists),
            ];
            bind_group(gpu, &layouts.lighting, (0..).zip(resources))
        };
        self.lighting_group.get_or_insert_with(create).clone()
    }
}

fn shadow_maps(gpu: &Gpu, side: u32, layers: u32) -> wgpu::Texture {
    let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT;
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        texture_binding_view_dimension: Some(wgpu::TextureViewDimension::D2Array),
        ..texture_descriptor("shadow maps", [side, side, layers], DEPTH_FORMAT, usage)
    })
}

/// Writes `bytes` at the start of `buffer`, or of a larger one that takes its place.
fn fill(gpu: &Gpu, what: &'static str, buffer: &mut wgpu::Buffer, bytes: &[u8]) -> Result<()> {
    let (length, bytes_max) = (bytes.len() as u64, gpu.device.limits().max_buffer_size);
    if length > bytes_max {
        return Err(Error::TooLarge { what, bytes: length, bytes_max });
    }
    if length > buffer.size() {
        *buffer = gpu.buffer(what, length.next_power_of_two().min(bytes_max), buffer.usage());
    }
    gpu.queue.write_buffer(buffer, 0, bytes);
    Ok(())
}
