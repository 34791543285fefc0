//! Which layers of a tile are drawn together.

use glam::IVec2;

use crate::Tile;

/// How many layers one material blends.
pub const BLENDED_LAYERS: usize = 3;

/// A set of layers, as a bit for each number.
pub(super) type Layers = u32;

pub(super) fn numbers(layers: Layers) -> impl Iterator<Item = usize> {
    (0..Layers::BITS as usize).filter(move |layer| layers & 1 << layer != 0)
}

/// The strongest of the `blending` layers in a triangle, as many as one material blends.
pub(super) fn shown(tile: &Tile, triangle: [IVec2; 3], blending: Layers) -> Layers {
    let mut strongest = [(0, 0); BLENDED_LAYERS];
    for (layer, plane) in tile.weights.iter().filter(|(layer, _)| blending & 1 << layer != 0) {
        let weight: u32 = triangle.iter().map(|place| u32::from(plane[tile.area.index(*place)])).sum();
        if weight > strongest[0].0 {
            strongest[0] = (weight, 1 << layer);
            strongest.sort_unstable();
        }
    }
    strongest.iter().fold(0, |all, (_, layer)| all | layer)
}

/// Few sets that one material each can blend, so that each of `needed` is in one of them.
pub(super) fn palettes(needed: impl Iterator<Item = Layers>) -> Vec<Layers> {
    let largest_first = |layers: Layers| (std::cmp::Reverse(layers.count_ones()), layers);
    let needed: std::collections::BTreeSet<_> = needed.map(largest_first).collect();
    let mut palettes: Vec<Layers> = Vec::new();
    for (_, layers) in needed {
        if holding(&palettes, layers).is_none() {
            match palettes.iter_mut().find(|it| (**it | layers).count_ones() as usize <= BLENDED_LAYERS) {
                Some(palette) => *palette |= layers,
                None => palettes.push(layers),
            }
        }
    }
    palettes
}

/// The palette that a triangle with these layers is drawn with.
pub(super) fn holding(palettes: &[Layers], layers: Layers) -> Option<Layers> {
    palettes.iter().copied().find(|palette| palette & layers == layers)
}
