//! Nodes. A GPU instance becomes a node of its own, so that an artist can move it.

use glam::{DAffine3, DMat3, DMat4, DQuat, DVec3, DVec4};
use rayon::prelude::*;
use setdress_geometry::Shape;
use setdress_import::{AtPlace, Loss, Result, invalid};
use setdress_model::{Id, Kind, Transform, Value, field, order};

use super::Importer;
use super::draft::ObjectDraft;
use super::scenes::Hierarchy;
use crate::carried::note;
use crate::file::document::*;

/// Roughly what a node costs in memory.
const NODE_SIZE: usize = 256;

impl Importer<'_> {
    pub(super) fn nodes(&mut self, hierarchy: &Hierarchy) -> Result<()> {
        let nodes = &self.data.document.nodes;
        // Most nodes need nothing that is shared, and are finished on all cores. The others are done in order.
        let finish = |(index, node): (usize, &Node)| {
            let draft = self.node(hierarchy, index, node)?;
            if !draft.is_self_contained() || node.extensions.contains_key(INSTANCING) {
                return Ok(None);
            }
            draft.into_object().map(Some)
        };
        let objects: Vec<_> = nodes.par_iter().enumerate().map(finish).collect();
        for (index, (node, object)) in nodes.iter().zip(objects).enumerate() {
            let id = self.ids.of(Kind::Node)[index];
            match object.at_entry("nodes", index)? {
                Some(object) => self.objects.push((id, object)),
                None => self.finish_node(id, hierarchy, index, node).at_entry("nodes", index)?,
            }
        }
        Ok(())
    }

    fn node(&self, hierarchy: &Hierarchy, index: usize, node: &Node) -> Result<ObjectDraft> {
        let mut draft = ObjectDraft::new(Kind::Node, "nodes", index);
        if node.children.iter().any(|child| hierarchy.parent(child.0).is_none()) {
            draft.lose(Loss::LeftOut("it is in no scene, and gave up a child that a scene lists as a root"));
        }
        draft.describe(&node.name, &node.extensions, &[LIGHTS, VISIBILITY, INSTANCING], &node.extras)?;
        let origin = self.origins.of(index);
        draft.set(field::PARENT, origin.map(|it| it.id).or_else(|| self.parent_id(hierarchy, index)));
        draft.set(field::ORDER, order::nth(hierarchy.ranks[index]));
        let translation = translation(node).map(|own| own - origin.map_or(DVec3::ZERO, |it| it.position));
        match matrix(node) {
            Some(mut matrix) => {
                matrix.w_axis = translation.unwrap_or_default().extend(matrix.w_axis.w);
                set_matrix(&mut draft, matrix);
            }
            None => {
                draft.set(field::TRANSLATION, translation.map(|it| it.as_vec3().to_array()));
                draft.set(field::ROTATION, node.rotation);
                draft.set(field::SCALE, node.scale);
            }
        }
        draft.set(field::CAMERA, self.optional_id(Kind::Camera, "cameras", node.camera).at("camera")?);
        let skin = self.optional_id(Kind::Skin, "skins", node.skin).at("skin")?;
        draft.set(field::SKIN, skin.filter(|_| !self.has_empty_mesh(node)));
        if node.extensions.is_empty() || self.read_extensions(node, &mut draft)? {
            self.set_mesh(node, &mut draft)?;
        }
        Ok(draft)
    }

    /// Reads the node's extensions, and says whether it draws its mesh itself.
    fn read_extensions(&self, node: &Node, draft: &mut ObjectDraft) -> Result<bool> {
        let light = extension::<NodeLight>(&node.extensions, LIGHTS)?.map(|extension| extension.light);
        draft.set(field::LIGHT, self.optional_id(Kind::Light, "lights", light).at(LIGHTS).at("extensions")?);
        let visibility = extension::<NodeVisibility>(&node.extensions, VISIBILITY)?;
        draft.set(field::VISIBLE, visibility.map(|it| it.visible.unwrap_or(true)));
        Ok(instancing(node)?.is_none())
    }

    fn set_mesh(&self, node: &Node, draft: &mut ObjectDraft) -> Result<()> {
        draft.set(field::MESH, self.optional_id(Kind::Mesh, "meshes", node.mesh).at("mesh")?);
        if !self.has_empty_mesh(node) {
            draft.set_weights(&node.weights);
        }
        Ok(())
    }

    fn finish_node(&mut self, id: Id, hierarchy: &Hierarchy, index: usize, node: &Node) -> Result<()> {
        let draft = self.node(hierarchy, index, node)?;
        if let Some(instancing) = instancing(node)? {
            self.instances(id, index, node, &instancing).at("attributes").at(INSTANCING).at("extensions")?;
        }
        self.finish(id, draft)
    }

    fn instances(&mut self, parent: Id, index: usize, node: &Node, instancing: &Instancing) -> Result<()> {
        let mut count = None;
        let mut columns = Vec::new();
        for (name, accessor) in &instancing.attributes {
            let (field, array) = match name.as_str() {
                "TRANSLATION" => (Some(field::TRANSLATION), self.data.array_of(*accessor, Shape::Vec3)),
                "ROTATION" => (Some(field::ROTATION), self.data.array_of(*accessor, Shape::Vec4)),
                "SCALE" => (Some(field::SCALE), self.data.array_of(*accessor, Shape::Vec3)),
                _ => (None, self.data.array(*accessor)),
            };
            let array = array.at(name)?;
            if *count.get_or_insert(array.len()) != array.len() {
                let error =
                    invalid!("its {} elements are not as many as the other attributes have", array.len());
                return Err(error).at(name);
            }
            self.used.insert(*accessor);
            columns.push((name.as_str(), field, array.shape().width(), array.floats()));
        }
        let count = count.unwrap_or_default();
        self.data.buffers.budget.spend(count, NODE_SIZE)?;
        for instance in 0..count {
            let mut draft = ObjectDraft::new(Kind::Node, "nodes", index);
            draft.set(field::PARENT, parent);
            draft.set(field::ORDER, order::nth(self.data.document.nodes.len() + instance));
            self.set_mesh(node, &mut draft)?;
            let mut custom = Vec::new();
            for (name, field, width, values) in &columns {
                let value = Value::list(values[instance * width..][..*width].iter().copied());
                match field {
                    Some(field) => draft.set(field.clone(), value),
                    None => custom.push((*name, value)),
                }
            }
            draft.note(note::INSTANCE, Value::map(custom));
            let id = self.ids.fresh(parent, "");
            self.finish(id, draft).at(format_args!("(instance {instance})"))?;
        }
        Ok(())
    }
}

/// A node should not have both a matrix and a transform. The identity matrix is an exporter's filler.
pub fn matrix(node: &Node) -> Option<DMat4> {
    node.matrix.as_deref().map(DMat4::from_cols_array).filter(|matrix| *matrix != DMat4::IDENTITY)
}

pub fn translation(node: &Node) -> Option<DVec3> {
    let own = node.translation.map(|axes| DVec3::from_array(axes.map(|axis| axis.0)));
    matrix(node).map(|matrix| matrix.w_axis.truncate()).or(own)
}

fn instancing(node: &Node) -> Result<Option<Instancing>> {
    Ok(extension::<Instancing>(&node.extensions, INSTANCING)?.filter(|it| !it.attributes.is_empty()))
}

fn set_matrix(draft: &mut ObjectDraft, matrix: DMat4) {
    let affine = DAffine3::from_mat4(matrix);
    let transform = decompose(affine);
    let tolerance = f64::from(transform.scale.into_iter().map(f32::abs).fold(0.0, f32::max)) * 1e-3;
    if !transform.matrix().matrix3.abs_diff_eq(affine.matrix3, tolerance)
        || !matrix.row(3).abs_diff_eq(DVec4::W, 1e-5)
    {
        draft.lose(Loss::Shear);
    }
    for (field, value) in transform.fields() {
        draft.set_unless_default(field, value);
    }
}

/// Unlike glam's own, this copes with axes that are scaled to nothing, as hidden objects often are.
fn decompose(matrix: DAffine3) -> Transform {
    let columns = [0, 1, 2].map(|axis| matrix.matrix3.col(axis));
    let mut scale = DVec3::from_array(columns.map(DVec3::length));
    if matrix.matrix3.determinant() < 0.0 {
        scale.x = -scale.x;
    }
    let known = [0, 1, 2].map(|axis| (columns[axis] * scale[axis].signum()).try_normalize());
    let first = known.iter().position(Option::is_some).unwrap_or(0);
    let (second, third) = ((first + 1) % 3, (first + 2) % 3);
    let mut axes = [known[first].unwrap_or(DVec3::X); 3];
    let hint =
        known[second].or(known[third].map(|third| third.cross(axes[first]))).unwrap_or(DVec3::AXES[second]);
    axes[second] =
        hint.reject_from(axes[first]).try_normalize().unwrap_or_else(|| axes[first].any_orthonormal_vector());
    axes[third] = axes[first].cross(axes[second]);
    Transform {
        translation: matrix.translation.as_vec3().to_array(),
        rotation: DQuat::from_mat3(&DMat3::from_cols(axes[0], axes[1], axes[2]))
            .normalize()
            .as_quat()
            .to_array(),
        scale: scale.as_vec3().to_array(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrored_and_flattened_matrices_decompose_exactly() {
        let rotation = DQuat::from_euler(glam::EulerRot::XYZ, 0.3, -1.1, 2.0);
        let factors = [-2.0, 0.0, 0.5];
        for scale in
            factors.iter().flat_map(|x| factors.iter().flat_map(|y| factors.map(|z| DVec3::new(*x, *y, z))))
        {
            let matrix = DAffine3::from_scale_rotation_translation(scale, rotation, DVec3::ONE);
            assert!(decompose(matrix).matrix().abs_diff_eq(matrix, 1e-5), "{scale}");
        }
    }
}
