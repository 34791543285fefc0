//! Records draw lists as render passes, binding only what differs from one batch to the next.

use foldhash::HashMap;
use setdress_pack::{PassKind, Topology};

use crate::batch::{DrawBatch, DrawKey, DrawList};
use crate::layouts::{FRAME_GROUP, LIGHTING_GROUP, TEXTURES_GROUP, ViewUniform};
use crate::resident::Resident;
use crate::space::RenderView;

/// One render pass: a layer of the shadow maps, the picture, or the id buffer.
pub(crate) struct FramePass {
    pub name: String,
    pub kind: PassKind,
    pub color: Option<wgpu::TextureView>,
    pub resolve: Option<wgpu::TextureView>,
    pub depth: wgpu::TextureView,
    pub samples: u32,
    /// Resets each region's depth. Without it, the whole target is cleared.
    pub erase: Option<wgpu::RenderPipeline>,
    pub backdrop: Option<wgpu::RenderPipeline>,
    pub parts: Vec<PassRegion>,
    pub prepare_seconds: f64,
}

/// One region of one view.
pub(crate) struct PassRegion {
    pub view: RenderView,
    /// Which of the frame's [`ViewUniform`]s is its own.
    pub view_index: u32,
    pub list: DrawList,
}

pub(crate) struct PassEncoder<'a> {
    pub resident: &'a Resident,
    /// By program and topology.
    pub pipelines: HashMap<(u32, Topology), wgpu::RenderPipeline>,
    pub instances: wgpu::Buffer,
    pub frame_group: wgpu::BindGroup,
    pub lighting_group: wgpu::BindGroup,
    pub batching: bool,
    pub draw_calls: u64,
    pub pipeline_binds: u64,
}

impl PassEncoder<'_> {
    pub fn record(&mut self, commands: &mut wgpu::CommandEncoder, pass: &FramePass) {
        fn operations<T: Default>(clears: bool) -> wgpu::Operations<T> {
            let load = if clears { wgpu::LoadOp::Clear(T::default()) } else { wgpu::LoadOp::Load };
            wgpu::Operations { load, store: wgpu::StoreOp::Store }
        }
        let color = pass.color.as_ref().map(|view| wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: pass.resolve.as_ref(),
            // The backdrop covers whatever is not drawn.
            ops: operations(pass.backdrop.is_none()),
        });
        let colors: Vec<_> = color.into_iter().map(Some).collect();
        let mut out = commands.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: Some(&pass.name),
            color_attachments: &colors,
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &pass.depth,
                depth_ops: Some(operations(pass.erase.is_none())),
                stencil_ops: None,
            }),
            ..Default::default()
        });
        if matches!(pass.kind, PassKind::Forward | PassKind::Sunlit) {
            out.set_bind_group(LIGHTING_GROUP, &self.lighting_group, &[]);
        }
        self.bind_streams(&mut out);
        let mut bound = None;
        for PassRegion { view, view_index, list } in &pass.parts {
            let (viewport, region) = (view.viewport, list.region);
            let [x, y, width, height] =
                [viewport.x, viewport.y, viewport.width, viewport.height].map(|side| side as f32);
            out.set_viewport(x, y, width, height, 0.0, 1.0);
            out.set_scissor_rect(region.x, region.y, region.width, region.height);
            let view_offset = view_index * size_of::<ViewUniform>() as u32;
            let window = bound.map_or(0, |key: DrawKey| key.window);
            out.set_bind_group(FRAME_GROUP, &self.frame_group, &[view_offset, window]);
            for (fullscreen, batches) in [(&pass.erase, &list.opaque), (&pass.backdrop, &list.blended)] {
                if let Some(pipeline) = fullscreen {
                    out.set_pipeline(pipeline);
                    out.draw(0..3, 0..1);
                    self.pipeline_binds += 1;
                    self.draw_calls += 1;
                    bound = None;
                }
                for batch in batches {
                    self.draw(&mut out, batch, bound.replace(batch.key), view_offset);
                }
            }
            // On GL, the last scissor would also clip the resolve.
            out.set_scissor_rect(viewport.x, viewport.y, viewport.width, viewport.height);
        }
    }

    fn draw(
        &mut self,
        out: &mut wgpu::RenderPass,
        batch: &DrawBatch,
        bound: Option<DrawKey>,
        view_offset: u32,
    ) {
        if self.batching {
            self.bind(out, batch.key, bound, view_offset);
            out.draw_indexed(batch.indices.clone(), 0, batch.instances.clone());
            self.draw_calls += 1;
        } else {
            for instance in batch.instances.clone() {
                self.bind(out, batch.key, None, view_offset);
                self.bind_streams(out);
                out.draw_indexed(batch.indices.clone(), 0, instance..instance + 1);
                self.draw_calls += 1;
            }
        }
    }

    fn bind(&mut self, out: &mut wgpu::RenderPass, key: DrawKey, bound: Option<DrawKey>, view_offset: u32) {
        if bound.is_none_or(|bound| (bound.program, bound.topology) != (key.program, key.topology)) {
            out.set_pipeline(&self.pipelines[&(key.program, key.topology)]);
            self.pipeline_binds += 1;
        }
        if bound.is_none_or(|bound| bound.window != key.window) {
            out.set_bind_group(FRAME_GROUP, &self.frame_group, &[view_offset, key.window]);
        }
        if bound.is_none_or(|bound| bound.texture_set != key.texture_set)
            && let Some(group) = &self.resident.texture_sets[key.texture_set as usize].group
        {
            out.set_bind_group(TEXTURES_GROUP, group, &[]);
        }
    }

    fn bind_streams(&self, out: &mut wgpu::RenderPass) {
        let geometry = &self.resident.geometry;
        for (slot, buffer) in (0..).zip(geometry.vertices.buffers.iter().chain([&self.instances])) {
            out.set_vertex_buffer(slot, buffer.slice(..));
        }
        out.set_index_buffer(geometry.indices.buffers[0].slice(..), wgpu::IndexFormat::Uint32);
    }
}
