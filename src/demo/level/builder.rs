//! Gathers the harbour's objects and blobs. Ids derive from names, so they are the same on every run.

use std::collections::BTreeMap;

use glam::{Quat, Vec3};
use setdress_import::Blobs;
use setdress_model::{BlobHash, Field, Id, Kind, Level, Object, Value, field, order};

use super::palette::Paint;
use super::shape::Shape;

#[derive(Default)]
pub struct Builder {
    objects: BTreeMap<Id, Object>,
    blobs: Blobs,
    /// How many of each prop there are.
    counts: BTreeMap<&'static str, usize>,
}

/// A mesh that is in the level.
#[derive(Clone, Copy)]
pub struct Model {
    pub id: Id,
    name: &'static str,
}

/// Where a node stands, how many degrees it is turned, and its size.
#[derive(Clone, Copy)]
pub struct Pose(pub [f32; 3], pub f32, pub f32);

pub const ORIGIN: Pose = Pose([0.0; 3], 0.0, 1.0);

impl Builder {
    /// Adds an object, unless one of that kind and name is there.
    pub fn add(&mut self, kind: Kind, name: &str, fields: impl IntoIterator<Item = (Field, Value)>) -> Id {
        let id = Id::LEVEL.derive("harbour").derive(kind.name()).derive(name);
        let order = kind.has(&field::ORDER).then(|| order::nth(self.objects.len()));
        let labels = [(field::NAME, name.into()), (field::ORDER, order.into())];
        let object =
            Object::new(kind, fields.into_iter().chain(labels)).expect("the harbour fits the schema");
        self.objects.entry(id).or_insert(object);
        id
    }

    pub fn set_level(&mut self, fields: impl IntoIterator<Item = (Field, Value)>) {
        self.objects.insert(Id::LEVEL, Object::fitted(fields).expect("the harbour fits the schema"));
    }

    pub fn blob(&mut self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.blobs.insert(hash, bytes);
        hash
    }

    pub fn material(&mut self, paint: Paint) -> Id {
        let texture = paint.pattern.map(|pattern| {
            let image = self.blob(pattern.png().expect("a pattern fills its image"));
            self.add(Kind::Texture, pattern.name, [(field::IMAGE, image.into())])
        });
        let fields = paint.fields().into_iter().chain([(field::BASE_COLOR_TEXTURE, texture.into())]);
        self.add(Kind::Material, paint.name, fields)
    }

    pub fn model(&mut self, name: &'static str, build: impl FnOnce(&mut Shape)) -> Model {
        let mut shape = Shape::default();
        build(&mut shape);
        let slots = shape.finish().map(|(paint, geometry)| {
            (self.blob(geometry.encode().expect("a shape is consistent")), self.material(paint))
        });
        let (geometry, materials): (Vec<_>, Vec<_>) = slots.unzip();
        let fields = [(field::GEOMETRY, Value::list(geometry)), (field::MATERIALS, Value::list(materials))];
        Model { id: self.add(Kind::Mesh, name, fields), name }
    }

    /// Adds a node to a group. `paints` override the model's first slots.
    pub fn place(
        &mut self,
        group: &str,
        name: &str,
        model: Model,
        Pose(place, degrees, size): Pose,
        paints: &[Paint],
    ) {
        let rotation = (degrees != 0.0).then(|| Quat::from_rotation_y(degrees.to_radians()).to_array());
        let fields = [
            (field::PARENT, self.add(Kind::Node, group, []).into()),
            (field::MESH, model.id.into()),
            (field::TRANSLATION, place.into()),
            (field::ROTATION, rotation.into()),
            (field::SCALE, (size != 1.0).then_some([size; 3]).into()),
            (field::MATERIALS, Value::list(paints.iter().map(|paint| self.material(*paint)))),
        ];
        self.add(Kind::Node, name, fields);
    }

    /// Adds numbered copies of a prop: "Crate 1", "Crate 2" and so on.
    pub fn copies(&mut self, group: &str, model: Model, poses: impl IntoIterator<Item = Pose>) {
        for pose in poses {
            let count = self.counts.entry(model.name).or_default();
            *count += 1;
            let name = format!("{} {count}", model.name);
            self.place(group, &name, model, pose, &[]);
        }
    }

    /// Adds a light or a camera on a node of the same name, pointed at `target`.
    pub fn add_aimed(
        &mut self,
        kind: Kind,
        name: &str,
        fields: impl IntoIterator<Item = (Field, Value)>,
        [place, target]: [[f32; 3]; 2],
    ) {
        let carried = (Field::named(kind.name()), self.add(kind, name, fields).into());
        let back = (Vec3::from(place) - Vec3::from(target)).normalize();
        let rotation = Quat::from_rotation_y(back.x.atan2(back.z)) * Quat::from_rotation_x(-back.y.asin());
        let rotation = (field::ROTATION, rotation.to_array().into());
        self.add(Kind::Node, name, [carried, (field::TRANSLATION, place.into()), rotation]);
    }

    pub fn finish(self) -> (Level, Blobs) {
        (self.objects.into_iter().collect(), self.blobs)
    }
}
