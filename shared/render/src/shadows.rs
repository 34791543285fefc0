//! Chooses the views of the shadow-caster pass: cascades for the sun, and tiles for local lights.

use glam::{Affine3A, Mat3A, Vec2, Vec3A, Vec4};
use setdress_pack::LightShape;

use crate::camera::CameraFrame;
use crate::lights::{LightingUniform, SceneLight};
use crate::scene::Extent;
use crate::space::{Aabb, Rectangle, RenderView, basis, from_rows, measure};

pub(crate) const LAYER_TEXELS: u32 = 2048;
/// A cascade that covers nothing.
pub(crate) const NO_CASCADE: Vec4 = Vec4::new(0.0, 2.0, 2.0, 0.0);

const CASCADES_MAX: usize = 3;
/// Each cascade reaches this many times farther from the camera than the next finer one.
const CASCADE_RATIO: f32 = 4.0;
const TILE_LAYERS_MAX: u32 = 3;
/// Tiles along a layer's side: the first count that holds every light is used.
const TILES_ACROSS: [u32; 3] = [2, 4, 8];
/// `LOCAL_NEAR_PLANE` in `shadows.wesl`. A bulb smaller than this does not hide its own light.
const LOCAL_NEAR_PLANE: f32 = 0.1;
/// A spot light wider than this, from its axis, is shadowed like a point light.
const SPOT_ANGLE_MAX: f32 = 65.0_f32.to_radians();
const CUBE_FACES: [Vec3A; 6] = [Vec3A::X, Vec3A::NEG_X, Vec3A::Y, Vec3A::NEG_Y, Vec3A::Z, Vec3A::NEG_Z];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ShadowView {
    pub layer: u32,
    pub view: RenderView,
}

/// Fits up to three nested cascades, widest first, to the part of the scene that the camera sees.
pub(crate) fn add_cascades(
    direction: Vec3A,
    camera: &CameraFrame,
    extent: &Extent,
    uniform: &mut LightingUniform,
    views: &mut Vec<ShadowView>,
) {
    let (right, up) = basis(direction);
    let to_light =
        Affine3A { matrix3: Mat3A::from_cols(right, up, -direction).transpose(), translation: Vec3A::ZERO };
    // A stray far away must not use up the precision of depth; beyond this it is clamped.
    let all = extent.all.intersection(extent.core.grown(extent.core.half().max_element() * 32.0));
    let depths = |bounds: Aabb| {
        let origin = camera.forward.dot(camera.position);
        let far = (bounds.support(camera.forward) - origin).min(camera.far.unwrap_or(f32::INFINITY));
        ((-bounds.support(-camera.forward) - origin).max(camera.near), far)
    };
    let region = |bounds: Aabb, share: f32| {
        let (near, far) = depths(bounds);
        let seen = camera.slice(near, far * share);
        let within = Aabb::of(seen).intersection(bounds.grown(bounds.grid()));
        let lit = Aabb::of(seen.map(|corner| to_light.transform_point3a(corner)));
        let region = lit.intersection(bounds.transformed(&to_light));
        // What lies outside the core can still be in its shadow, so the widest regions are kept.
        (near < far * share && (share == 1.0 || !within.is_empty()) && !region.is_empty())
            .then(|| (region.center().truncate(), region.half().truncate().max_element().max(1e-6) * 1.03))
    };
    let finer = (0..CASCADES_MAX as i32).filter(|&step| step == 0 || camera.view.is_perspective());
    let finer = finer.filter_map(|step| region(extent.core, CASCADE_RATIO.powi(-step)));
    let mut cascades: Vec<(Vec2, f32)> = Vec::new();
    for (center, half) in region(all, 1.0).into_iter().chain(finer) {
        if cascades.last().is_none_or(|&(_, wider)| half < wider * 0.6) {
            cascades.push((center, half));
        }
    }

    let depth_range = all.transformed(&to_light).grown(all.grid() * 2.0);
    let depth = (-direction).extend(-depth_range.min.z) / (depth_range.max.z - depth_range.min.z);
    uniform.sun_rows = [right.extend(0.0), up.extend(0.0), depth];
    for (layer, &(center, half)) in (0..).zip(&cascades[cascades.len().saturating_sub(CASCADES_MAX)..]) {
        let shift = -center / half;
        uniform.cascades[layer as usize] =
            Vec4::new(1.0 / half, shift.x, shift.y, 2.0 * half / LAYER_TEXELS as f32);
        let view = RenderView {
            clip_from_world: from_rows([
                (right / half).extend(shift.x),
                (up / half).extend(shift.y),
                depth,
                Vec4::W,
            ]),
            eye: (-direction).extend(0.0),
            viewport: Rectangle { x: 0, y: 0, width: LAYER_TEXELS, height: LAYER_TEXELS },
            reach: f32::INFINITY,
        };
        views.push(ShadowView { layer, view });
    }
}

/// Gives tiles to the local lights, in order, until none are left. Returns the tiles along a layer's side.
pub(crate) fn add_tiles(lights: &mut [SceneLight], views: &mut Vec<ShadowView>) -> u32 {
    let wanted = lights.iter().map(|light| faces(light).len() as u32).sum::<u32>();
    let fits = |across: &u32| wanted <= across * across;
    let across = TILES_ACROSS.into_iter().find(fits).unwrap_or(TILES_ACROSS[TILES_ACROSS.len() - 1]);
    let texels = LAYER_TEXELS / across;
    let mut tile = views.len() as u32 * across * across;
    let end = tile + TILE_LAYERS_MAX * across * across;
    for light in lights {
        let faces = faces(light);
        if faces.is_empty() || tile + faces.len() as u32 > end {
            continue;
        }
        // The margin keeps the filter inside its tile.
        let spread =
            narrow_spot(light).map_or(1.0, |angle| angle.max(0.01).tan()) * (1.0 + 8.0 / texels as f32);
        light.tiles = Some((tile, spread, faces.len() == CUBE_FACES.len()));
        for forward in faces {
            let (right, up) = basis(forward);
            let [x, y, w] = [right / spread, up / spread, forward].map(|axis| measure(axis, light.position));
            let view = RenderView {
                clip_from_world: from_rows([x, y, Vec4::W * LOCAL_NEAR_PLANE, w]),
                eye: light.position.extend(1.0),
                viewport: Rectangle {
                    x: tile % across * texels,
                    y: tile / across % across * texels,
                    width: texels,
                    height: texels,
                },
                reach: light.range,
            };
            views.push(ShadowView { layer: tile / (across * across), view });
            tile += 1;
        }
    }
    across
}

fn narrow_spot(light: &SceneLight) -> Option<f32> {
    match light.shape {
        LightShape::Spot { outer_angle, .. } if outer_angle <= SPOT_ANGLE_MAX => Some(outer_angle),
        _ => None,
    }
}

/// The directions in which a light needs a tile.
fn faces(light: &SceneLight) -> Vec<Vec3A> {
    if !light.casts_shadows || light.shape == LightShape::Directional {
        Vec::new()
    } else if narrow_spot(light).is_some() {
        vec![light.direction]
    } else {
        CUBE_FACES.to_vec()
    }
}
