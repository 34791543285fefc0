//! A camera for a level that has none, and holding a view still while the level changes.

use foldhash::HashMap;
use glam::{Vec2, Vec3A, Vec4};
use setdress_pack::{Id, Projection};
use slab::Slab;

use crate::scene::{Extent, Scene, SceneObject};
use crate::space::{Aabb, basis};
use crate::{Camera, Error, Request, Result, Size, Viewpoint};

/// From the front right and above, as in a catalogue.
const FORWARD: Vec3A = Vec3A::new(-0.48, -0.56, -0.675);
const FIELD_OF_VIEW: f32 = 35.0_f32.to_radians();
/// How much of the picture's width or height a framed level fills.
const FILL: f32 = 0.94;

/// How much room a scene needs in a picture of one shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Framing {
    pub(crate) extent: Extent,
    /// How far the view's sides lean outwards, to the right and upwards.
    slopes: Vec2,
    /// Where its right, left, top and bottom sides touch the scene.
    reaches: Vec4,
}

impl Framing {
    /// Room for both scenes.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        let (all, core) =
            (self.extent.all.union(other.extent.all), self.extent.core.union(other.extent.core));
        Self { extent: Extent { all, core }, reaches: self.reaches.max(other.reaches), ..self }
    }

    /// The nearest camera whose sides clear the scene. It moves in steps, so most edits leave it alone.
    pub(crate) fn viewpoint(&self) -> Viewpoint {
        let forward = FORWARD.normalize();
        let (right, up) = basis(forward);
        let step = self.extent.core.grid() / 2.0;
        let [to_right, to_left, to_top, to_bottom] =
            (((self.reaches / step).floor() + 1.0) * step).to_array();
        let back = (Vec2::new(to_right + to_left, to_top + to_bottom) / self.slopes).max_element();
        Viewpoint {
            position: ((right * (to_right - to_left) + up * (to_top - to_bottom) - forward * back) * 0.5)
                .into(),
            forward: forward.into(),
            up: up.into(),
            projection: Projection::Perspective { vertical_field_of_view: FIELD_OF_VIEW, aspect_ratio: None },
            near: step / 2.0,
            far: None,
        }
    }
}

impl Scene {
    pub fn framing(&self, size: Size) -> Framing {
        let core = self.extent.core;
        let objects = self.objects.iter().map(|(_, object)| object);
        self.framing_of(objects.filter(|object| object.bounds.union(core) == core), self.extent, size)
    }

    pub(crate) fn framing_around(&self, node: &str, name: &str, size: Size) -> Result<Framing> {
        let wanted = node.replace('-', "");
        let mut verdicts = HashMap::default();
        let mut is_inside = |id: Id| {
            let parent = |id: &Id| self.world.node(*id)?.node.parent;
            *verdicts.entry(id).or_insert_with(|| {
                std::iter::successors(Some(id), parent).any(|id| id.to_string().replace('-', "") == wanted)
            })
        };
        let objects = self.objects.iter().map(|(_, object)| object).filter(|object| is_inside(object.node));
        let objects: Slab<SceneObject> = objects.cloned().enumerate().collect();
        if objects.is_empty() {
            return Err(Error::NothingToFrame(name.to_owned()));
        }
        let all = Extent::of(&objects).all;
        Ok(self.framing_of(objects.iter().map(|(_, object)| object), Extent { all, core: all }, size))
    }

    pub(crate) fn framing_of_region(&self, corners: [[f32; 3]; 2], size: Size) -> Framing {
        let all = Aabb::of(corners.map(Vec3A::from));
        self.framing_of(std::iter::empty(), Extent { all, core: all }, size)
    }

    fn framing_of<'a>(
        &self,
        objects: impl Iterator<Item = &'a SceneObject>,
        extent: Extent,
        size: Size,
    ) -> Framing {
        let forward = FORWARD.normalize();
        let (right, up) = basis(forward);
        let slopes =
            Vec2::new(size.width as f32 / size.height as f32, 1.0) * (FIELD_OF_VIEW / 2.0).tan() * FILL;
        let sides = [(right, slopes.x), (-right, slopes.x), (up, slopes.y), (-up, slopes.y)];
        let directions = sides.map(|(outwards, slope)| outwards - forward * slope);
        Framing { extent, slopes, reaches: self.reach(objects, extent.core, directions).into() }
    }

    /// `request` with its camera and its shadow cascades fixed as they are for this scene, and with
    /// room for `other` too. Pictures of several revisions then differ only where the level does.
    pub fn pin(&self, request: &Request, other: Option<Framing>) -> Result<Request> {
        let own = self.framing(request.size.check()?);
        let framing =
            other.filter(|_| !self.objects.is_empty()).map_or(other.unwrap_or(own), |other| own.union(other));
        let viewpoint = self.viewpoint(&request.camera, request.size)?;
        let viewpoint = if viewpoint == own.viewpoint() { framing.viewpoint() } else { viewpoint };
        Ok(Request { camera: Camera::At(viewpoint), pinned: Some(framing), ..request.clone() })
    }

    /// How far the vertices of the objects reach along each direction or, with none, the `core`.
    fn reach<'a>(
        &self,
        objects: impl Iterator<Item = &'a SceneObject>,
        core: Aabb,
        directions: [Vec3A; 4],
    ) -> [f32; 4] {
        // Every object reaches at least as far as the back of its box, so few can be the farthest.
        let mut reaches = [f32::NEG_INFINITY; 4];
        let mut candidates = Vec::new();
        for object in objects {
            for (side, direction) in directions.into_iter().enumerate() {
                let (middle, spread) =
                    (object.bounds.center().dot(direction), object.bounds.half().dot(direction.abs()));
                if middle + spread >= reaches[side] {
                    reaches[side] = reaches[side].max(middle - spread);
                    candidates.push((middle + spread, side, object));
                }
            }
        }
        candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        for (at_most, side, object) in candidates {
            if at_most > reaches[side] {
                let local = object.matrix.matrix3.transpose() * directions[side];
                let positions = self.assets.shapes[object.shape as usize].geometry.positions.iter();
                let farthest =
                    positions.map(|&position| local.dot(position.into())).fold(f32::NEG_INFINITY, f32::max);
                reaches[side] = reaches[side]
                    .max((farthest + directions[side].dot(object.matrix.translation)).min(at_most));
            }
        }
        if reaches[0].is_finite() { reaches } else { directions.map(|direction| core.support(direction)) }
    }
}
