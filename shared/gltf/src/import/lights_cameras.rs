//! Lights and cameras.

use setdress_import::{Result, invalid};
use setdress_model::field;

use super::Importer;
use super::draft::ObjectDraft;
use crate::file::document::{Camera, Light};

impl Importer<'_> {
    pub(super) fn light(&mut self, light: &Light, draft: &mut ObjectDraft) -> Result<()> {
        draft.describe(&light.name, &light.extensions, &[], &light.extras)?;
        draft.set(field::LIGHT_TYPE, light.r#type.as_str());
        draft.set_radiance([field::COLOR, field::INTENSITY], light.color, light.intensity);
        // Some exporters write a range of 0 for a light with no end.
        draft.set_clamped(field::RANGE, light.range.filter(|range| *range != 0.0));
        if let Some(spot) = &light.spot {
            draft.set_clamped(field::INNER_CONE, spot.inner_cone_angle);
            draft.set_clamped(field::OUTER_CONE, spot.outer_cone_angle);
        }
        Ok(())
    }

    pub(super) fn camera(&mut self, camera: &Camera, draft: &mut ObjectDraft) -> Result<()> {
        draft.describe(&camera.name, &camera.extensions, &[], &camera.extras)?;
        draft.set(field::PROJECTION, camera.r#type.as_str());
        let (near, far) = match (camera.r#type.as_str(), &camera.perspective, &camera.orthographic) {
            ("perspective", Some(view), _) => {
                draft.set_clamped(field::FIELD_OF_VIEW, view.yfov);
                draft.set_clamped(field::ASPECT_RATIO, view.aspect_ratio);
                (view.znear, view.zfar)
            }
            ("orthographic", _, Some(view)) => {
                draft.set(field::HALF_SIZE, [view.xmag, view.ymag]);
                (view.znear, Some(view.zfar))
            }
            (name, ..) => return Err(invalid!("its type is {name:?}, but it has no such projection")),
        };
        draft.set_clamped(field::NEAR, near);
        draft.set_clamped(field::FAR, far);
        Ok(())
    }
}
