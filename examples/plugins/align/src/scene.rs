//! The selected nodes, with what is above and below them: where they are, and how far they reach.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use anyhow::{Result, ensure};
use glam::{DAffine3, DQuat, DVec3, Vec3};
use serde::Deserialize;
use serde_json::json;
use setdress_geometry::Geometry;

use crate::{layout::Span, server::Server};

/// The fields that matter here. One that is unset has its default.
#[derive(Deserialize)]
struct Object {
    kind: String,
    #[serde(default)]
    name: String,
    parent: Option<String>,
    #[serde(default)]
    translation: [f64; 3],
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
    mesh: Option<String>,
    #[serde(default)]
    geometry: Vec<String>,
}

impl Object {
    fn matrix(&self) -> DAffine3 {
        let rotation = self.rotation.map_or(DQuat::IDENTITY, |it| DQuat::from_array(it).normalize());
        let scale = self.scale.map_or(DVec3::ONE, DVec3::from);
        DAffine3::from_scale_rotation_translation(scale, rotation, self.translation.into())
    }
}

#[derive(Deserialize)]
pub struct Scene {
    objects: HashMap<String, Object>,
    #[serde(skip)]
    children: HashMap<String, Vec<String>>,
    /// The vertices of each blob of geometry that has been fetched.
    #[serde(skip)]
    vertices: HashMap<String, Vec<[f32; 3]>>,
}

impl Scene {
    /// An excerpt costs what it holds, so this is as quick in a large level as in a small one.
    pub fn fetch(server: &Server, selection: &[String], below: bool) -> Result<Self> {
        let excerpt = server.post("excerpt", &json!({ "objects": selection, "below": below }))?;
        let mut scene: Self = serde_json::from_slice(&excerpt)?;
        for (id, parent) in scene.objects.iter().filter_map(|(id, it)| Some((id, it.parent.clone()?))) {
            scene.children.entry(parent).or_default().push(id.clone());
        }
        Ok(scene)
    }

    pub fn name(&self, id: &str) -> &str {
        self.objects.get(id).map_or("", |object| &object.name)
    }

    /// The ids above a node, nearest first.
    fn ancestors(&self, id: &str) -> impl Iterator<Item = &str> {
        let parent = |id: &str| self.objects.get(id)?.parent.as_deref();
        std::iter::successors(parent(id), move |id| parent(id))
    }

    /// From the space of a node's parent to the world.
    fn parent_matrix(&self, id: &str) -> DAffine3 {
        let above = self.ancestors(id).filter_map(|id| self.objects.get(id));
        above.fold(DAffine3::IDENTITY, |matrix, object| object.matrix() * matrix)
    }

    /// The selection without those that are inside another of it, and so move with that.
    pub fn outermost<'a>(&self, selection: &'a [String]) -> Result<Vec<&'a str>> {
        let selected: HashSet<&str> = selection.iter().map(String::as_str).collect();
        for id in selection {
            let is_node = self.objects.get(id).is_some_and(|object| object.kind == "node");
            ensure!(is_node, "only nodes can be moved, and {:?} ({id}) is none", self.name(id));
        }
        let ids = selection.iter().map(String::as_str);
        Ok(ids.filter(|id| !self.ancestors(id).any(|above| selected.contains(above))).collect())
    }

    /// The bounds are those of every vertex at or below the node. With none, they are its origin.
    pub fn span(&mut self, server: &Server, id: &str, axis: usize, with_bounds: bool) -> Result<Span> {
        let matrix = self.parent_matrix(id) * self.objects[id].matrix();
        let (mut min, mut max) = (f64::INFINITY, f64::NEG_INFINITY);
        let mut open = Vec::from_iter(with_bounds.then_some((id, matrix)));
        while let Some((id, matrix)) = open.pop() {
            let mesh = self.objects[id].mesh.as_ref().and_then(|mesh| self.objects.get(mesh));
            for hash in mesh.iter().flat_map(|mesh| &mesh.geometry) {
                let vertices = match self.vertices.entry(hash.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(Geometry::decode(&server.get(&format!("blobs/{hash}"))?)?.positions())
                    }
                };
                for vertex in vertices {
                    let place = matrix.transform_point3(Vec3::from(*vertex).as_dvec3())[axis];
                    (min, max) = (min.min(place), max.max(place));
                }
            }
            let children = self.children.get(id).into_iter().flatten();
            open.extend(children.map(|child| (child.as_str(), matrix * self.objects[child].matrix())));
        }
        let origin = matrix.translation[axis];
        Ok(if min <= max { Span { origin, min, max } } else { Span { origin, min: origin, max: origin } })
    }

    /// A node's own translation, once it has moved this far in the world.
    pub fn translation_after(&self, id: &str, shift: DVec3) -> DVec3 {
        let to_world = self.parent_matrix(id).matrix3;
        let local = if to_world.determinant() == 0.0 { DVec3::NAN } else { to_world.inverse() * shift };
        DVec3::from(self.objects[id].translation) + local
    }
}
