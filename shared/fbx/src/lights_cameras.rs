//! Lights and cameras.

use std::f64::consts::PI;

use setdress_import::{Loss, Result};
use setdress_model::{Id, Kind, field};
use ufbx::{LightType, ProjectionMode};

use crate::importer::Importer;
use crate::math::floats;
use crate::properties::draft_of;

/// FBX gives lights no unit. Blender writes its watts, and so this gives what its glTF has.
const LUMENS_PER_WATT: f64 = 683.0;

impl Importer<'_> {
    pub fn light(&mut self, light: &ufbx::Light, node: &ufbx::Node) -> Result<Id> {
        if let Some(id) = self.attributes.get(&light.element.element_id) {
            return Ok(*id);
        }
        let mut draft = draft_of(&light.element);
        let (light_type, solid_angle) = match light.type_ {
            LightType::Directional => ("directional", 1.0),
            LightType::Spot => ("spot", 4.0 * PI),
            _ => ("point", 4.0 * PI),
        };
        if matches!(light.type_, LightType::Area | LightType::Volume) {
            draft.lose(Loss::LeftOut("an area or volume light became a point light"));
        }
        draft.set(field::LIGHT_TYPE, light_type);
        let intensity = if light.cast_light { light.intensity * LUMENS_PER_WATT / solid_angle } else { 0.0 };
        draft.set_radiance(
            [field::COLOR, field::INTENSITY],
            Some(floats(light.color)),
            Some(intensity as f32),
        );
        if light.type_ == LightType::Spot {
            // FBX has the whole cone's angle, in degrees.
            let half = |angle: f64| (angle / 2.0).to_radians() as f32;
            let outer = half(light.outer_angle.max(light.inner_angle));
            draft.set_clamped(field::OUTER_CONE, outer);
            draft.set_clamped(field::INNER_CONE, half(light.inner_angle).min(outer * 0.999));
        }
        let id = self.add_asset(Kind::Light, self.attribute_name(&light.element, node), draft)?;
        self.attributes.insert(light.element.element_id, id);
        Ok(id)
    }

    pub fn camera(&mut self, camera: &ufbx::Camera, node: &ufbx::Node) -> Result<Id> {
        if let Some(id) = self.attributes.get(&camera.element.element_id) {
            return Ok(*id);
        }
        let mut draft = draft_of(&camera.element);
        let positive = |number: f64| Some(number as f32).filter(|it| it.is_finite() && *it > 0.0);
        if camera.projection_mode == ProjectionMode::Orthographic {
            let size = positive(camera.orthographic_size.x).zip(positive(camera.orthographic_size.y));
            draft.set(field::PROJECTION, "orthographic");
            draft.set(field::HALF_SIZE, size.map(|(width, height)| [width / 2.0, height / 2.0]));
        } else {
            draft.set(field::PROJECTION, "perspective");
            draft.set_clamped(field::FIELD_OF_VIEW, positive(camera.field_of_view_deg.y.to_radians()));
            draft.set(field::ASPECT_RATIO, positive(camera.aspect_ratio));
        }
        // Blender writes these in the file's units, and leaves the scale of the rest to its nodes.
        let unit = if self.is_from_blender() { self.scene.metadata.root_scale } else { 1.0 };
        draft.set(field::NEAR, positive(camera.near_plane * unit));
        draft.set(field::FAR, positive(camera.far_plane * unit));
        let id = self.add_asset(Kind::Camera, self.attribute_name(&camera.element, node), draft)?;
        self.attributes.insert(camera.element.element_id, id);
        Ok(id)
    }
}
