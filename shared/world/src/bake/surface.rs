//! A tile as geometry.
//!
//! Each triangle goes to the slot of its strongest layer, so a layer is drawn with its own material by any
//! engine. The layers' base colours move to the vertices, where they blend.

use glam::{DVec2, IVec2, Vec3};
use setdress_geometry::{Array, COLOR_0, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};

use crate::Tile;
use crate::lattice::Area;

/// What the geometry of a tile depends on, beside the tile.
#[derive(Clone)]
pub(super) struct Surface {
    /// The layer whose triangles it has.
    pub layer: usize,
    pub spacing: f64,
    pub tiling: f64,
    /// The texture coordinates of the tile's first corner.
    pub uv: DVec2,
    /// The base colour of each of the tile's layers.
    pub colors: Vec<[f32; 3]>,
}

fn triangles(tile: &Tile) -> impl Iterator<Item = ([IVec2; 3], usize)> {
    let cells = Area { end: tile.area.end - 1, ..tile.area }.places();
    let halves = |cell: IVec2| {
        let (across, down) = (cell + IVec2::X, cell + IVec2::Y);
        [[cell, down, across], [across, down, cell + 1]]
    };
    cells.flat_map(halves).map(|corners| match &tile.weights[..] {
        [(only, _)] => (corners, *only),
        _ => (corners, tile.strongest(&corners).unwrap_or(0)),
    })
}

/// The layers that have any triangle, in order. A terrain with no layers has one, in effect.
pub(super) fn layers(tile: &Tile) -> Vec<usize> {
    let seen = match &tile.weights[..] {
        [] | [_] => triangles(tile).take(1).fold(0_u32, |_, (_, layer)| 1 << layer),
        _ => triangles(tile).fold(0, |seen, (_, layer)| seen | 1 << layer),
    };
    (0..u32::BITS as usize).filter(|layer| seen & 1 << layer != 0).collect()
}

impl Surface {
    /// In the space of the tile's first corner, so that tiles that look alike share their geometry.
    pub fn geometry(&self, tile: &Tile) -> Geometry {
        let (mut places, mut numbers) = (Vec::new(), vec![u32::MAX; tile.area.len()]);
        let number = |place: IVec2| {
            let number = &mut numbers[tile.area.index(place)];
            if *number == u32::MAX {
                *number = places.len() as u32;
                places.push(place);
            }
            *number
        };
        let own = triangles(tile).filter(|(_, layer)| *layer == self.layer);
        let indices = own.flat_map(|(corners, _)| corners).map(number).collect();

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
        let geometry = Geometry::new(Mode::Triangles, Some(indices))
            .with(POSITION, attribute(&places, position))
            .with(NORMAL, attribute(&places, normal))
            .with(TEXCOORD_0, attribute(&places, uv));
        if tile.weights.is_empty() { geometry } else { geometry.with(COLOR_0, attribute(&places, color)) }
    }
}

fn attribute<const WIDTH: usize>(places: &[IVec2], value: impl Fn(IVec2) -> [f32; WIDTH]) -> Array {
    Array::from_floats(&places.iter().copied().map(value).collect::<Vec<_>>())
}
