//! Lights and cameras.
//!
//! Fields merge one by one, so the schema cannot hold glTF's rules between them. Those are met here.

use std::f32::consts::FRAC_PI_2;

use setdress_import::{Loss, Result};
use setdress_model::{Field, Id, Object, field};

use super::carried::Common;
use super::{Exporter, OwnFields};
use crate::file::document::{Camera, Light, Orthographic, Perspective, Spot};

/// Stands in where glTF forbids zero.
const TINY: f32 = 1e-6;
/// glTF's orthographic cameras must have a far plane.
const ORTHOGRAPHIC_DEPTH: f32 = 10_000.0;

impl Exporter<'_> {
    /// The field's value or default, brought into a range.
    fn bounded(&mut self, id: Id, object: &Object, field: Field, min: f32, max: f32) -> Option<f32> {
        let value = object.value(&field).as_f32()?;
        if !(min..=max).contains(&value) {
            self.warn(id, Loss::OutOfRange { field: field.spec()?.name });
        }
        Some(value.max(min).min(max))
    }

    pub(super) fn light(&mut self, id: Id, object: &Object) -> Result<Light> {
        let Common { name, extensions, extras, .. } = self.common(&self.carried_json(id, object), object)?;
        let r#type = object.value(&field::LIGHT_TYPE).as_str().unwrap_or_default().to_owned();
        let spot = (r#type == "spot").then(|| {
            // The f32 nearest to a right angle is a little more than one.
            let outer = object.value(&field::OUTER_CONE).as_f32();
            let outer = outer.map(|angle| angle.clamp(TINY, FRAC_PI_2.next_down()));
            let inner = self.bounded(id, object, field::INNER_CONE, 0.0, outer.unwrap_or(TINY).next_down());
            Spot { inner_cone_angle: inner, outer_cone_angle: outer }
        });
        let range = self.bounded(id, object, field::RANGE, TINY, f32::MAX);
        Ok(Light {
            name,
            r#type,
            color: object.own_floats(&field::COLOR),
            intensity: object.stored_number(&field::INTENSITY),
            range,
            spot,
            extensions,
            extras,
        })
    }

    pub(super) fn camera(&mut self, id: Id, object: &Object) -> Result<Camera> {
        let Common { name, extensions, extras, .. } = self.common(&self.carried_json(id, object), object)?;
        let r#type = object.value(&field::PROJECTION).as_str().unwrap_or_default().to_owned();
        let is_orthographic = r#type == "orthographic";
        let znear = self
            .bounded(id, object, field::NEAR, if is_orthographic { 0.0 } else { TINY }, f32::MAX)
            .unwrap_or(TINY);
        let zfar = self.bounded(id, object, field::FAR, znear.next_up(), f32::MAX);
        let mut camera = Camera { name, r#type, extensions, extras, ..Default::default() };
        if is_orthographic {
            let size = object.value(&field::HALF_SIZE).as_floats().unwrap_or([1.0; 2]);
            let [xmag, ymag] = size.map(|half| if half == 0.0 { TINY } else { half });
            camera.orthographic =
                Some(Orthographic { xmag, ymag, znear, zfar: zfar.unwrap_or(znear + ORTHOGRAPHIC_DEPTH) });
        } else {
            let yfov = self.bounded(id, object, field::FIELD_OF_VIEW, TINY, f32::MAX).unwrap_or(TINY);
            let aspect_ratio = self.bounded(id, object, field::ASPECT_RATIO, TINY, f32::MAX);
            camera.perspective = Some(Perspective { yfov, znear, zfar, aspect_ratio });
        }
        Ok(camera)
    }
}
