//! Shear, which a table of instances cannot hold, put into a copy of a mesh.
//!
//! A mesh is sheared where it is turned below a node that is scaled unevenly.

use glam::{DAffine3, DMat3, DVec3, Vec4, Vec4Swizzles};
use setdress_geometry::{Array, Geometry, NORMAL, POSITION, TANGENT};
use setdress_model::Transform;

use crate::reader::vector;

/// A matrix of translation, rotation and scale alone, and the shear to apply before it to get `matrix`. The
/// shear never mirrors, so it leaves the winding of triangles as it is.
pub(super) fn split(matrix: DAffine3) -> (DAffine3, Option<DMat3>) {
    if Transform::from_matrix(matrix).is_some() {
        return (matrix, None);
    }
    let (scale, rotation, translation) = matrix.to_scale_rotation_translation();
    let plain = DAffine3::from_scale_rotation_translation(scale, rotation.normalize(), translation);
    (plain, Some(plain.matrix3.inverse() * matrix.matrix3))
}

pub(super) fn apply(mut geometry: Geometry, shear: DMat3) -> Geometry {
    for (name, matrix) in [(POSITION, shear), (NORMAL, shear.inverse().transpose()), (TANGENT, shear)] {
        let Some(elements) = geometry.attribute(name, [0.0; 4]) else { continue };
        let sheared = |element: [f32; 4]| matrix * Vec4::from(element).xyz().as_dvec3();
        // A direction is brought back to unit length, and its morph targets must shrink or grow with it.
        let factor = |element: &[f32; 4]| match sheared(*element).length() {
            length if name != POSITION && length > 0.0 => length.recip(),
            _ => 1.0,
        };
        let factors: Vec<f64> = elements.iter().map(factor).collect();
        let scaled = |(point, factor): (DVec3, &f64)| (point * *factor).as_vec3();
        for array in geometry.targets.iter_mut().filter_map(|target| target.get_mut(name)) {
            let steps = array.elements([0.0; 3]).into_iter().map(|step| matrix * vector(step));
            *array =
                Array::from_floats(&steps.zip(&factors).map(|it| scaled(it).to_array()).collect::<Vec<_>>());
        }
        let points = elements.iter().copied().map(sheared).zip(&factors).map(scaled);
        let array = if name == TANGENT {
            let signed = points.zip(&elements).map(|(tangent, old)| tangent.extend(old[3]).to_array());
            Array::from_floats(&signed.collect::<Vec<_>>())
        } else {
            Array::from_floats(&points.map(|point| point.to_array()).collect::<Vec<_>>())
        };
        geometry.attributes.insert(name.to_owned(), array);
    }
    geometry
}
