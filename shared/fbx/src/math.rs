//! `ufbx`'s numbers as glam and the level have them.

use glam::{DAffine3, DVec3};

pub fn vector(ufbx::Vec3 { x, y, z }: ufbx::Vec3) -> DVec3 {
    DVec3::new(x, y, z)
}

pub fn affine(it: &ufbx::Matrix) -> DAffine3 {
    DAffine3::from_cols_array_2d(&[
        [it.m00, it.m10, it.m20],
        [it.m01, it.m11, it.m21],
        [it.m02, it.m12, it.m22],
        [it.m03, it.m13, it.m23],
    ])
}

pub fn floats(value: ufbx::Vec3) -> [f32; 3] {
    vector(value).as_vec3().to_array()
}

pub fn quaternion(ufbx::Quat { x, y, z, w }: ufbx::Quat) -> [f32; 4] {
    [x, y, z, w].map(|part| part as f32)
}
