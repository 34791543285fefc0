//! Nodes, their GPU instances, and scenes.

use glam::DVec4;
use setdress_geometry::{Array, Component, Geometry, JOINTS_0, Shape};
use setdress_import::{Loss, Result};
use setdress_model::{Id, Kind, Object, Transform, Value, field};

use super::carried::Common;
use super::meshes::target_count;
use super::{Exporter, OwnFields};
use crate::carried::note;
use crate::file::document::*;
use crate::file::writer::AccessorUsage;

impl Exporter<'_> {
    pub(super) fn node(&mut self, id: Id, object: &Object) -> Result<Node> {
        let indices = self.indices;
        let Common { name, mut extensions, extras, .. } =
            self.common(&self.carried_json(id, object), object)?;
        if let Some(light) = indices.index(object.id(&field::LIGHT)) {
            self.extend(&mut extensions, LIGHTS, &NodeLight { light });
        }
        if let Some(visible) = object.get(&field::VISIBLE) {
            self.extend(&mut extensions, VISIBILITY, &NodeVisibility { visible: visible.as_bool() });
        }
        let instances = indices.instances(id);
        if !instances.is_empty() {
            let instancing = self.instancing(id, instances)?;
            self.extend(&mut extensions, INSTANCING, &instancing);
        }
        if let Some(table) = object.get(&field::INSTANCES).and_then(|table| table.as_blob()) {
            let arrays = Geometry::decode(&self.blobs.fetch(table)?)?.attributes.into_iter();
            let attributes = arrays
                .map(|(name, array)| (name, self.writer.accessor(&array, AccessorUsage::Other)))
                .collect();
            self.extend(&mut extensions, INSTANCING, &Instancing { attributes });
        }
        let drawn = instances.first().unwrap_or(&object);
        let mesh = indices.index(drawn.id(&field::MESH));
        let primitives = mesh.map_or(&[][..], |mesh| &self.writer.document.meshes[mesh.0].primitives);
        let is_rigged =
            mesh.is_some() && primitives.iter().all(|primitive| primitive.attributes.contains_key(JOINTS_0));
        let weights = self.weights(id, drawn, target_count(primitives));
        let skin = indices.index(object.id(&field::SKIN));
        if skin.is_some() && !is_rigged {
            self.warn(id, Loss::LeftOut("a skin on a node whose mesh has no joints is not exported"));
        }
        Ok(Node {
            name,
            children: indices.children(id),
            matrix: None,
            translation: object
                .own_floats(&field::TRANSLATION)
                .map(|axes| axes.map(|it| Coordinate(it.into()))),
            rotation: object.own_floats(&field::ROTATION).map(unit),
            scale: object.own_floats(&field::SCALE),
            mesh,
            skin: skin.filter(|_| is_rigged),
            camera: indices.index(object.id(&field::CAMERA)),
            weights,
            extensions,
            extras,
        })
    }

    fn instancing(&mut self, parent: Id, instances: &[&Object]) -> Result<Instancing> {
        let transforms: Vec<_> = instances.iter().map(|instance| Transform::of(instance)).collect();
        let any_has = |field| instances.iter().any(|instance| instance.has(&field));
        let translations: Vec<_> = transforms.iter().map(|it| it.translation).collect();
        let mut arrays = vec![("TRANSLATION", Array::from_floats(&translations))];
        if any_has(field::ROTATION) {
            let rotations: Vec<_> = transforms.iter().map(|it| unit(it.rotation)).collect();
            arrays.push(("ROTATION", Array::from_floats(&rotations)));
        }
        if any_has(field::SCALE) {
            let scales: Vec<_> = transforms.iter().map(|it| it.scale).collect();
            arrays.push(("SCALE", Array::from_floats(&scales)));
        }
        let custom: Vec<Value> =
            instances.iter().map(|it| it.value(&field::GLTF).get(note::INSTANCE).cloned().into()).collect();
        for (name, first) in custom[0].as_map().unwrap_or_default() {
            let width = first.as_list().map_or(0, <[_]>::len);
            let rows = custom
                .iter()
                .map(|attributes| attributes.get(name)?.as_list().filter(|row| row.len() == width));
            let shape = [Shape::Scalar, Shape::Vec2, Shape::Vec3, Shape::Vec4, Shape::Mat3, Shape::Mat4]
                .into_iter()
                .find(|shape| shape.width() == width);
            match shape.zip(rows.collect::<Option<Vec<_>>>()) {
                Some((shape, rows)) => {
                    let values = rows.into_iter().flatten();
                    let bytes = values.flat_map(|value| value.as_f32().unwrap_or(0.0).to_le_bytes());
                    arrays.push((name, Array::new(Component::F32, shape, false, bytes.collect())?));
                }
                None => self.warn(parent, Loss::Property(name.to_string())),
            }
        }
        let accessors = arrays
            .iter()
            .map(|(name, array)| (name.to_string(), self.writer.accessor(array, AccessorUsage::Other)));
        Ok(Instancing { attributes: accessors.collect() })
    }

    pub(super) fn scenes(&mut self) -> Result<()> {
        let mut scenes: Vec<_> = self.export_all(Kind::Scene, Self::scene)?.into_iter().flatten().collect();
        let own = self.level.own_fields(Id::LEVEL);
        let noted = own.value(&field::GLTF).get(note::MAIN_SCENE).and_then(Value::as_int);
        let position = noted.map_or(0, |position| (position as usize).min(scenes.len()));
        scenes.insert(position, self.scene(Id::LEVEL, &own)?.unwrap_or_default());
        (self.writer.document.scenes, self.writer.document.scene) = (scenes, Some(Uint(position)));
        Ok(())
    }

    fn scene(&mut self, id: Id, object: &Object) -> Result<Option<Scene>> {
        let carried = self.carried_json(id, object);
        if id != Id::LEVEL && carried.note(note::UNLISTED).is_some() {
            return Ok(None);
        }
        let Common { name, extensions, extras, .. } = self.common(&carried, object)?;
        let is_root_elsewhere = |node: &Id| {
            let parent = self.level.parent(*node).unwrap_or(Id::LEVEL);
            parent != id && self.level.kind(parent) != Some(Kind::Node)
        };
        let shared = (0..).map_while(|position| carried.link(&format!("/{}/{position}", note::SHARED_ROOTS)));
        let mut nodes: Vec<_> =
            shared.filter(is_root_elsewhere).filter_map(|node| self.indices.index(Some(node))).collect();
        nodes.extend(self.indices.children(id));
        Ok(Some(Scene { name, nodes, extensions, extras }))
    }
}

/// glTF wants a unit quaternion. One that was only rounded to a few digits stays as it is.
fn unit(rotation: [f32; 4]) -> [f32; 4] {
    let vector = DVec4::from_array(rotation.map(f64::from));
    let is_unit = (vector.length() - 1.0).abs() < 1e-3 && vector.abs().max_element() <= 1.0;
    if is_unit { rotation } else { vector.normalize().as_vec4().to_array() }
}
