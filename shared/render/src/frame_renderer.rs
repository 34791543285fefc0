//! One open device, and the passes of a frame on it.

use std::collections::hash_map::Entry;
use std::time::Instant;

use foldhash::HashMap;
use glam::{Vec3A, Vec4};
use setdress_pack::PassKind;

use crate::batch::Batcher;
use crate::camera::CameraFrame;
use crate::damage::Damage;
use crate::encode::{FramePass, PassEncoder, PassRegion};
use crate::explain::Explainer;
use crate::frame::FrameResources;
use crate::gpu::Gpu;
use crate::layouts::{COLOR_FORMAT, ID_FORMAT, InstanceData, ViewUniform};
use crate::lights::{LIGHTS_MAX, Lighting};
use crate::pipelines::{FullscreenDraw, Pipelines};
use crate::resident::Resident;
use crate::scene::Scene;
use crate::shadows::ShadowView;
use crate::space::RenderView;
use crate::target::RenderTarget;
use crate::{Frame, IdMap, PassReport, Picture, Rectangle, Redraw, Request, Result, Stats};

pub(crate) struct FrameRenderer {
    pub gpu: Gpu,
    pipelines: Pipelines,
    resident: Resident,
    resources: FrameResources,
    target: Option<RenderTarget>,
    /// What the target and the shadow maps were last drawn with.
    drawn: Option<(CameraFrame, Lighting)>,
}

/// A frame's passes, culled and sorted.
struct FramePlan<'a> {
    batcher: Batcher<'a>,
    views: Vec<ViewUniform>,
    passes: Vec<FramePass>,
}

impl<'a> FramePlan<'a> {
    fn new(scene: &'a Scene, resident: &'a Resident) -> Self {
        Self {
            batcher: Batcher { scene, resident, instances: Vec::new() },
            views: Vec::new(),
            passes: Vec::new(),
        }
    }

    /// Adds regions of a view to the last pass.
    fn add_view(&mut self, view: RenderView, uniform: ViewUniform, regions: &[Rectangle]) {
        let started = Instant::now();
        let pass = self.passes.last_mut().expect("a view belongs to a pass");
        let view_index = self.views.len() as u32;
        self.views.push(ViewUniform { clip_from_world: view.clip_from_world, eye: view.eye, ..uniform });
        pass.parts.extend(regions.iter().map(|&region| PassRegion {
            view,
            view_index,
            list: self.batcher.list(pass.kind, &view, region),
        }));
        pass.prepare_seconds += started.elapsed().as_secs_f64();
    }

    fn finish(self) -> (Vec<FramePass>, Vec<ViewUniform>, Vec<InstanceData>) {
        let passes = self.passes.into_iter().filter(|pass| !pass.parts.is_empty());
        (passes.collect(), self.views, self.batcher.instances)
    }
}

impl FrameRenderer {
    pub fn new(gpu: Gpu) -> Self {
        let (pipelines, resident, resources) =
            (Pipelines::new(&gpu), Resident::new(&gpu), FrameResources::new(&gpu));
        Self { gpu, pipelines, resident, resources, target: None, drawn: None }
    }

    /// `damage` is what has changed in `scene` since the last call.
    pub fn draw(
        &mut self,
        scene: &Scene,
        damage: &Damage,
        camera: CameraFrame,
        request: &Request,
    ) -> Result<Frame> {
        let gpu = &self.gpu;
        let uploaded_bytes = self.resident.sync(gpu, scene, &mut self.pipelines)?;
        let lighting = Lighting::new(scene, &camera, request);
        let samples = if request.antialiasing { 4 } else { 1 };
        let layers = lighting.shadows.last().map_or(0, |shadow| shadow.layer + 1);
        let keeps_maps = self.resources.keep_shadow_maps(gpu, layers);
        let may_keep = keeps_maps && request.redraw == Redraw::Changes && request.batching;
        let drawn = self.drawn.take().filter(|_| may_keep);
        let kept_target =
            self.target.take().filter(|target| (target.size, target.samples) == (request.size, samples));
        let is_same_view =
            kept_target.is_some() && drawn.as_ref().is_some_and(|old| old.0 == camera && old.1 == lighting);
        let mut target =
            kept_target.unwrap_or_else(|| RenderTarget::new(gpu, request.size, samples, COLOR_FORMAT));

        let mut plan = FramePlan::new(scene, &self.resident);
        let old_shadows = drawn.as_ref().map_or(&[][..], |(_, lighting)| &lighting.shadows);
        for layer in lighting.shadows.chunk_by(|a, b| a.layer == b.layer) {
            let regions_of = |shadow: &ShadowView| {
                if old_shadows.contains(shadow) {
                    damage.in_shadow_view(&shadow.view)
                } else {
                    vec![shadow.view.viewport]
                }
            };
            let regions: Vec<_> = layer.iter().map(regions_of).collect();
            let is_whole =
                layer.iter().zip(&regions).all(|(shadow, regions)| *regions == [shadow.view.viewport]);
            let index = layer[0].layer;
            let name = if layer[0].view.is_perspective() { "local shadows" } else { "sun shadow" };
            let mut pass = FramePass::new(
                format!("{name} {index}"),
                PassKind::Shadow,
                self.resources.shadow_layer(index),
            );
            pass.erase = (!is_whole).then(|| self.pipelines.fullscreen(gpu, FullscreenDraw::EraseShadow, 1));
            plan.passes.push(pass);
            for (shadow, regions) in layer.iter().zip(&regions) {
                plan.add_view(shadow.view, ViewUniform::default(), regions);
            }
        }

        let whole = camera.view.viewport;
        let regions = if is_same_view {
            damage.in_picture(&camera.view, &lighting, &scene.extent)
        } else {
            vec![whole]
        };
        let kind = if lighting.lights.is_empty() { PassKind::Sunlit } else { PassKind::Forward };
        let mut pass = FramePass::onto("forward", kind, &target);
        pass.erase = (regions != [whole])
            .then(|| self.pipelines.fullscreen(gpu, FullscreenDraw::ErasePicture, samples));
        pass.backdrop = Some(self.pipelines.fullscreen(gpu, FullscreenDraw::Backdrop, samples));
        plan.passes.push(pass);
        plan.add_view(camera.view, backdrop(scene, &camera), &regions);

        if !is_same_view {
            self.resources.write_lighting(gpu, &lighting, &camera);
        }
        let planned = plan.finish();
        let mut stats = self.submit(scene, planned, request)?;
        target.read(&self.gpu, &regions)?;
        let frustum = camera.view.frustum(whole);
        stats.objects_in_view =
            scene.objects.iter().filter(|(_, it)| frustum.meets(&it.bounds)).count() as u64;
        stats.uploaded_bytes = uploaded_bytes;
        stats.redrawn_pixels = regions.iter().map(|region| region.pixels()).sum();
        if lighting.left_out > 0 {
            let count = lighting.left_out;
            stats.warnings.push(format!(
                "{count} of the lights in view are left out: a picture has at most {LIGHTS_MAX}"
            ));
        }
        let picture = Picture { size: target.size, rgba: target.pixels.clone() };
        (self.target, self.drawn) = (Some(target), Some((camera, lighting)));
        Ok(Frame { picture, stats })
    }

    pub fn pick(
        &mut self,
        scene: &Scene,
        camera: CameraFrame,
        request: &Request,
        region: Rectangle,
    ) -> Result<IdMap> {
        self.resident.sync(&self.gpu, scene, &mut self.pipelines)?;
        let mut target = RenderTarget::new(&self.gpu, request.size, 1, ID_FORMAT);
        let mut plan = FramePlan::new(scene, &self.resident);
        plan.passes.push(FramePass::onto("picking", PassKind::Picking, &target));
        plan.add_view(camera.view, ViewUniform::default(), &[region]);
        let planned = plan.finish();
        self.submit(scene, planned, request)?;
        target.read(&self.gpu, &[region])?;

        let ids = crate::picture::rows(&target.pixels, request.size, region).flatten();
        let objects = ids.map(|&id| scene.objects.get(u32::from_le_bytes(id).checked_sub(1)? as usize));
        let (nodes, copies) = objects.map(|it| (it.map(|it| it.node), it.map_or(0, |it| it.copy))).unzip();
        Ok(IdMap { region, nodes, copies })
    }

    fn submit(
        &mut self,
        scene: &Scene,
        (passes, views, instances): (Vec<FramePass>, Vec<ViewUniform>, Vec<InstanceData>),
        request: &Request,
    ) -> Result<Stats> {
        let (gpu, resident) = (&self.gpu, &self.resident);
        let mut stats = Stats::of(scene, gpu);
        let mut pipelines = HashMap::default();
        for pass in &passes {
            stats.prepare_ms += pass.prepare_seconds * 1e3;
            for batch in pass.parts.iter().flat_map(|part| part.list.batches()) {
                stats.triangles += batch.triangles();
                stats.objects_drawn +=
                    if pass.kind == PassKind::Shadow { 0 } else { batch.instances.len() as u64 };
                let (program, topology) = (batch.key.program, batch.key.topology);
                if let Entry::Vacant(entry) = pipelines.entry((program, topology)) {
                    let program = resident.programs[program as usize];
                    let pipeline = self.pipelines.get(gpu, program, topology, pass.samples)?;
                    entry.insert(pipeline);
                }
            }
        }

        let started = Instant::now();
        self.resources.write_draws(gpu, &views, &instances)?;
        let mut encoder = PassEncoder {
            resident,
            pipelines,
            instances: self.resources.instances.clone(),
            frame_group: self.resources.frame_group(gpu, &self.pipelines.layouts, resident),
            lighting_group: self.resources.lighting_group(gpu, &self.pipelines.layouts),
            batching: request.batching,
            draw_calls: 0,
            pipeline_binds: 0,
        };
        stats.prepare_ms += milliseconds_since(started);
        let explainer = Explainer { scene, resident, instances: &instances, batching: request.batching };
        for group in passes.chunks(if request.explain { 1 } else { usize::MAX }) {
            let started = Instant::now();
            let mut commands = gpu.encoder();
            for pass in group {
                encoder.record(&mut commands, pass);
            }
            let commands = commands.finish();
            gpu.queue.submit([commands]);
            let submit_ms = milliseconds_since(started);
            stats.submit_ms += submit_ms;
            if request.explain {
                gpu.wait()?;
                stats.passes.push(PassReport {
                    name: group[0].name.clone(),
                    cpu_ms: group[0].prepare_seconds * 1e3 + submit_ms,
                    gpu_ms: milliseconds_since(started) - submit_ms,
                    batches: explainer.batches(&group[0]),
                });
            }
        }
        Ok(Stats { draw_calls: encoder.draw_calls, pipeline_binds: encoder.pipeline_binds, ..stats })
    }
}

impl FramePass {
    fn new(name: String, kind: PassKind, depth: wgpu::TextureView) -> Self {
        let parts = Vec::new();
        Self {
            name,
            kind,
            color: None,
            resolve: None,
            depth,
            samples: 1,
            erase: None,
            backdrop: None,
            parts,
            prepare_seconds: 0.0,
        }
    }

    fn onto(name: &str, kind: PassKind, target: &RenderTarget) -> Self {
        let (color, resolve) = (Some(target.color.clone()), target.resolve.clone());
        Self {
            color,
            resolve,
            samples: target.samples,
            ..Self::new(name.to_owned(), kind, target.depth.clone())
        }
    }
}

/// The sky is as bright as the light that it gives.
fn backdrop(scene: &Scene, camera: &CameraFrame) -> ViewUniform {
    let environment = &scene.settings.environment;
    let shown = |color: [f32; 3]| {
        (Vec3A::from(color) * environment.ambient_intensity * environment.exposure).extend(1.0)
    };
    let spread = f32::from(camera.view.is_perspective());
    let rays: [Vec4; 3] =
        [camera.forward, camera.right * spread, camera.up * spread].map(|ray| ray.extend(0.0));
    ViewUniform {
        rays,
        sky: shown(environment.sky_color),
        ground: shown(environment.ground_color),
        ..Default::default()
    }
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}
