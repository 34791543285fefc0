//! Opens an adapter, and turns the device's failures into errors.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::{Error, Result};

/// A frame that takes longer than this is taken to have hung the driver.
const WAIT_MAX: Duration = Duration::from_secs(120);
const UNIFORM_WINDOW_BYTES_MAX: u64 = 64 * 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Vulkan, Metal or D3D12, and failing those GL. `WGPU_BACKEND` narrows the choice.
    #[default]
    Best,
    Gl,
}

/// How shaders read the materials' constants. The picture is the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// A storage buffer on a GPU that has them, and otherwise windows onto a uniform buffer. Mesa's
    /// software drivers read storage slowly, and not at all in the helper lanes that derivatives need.
    #[default]
    Best,
    /// A storage buffer on any adapter but GL.
    Storage,
    /// The limits of GL ES 3.0, whatever the adapter can do: uniform windows of 16 KiB.
    Es3,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuOptions {
    pub backend: Backend,
    pub tier: Tier,
}

/// Turns off Mesa's device-selection layer where there is no desktop session for it to ask, and it
/// would only print errors.
///
/// # Safety
///
/// This sets an environment variable, so no other thread may be running.
pub unsafe fn quieten_drivers() {
    let desktop_settings = ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"];
    if desktop_settings.iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: the caller promises that no other thread reads the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

pub(crate) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub name: String,
    pub is_software: bool,
    /// In software, averaging every pixel's samples would be half the cost of a small redraw.
    /// GL cannot read a multisampled texture, so there the render pass always does it.
    pub resolves_by_hand: bool,
    /// Where material blocks are read through a uniform buffer, how many bytes of them it shows.
    pub uniform_window: Option<u64>,
    failure: Arc<OnceLock<String>>,
}

impl Gpu {
    pub fn open(options: GpuOptions) -> Result<Self> {
        let _turn = take_turn();
        let adapter = find_adapter(options.backend).ok_or(Error::NoAdapter)?;
        let info = adapter.get_info();
        let name = format!("{} on {}", info.name, info.backend);
        if binds_wrongly(&adapter) {
            let problem =
                format!("wgpu draws wrongly on its GL {}; install its Vulkan driver", info.driver_info);
            return Err(Error::Open { adapter: name, problem });
        }
        let limits = if options.tier == Tier::Es3 {
            wgpu::Limits::downlevel_webgl2_defaults().using_resolution(adapter.limits())
        } else {
            adapter.limits()
        };
        // GL may offer storage buffers that its version of GLSL cannot name, or not to vertex shaders.
        let has_storage =
            limits.max_storage_buffers_per_shader_stage > 0 && info.backend != wgpu::Backend::Gl;
        let is_software = info.device_type == wgpu::DeviceType::Cpu;
        let uniform_window = (!has_storage || (is_software && options.tier == Tier::Best))
            .then(|| 1 << limits.max_uniform_buffer_binding_size.min(UNIFORM_WINDOW_BYTES_MAX).ilog2());
        // A software rasteriser would decode a compressed block again for every sample.
        let compression = wgpu::Features::TEXTURE_COMPRESSION_BC | wgpu::Features::TEXTURE_COMPRESSION_ETC2;
        let features = if is_software { wgpu::Features::empty() } else { adapter.features() & compression };
        let descriptor = wgpu::DeviceDescriptor {
            required_features: features,
            required_limits: limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Open { adapter: name.clone(), problem: error.to_string() })?;

        // The first failure is the cause; the rest follow from it.
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (Arc::clone(&failure), Arc::clone(&failure));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("it was lost ({reason:?}) {message}"));
        });
        let resolves_by_hand = is_software && info.backend != wgpu::Backend::Gl;
        Ok(Self { device, queue, name, is_software, resolves_by_hand, uniform_window, failure })
    }

    /// Fails if anything has gone wrong since the device was opened.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |problem| Err(Error::Device(problem.clone())))
    }

    /// Waits for all that was submitted.
    pub fn wait(&self) -> Result<()> {
        let waited =
            self.device.poll(wgpu::PollType::Wait { submission_index: None, timeout: Some(WAIT_MAX) });
        self.check()?;
        waited.map(drop).map_err(|error| match error {
            wgpu::PollError::Timeout => Error::Hung(WAIT_MAX.as_secs()),
            other => Error::Device(other.to_string()),
        })
    }

    pub fn buffer(&self, label: &str, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let usage = usage | wgpu::BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }
}

/// A plain two-dimensional texture, to be adjusted with struct update syntax.
pub(crate) fn texture_descriptor(
    label: &'static str,
    [width, height, layers]: [u32; 3],
    format: wgpu::TextureFormat,
    usage: wgpu::TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: Some(label),
        size: wgpu::Extent3d { width, height, depth_or_array_layers: layers },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: Some(wgpu::TextureViewDimension::D2),
    }
}

pub(crate) fn array_view(texture: &wgpu::Texture) -> wgpu::TextureView {
    let dimension = Some(wgpu::TextureViewDimension::D2Array);
    texture.create_view(&wgpu::TextureViewDescriptor { dimension, ..Default::default() })
}

/// wgpu 31 takes compute shaders as a sign that GLSL can state its bindings, which before 4.2 it
/// cannot. Every buffer then reads as the first. NVIDIA's GL gives such a context.
fn binds_wrongly(adapter: &wgpu::Adapter) -> bool {
    let info = adapter.get_info();
    info.backend == wgpu::Backend::Gl
        && adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
        && ["3.", "4.0", "4.1"].iter().any(|version| info.driver_info.starts_with(version))
}

/// To be held while a device is opened or dropped. NVIDIA's Vulkan driver can deadlock when two
/// threads do that at once.
pub(crate) fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// GL is tried last and apart, because merely starting it is slow and prints warnings. Each GL device
/// has an instance, and so a context, of its own; the other drivers are loaded once and for good.
fn find_adapter(backend: Backend) -> Option<wgpu::Adapter> {
    static PRIMARY: LazyLock<wgpu::Instance> =
        LazyLock::new(|| instance(wgpu::Backends::PRIMARY & allowed()));
    fn allowed() -> wgpu::Backends {
        wgpu::Backends::all().with_env()
    }
    let wanted = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    // The only error is that this backend has no adapter, which the caller reports.
    let find = |instance: &wgpu::Instance| pollster::block_on(instance.request_adapter(&wanted)).ok();
    match backend {
        Backend::Best => find(&PRIMARY).or_else(|| find(&instance(wgpu::Backends::GL & allowed()))),
        Backend::Gl => find(&instance(wgpu::Backends::GL)),
    }
}

fn instance(backends: wgpu::Backends) -> wgpu::Instance {
    let flags = wgpu::InstanceFlags::empty().with_env();
    wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    })
}
