//! Where a picture is taken from.

use std::str::FromStr;

use glam::{Vec2, Vec3A, Vec4};
use serde::{Deserialize, Serialize};
use setdress_pack::{self as pack, Projection};

use crate::scene::{Attachment, Scene};
use crate::space::{Aabb, RenderView, from_rows, measure};
use crate::{Error, Result, Size};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Camera {
    /// The level's first camera by name, or [`Camera::Overview`] if it has none.
    #[default]
    Level,
    /// The whole level, from above and to one side.
    Overview,
    /// The camera with this node name, camera name or node id.
    Named(String),
    /// The node of this id with all below it, from where an overview looks. A refusal calls it `name`.
    Around {
        node: String,
        name: String,
    },
    /// The box with these two corners, from where an overview looks.
    Region([[f32; 3]; 2]),
    At(Viewpoint),
}

/// A camera of one's own. The picture's shape decides how wide it sees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewpoint {
    pub position: [f32; 3],
    pub forward: [f32; 3],
    pub up: [f32; 3],
    pub projection: Projection,
    pub near: f32,
    pub far: Option<f32>,
}

/// Of a viewpoint that is given as a position and a target, in radians.
const FIELD_OF_VIEW: f32 = 50.0_f32.to_radians();

/// Reads `X,Y,Z,X,Y,Z`: where the camera is, and then what it looks at. A seventh number is the
/// vertical field of view, in degrees.
impl FromStr for Viewpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<f32>> = text
            .split(',')
            .map(|number| number.trim().parse().ok().filter(|number: &f32| number.is_finite()))
            .collect();
        match numbers.as_deref().map(<[f32]>::as_chunks) {
            Some((&[position, target], [])) => Ok(Self::looking_at(position, target, FIELD_OF_VIEW)),
            Some((&[position, target], &[degrees])) => {
                Ok(Self::looking_at(position, target, degrees.to_radians()))
            }
            _ => Err(Error::Viewpoint("give six numbers: the camera's x,y,z and then its target's")),
        }
    }
}

impl Viewpoint {
    /// An upright perspective camera. The field of view is vertical, in radians.
    pub fn looking_at(position: [f32; 3], target: [f32; 3], field_of_view: f32) -> Self {
        let offset = Vec3A::from(target) - Vec3A::from(position);
        let is_plumb = offset.normalize_or_zero().y.abs() > 0.9999;
        Self {
            position,
            forward: offset.into(),
            up: if is_plumb { [0.0, 0.0, -1.0] } else { [0.0, 1.0, 0.0] },
            projection: Projection::Perspective { vertical_field_of_view: field_of_view, aspect_ratio: None },
            near: (offset.length() / 100.0).min(0.05),
            far: None,
        }
    }
}

/// A viewpoint that has been checked and fitted to a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CameraFrame {
    pub view: RenderView,
    pub position: Vec3A,
    pub forward: Vec3A,
    /// From the middle of the picture to its right and top edges: at one metre, in perspective.
    pub right: Vec3A,
    pub up: Vec3A,
    pub near: f32,
    pub far: Option<f32>,
}

impl CameraFrame {
    pub fn new(viewpoint: &Viewpoint, size: Size, scene: &Scene) -> Result<Self> {
        let &Viewpoint { near, far, .. } = viewpoint;
        let position = Vec3A::from(viewpoint.position);
        let forward = Vec3A::from(viewpoint.forward).try_normalize();
        let right = forward.and_then(|forward| forward.cross(viewpoint.up.into()).try_normalize());
        let (Some(forward), Some(right)) = (forward, right) else {
            return Err(Error::Viewpoint("it looks in no direction, or straight along its own up"));
        };
        if far.is_some_and(|far| far <= near) {
            return Err(Error::Viewpoint("its far plane is not beyond its near plane"));
        }
        let along = measure(forward, position);
        let (half_height, depth, w, eye) = match viewpoint.projection {
            Projection::Perspective { vertical_field_of_view: angle, .. } => {
                if !(angle > 0.0 && angle < std::f32::consts::PI && near > 0.0) {
                    return Err(Error::Viewpoint(
                        "it needs a near plane and a field of view under 180 degrees",
                    ));
                }
                let depth = far.map_or(Vec4::W * near, |far| (Vec4::W * far - along) * (near / (far - near)));
                ((angle / 2.0).tan(), depth, along, position.extend(1.0))
            }
            Projection::Orthographic { half_height, .. } => {
                let behind_all = scene.extent.all.support(forward) - forward.dot(position);
                let far = far.unwrap_or(behind_all.max(near) * 1.01 + 1.0);
                (half_height, (Vec4::W * far - along) / (far - near), Vec4::W, (-forward).extend(0.0))
            }
        };
        let up = right.cross(forward) * half_height;
        let right = right * half_height * (size.width as f32 / size.height as f32);
        let [x, y] = [right, up].map(|edge| measure(edge / edge.length_squared(), position));
        let clip_from_world = from_rows([x, y, depth, w]);
        if !clip_from_world.is_finite() {
            return Err(Error::Viewpoint("one of its numbers is not finite, or it sees nothing"));
        }
        let view = RenderView { clip_from_world, eye, viewport: size.into(), reach: f32::INFINITY };
        Ok(Self { view, position, forward, right, up, near, far })
    }

    /// The point that is seen at `clip`, `depth` metres along the view.
    pub fn point(&self, clip: Vec2, depth: f32) -> Vec3A {
        let spread = if self.view.is_perspective() { depth } else { 1.0 };
        self.position + self.forward * depth + (self.right * clip.x + self.up * clip.y) * spread
    }

    /// The corners of what is seen between two depths.
    pub fn slice(&self, near: f32, far: f32) -> [Vec3A; 8] {
        let clip = Aabb { min: Vec3A::new(-1.0, -1.0, near), max: Vec3A::new(1.0, 1.0, far) };
        clip.corners().map(|corner| self.point(corner.truncate(), corner.z))
    }
}

impl Scene {
    /// Where `camera` is in this scene.
    pub fn viewpoint(&self, camera: &Camera, size: Size) -> Result<Viewpoint> {
        match camera {
            Camera::At(viewpoint) => Ok(*viewpoint),
            Camera::Overview => Ok(self.framing(size).viewpoint()),
            Camera::Level => {
                let mut cameras: Vec<_> = self.cameras.values().collect();
                cameras.sort_by_key(|camera| &camera.node_name);
                let mut viewpoints = cameras.into_iter().map(viewpoint_of);
                let usable = viewpoints.find(|viewpoint| CameraFrame::new(viewpoint, size, self).is_ok());
                Ok(usable.unwrap_or_else(|| self.framing(size).viewpoint()))
            }
            Camera::Around { node, name } => Ok(self.framing_around(node, name, size)?.viewpoint()),
            Camera::Region(corners) => Ok(self.framing_of_region(*corners, size).viewpoint()),
            Camera::Named(name) => self.find_camera(name).map(viewpoint_of),
        }
    }

    fn find_camera(&self, name: &str) -> Result<&Attachment<pack::Camera>> {
        let by_node =
            self.cameras.iter().find(|(id, camera)| camera.node_name == name || id.to_string() == name);
        let found = by_node.or_else(|| self.cameras.iter().find(|(_, camera)| camera.item.name == name));
        found.map(|(_, camera)| camera).ok_or_else(|| {
            let named = self.cameras.iter().map(|(id, camera)| match camera.node_name.as_str() {
                "" => id.to_string(),
                name => name.to_owned(),
            });
            let mut known: Vec<String> = named.collect();
            known.sort();
            Error::UnknownCamera { name: name.to_owned(), known }
        })
    }
}

fn viewpoint_of(camera: &Attachment<pack::Camera>) -> Viewpoint {
    let axes = camera.matrix.matrix3;
    Viewpoint {
        position: camera.matrix.translation.into(),
        forward: (-axes.z_axis).into(),
        up: axes.y_axis.into(),
        projection: camera.item.projection,
        near: camera.item.near,
        far: camera.item.far,
    }
}
