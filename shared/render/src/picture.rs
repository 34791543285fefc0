//! What the renderer gives back: colours, or the node at each pixel.

use std::collections::BTreeSet;

use setdress_pack::Id;

use crate::{Rectangle, Result, Size};

/// Opaque sRGB, four bytes a pixel, with the top row first.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    pub size: Size,
    pub rgba: Vec<u8>,
}

impl Picture {
    pub fn pixel(&self, x: u32, y: u32) -> [u8; 4] {
        self.rgba.as_chunks().0[(y * self.size.width + x) as usize]
    }

    /// The rows of a region that is inside the picture.
    pub fn rows(&self, region: Rectangle) -> impl Iterator<Item = &[[u8; 4]]> {
        rows(&self.rgba, self.size, region)
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.size.width, self.size.height);
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(png::Compression::Fastest);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.rgba)?;
        writer.finish()?;
        Ok(png)
    }
}

pub(crate) fn rows(bytes: &[u8], size: Size, region: Rectangle) -> impl Iterator<Item = &[[u8; 4]]> {
    let rows = bytes.as_chunks().0.chunks(size.width as usize).skip(region.y as usize);
    rows.take(region.height as usize).map(move |row| &row[region.x as usize..][..region.width as usize])
}

impl std::fmt::Debug for Picture {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Picture({}, {})", self.size, Id::of(&self.rgba))
    }
}

/// The nearest node at each pixel of one region of a picture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdMap {
    pub region: Rectangle,
    /// Row by row, from the region's top left.
    pub nodes: Vec<Option<Id>>,
    /// For each of those, which of the node's instances it is, or zero.
    pub copies: Vec<u32>,
}

impl IdMap {
    /// Every node that shows.
    pub fn distinct(&self) -> BTreeSet<Id> {
        self.nodes.iter().flatten().copied().collect()
    }
}
