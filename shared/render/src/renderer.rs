//! The renderer as its users see it: load a level, then draw or pick.

use serde::{Deserialize, Serialize};
use setdress_pack::{CookedLevel, Id};

use crate::camera::CameraFrame;
use crate::damage::Damage;
use crate::frame_renderer::FrameRenderer;
use crate::gpu::{Gpu, take_turn};
use crate::{Error, GpuOptions, IdMap, PassReport, Picture, Rectangle, Request, Result, Scene};

#[derive(Clone, Debug)]
pub struct Frame {
    pub picture: Picture,
    pub stats: Stats,
}

/// The work that went into one frame. What was kept from the frame before is not counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub adapter: String,
    /// In the level: one for each primitive of each visible node.
    pub objects: u64,
    /// Those whose bounds are in the camera's view.
    #[serde(default)]
    pub objects_in_view: u64,
    /// Those that were not culled from the part of the picture that was drawn again.
    pub objects_drawn: u64,
    /// These three count every pass, shadows included.
    pub draw_calls: u64,
    pub pipeline_binds: u64,
    pub triangles: u64,
    pub redrawn_pixels: u64,
    /// Geometry, textures and material constants that the GPU did not have.
    pub uploaded_bytes: u64,
    /// Culling, sorting and writing the objects' buffer.
    pub prepare_ms: f64,
    /// Recording the commands and submitting them.
    pub submit_ms: f64,
    pub warnings: Vec<String>,
    /// Only with [`Request::explain`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<PassReport>,
}

impl Stats {
    pub(crate) fn of(scene: &Scene, gpu: &Gpu) -> Self {
        let objects = scene.objects.len() as u64;
        Self { adapter: gpu.name.clone(), objects, warnings: scene.warnings(), ..Self::default() }
    }
}

/// Opens its adapter at the first picture, and again if the device is lost.
pub struct Renderer {
    options: GpuOptions,
    scene: Scene,
    /// Since the last frame.
    damage: Damage,
    frame_renderer: Option<FrameRenderer>,
}

impl Default for Renderer {
    fn default() -> Self {
        Self::new(GpuOptions::default())
    }
}

impl Renderer {
    pub fn new(options: GpuOptions) -> Self {
        Self { options, scene: Scene::default(), damage: Damage::Everything, frame_renderer: None }
    }

    /// Makes `level` the one to draw, at a cost that depends on what differs from the last one.
    pub fn load(&mut self, level: &CookedLevel) -> Result<()> {
        self.scene.update(level, &mut self.damage)
    }

    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// The adapter's name. This opens it, if it is not open yet.
    pub fn adapter(&mut self) -> Result<String> {
        self.with_device(|frame_renderer, _, _| Ok(frame_renderer.gpu.name.clone()))
    }

    pub fn draw(&mut self, request: &Request) -> Result<Frame> {
        let camera = self.camera(request)?;
        let frame = self.with_device(|frame_renderer, scene, damage| {
            frame_renderer.draw(scene, damage, camera, request)
        })?;
        self.damage = Damage::NONE;
        Ok(frame)
    }

    /// The nodes that show in `region` of the picture that `request` describes.
    pub fn pick(&mut self, request: &Request, region: Rectangle) -> Result<IdMap> {
        let camera = self.camera(request)?;
        region.check(request.size)?;
        self.with_device(|frame_renderer, scene, _| frame_renderer.pick(scene, camera, request, region))
    }

    /// A few pixels around each of these nodes that is in view and has nothing to draw, such as a lamp. Nothing hides it.
    pub fn locate_undrawn(
        &mut self,
        request: &Request,
        nodes: impl IntoIterator<Item = Id>,
    ) -> Result<Vec<(Id, Rectangle)>> {
        let view = self.camera(request)?.view;
        let locate = |node| {
            let around = view.project(&[self.scene.origin_if_undrawn(node)?])?;
            // A point in the camera's own plane could be anywhere.
            (around != view.viewport).then_some((node, around))
        };
        Ok(nodes.into_iter().filter_map(locate).collect())
    }

    /// Destroys the device, as a driver's reset would. The next picture opens another.
    pub fn lose_device(&self) {
        if let Some(frame_renderer) = &self.frame_renderer {
            frame_renderer.gpu.device.destroy();
        }
    }

    /// Checks all that can be checked before anything is allocated.
    fn camera(&mut self, request: &Request) -> Result<CameraFrame> {
        let size = request.size.check()?;
        let camera = CameraFrame::new(&self.scene.viewpoint(&request.camera, size)?, size, &self.scene)?;
        let limits = self.with_device(|frame_renderer, _, _| Ok(frame_renderer.gpu.device.limits()))?;
        size.check_within(limits.max_texture_dimension_2d)?;
        Ok(camera)
    }

    /// A device that fails is given up. If it had worked before, a new one gets one more try.
    fn with_device<T>(
        &mut self,
        work: impl Fn(&mut FrameRenderer, &Scene, &Damage) -> Result<T>,
    ) -> Result<T> {
        let mut is_new = self.frame_renderer.is_none();
        loop {
            let frame_renderer = match &mut self.frame_renderer {
                Some(frame_renderer) => frame_renderer,
                vacant => vacant.insert(FrameRenderer::new(Gpu::open(self.options)?)),
            };
            let error = match work(frame_renderer, &self.scene, &self.damage) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            match error {
                // Dropping a device waits for it.
                Error::Hung(_) => std::mem::forget(self.frame_renderer.take()),
                _ => self.close(),
            }
            if is_new || !matches!(error, Error::Device(_)) {
                return Err(error);
            }
            is_new = true;
        }
    }

    fn close(&mut self) {
        if let Some(frame_renderer) = self.frame_renderer.take() {
            let _turn = take_turn();
            drop(frame_renderer);
        }
    }
}

impl Drop for Renderer {
    fn drop(&mut self) {
        self.close();
    }
}
