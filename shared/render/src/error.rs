//! Why a picture could not be made.

use setdress_pack::{Id, PackError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is nothing to look at: {0:?} is no node of the main scene that shows a mesh")]
    NothingToFrame(String),
    #[error(
        "no graphics adapter was found, so pictures cannot be drawn (editing and cooking still work); \
         install a GPU driver, or a software one such as Debian's mesa-vulkan-drivers and libvulkan1"
    )]
    NoAdapter,
    #[error("the graphics adapter {adapter} could not be opened: {problem}")]
    Open { adapter: String, problem: String },
    #[error("the graphics device failed: {0}")]
    Device(String),
    #[error("the graphics driver has hung: it did not finish a frame in {0} seconds")]
    Hung(u64),
    #[error("a size is WIDTHxHEIGHT, such as 1280x720, not {0:?}")]
    SizeSyntax(String),
    #[error(
        "cannot draw {width}x{height}: a side is 1 to {side_max} pixels, and a picture at most {pixels_max}"
    )]
    Size { width: u32, height: u32, side_max: u32, pixels_max: u64 },
    #[error("the level has no camera named {name:?}; {}", listed(known))]
    UnknownCamera { name: String, known: Vec<String> },
    #[error("the viewpoint cannot be used: {0}")]
    Viewpoint(&'static str),
    #[error("a region is X,Y,WIDTHxHEIGHT in pixels from the top left, such as 40,30,200x100, not {0:?}")]
    RegionSyntax(String),
    #[error("the region {region} is empty or not inside the {size} picture")]
    Region { region: crate::Rectangle, size: crate::Size },
    #[error("the level's {what} need {bytes} bytes in one buffer, and this adapter allows {bytes_max}")]
    TooLarge { what: &'static str, bytes: u64, bytes_max: u64 },
    #[error(
        "the level has {count} things to draw, counting each slot of each instance, and the limit is {count_max}"
    )]
    TooMany { count: usize, count_max: usize },
    #[error("{kind} {id} cannot be drawn: {problem}")]
    Asset { kind: &'static str, id: Id, problem: String },
    #[error(transparent)]
    Pack(#[from] PackError),
    #[error("the picture could not be encoded: {0}")]
    Png(#[from] png::EncodingError),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

fn listed(cameras: &[String]) -> String {
    match cameras {
        [] => "it has no cameras".to_owned(),
        _ => format!("its cameras are {:?}", &cameras[..cameras.len().min(20)]),
    }
}
