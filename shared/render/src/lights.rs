//! A scene's lights as the shaders take them, for one camera.

use bytemuck::{Pod, Zeroable};
use glam::{Vec3A, Vec4};
use setdress_pack::{self as pack, LightShape};

use crate::Request;
use crate::camera::CameraFrame;
use crate::scene::{Attachment, Scene};
use crate::shadows::{self, ShadowView};
use crate::space::Aabb;

/// The length of `lights` in `lighting.wesl`. The lights that matter least to the picture are left out.
pub(crate) const LIGHTS_MAX: usize = 256;
/// The picture is cut into at most this many square tiles a side, each with its own list of lights.
pub(crate) const TILES_ACROSS: u32 = 32;
pub(crate) const LIST_LENGTH: usize = LIGHTS_MAX + 1;

/// A directional light.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sun {
    pub towards: [f32; 3],
    /// Linear, times the illuminance.
    pub color: [f32; 3],
}

/// What lights a level that has no lights: warm, from the front left and high up.
pub const DEFAULT_SUN: Sun = Sun { towards: [-0.42, 0.78, 0.46], color: [2.7, 2.5, 2.2] };

/// A light with no range of its own ends where its illuminance falls to this, which a picture cannot show.
const FAINTEST: f32 = 0.01;
/// What Blender's exporter multiplies watts by.
const LUMENS_PER_WATT: f32 = 683.0;

/// `Lighting` in `lighting.wesl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LightingUniform {
    pub sun_direction: Vec4,
    pub sun_color: Vec4,
    pub sky: Vec4,
    pub ground: Vec4,
    pub sun_rows: [Vec4; 3],
    pub cascades: [Vec4; 3],
    pub grids: Vec4,
}

/// `Light` in `lighting.wesl`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LightUniform {
    position: Vec4,
    color: Vec4,
    direction: Vec4,
    cone_and_shadow: Vec4,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SceneLight {
    pub shape: LightShape,
    pub position: Vec3A,
    /// Where it shines.
    pub direction: Vec3A,
    pub color: Vec3A,
    pub range: f32,
    pub casts_shadows: bool,
    /// Its first shadow tile, the tangent of half a tile's field of view, and whether it has six.
    pub tiles: Option<(u32, f32, bool)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lighting {
    pub uniform: LightingUniform,
    /// Every light in view but the sun, the most important first.
    pub lights: Vec<SceneLight>,
    pub shadows: Vec<ShadowView>,
    /// How many lights in view are past [`LIGHTS_MAX`].
    pub left_out: usize,
}

impl Lighting {
    pub fn new(scene: &Scene, camera: &CameraFrame, request: &Request) -> Self {
        let environment = &scene.settings.environment;
        let (sun, mut lights) = gather(scene);
        let frustum = camera.view.frustum(camera.view.viewport);
        lights.retain(|light| light.bounds().is_none_or(|bounds| frustum.meets(&bounds)));
        lights.sort_by(|a, b| b.importance(camera).total_cmp(&a.importance(camera)));
        let left_out = lights.len().saturating_sub(LIGHTS_MAX);
        lights.truncate(LIGHTS_MAX);

        let ambient = |color: [f32; 3]| Vec3A::from(color) * environment.ambient_intensity;
        let (tile_pixels, tiles_in_row) = screen_tiles(camera);
        let mut uniform = LightingUniform {
            sun_direction: sun.map_or(Vec3A::Y, |sun| -sun.direction).extend(0.0),
            sun_color: sun.map_or(Vec3A::ZERO, |sun| sun.color).extend(0.0),
            sky: ambient(environment.sky_color).extend(environment.exposure),
            ground: ambient(environment.ground_color).extend(0.0),
            cascades: [shadows::NO_CASCADE; 3],
            grids: Vec4::new(
                1.0 / shadows::LAYER_TEXELS as f32,
                1.0,
                1.0 / tile_pixels as f32,
                tiles_in_row as f32,
            ),
            ..LightingUniform::default()
        };
        let mut views = Vec::new();
        if request.shadows {
            let extent = request.pinned.map_or(scene.extent, |framing| framing.extent);
            if let Some(sun) = sun.filter(|sun| sun.casts_shadows) {
                shadows::add_cascades(sun.direction, camera, &extent, &mut uniform, &mut views);
            }
            uniform.grids.y = shadows::add_tiles(&mut lights, &mut views) as f32;
        }
        Self { uniform, lights, shadows: views, left_out }
    }

    pub fn light_uniforms(&self) -> Vec<LightUniform> {
        self.lights.iter().map(SceneLight::uniform).collect()
    }

    /// For each screen tile, a count and then the indices of the lights that can reach it.
    pub fn light_lists(&self, camera: &CameraFrame) -> Vec<[u16; LIST_LENGTH]> {
        let (pixels, in_row) = screen_tiles(camera);
        let mut lists =
            vec![[0; LIST_LENGTH]; (in_row * camera.view.viewport.height.div_ceil(pixels)) as usize];
        for (index, light) in (0..).zip(&self.lights) {
            let area = light
                .bounds()
                .map_or(Some(camera.view.viewport), |bounds| camera.view.project(&bounds.corners()));
            let Some(area) = area else { continue };
            for row in area.y / pixels..(area.y + area.height).div_ceil(pixels) {
                for column in area.x / pixels..(area.x + area.width).div_ceil(pixels) {
                    let list = &mut lists[(row * in_row + column) as usize];
                    list[0] += 1;
                    list[usize::from(list[0])] = index;
                }
            }
        }
        lists
    }
}

/// A screen tile's width in pixels, and how many make a row.
fn screen_tiles(camera: &CameraFrame) -> (u32, u32) {
    let viewport = camera.view.viewport;
    let pixels = viewport.width.max(viewport.height).div_ceil(TILES_ACROSS).next_power_of_two();
    (pixels, viewport.width.div_ceil(pixels))
}

/// The brightest directional light, and all the others.
fn gather(scene: &Scene) -> (Option<SceneLight>, Vec<SceneLight>) {
    if scene.lights.is_empty() {
        let sun = SceneLight {
            shape: LightShape::Directional,
            position: Vec3A::ZERO,
            direction: -Vec3A::from(DEFAULT_SUN.towards).normalize(),
            color: DEFAULT_SUN.color.into(),
            range: f32::INFINITY,
            casts_shadows: true,
            tiles: None,
        };
        return (Some(sun), Vec::new());
    }
    let exposure = scene.settings.environment.exposure;
    let (directional, local) = units(scene, exposure);
    let mut lights = Vec::new();
    for light in scene.lights.values() {
        let unit = if light.item.shape == LightShape::Directional { directional } else { local };
        lights.push(SceneLight::new(light, unit, exposure));
    }
    lights.retain(|light| light.color.max_element() > 0.0 && light.range > 0.0);
    let suns = lights.iter().enumerate().filter(|(_, light)| light.shape == LightShape::Directional);
    let sun = suns
        .max_by(|(_, a), (_, b)| a.color.max_element().total_cmp(&b.color.max_element()))
        .map(|(index, _)| index);
    (sun.map(|index| lights.remove(index)), lights)
}

/// What to multiply directional and local intensities by. glTF says lux and candela, but files
/// hold numbers near one as often as real ones, and a real sun would burn the picture white. So
/// the size of the numbers picks a film speed; within each band, light is linear.
fn units(scene: &Scene, exposure: f32) -> (f32, f32) {
    let intensities = |directional: bool| {
        let lights = scene
            .lights
            .values()
            .filter(|light| (light.item.shape == LightShape::Directional) == directional);
        let mut intensities: Vec<f32> = lights.map(|light| light.item.intensity * exposure).collect();
        intensities.sort_by(f32::total_cmp);
        intensities
    };
    let local = intensities(false);
    match (
        intensities(true).last().copied().unwrap_or(0.0),
        local.get(local.len() / 2).copied().unwrap_or(0.0),
    ) {
        (20_000.0.., _) => (1.0 / 30_000.0, 1.0 / 30_000.0),
        (50.0.., _) => (1.0 / LUMENS_PER_WATT, 1.0 / LUMENS_PER_WATT),
        (_, 500.0..) => (1.0, 1.0 / LUMENS_PER_WATT),
        _ => (1.0, 1.0),
    }
}

impl SceneLight {
    fn new(light: &Attachment<pack::Light>, unit: f32, exposure: f32) -> Self {
        let color = (Vec3A::from(light.item.color) * light.item.intensity * unit).min(Vec3A::splat(1e15));
        let range = match light.item.shape {
            LightShape::Directional => f32::INFINITY,
            _ => (color.max_element() * exposure / FAINTEST)
                .sqrt()
                .min(light.item.range.unwrap_or(f32::INFINITY)),
        };
        Self {
            shape: light.item.shape,
            position: light.matrix.translation,
            direction: (-light.matrix.matrix3.z_axis).normalize_or(Vec3A::NEG_Z),
            color,
            range,
            casts_shadows: light.item.casts_shadows,
            tiles: None,
        }
    }

    /// Around all that it lights, or `None` for a directional light.
    pub fn bounds(&self) -> Option<Aabb> {
        self.range.is_finite().then(|| Aabb::around(self.position, Vec3A::splat(self.range)))
    }

    /// Roughly how large its sphere looks.
    fn importance(&self, camera: &CameraFrame) -> f32 {
        self.range / self.position.distance(camera.position).max(1.0)
    }

    fn uniform(&self) -> LightUniform {
        let (cone_scale, cone_offset) = match self.shape {
            LightShape::Spot { inner_angle, outer_angle } => {
                let scale = 1.0 / (inner_angle.cos() - outer_angle.cos()).max(1e-3);
                (scale, -outer_angle.cos() * scale)
            }
            _ => (0.0, 1.0),
        };
        let (tile, spread, is_cube) =
            self.tiles.map_or((-1.0, 1.0, true), |(tile, spread, is_cube)| (tile as f32, spread, is_cube));
        LightUniform {
            position: self.position.extend(self.range.powi(-2)),
            color: self.color.extend(f32::from(self.range.is_finite())),
            direction: self.direction.extend(cone_scale),
            cone_and_shadow: Vec4::new(cone_offset, tile, spread, f32::from(is_cube)),
        }
    }
}
