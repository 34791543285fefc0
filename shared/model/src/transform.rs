//! A node's place in its parent's space.

use glam::{DAffine3, DQuat, DVec3};

use crate::{Field, Object, Value, field};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform {
    pub translation: [f32; 3],
    /// Not necessarily of unit length.
    pub rotation: [f32; 4],
    pub scale: [f32; 3],
}

impl Transform {
    pub fn of(node: &Object) -> Self {
        Self {
            translation: node.value(&field::TRANSLATION).as_floats().unwrap_or_default(),
            rotation: node.value(&field::ROTATION).as_floats().unwrap_or([0.0, 0.0, 0.0, 1.0]),
            scale: node.value(&field::SCALE).as_floats().unwrap_or([1.0; 3]),
        }
    }

    pub fn matrix(&self) -> DAffine3 {
        DAffine3::from_scale_rotation_translation(
            DVec3::from_array(self.scale.map(f64::from)),
            DQuat::from_array(self.rotation.map(f64::from)).normalize(),
            DVec3::from_array(self.translation.map(f64::from)),
        )
    }

    /// The transform that equals `matrix`, unless that shears or flattens.
    pub fn from_matrix(matrix: DAffine3) -> Option<Self> {
        let (scale, rotation, translation) = matrix.to_scale_rotation_translation();
        let transform = Self {
            translation: translation.as_vec3().to_array(),
            rotation: rotation.normalize().as_quat().to_array(),
            scale: scale.as_vec3().to_array(),
        };
        let tolerance = scale.abs().max_element() * 1e-4;
        transform.matrix().matrix3.abs_diff_eq(matrix.matrix3, tolerance).then_some(transform)
    }

    /// As [`Self::from_matrix`], with this rotation and scale if those will do. Decomposing would move a mirror to
    /// another axis.
    pub fn changed_to(self, matrix: DAffine3) -> Option<Self> {
        let own = self.matrix().matrix3;
        let size = own.abs().to_cols_array().into_iter().fold(0.0, f64::max);
        if !matrix.is_finite() {
            None
        } else if matrix.matrix3.abs_diff_eq(own, size * 1e-7) {
            Some(Self { translation: matrix.translation.as_vec3().to_array(), ..self })
        } else {
            Self::from_matrix(matrix)
        }
    }

    pub fn fields(&self) -> [(Field, Value); 3] {
        [
            (field::TRANSLATION, self.translation.into()),
            (field::ROTATION, self.rotation.into()),
            (field::SCALE, self.scale.into()),
        ]
    }
}
