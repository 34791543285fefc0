//! What to draw.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Camera, Error, Framing, Result};

/// The size of a picture, in pixels. It parses from and displays as `1280x720`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const SIDE_MAX: u32 = 8192;
    /// Four samples of colour and depth for this many pixels take half a gibibyte.
    pub const PIXELS_MAX: u64 = 4096 * 4096;

    /// Refuses a size that is empty or over the limits.
    pub fn check(self) -> Result<Self> {
        self.check_within(Self::SIDE_MAX)
    }

    pub(crate) fn check_within(self, side_max: u32) -> Result<Self> {
        let Self { width, height } = self;
        let side_max = side_max.min(Self::SIDE_MAX);
        if width.min(height) == 0 || width.max(height) > side_max || self.pixels() > Self::PIXELS_MAX {
            return Err(Error::Size { width, height, side_max, pixels_max: Self::PIXELS_MAX });
        }
        Ok(self)
    }

    pub fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { width: 1280, height: 720 }
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sides = text.split_once(['x', 'X', '×']);
        match sides.map(|(width, height)| (width.trim().parse(), height.trim().parse())) {
            Some((Ok(width), Ok(height))) => Self { width, height }.check(),
            _ => Err(Error::SizeSyntax(text.to_owned())),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// How much of the last frame may be kept. The pixels are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redraw {
    /// Only the parts of the picture and of the shadow maps that edits can have touched.
    #[default]
    Changes,
    /// The whole picture and every shadow map, so that the statistics are a whole frame's.
    Everything,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pub size: Size,
    pub camera: Camera,
    /// Without it, every object is bound and drawn on its own.
    pub batching: bool,
    /// Four samples a pixel.
    pub antialiasing: bool,
    pub shadows: bool,
    pub redraw: Redraw,
    /// Reports every batch, and times each pass by waiting for it.
    pub explain: bool,
    /// Set by [`Scene::pin`](crate::Scene::pin): what the sun's cascades are fitted to, instead of the scene.
    #[serde(skip)]
    pub pinned: Option<Framing>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            size: Size::default(),
            camera: Camera::default(),
            batching: true,
            antialiasing: true,
            shadows: true,
            redraw: Redraw::default(),
            explain: false,
            pinned: None,
        }
    }
}
