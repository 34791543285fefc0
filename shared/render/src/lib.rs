//! The batched wgpu renderer. It draws what a pack holds, with the shaders of the pack's library.
//!
//! It knows nothing of editing, so a preview shows what a game would ship. Objects that share a shader
//! variant, texture arrays and geometry become one instanced draw, whatever their materials' values. A
//! [`Renderer`] keeps its last frame, and after an edit redraws only the rectangles that the edit can reach.
//!
//! A frame goes through these steps:
//!
//! 1. [`Scene`] follows a cooked level and flattens it into objects. It needs no GPU.
//! 2. `resident` keeps geometry, textures and material constants on the GPU, and uploads what is new.
//! 3. `camera`, `lights` and `shadows` choose the views, and `damage` the parts of them to redraw.
//! 4. `batch` culls each view, picks levels of detail and sorts objects into instanced draws.
//! 5. `encode` records those draws, and `target` reads the picture back.
//!
//! A picture depends only on the level, the request and the driver, never on what was drawn before.

mod batch;
mod camera;
mod damage;
mod encode;
mod error;
mod explain;
mod frame;
mod frame_renderer;
mod framing;
mod gpu;
mod layouts;
mod lights;
mod picture;
mod pipelines;
mod ray;
mod renderer;
mod request;
mod resident;
mod scene;
mod shadows;
mod space;
mod target;

pub use camera::{Camera, Viewpoint};
pub use error::{Error, Result};
pub use explain::{BatchReport, PassReport};
pub use framing::Framing;
pub use gpu::{Backend, GpuOptions, Tier, quieten_drivers};
pub use lights::{DEFAULT_SUN, Sun};
pub use picture::{IdMap, Picture};
pub use ray::Hit;
pub use renderer::{Frame, Renderer, Stats};
pub use request::{Redraw, Request, Size};
pub use scene::{Cost, CostMeter, Scene};
pub use space::Rectangle;
