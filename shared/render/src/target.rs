//! The textures that a picture is drawn into, and the copy of it in main memory.

use std::sync::mpsc;

use wgpu::TextureUsages;

use crate::gpu::{Gpu, texture_descriptor};
use crate::layouts::{DEPTH_FORMAT, bind_group, layout};
use crate::{Error, Rectangle, Result, Size, pipelines};

const PIXEL_BYTES: u32 = 4;

pub(crate) struct RenderTarget {
    pub size: Size,
    pub samples: u32,
    pub color: wgpu::TextureView,
    pub depth: wgpu::TextureView,
    /// Where the render pass averages the samples, unless there is one or `resolver` does it.
    pub resolve: Option<wgpu::TextureView>,
    /// Four bytes a pixel, as of the last [`RenderTarget::read`] of each.
    pub pixels: Vec<u8>,
    resolver: Option<(wgpu::RenderPipeline, wgpu::BindGroup)>,
    finished: wgpu::Texture,
    readback: wgpu::Buffer,
}

impl RenderTarget {
    pub fn new(gpu: &Gpu, size: Size, samples: u32, format: wgpu::TextureFormat) -> Self {
        let create = |format, sample_count, usage| {
            let usage = TextureUsages::RENDER_ATTACHMENT | usage;
            let descriptor = texture_descriptor("picture", [size.width, size.height, 1], format, usage);
            gpu.device.create_texture(&wgpu::TextureDescriptor { sample_count, ..descriptor })
        };
        let view = |texture: &wgpu::Texture| texture.create_view(&Default::default());
        let finished = create(format, 1, TextureUsages::COPY_SRC);
        let (color, resolve, resolver) = if samples == 1 {
            (view(&finished), None, None)
        } else if gpu.resolves_by_hand {
            let color = view(&create(format, samples, TextureUsages::TEXTURE_BINDING));
            (color.clone(), None, Some(resolver(gpu, &color)))
        } else {
            (view(&create(format, samples, TextureUsages::empty())), Some(view(&finished)), None)
        };
        let bytes = u64::from(row_bytes(size)) * u64::from(size.height);
        Self {
            size,
            samples,
            color,
            depth: view(&create(DEPTH_FORMAT, samples, TextureUsages::empty())),
            resolve,
            pixels: vec![0; size.pixels() as usize * PIXEL_BYTES as usize],
            resolver,
            finished,
            readback: gpu.buffer("readback", bytes, wgpu::BufferUsages::MAP_READ),
        }
    }

    /// Waits for the GPU, and brings `regions` of [`RenderTarget::pixels`] up to date.
    pub fn read(&mut self, gpu: &Gpu, regions: &[Rectangle]) -> Result<()> {
        let pitch = row_bytes(self.size);
        let mut encoder = gpu.encoder();
        self.resolve_by_hand(&mut encoder, regions);
        for &Rectangle { x, y, width, height } in regions {
            let origin = wgpu::Origin3d { x, y, z: 0 };
            let layout = wgpu::TexelCopyBufferLayout {
                offset: u64::from(y * pitch + x * PIXEL_BYTES),
                bytes_per_row: Some(pitch),
                rows_per_image: None,
            };
            encoder.copy_texture_to_buffer(
                wgpu::TexelCopyTextureInfo { origin, ..self.finished.as_image_copy() },
                wgpu::TexelCopyBufferInfo { buffer: &self.readback, layout },
                wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            );
        }
        gpu.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        // No one is listening only if the wait below has already failed.
        self.readback
            .map_async(wgpu::MapMode::Read, .., move |result| sender.send(result).unwrap_or_default());
        gpu.wait()?;
        let failure = |problem: &dyn std::fmt::Display| {
            Error::Device(format!("the picture could not be read: {problem}"))
        };
        mapped.try_recv().map_err(|error| failure(&error))?.map_err(|error| failure(&error))?;
        let bytes = self.readback.get_mapped_range(..).map_err(|error| failure(&error))?;
        for region in regions {
            let length = (region.width * PIXEL_BYTES) as usize;
            for y in region.y..region.y + region.height {
                let from = (y * pitch + region.x * PIXEL_BYTES) as usize;
                let to = ((y * self.size.width + region.x) * PIXEL_BYTES) as usize;
                self.pixels[to..to + length].copy_from_slice(&bytes[from..from + length]);
            }
        }
        drop(bytes);
        self.readback.unmap();
        Ok(())
    }

    fn resolve_by_hand(&self, encoder: &mut wgpu::CommandEncoder, regions: &[Rectangle]) {
        let Some((pipeline, samples)) = &self.resolver else { return };
        let attachment = wgpu::RenderPassColorAttachment {
            view: &self.finished.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store },
        };
        let descriptor =
            wgpu::RenderPassDescriptor { color_attachments: &[Some(attachment)], ..Default::default() };
        let mut pass = encoder.begin_render_pass(&descriptor);
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, samples, &[]);
        for region in regions {
            pass.set_scissor_rect(region.x, region.y, region.width, region.height);
            pass.draw(0..3, 0..1);
        }
    }
}

fn resolver(gpu: &Gpu, samples: &wgpu::TextureView) -> (wgpu::RenderPipeline, wgpu::BindGroup) {
    let texture = wgpu::BindingType::Texture {
        sample_type: wgpu::TextureSampleType::Float { filterable: false },
        view_dimension: wgpu::TextureViewDimension::D2,
        multisampled: true,
    };
    let layout = layout(gpu, wgpu::ShaderStages::FRAGMENT, [(0, texture)].into_iter());
    let group = bind_group(gpu, &layout, [(0, wgpu::BindingResource::TextureView(samples))].into_iter());
    (pipelines::resolver(gpu, &layout), group)
}

fn row_bytes(size: Size) -> u32 {
    (size.width * PIXEL_BYTES).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
}
