//! The harbour's materials, and the grey patterns that they tint.

use setdress_model::{Field, Value, field};

#[derive(Clone, Copy, PartialEq)]
pub struct Paint {
    pub name: &'static str,
    /// As a colour picker shows it: sRGB.
    color: u32,
    roughness: f32,
    glow: f32,
    pub pattern: Option<Pattern>,
}

const fn plain(name: &'static str, color: u32) -> Paint {
    Paint { name, color, roughness: 0.85, glow: 0.0, pattern: None }
}

const fn patterned(name: &'static str, color: u32, pattern: Pattern) -> Paint {
    Paint { pattern: Some(pattern), ..plain(name, color) }
}

pub const WATER: Paint = Paint { roughness: 0.32, ..plain("Water", 0x1f93ab) };
pub const FOAM: Paint = plain("Foam", 0xa5dfe0);
pub const CLOUD: Paint = Paint { glow: 0.45, ..plain("Cloud", 0xe8ecf2) };
pub const GRASS: Paint = plain("Grass", 0x7fae4e);
pub const SAND: Paint = plain("Sand", 0xe6d29c);
pub const GRAVEL: Paint = plain("Gravel", 0xc9b08a);
pub const ROCK: Paint = plain("Rock", 0x8d8f98);
pub const LEAVES: Paint = plain("Leaves", 0x69a83f);
pub const NEEDLES: Paint = plain("Needles", 0x34744e);
pub const PAVING: Paint = patterned("Paving", 0xd3c6b0, COBBLES);
pub const STONE: Paint = patterned("Quay Stone", 0xa39d96, MASONRY);
pub const ROOF: Paint = patterned("Roof", 0xc85a3a, TILES);
pub const SLATE: Paint = patterned("Slate", 0x5a687c, TILES);
pub const CRATE_WOOD: Paint = patterned("Crate Wood", 0xd6a462, BOARDS);
pub const DECK: Paint = patterned("Deck", 0xba8f62, BOARDS);
pub const TIMBER: Paint = plain("Timber", 0x6e4a32);
pub const OAK: Paint = plain("Oak", 0xa56d3c);
pub const IRON: Paint = Paint { roughness: 0.5, ..plain("Iron", 0x30363f) };
pub const WHITE: Paint = plain("White Paint", 0xf4efe4);
pub const RED: Paint = plain("Signal Red", 0xd8402f);
pub const HULL_RED: Paint = Paint { roughness: 0.5, ..plain("Hull Red", 0xcf4430) };
pub const HULL_BLUE: Paint = Paint { roughness: 0.5, ..plain("Hull Blue", 0x274f8f) };
pub const CANVAS: Paint = plain("Canvas", 0xfaf1da);
pub const WINDOW: Paint = Paint { roughness: 0.2, ..plain("Window", 0x35516b) };
pub const LAMP_GLASS: Paint = Paint { glow: 2.0, ..plain("Lamp Glass", 0xffcf70) };
pub const OCHRE: Paint = patterned("Ochre Wall", 0xf0b848, BOARDS);
pub const CORAL: Paint = patterned("Coral Wall", 0xe6785c, BOARDS);
pub const SKY: Paint = patterned("Sky Blue Wall", 0x74a9cf, BOARDS);
pub const CREAM: Paint = patterned("Cream Wall", 0xf5e7c8, BOARDS);
pub const SAGE: Paint = patterned("Sage Wall", 0x86b596, BOARDS);

impl Paint {
    /// How many metres one repeat of the texture covers.
    pub fn tile_size(self) -> f32 {
        self.pattern.map_or(1.0, |pattern| pattern.metres)
    }

    pub fn fields(self) -> Vec<(Field, Value)> {
        let [_, red, green, blue] = self.color.to_be_bytes().map(|channel| {
            let linear = (f32::from(channel) / 255.0).powf(2.2);
            (linear * 1000.0).round() / 1000.0
        });
        let mut fields = vec![
            (field::BASE_COLOR, [red, green, blue, 1.0].into()),
            (field::METALLIC, 0.into()),
            (field::ROUGHNESS, self.roughness.into()),
        ];
        if self.glow > 0.0 {
            fields.extend([
                (field::EMISSIVE, [red, green, blue].into()),
                (field::EMISSIVE_STRENGTH, self.glow.into()),
            ]);
        }
        fields
    }
}

/// Staggered courses of blocks, each with a shade of its own.
#[derive(Clone, Copy, PartialEq)]
pub struct Pattern {
    pub name: &'static str,
    metres: f32,
    columns: usize,
    rows: usize,
    /// How much the blocks' shades differ, and how dark the joints are.
    variation: f32,
    joint: f32,
}

const COBBLES: Pattern =
    Pattern { name: "Cobbles", metres: 5.0, columns: 8, rows: 8, variation: 0.12, joint: 0.2 };
const MASONRY: Pattern =
    Pattern { name: "Masonry", metres: 3.2, columns: 4, rows: 8, variation: 0.2, joint: 0.35 };
const TILES: Pattern =
    Pattern { name: "Roof Tiles", metres: 3.2, columns: 8, rows: 8, variation: 0.16, joint: 0.25 };
const BOARDS: Pattern =
    Pattern { name: "Boards", metres: 2.4, columns: 1, rows: 8, variation: 0.06, joint: 0.16 };

impl Pattern {
    pub fn png(self) -> Result<Vec<u8>, png::EncodingError> {
        const SIZE: usize = 128;
        const JOINT_PIXELS: usize = 2;
        let (width, height) = (SIZE / self.columns, SIZE / self.rows);
        let mut random = fastrand::Rng::with_seed(self.columns as u64);
        let shades: Vec<f32> =
            (0..self.columns * self.rows).map(|_| 1.0 - self.variation * random.f32()).collect();
        let pixel = |index: usize| {
            let (y, row) = (index / SIZE, index / SIZE / height);
            let x = (index + row % 2 * width / 2) % SIZE;
            let in_joint = y % height < JOINT_PIXELS || self.columns > 1 && x % width < JOINT_PIXELS;
            let shade = shades[row * self.columns + x / width] - if in_joint { self.joint } else { 0.0 };
            (shade * 255.0) as u8
        };
        let mut file = Vec::new();
        let mut writer = png::Encoder::new(&mut file, SIZE as u32, SIZE as u32).write_header()?;
        writer.write_image_data(&(0..SIZE * SIZE).map(pixel).collect::<Vec<_>>())?;
        writer.finish()?;
        Ok(file)
    }
}
