//! Heightmaps and brush images.

mod raw;

use std::io::Cursor;

use glam::DVec2;
use setdress_blob::image;
use setdress_model::{BlobHash, Id, schema::world::MAX_SAMPLES};

pub use raw::{ByteOrder, RawError};

const RANGE_KEYWORD: &str = "Height range";
const SPACING_KEYWORD: &str = "Spacing";
/// The terrain and then its strokes. They share a note, so that no paint program keeps one without the other.
const SOURCE_KEYWORD: &str = "Exported from";
const STATE_KEYWORD: &str = "Exported at";

/// What an exported heightmap's pixels do not say.
#[derive(Clone, Debug, PartialEq)]
pub struct HeightmapMetadata {
    /// The heights of black and white, in metres.
    pub range: [f32; 2],
    pub spacing: f32,
    pub terrain: Option<Id>,
    /// The sculpting strokes of that terrain that the heights include.
    pub strokes: Vec<Id>,
    pub state: Option<ExportedState>,
}

/// The state that a heightmap was exported at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExportedState {
    pub revision: u64,
    /// Of all that made its heights. The revision alone names another state in a branch, or after a restore.
    pub fingerprint: BlobHash,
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
        let unreadable = |why| format!("the image cannot be read: {why}");
        let [columns, rows] = image::size(Cursor::new(file)).map_err(unreadable)?;
        if columns.max(rows) > max_side {
            return Err(format!("it is {columns}x{rows}, and the limit is {max_side} to a side"));
        }
        let image = image::decode(file).map_err(unreadable)?;
        let values = if image.color().channel_count() == 1 {
            image.into_luma16().into_raw()
        } else {
            let faded = |[red, .., alpha]: [u16; 4]| (u32::from(red) * u32::from(alpha) / 0xffff) as u16;
            let value = |pixel: [u16; 4]| if fades { faded(pixel) } else { pixel[0] };
            let mut values = Vec::with_capacity(columns as usize * rows as usize);
            // A row at a time, since all of it in 16-bit colour can take several times the image.
            for row in 0..rows {
                values
                    .extend(image.crop_imm(0, row, columns, 1).into_rgba16().pixels().map(|it| value(it.0)));
            }
            values
        };
        Ok(Self { columns: columns as usize, rows: rows as usize, values })
    }

    /// What [`Self::to_png`] noted in a file, if it did.
    pub fn notes(file: &[u8]) -> Option<HeightmapMetadata> {
        let reader = png::Decoder::new(Cursor::new(file)).read_info().ok()?;
        let notes = &reader.info().uncompressed_latin1_text;
        let note = |keyword| Some(&notes.iter().find(|note| note.keyword == keyword)?.text);
        let (low, high) = note(RANGE_KEYWORD)?.split_once(',')?;
        let ids: Option<Vec<Id>> =
            note(SOURCE_KEYWORD).and_then(|text| text.split(',').map(|id| id.parse().ok()).collect());
        let mut ids = ids.into_iter().flatten();
        let state = || {
            let (revision, fingerprint) = note(STATE_KEYWORD)?.split_once(',')?;
            Some(ExportedState { revision: revision.parse().ok()?, fingerprint: fingerprint.parse().ok()? })
        };
        Some(HeightmapMetadata {
            range: [low.parse().ok()?, high.parse().ok()?],
            spacing: note(SPACING_KEYWORD)?.parse().ok()?,
            terrain: ids.next(),
            strokes: ids.collect(),
            state: state(),
        })
    }

    /// Heights in metres, row by row, in a range that holds them all.
    pub(crate) fn of(
        [columns, rows]: [usize; 2],
        heights: impl Iterator<Item = f32>,
        range: [f32; 2],
    ) -> Self {
        let [low, high] = range.map(f64::from);
        let steps = f64::from(u16::MAX) / (high - low);
        Self {
            columns,
            rows,
            values: heights.map(|it| ((f64::from(it) - low) * steps + 0.5) as u16).collect(),
        }
    }

    /// As a 16-bit greyscale PNG.
    pub fn to_png(&self, notes: Option<HeightmapMetadata>) -> Result<Vec<u8>, png::EncodingError> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.columns as u32, self.rows as u32);
        encoder.set_depth(png::BitDepth::Sixteen);
        encoder.set_compression(png::Compression::Fast);
        if let Some(HeightmapMetadata { range: [low, high], spacing, terrain, strokes, state }) = notes {
            encoder.add_text_chunk(SPACING_KEYWORD.to_owned(), spacing.to_string())?;
            encoder.add_text_chunk(RANGE_KEYWORD.to_owned(), format!("{low},{high}"))?;
            if let Some(terrain) = terrain {
                let ids: Vec<String> = [terrain].iter().chain(&strokes).map(Id::to_string).collect();
                encoder.add_text_chunk(SOURCE_KEYWORD.to_owned(), ids.join(","))?;
            }
            if let Some(ExportedState { revision, fingerprint }) = state {
                encoder.add_text_chunk(STATE_KEYWORD.to_owned(), format!("{revision},{fingerprint}"))?;
            }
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
