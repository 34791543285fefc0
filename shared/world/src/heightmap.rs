//! Heightmaps and brush images.

use std::io::Cursor;

use glam::DVec2;
use image::{ImageReader, Limits};
use setdress_model::schema::world::MAX_SAMPLES;

const RANGE_KEYWORD: &str = "Height range";
const SPACING_KEYWORD: &str = "Spacing";

/// What a heightmap's image does not say, in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// The heights of black and white.
    pub range: [f32; 2],
    pub spacing: f32,
}

/// An image of one 16-bit channel, top row first. As a heightmap, its top is the terrain's least Z.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heightmap {
    pub columns: usize,
    pub rows: usize,
    pub values: Vec<u16>,
}

impl Heightmap {
    /// Reads a PNG, JPEG or WebP file. Of a colour image it takes the red, and it ignores opacity.
    pub fn decode(file: &[u8]) -> Result<Self, String> {
        Self::read(file, MAX_SAMPLES as u32, false)
    }

    /// The same for a brush, which has no effect where it is transparent.
    pub fn decode_brush(file: &[u8]) -> Result<Self, String> {
        Self::read(file, 4096, true)
    }

    fn read(file: &[u8], max_side: u32, fades: bool) -> Result<Self, String> {
        let open = || ImageReader::new(Cursor::new(file)).with_guessed_format().map_err(|it| it.to_string());
        let unreadable = |error| format!("it is not a whole PNG, JPEG or WebP image ({error})");
        let (columns, rows) = open()?.into_dimensions().map_err(unreadable)?;
        if columns.max(rows) > max_side || columns.min(rows) == 0 {
            return Err(format!("it is {columns}x{rows}, and the limit is {max_side} to a side"));
        }
        let (mut reader, mut limits) = (open()?, Limits::default());
        limits.max_alloc = Some(u64::from(columns * rows) * 8 + (64 << 20));
        reader.limits(limits);
        let image = reader.decode().map_err(unreadable)?;
        let values = if image.color().channel_count() == 1 {
            image.into_luma16().into_raw()
        } else {
            let faded = |[red, .., alpha]: [u16; 4]| (u32::from(red) * u32::from(alpha) / 0xffff) as u16;
            image.into_rgba16().pixels().map(|pixel| if fades { faded(pixel.0) } else { pixel[0] }).collect()
        };
        Ok(Self { columns: columns as usize, rows: rows as usize, values })
    }

    /// Reads bare 16-bit little-endian values, as terrain tools write them.
    pub fn from_raw(file: &[u8], [columns, rows]: [usize; 2]) -> Option<Self> {
        let fits = columns * rows * 2 == file.len() && (2..=MAX_SAMPLES as usize).contains(&columns);
        let values = file.as_chunks().0.iter().map(|bytes| u16::from_le_bytes(*bytes));
        fits.then(|| Self { columns, rows, values: values.collect() })
    }

    pub fn to_raw(&self) -> Vec<u8> {
        self.values.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    /// The scale that [`Self::to_png`] noted in a file, if it did.
    pub fn stated_scale(file: &[u8]) -> Option<Scale> {
        let reader = png::Decoder::new(Cursor::new(file)).read_info().ok()?;
        let notes = &reader.info().uncompressed_latin1_text;
        let note = |keyword| Some(&notes.iter().find(|note| note.keyword == keyword)?.text);
        let (low, high) = note(RANGE_KEYWORD)?.split_once(',')?;
        Some(Scale {
            range: [low.parse().ok()?, high.parse().ok()?],
            spacing: note(SPACING_KEYWORD)?.parse().ok()?,
        })
    }

    /// As a 16-bit greyscale PNG.
    pub fn to_png(&self, scale: Option<Scale>) -> Result<Vec<u8>, png::EncodingError> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.columns as u32, self.rows as u32);
        encoder.set_depth(png::BitDepth::Sixteen);
        encoder.set_compression(png::Compression::Fast);
        if let Some(Scale { range: [low, high], spacing }) = scale {
            encoder.add_text_chunk(SPACING_KEYWORD.to_owned(), spacing.to_string())?;
            encoder.add_text_chunk(RANGE_KEYWORD.to_owned(), format!("{low},{high}"))?;
        }
        let bytes: Vec<u8> = self.values.iter().flat_map(|value| value.to_be_bytes()).collect();
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&bytes)?;
        writer.finish()?;
        Ok(file)
    }

    /// From 0 to 1, between the texels around `place`. Whole numbers are the texels themselves.
    pub(crate) fn sample(&self, place: DVec2) -> f64 {
        let place = place.clamp(DVec2::ZERO, self.last());
        let (column, row) = (place.x as usize, place.y as usize);
        let (across, down) = (place.x - column as f64, place.y - row as f64);
        let line = |row: usize| {
            let texel = |column: usize| f64::from(self.values[row * self.columns + column]);
            texel(column) * (1.0 - across) + texel((column + 1).min(self.columns - 1)) * across
        };
        (line(row) * (1.0 - down) + line((row + 1).min(self.rows - 1)) * down) / f64::from(u16::MAX)
    }

    /// The place of the last texel.
    pub(crate) fn last(&self) -> DVec2 {
        DVec2::new(self.columns as f64, self.rows as f64) - 1.0
    }
}
