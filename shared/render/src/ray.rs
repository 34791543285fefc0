//! Picking by ray, against the full geometry and with no GPU.

use std::collections::BTreeMap;

use glam::{Vec2, Vec3A};
use serde::{Deserialize, Serialize};
use setdress_pack::{Id, Topology};

use crate::camera::CameraFrame;
use crate::scene::{Scene, SceneObject};
use crate::{Camera, Rectangle, Result, Size};

/// Where a ray first meets one node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub node: Id,
    /// Which of the node's instances it is, or zero.
    pub copy: u32,
    /// The material slot of the primitive that was hit.
    pub slot: u32,
    pub distance: f32,
    pub position: [f32; 3],
}

impl Scene {
    /// Every node whose triangles the ray meets, from either side, nearest first.
    pub fn cast_ray(&self, origin: [f32; 3], direction: [f32; 3]) -> Vec<Hit> {
        let origin = Vec3A::from(origin);
        let Some(direction) = Vec3A::from(direction).try_normalize() else { return Vec::new() };
        let mut nearest: BTreeMap<(Id, u32), Hit> = BTreeMap::new();
        for (_, object) in &self.objects {
            let Some(distance) = self.distance_to(object, origin, direction) else { continue };
            let hit = Hit {
                node: object.node,
                copy: object.copy,
                slot: object.slot,
                distance,
                position: (origin + direction * distance).into(),
            };
            let best = nearest.entry((object.node, object.copy)).or_insert(hit);
            if (hit.distance, hit.slot) < (best.distance, best.slot) {
                *best = hit;
            }
        }
        let mut hits: Vec<Hit> = nearest.into_values().collect();
        hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        hits
    }

    /// [`Scene::cast_ray`] through the middle of a pixel, from the camera's near plane.
    pub fn cast_ray_through(&self, camera: &Camera, size: Size, [x, y]: [u32; 2]) -> Result<Vec<Hit>> {
        Rectangle { x, y, width: 1, height: 1 }.check(size.check()?)?;
        let camera = CameraFrame::new(&self.viewpoint(camera, size)?, size, self)?;
        let clip = camera.view.clip_at(Vec2::new(x as f32, y as f32) + 0.5);
        let aside = camera.right * clip.x + camera.up * clip.y;
        let direction = if camera.view.is_perspective() { camera.forward + aside } else { camera.forward };
        Ok(self.cast_ray(camera.point(clip, camera.near).into(), direction.into()))
    }

    fn distance_to(&self, object: &SceneObject, origin: Vec3A, direction: Vec3A) -> Option<f32> {
        let geometry = &self.assets.shapes[object.shape as usize].geometry;
        let to_center = object.bounds.center() - origin;
        let misses_sphere = to_center.cross(direction).length() > object.bounds.half().length() * 1.001;
        if misses_sphere || geometry.topology != Topology::Triangles {
            return None;
        }
        let from_origin = |&position: &[f32; 3]| object.matrix.transform_point3a(position.into()) - origin;
        let points: Vec<Vec3A> = geometry.positions.iter().map(from_origin).collect();
        let triangles = geometry.lods[0].indices.as_chunks::<3>().0.iter();
        let distances =
            triangles.filter_map(|triangle| meet(direction, triangle.map(|index| points[index as usize])));
        distances.min_by(f32::total_cmp)
    }
}

/// How far from the origin, along `direction`, a triangle is (Möller and Trumbore).
fn meet(direction: Vec3A, [a, b, c]: [Vec3A; 3]) -> Option<f32> {
    // The slack keeps a ray from slipping between two triangles that share an edge.
    const SLACK: f32 = 1e-5;
    let (first, second) = (b - a, c - a);
    let (across, lifted) = (direction.cross(second), first.cross(a));
    let [u, v, distance] =
        [-a.dot(across), direction.dot(lifted), second.dot(lifted)].map(|part| part / first.dot(across));
    (u >= -SLACK && v >= -SLACK && u + v <= 1.0 + SLACK && distance >= 0.0).then_some(distance)
}
