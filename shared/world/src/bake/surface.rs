//! A tile as geometry.
//!
//! Layers that blend share a slot, with their weights in the vertex colours. Any other layer has a slot of its
//! own, cut out along the line where it becomes the strongest, so that any engine can draw it with its own
//! material. The base colours of plain layers then move to the vertices, where they blend.

use foldhash::HashMap;
use glam::{DVec2, IVec2, Vec3};
use setdress_geometry::{Array, COLOR_0, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};
use setdress_model::Id;

use super::palette::{self, BLENDED_LAYERS, Layers};
use crate::Tile;
use crate::grid::{CellRange, Grid};
use crate::reader::Digest;

/// A cut keeps this share of a cell's side away from a corner, so that no triangle is a sliver.
const MARGIN: f32 = 1.0 / 16.0;

/// How a layer is drawn.
pub(super) struct LayerStyle {
    pub material: Id,
    /// What has moved from the material to the vertices. A layer with a texture or a shader keeps its own.
    pub color: Option<[f32; 3]>,
    pub tiling: f64,
    /// Whether the terrain shader draws it.
    pub blends: bool,
}

/// What the geometry of a tile depends on, beside the tile.
#[derive(Clone)]
pub(super) struct Surface {
    /// The layers that it draws.
    pub layers: Layers,
    /// All layers that blend, and the sets that they are drawn in here.
    blending: Layers,
    palettes: Vec<Layers>,
    spacing: f64,
    tiling: f64,
    /// The texture coordinates of the tile's first corner.
    uv: DVec2,
    /// What each of the tile's layers adds to the vertex colours, if it has those.
    colors: Vec<[f32; BLENDED_LAYERS]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Vertex {
    Corner(IVec2),
    /// Between two places of different layers, with the lesser first, so all who share it compute it alike.
    Cut([IVec2; 2]),
    /// In a triangle of three layers.
    Centre([IVec2; 3]),
}

impl Vertex {
    /// Its mix of what `value` gives for the places around it.
    fn mix<const WIDTH: usize>(self, tile: &Tile, value: impl Fn(IVec2) -> [f32; WIDTH]) -> [f32; WIDTH] {
        match self {
            Self::Corner(place) => value(place),
            Self::Cut(ends) => {
                let [first, second] = ends.map(|end| tile.strongest(end).unwrap_or_default());
                let lead = |end| (tile.weight(first, end) - tile.weight(second, end)).abs();
                let share = lead(ends[0]) / (lead(ends[0]) + lead(ends[1])).max(f32::MIN_POSITIVE);
                let ([from, to], share) = (ends.map(value), share.clamp(MARGIN, 1.0 - MARGIN));
                std::array::from_fn(|axis| from[axis] + (to[axis] - from[axis]) * share)
            }
            Self::Centre(corners) => {
                let [first, second, third] = corners.map(value);
                std::array::from_fn(|axis| (first[axis] + second[axis] + third[axis]) / 3.0)
            }
        }
    }
}

fn triangles(tile: &Tile) -> impl Iterator<Item = [IVec2; 3]> {
    let halves = |cell: IVec2| {
        let (across, down) = (cell + IVec2::X, cell + IVec2::Y);
        [[cell, down, across], [across, down, cell + 1]]
    };
    CellRange { end: tile.area.end - 1, ..tile.area }.places().flat_map(halves)
}

/// For each place its strongest layer or, if that is one of them, all the `blending` ones. A terrain with no
/// layers has one, in effect.
fn regions(tile: &Tile, blending: Layers) -> Vec<Layers> {
    let region = |place| match 1 << tile.strongest(place).unwrap_or_default() {
        layer if layer & blending != 0 => blending,
        layer => layer,
    };
    tile.area.places().map(region).collect()
}

impl Surface {
    /// One for each slot of a tile.
    pub fn all(tile: &Tile, grid: Grid, styles: &[LayerStyle]) -> Vec<Self> {
        let blending =
            (0..).zip(styles).fold(0, |all, (layer, style)| all | Layers::from(style.blends) << layer);
        let regions = regions(tile, blending);
        let blends =
            |triangle: &[IVec2; 3]| triangle.iter().any(|it| regions[tile.area.index(*it)] == blending);
        let needed = triangles(tile).filter(blends).map(|it| palette::shown(tile, it, blending));
        let palettes = if blending == 0 { Vec::new() } else { palette::palettes(needed) };
        let apart = regions.iter().fold(0, |all, region| all | region) & !blending;
        let corner = grid.corner(tile.area.start);
        let surface = |layers: Layers| {
            let (spacing, palettes) = (grid.pitch, palettes.clone());
            if layers.count_ones() > 1 {
                let channel = |layer| {
                    std::array::from_fn(|it| f32::from(palette::numbers(layers).nth(it) == Some(layer)))
                };
                let colors = tile.weights.iter().map(|(layer, _)| channel(*layer)).collect();
                return Self { layers, blending, palettes, spacing, tiling: 1.0, uv: corner, colors };
            }
            let LayerStyle { color, tiling, .. } = styles[layers.trailing_zeros() as usize];
            let mixed =
                |own| tile.weights.iter().map(|(other, _)| styles[*other].color.unwrap_or(own)).collect();
            // Whole repeats are dropped in pairs, which a mirrored texture does not show either.
            let uv = corner / tiling - (corner / tiling / 2.0).floor() * 2.0;
            let colors = color.map_or_else(Vec::new, mixed);
            Self { layers, blending, palettes, spacing, tiling, uv, colors }
        };
        palettes.iter().copied().chain(palette::numbers(apart).map(|layer| 1 << layer)).map(surface).collect()
    }

    pub fn digest(&self) -> Digest {
        let mut digest = Digest::default();
        let Self { layers, blending, spacing, tiling, uv, .. } = *self;
        digest.numbers(&[layers.into(), blending.into(), spacing, tiling, uv.x, uv.y]);
        for color in &self.colors {
            digest.numbers(&color.map(f64::from));
        }
        digest
    }

    /// The corners of its triangles.
    fn corners(&self, tile: &Tile) -> Vec<Vertex> {
        let regions = regions(tile, self.blending);
        let is_own = |triangle: &[IVec2; 3]| {
            self.layers & self.blending == 0
                || palette::holding(&self.palettes, palette::shown(tile, *triangle, self.blending))
                    == Some(self.layers)
        };
        let cut = |from: IVec2, to: IVec2| {
            Vertex::Cut(if (from.y, from.x) < (to.y, to.x) { [from, to] } else { [to, from] })
        };
        let region = |place| regions[tile.area.index(place)];
        let mut corners = Vec::new();
        for mut triangle in triangles(tile).filter(is_own) {
            // It is turned to start at its own first corner after another's.
            let owns = triangle.map(|place| region(place) & self.layers != 0);
            triangle.rotate_left((0..3).find(|index| owns[*index] && !owns[(index + 2) % 3]).unwrap_or(0));
            let [first, second, third] = triangle;
            let polygon: &[Vertex] = match owns.iter().filter(|owns| **owns).count() {
                0 => continue,
                3 => &triangle.map(Vertex::Corner),
                2 => &[Vertex::Corner(first), Vertex::Corner(second), cut(second, third), cut(third, first)],
                _ if region(second) == region(third) => {
                    &[Vertex::Corner(first), cut(first, second), cut(third, first)]
                }
                _ => {
                    let mut sorted = triangle;
                    sorted.sort_unstable_by_key(|place| place.to_array());
                    &[Vertex::Corner(first), cut(first, second), Vertex::Centre(sorted), cut(third, first)]
                }
            };
            corners.extend(polygon[1..].windows(2).flat_map(|edge| [polygon[0], edge[0], edge[1]]));
        }
        corners
    }

    /// In the space of the tile's first corner, so that tiles that look alike share their geometry.
    pub fn geometry(&self, tile: &Tile) -> Geometry {
        let (mut vertices, mut on_grid, mut off_grid) =
            (Vec::new(), vec![None; tile.area.len()], HashMap::default());
        let number = |vertex: Vertex| {
            let number = match vertex {
                Vertex::Corner(place) => &mut on_grid[tile.area.index(place)],
                _ => off_grid.entry(vertex).or_default(),
            };
            *number.get_or_insert_with(|| {
                vertices.push(vertex);
                vertices.len() as u32 - 1
            })
        };
        let indices = self.corners(tile).into_iter().map(number).collect();

        let metres = |place: IVec2| (place - tile.area.start).as_dvec2() * self.spacing;
        let position = |place| [metres(place).x as f32, tile.heights.at(place), metres(place).y as f32];
        let normal = |place| tile.normal(place, self.spacing as f32).to_array();
        let uv = |place| (self.uv + metres(place) / self.tiling).as_vec2().to_array();
        let color = |place| {
            let shares =
                tile.weights.iter().map(|(_, plane)| f32::from(plane[tile.area.index(place)]) / 255.0);
            let blend: Vec3 = shares.zip(&self.colors).map(|(share, color)| Vec3::from(*color) * share).sum();
            blend.min(Vec3::ONE).to_array()
        };
        let unit = |normal| Vec3::from(normal).normalize_or(Vec3::Y).to_array();
        let geometry = Geometry::new(Mode::Triangles, Some(indices))
            .with(POSITION, attribute(&vertices, |it| it.mix(tile, position)))
            .with(NORMAL, attribute(&vertices, |it| unit(it.mix(tile, normal))))
            .with(TEXCOORD_0, attribute(&vertices, |it| it.mix(tile, uv)));
        if self.colors.is_empty() {
            return geometry;
        }
        geometry.with(COLOR_0, attribute(&vertices, |it| it.mix(tile, color)))
    }
}

fn attribute<const WIDTH: usize>(vertices: &[Vertex], value: impl Fn(Vertex) -> [f32; WIDTH]) -> Array {
    Array::from_floats(&vertices.iter().copied().map(value).collect::<Vec<_>>())
}
