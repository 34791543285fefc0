//! The tree of nodes.

use foldhash::{HashMap, HashSet};
use glam::{DVec3, Vec3};
use setdress_import::origin::{self, OriginNode};
use setdress_import::{AtPlace, Draft, Loss, Result};
use setdress_model::{Id, Kind, Transform, field};
use ufbx::ElementType;

use crate::importer::{Importer, place};
use crate::math::{affine, floats, quaternion, vector};
use crate::properties::draft_of;

/// Where a node of the file is in the level.
#[derive(Clone, Copy)]
pub struct NodePlace {
    pub id: Id,
    parent: Option<Id>,
    pub origin: Option<OriginNode>,
    /// The node that has its mesh: itself, or a child if the vertices are far out.
    pub drawn_by: Option<Id>,
}

impl Importer<'_> {
    pub fn node(&self, node: &ufbx::Node) -> Option<NodePlace> {
        self.nodes.get(node.element.typed_id as usize).copied().flatten()
    }

    pub fn add_nodes(&mut self) -> Result<()> {
        self.baked = self.scene.meshes.iter().map(|mesh| can_bake(mesh)).collect();
        // A skin may name any node, so all have their ids before the first is made.
        self.place_nodes()?;
        for node in &self.scene.nodes {
            if let Some(placed) = self.node(node).filter(|_| !self.is_folded(node)) {
                self.add_node(node, placed).at(place(Kind::Node, self.node_name(node)))?;
            }
        }
        Ok(())
    }

    /// Whether it is a helper for a geometric transform that the level can do without. Its parent then has its mesh.
    pub fn is_folded(&self, node: &ufbx::Node) -> bool {
        node.is_geometry_transform_helper
            && node.children.is_empty()
            && node.light.is_none()
            && node.camera.is_none()
            && node.mesh.as_ref().is_none_or(|mesh| self.baked[mesh.element.typed_id as usize])
    }

    /// The scene lists parents before their children.
    fn place_nodes(&mut self) -> Result<()> {
        let (scene, top) = (self.scene, Id::LEVEL.derive(Kind::Node.name()));
        let root = self.needs_root().then(|| self.ids.fresh(top, "Root"));
        if let Some(root) = root {
            self.add(root, Kind::Node, "Root", Draft::default())?;
        }
        let far: HashSet<_> =
            scene.nodes.iter().filter(|node| is_rounded(node)).filter_map(|node| cell(node)).collect();
        let mut origins = HashMap::default();
        for node in &scene.nodes {
            let Some(parent) = node.parent.as_ref().filter(|_| !self.is_folded(node) && !is_viewport(node))
            else {
                self.nodes.push(None);
                continue;
            };
            let (parent, mut origin) = (self.node(parent).map(|it| it.id).or(root), None);
            if let Some(cell) = cell(node).filter(|cell| far.contains(cell)) {
                self.warnings.add(place(Kind::Node, self.node_name(node)), Loss::LeftOut(origin::MOVED));
                origin = origins.get(&cell).copied();
                if origin.is_none() {
                    let point = Vec3::from(cell.1.map(f32::from_bits));
                    origin = Some(self.add_origin(parent, point, Draft::default())?);
                    origins.extend(origin.map(|origin| (cell, origin)));
                }
            }
            let parent = origin.map(|it| it.id).or(parent);
            let id = self.ids.fresh(parent.unwrap_or(top), self.node_name(node));
            self.nodes.push(Some(NodePlace { id, parent, origin, drawn_by: None }));
        }
        Ok(())
    }

    fn add_origin(&mut self, parent: Option<Id>, point: Vec3, mut draft: Draft) -> Result<OriginNode> {
        let name = origin::name(point.to_array());
        let id = self.ids.fresh(parent.unwrap_or(Id::LEVEL), &name);
        draft.set(field::PARENT, parent);
        draft.set(field::TRANSLATION, point.to_array());
        self.add(id, Kind::Node, &name, draft)?;
        Ok(OriginNode { id, position: point.as_dvec3() })
    }

    /// The joints of a glTF skin must have a common root, which FBX does not ask for.
    fn needs_root(&self) -> bool {
        let mut tops = Vec::new();
        for node in &self.scene.nodes {
            let above = node.parent.as_ref().filter(|parent| !parent.is_root);
            tops.push(above.map_or(node.element.typed_id, |parent| tops[parent.element.typed_id as usize]));
        }
        self.scene.nodes.iter().any(|node| {
            let joints = node
                .mesh
                .as_ref()
                .and_then(|mesh| self.rigs[mesh.element.typed_id as usize])
                .map(|it| it.joints(node));
            let mut tops = joints.iter().flatten().map(|joint| tops[joint.element.typed_id as usize]);
            tops.next().is_some_and(|first| tops.any(|other| other != first))
        })
    }

    fn add_node(&mut self, node: &ufbx::Node, mut placed: NodePlace) -> Result<()> {
        let mut draft = draft_of(&node.element);
        draft.set(field::PARENT, placed.parent);
        let own = node.local_transform;
        let translation = vector(own.translation) - placed.origin.map_or(DVec3::ZERO, |it| it.position);
        let transform = Transform {
            translation: translation.as_vec3().to_array(),
            rotation: quaternion(own.rotation),
            scale: floats(own.scale),
        };
        for (field, value) in transform.fields() {
            draft.set_unless_default(field, value);
        }
        // `ufbx` finds every node of a file before version 6 hidden.
        let is_hidden = !node.visible && self.scene.metadata.version >= 6000;
        draft.set(field::VISIBLE, (is_hidden || is_coarse_level_of_detail(node)).then_some(false));
        if let Some(light) = &node.light {
            draft.set(field::LIGHT, self.light(light, node)?);
        }
        if let Some(camera) = &node.camera {
            draft.set(field::CAMERA, self.camera(camera, node)?);
        }
        let holder = node.children.iter().find(|child| self.is_folded(child)).map_or(node, |helper| helper);
        use ElementType::{LineCurve, NurbsCurve, NurbsSurface, NurbsTrimSurface};
        if matches!(holder.attrib_type, LineCurve | NurbsCurve | NurbsSurface | NurbsTrimSurface) {
            draft.lose(Loss::LeftOut("curves and NURBS surfaces are not kept; convert them to polygons"));
        }
        if let Some(mesh) = &holder.mesh
            && let Some(drawn) = self.mesh(mesh, holder)?
        {
            if drawn.origin == Vec3::ZERO && is_collision_hull(node) {
                draft.set(field::COLLIDER, "convex");
                draft.set(field::COLLIDER_MESH, drawn.mesh);
            } else if drawn.origin == Vec3::ZERO {
                draft.set(field::MESH, drawn.mesh);
                draft.set(field::SKIN, self.skin(mesh, holder)?);
                placed.drawn_by = Some(placed.id);
            } else {
                let mut child = Draft::default();
                child.set(field::MESH, drawn.mesh);
                draft.lose(Loss::LeftOut(origin::MOVED));
                placed.drawn_by = Some(self.add_origin(Some(placed.id), drawn.origin, child)?.id);
            }
            self.nodes[holder.element.typed_id as usize] = Some(placed);
        }
        self.add(placed.id, Kind::Node, self.node_name(node), draft)
    }
}

/// Whether all its instances have the same geometric transform, which can then be part of its vertices.
fn can_bake(mesh: &ufbx::Mesh) -> bool {
    let mut transforms = mesh
        .element
        .instances
        .iter()
        .map(|it| it.is_geometry_transform_helper.then(|| affine(&it.node_to_parent)));
    let first = transforms.next().flatten();
    first.is_some() && mesh.skin_deformers.is_empty() && transforms.all(|other| other == first)
}

/// Kits that are made for Unreal have their convex colliders as meshes with such names.
fn is_collision_hull(node: &ufbx::Node) -> bool {
    ["UCX_", "UBX_", "USP_", "UCP_"].iter().any(|prefix| node.element.name.starts_with(prefix))
}

/// MotionBuilder, and the early versions of the format, write the program's own views as cameras.
fn is_viewport(node: &ufbx::Node) -> bool {
    let is_view = node.camera.is_some() && node.element.name.starts_with("Producer ");
    (is_view || node.attrib_type == ElementType::CameraSwitcher) && node.children.is_empty()
}

/// A group of levels of detail shows one child at a time. The first is the finest, and the cook makes its own.
fn is_coarse_level_of_detail(node: &ufbx::Node) -> bool {
    let group = node.parent.as_ref().filter(|parent| parent.attrib_type == ElementType::LodGroup);
    let is_level = |it: &ufbx::Node| !it.is_geometry_transform_helper && !it.is_scale_helper;
    let finest = group.and_then(|group| group.children.iter().find(|child| is_level(child)));
    is_level(node) && finest.is_some_and(|finest| finest.element.typed_id != node.element.typed_id)
}

/// Whether 32 bits cannot hold its translation.
fn is_rounded(node: &ufbx::Node) -> bool {
    let scale = node.parent.as_ref().map_or(DVec3::ONE, |parent| vector(parent.inherit_scale));
    origin::rounding(vector(node.local_transform.translation)) * scale.abs().max_element() > origin::TOLERANCE
}

/// Its parent and the bits of its nearest grid point, if it is far from that parent.
fn cell(node: &ufbx::Node) -> Option<(u32, [u32; 3])> {
    let point = origin::nearest_point(vector(node.local_transform.translation));
    let parent = node.parent.as_ref().filter(|_| point != Vec3::ZERO && point.is_finite())?;
    Some((parent.element.typed_id, point.to_array().map(f32::to_bits)))
}
