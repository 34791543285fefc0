//! The polygons of a mesh as indexed triangles, with one geometry for each material.

use foldhash::HashMap;
use glam::{DAffine3, DMat3, DVec3, Vec3};
use setdress_geometry::{
    Array, Attributes, COLOR_0, Component, Geometry, JOINTS_0, Mode, NORMAL, POSITION, Shape, WEIGHTS_0,
};
use setdress_import::{Budget, Loss, Result, invalid, origin};

use crate::math::vector;
use crate::rig::Rig;

const MASK: &str = "its vertex colours are taken for a mask: they are kept as COLOR_1, and do not tint it";

/// Each is a morph target.
pub fn blend_channels(mesh: &ufbx::Mesh) -> impl Iterator<Item = &ufbx::BlendChannel> {
    mesh.blend_deformers.iter().flat_map(|deformer| &deformer.channels).filter(|it| it.target_shape.is_some())
}

pub struct Triangulator<'a> {
    mesh: &'a ufbx::Mesh,
    budget: &'a Budget,
    /// What is baked into the positions, and into the normals.
    matrix: DAffine3,
    normal_matrix: DMat3,
    rig: Option<Rig<'a>>,
    /// The joint of each of the rig's clusters, and then that of the loose vertices.
    joints: Vec<u16>,
    /// A material with a texture needs its UV set, even if the mesh lacks it.
    uv_sets: usize,
    colors: Vec<&'a ufbx::VertexVec4>,
    /// Whether the first of those is black all over, as one is that nobody has painted.
    is_black: bool,
    /// What is taken from each position, so that 32 bits hold the rest.
    pub origin: Vec3,
    pub losses: Vec<Loss>,
}

impl<'a> Triangulator<'a> {
    pub fn new(
        mesh: &'a ufbx::Mesh,
        node: &'a ufbx::Node,
        rig: Option<Rig<'a>>,
        matrix: DAffine3,
        uv_sets: usize,
        budget: &'a Budget,
    ) -> Result<Self> {
        let mut losses = rig.map(|rig| rig.losses(mesh)).unwrap_or_default();
        let joints = rig.map(|rig| rig.joint_numbers(node)).transpose()?.unwrap_or_default();
        if mesh.num_line_faces + mesh.num_point_faces > 0 {
            losses.push(Loss::LeftOut("loose lines and points are not kept"));
        }
        if blend_channels(mesh).any(|channel| channel.keyframes.len() > 1) {
            losses.push(Loss::LeftOut("a blend shape's in-between shapes are not kept"));
        }
        let colors: Vec<_> = mesh.color_sets.iter().map(|set| &set.vertex_color).collect();
        let is_black = colors.first().is_some_and(|set| {
            (0..mesh.num_indices)
                .map(|corner| color_at(set, corner))
                .all(|it| it.x.max(it.y).max(it.z) <= 0.0)
        });
        let origin = if rig.is_some() { Vec3::ZERO } else { origin_of(mesh, matrix) };
        let normal_matrix = matrix.matrix3.inverse().transpose();
        Ok(Self {
            mesh,
            budget,
            matrix,
            normal_matrix,
            rig,
            joints,
            uv_sets: uv_sets.max(mesh.uv_sets.len()),
            colors,
            is_black,
            origin,
            losses,
        })
    }

    /// Neither format says whether vertex colours are the surface's colour or a mask for a shader, and glTF
    /// multiplies by the first set. Unless they `may_tint`, a white set goes before them.
    pub fn geometry(&mut self, part: &ufbx::MeshPart, may_tint: bool) -> Result<Geometry> {
        let mesh = self.mesh;
        let (corners, indices) = self.weld(&self.triangles(part))?;
        let vertices: Vec<usize> =
            corners.iter().map(|corner| mesh.vertex_indices[*corner] as usize).collect();
        let position = |vertex: &usize| {
            (self.matrix.transform_point3(vector(mesh.vertices[*vertex])) - self.origin.as_dvec3())
                .as_vec3()
                .into()
        };
        let mut geometry = Geometry::new(Mode::Triangles, Some(indices))
            .with(POSITION, array(&vertices, position))
            .with(NORMAL, array(&corners, |corner| self.normal(*corner)));
        for set in 0..self.uv_sets {
            geometry =
                geometry.with(&format!("TEXCOORD_{set}"), array(&corners, |corner| self.uv(set, *corner)));
        }
        let is_mask = !self.colors.is_empty() && (self.is_black || !may_tint);
        if is_mask {
            geometry = geometry.with(COLOR_0, array(&corners, |_| [1.0; 4]));
            self.losses.push(Loss::LeftOut(MASK));
        }
        for (set, colors) in (usize::from(is_mask)..).zip(&self.colors) {
            geometry = geometry
                .with(&format!("COLOR_{set}"), array(&corners, |corner| color(color_at(colors, *corner))));
        }
        if let Some(rig) = &self.rig {
            let (joints, weights): (Vec<_>, Vec<_>) =
                vertices.iter().map(|it| rig.influences(&self.joints, *it)).unzip();
            let joints = joints.as_flattened().iter().flat_map(|joint| joint.to_le_bytes()).collect();
            geometry = geometry
                .with(JOINTS_0, Array::new(Component::U16, Shape::Vec4, false, joints)?)
                .with(WEIGHTS_0, Array::from_floats(&weights));
        }
        for shape in blend_channels(mesh).filter_map(|channel| channel.target_shape.as_ref()) {
            self.budget.spend(vertices.len(), 12)?;
            let offset =
                |vertex: &usize| self.matrix.transform_vector3(vector(shape.get_vertex_offset(*vertex)));
            let offsets = array(&vertices, |vertex| offset(vertex).as_vec3().into());
            let mut target = Attributes::from([(POSITION.to_owned(), offsets)]);
            // Blender writes zeros for the normals.
            if shape.normal_offsets.iter().any(|it| vector(*it) != DVec3::ZERO) {
                self.budget.spend(vertices.len(), 12)?;
                target
                    .insert(NORMAL.to_owned(), array(&vertices, |vertex| self.normal_offset(shape, *vertex)));
            }
            geometry.targets.push(target);
        }
        if !geometry.targets.iter().chain([&geometry.attributes]).all(|set| set[POSITION].is_finite()) {
            return Err(invalid!("a position is infinite or not a number"));
        }
        Ok(geometry)
    }

    /// Three corners of the mesh for each triangle.
    fn triangles(&self, part: &ufbx::MeshPart) -> Vec<u32> {
        let mut corners = Vec::with_capacity(part.num_triangles * 3);
        let mut of_face = vec![0; self.mesh.max_face_triangles * 3];
        for face in part.face_indices.iter().map(|face| self.mesh.faces[*face as usize]) {
            if face.num_indices >= 3 {
                let count = self.mesh.triangulate_face(&mut of_face, face) as usize;
                corners.extend_from_slice(&of_face[..count * 3]);
            }
        }
        if self.matrix.matrix3.determinant() < 0.0 {
            corners.chunks_exact_mut(3).for_each(<[u32]>::reverse);
        }
        corners
    }

    /// One corner for each distinct vertex, and the index among those of each of `corners`.
    fn weld(&self, corners: &[u32]) -> Result<(Vec<usize>, Vec<u32>)> {
        let width = 4 + 2 * self.uv_sets + 4 * self.colors.len();
        self.budget.spend(corners.len(), width * 4)?;
        let mut rows = Vec::with_capacity(corners.len() * width);
        for corner in corners.iter().map(|corner| *corner as usize) {
            rows.push(self.mesh.vertex_indices[corner]);
            rows.extend(self.normal(corner).map(f32::to_bits));
            rows.extend((0..self.uv_sets).flat_map(|set| self.uv(set, corner)).map(f32::to_bits));
            let colors = self.colors.iter().map(|set| color_at(set, corner));
            rows.extend(colors.flat_map(|it| [it.x, it.y, it.z, it.w]).map(|it| (it as f32).to_bits()));
        }
        let (mut distinct, mut numbers) = (Vec::new(), HashMap::default());
        let number = |(row, corner): (_, &u32)| {
            *numbers.entry(row).or_insert_with(|| {
                distinct.push(*corner as usize);
                distinct.len() as u32 - 1
            })
        };
        let indices = rows.chunks_exact(width).zip(corners).map(number).collect();
        Ok((distinct, indices))
    }

    /// glTF wants unit normals even on a face with no area. Adding zero turns -0 into 0.
    fn normal(&self, corner: usize) -> [f32; 3] {
        let normals = &self.mesh.vertex_normal;
        let own = value_at(&normals.values, &normals.indices, corner).map(vector);
        let normal = own.filter(|it| *it != DVec3::ZERO).unwrap_or_else(|| self.face_normal(corner));
        ((self.normal_matrix * normal).normalize_or(DVec3::Y).as_vec3() + 0.0).into()
    }

    fn normal_offset(&self, shape: &ufbx::BlendShape, vertex: usize) -> [f32; 3] {
        let offset = shape.normal_offsets.get(ufbx::get_blend_shape_offset_index(shape, vertex) as usize);
        let offset = offset.map_or(DVec3::ZERO, |it| vector(*it));
        ((self.normal_matrix * offset).normalize_or_zero() * offset.length().min(2.0)).as_vec3().into()
    }

    /// For a corner that lacks a normal, in a mesh whose other faces have them.
    fn face_normal(&self, corner: usize) -> DVec3 {
        let faces = &self.mesh.faces;
        let face = faces[faces.partition_point(|face| face.index_begin as usize <= corner).saturating_sub(1)];
        vector(ufbx::get_weighted_face_normal(&self.mesh.vertex_position, face))
    }

    /// glTF's V runs downwards.
    fn uv(&self, set: usize, corner: usize) -> [f32; 2] {
        let set = self.mesh.uv_sets.get(set).or(self.mesh.uv_sets.first()).map(|set| &set.vertex_uv);
        let uv = set.and_then(|set| value_at(&set.values, &set.indices, corner));
        let uv = uv.map_or([0.0; 2], |uv| [uv.x, 1.0 - uv.y]);
        uv.map(|it| it as f32).map(|it| if it.is_finite() { it } else { 0.0 })
    }
}

fn array<const WIDTH: usize>(indices: &[usize], element: impl Fn(&usize) -> [f32; WIDTH]) -> Array {
    Array::from_floats(&indices.iter().map(element).collect::<Vec<_>>())
}

/// A corner's value, if it has one.
fn value_at<T: Copy>(values: &[T], indices: &[u32], corner: usize) -> Option<T> {
    values.get(*indices.get(corner)? as usize).copied()
}

fn color_at(set: &ufbx::VertexVec4, corner: usize) -> ufbx::Vec4 {
    value_at(&set.values, &set.indices, corner).unwrap_or(ufbx::Vec4 { x: 1.0, y: 1.0, z: 1.0, w: 1.0 })
}

/// Both formats have vertex colours as they are shown, in sRGB.
fn color(ufbx::Vec4 { x, y, z, w }: ufbx::Vec4) -> [f32; 4] {
    let [red, green, blue, alpha] = [x, y, z, w].map(|it| if it > 0.0 { it.min(1.0) as f32 } else { 0.0 });
    let [red, green, blue] =
        [red, green, blue].map(|it| setdress_blob::image::srgb_to_linear(it.into()) as f32);
    [red, green, blue, alpha]
}

/// The grid point amid the vertices, if 32 bits cannot hold them as they are. Scans have map coordinates.
fn origin_of(mesh: &ufbx::Mesh, matrix: DAffine3) -> Vec3 {
    let points = mesh
        .vertex_indices
        .iter()
        .map(|vertex| matrix.transform_point3(vector(mesh.vertices[*vertex as usize])));
    let is_rounded = points.clone().any(|point| origin::rounding(point) > origin::TOLERANCE);
    let bounds = setdress_geometry::Bounds::around(points).filter(|_| is_rounded);
    let point = bounds.map(|bounds| origin::nearest_point((bounds.min + bounds.max) / 2.0));
    point.filter(|point| point.is_finite()).unwrap_or_default()
}
