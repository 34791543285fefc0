//! Which pixels the edits since the last frame can have touched.

use glam::Vec3A;

use crate::lights::Lighting;
use crate::scene::Extent;
use crate::space::{Aabb, Rectangle, RenderView};

/// Past this many changed objects, working out what to keep costs more than it saves.
const BOXES_MAX: usize = 2048;
/// Each region is culled on its own, so more than this are merged.
const REGIONS_MAX: usize = 8;
/// How far a caster's effect spreads through the shadow filter and the bias, in texels.
const SHADOW_SPREAD_TEXELS: f32 = 6.0;

/// Where objects were, and now are, that differ from the last frame.
#[derive(Clone, Debug)]
pub(crate) enum Damage {
    Boxes(Vec<Aabb>),
    Everything,
}

impl Damage {
    pub const NONE: Self = Self::Boxes(Vec::new());

    pub fn add(&mut self, bounds: Aabb) {
        match self {
            Self::Boxes(boxes) if boxes.len() < BOXES_MAX => boxes.push(bounds),
            _ => *self = Self::Everything,
        }
    }

    /// What to redraw of a shadow map.
    pub fn in_shadow_view(&self, view: &RenderView) -> Vec<Rectangle> {
        let Self::Boxes(boxes) = self else { return vec![view.viewport] };
        let near = boxes.iter().filter(|bounds| view.reaches(bounds));
        merge(near.filter_map(|bounds| view.project(&bounds.corners())), view.viewport)
    }

    /// What to redraw of the picture: the objects themselves, and wherever their shadows can fall.
    pub fn in_picture(&self, view: &RenderView, lighting: &Lighting, extent: &Extent) -> Vec<Rectangle> {
        let Self::Boxes(boxes) = self else { return vec![view.viewport] };
        let sun_texel = lighting.uniform.cascades[0].w;
        let along_sun = -Vec3A::from_vec4(lighting.uniform.sun_direction);
        let objects = boxes.iter().filter_map(|&bounds| {
            if sun_texel == 0.0 {
                return view.project(&bounds.corners());
            }
            let caster = bounds.grown(sun_texel * SHADOW_SPREAD_TEXELS);
            let sweep = along_sun * distance_to_leave(caster, along_sun, extent.all);
            view.project([caster.corners(), caster.corners().map(|corner| corner + sweep)].as_flattened())
        });
        let disturbed = lighting.lights.iter().filter(|light| {
            light.tiles.is_some() && boxes.iter().any(|bounds| bounds.distance(light.position) <= light.range)
        });
        let lit =
            disturbed.filter_map(|light| view.project(&light.bounds()?.intersection(extent.all).corners()));
        merge(objects.chain(lit), view.viewport)
    }
}

/// How far `moving` goes along `direction` before no part of it is inside `bounds`.
fn distance_to_leave(moving: Aabb, direction: Vec3A, bounds: Aabb) -> f32 {
    let gap = Vec3A::select(direction.cmpgt(Vec3A::ZERO), bounds.max - moving.min, moving.max - bounds.min);
    (gap / direction.abs().max(Vec3A::splat(1e-12))).min_element().max(0.0)
}

/// A few rectangles that do not overlap and that cover all of `areas`.
fn merge(areas: impl Iterator<Item = Rectangle>, whole: Rectangle) -> Vec<Rectangle> {
    let mut regions: Vec<Rectangle> = Vec::new();
    for mut area in areas {
        loop {
            let growth = |index: &usize| regions[*index].union(area).pixels() - regions[*index].pixels();
            let overlapping = regions.iter().position(|region| region.overlaps(area));
            let nearest = || (0..regions.len()).min_by_key(growth).filter(|_| regions.len() == REGIONS_MAX);
            let Some(index) = overlapping.or_else(nearest) else { break };
            area = area.union(regions.swap_remove(index));
        }
        regions.push(area);
    }
    let pixels: u64 = regions.iter().map(|region| region.pixels()).sum();
    if pixels * 4 > whole.pixels() * 3 { vec![whole] } else { regions }
}
