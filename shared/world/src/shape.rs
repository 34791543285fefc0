//! What a node's `shape` comes to.

use std::fmt;

use setdress_geometry::{BasicShape, Geometry};
use setdress_model::{Field, Id, Object, Value, field};

/// The fields of a node that make its shape.
pub static SHAPE_FIELDS: [Field; 4] = [field::SHAPE, field::SIZE, field::STEPS, field::SIDES];

/// Equal shapes have equal geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SizedShape {
    shape: BasicShape,
    size_bits: [u32; 3],
}

impl SizedShape {
    /// The shape of a resolved node, if it has one.
    pub fn of(node: &Object) -> Option<Self> {
        let (name, size) = (node.text(&field::SHAPE)?, node.vector(&field::SIZE));
        let steps = node.get(&field::STEPS).and_then(|steps| steps.as_int());
        let steps = steps.map_or_else(|| BasicShape::usual_steps(size[1]), |steps| steps as u32);
        let shape = BasicShape::named(name, steps, node.number(&field::SIDES) as u32)?;
        Some(Self { shape, size_bits: size.map(f32::to_bits) })
    }

    /// The fewest fields that give the shape whose mesh has this name. It may end in a number, such as `.001`.
    pub fn fields_named(name: &str) -> Option<Object> {
        let (name, _) = name.rsplit_once(" m")?;
        let (shape, size) = name.rsplit_once(' ')?;
        let (shape, count) = shape.split_once(' ').unwrap_or((shape, "(0)"));
        let count: i64 = count.strip_prefix('(')?.strip_suffix(')')?.parse().ok()?;
        let size: Vec<f32> = size.split('x').map(|side| side.parse().ok()).collect::<Option<_>>()?;
        let plain = [(field::SHAPE, shape.to_lowercase().into()), (field::SIZE, Value::list(size))];
        let plain = Object::fitted(plain).ok()?;
        let counted = |field| Some(plain.overlaid(&Object::fitted([(field, count.into())]).ok()?));
        let candidates = [Some(plain.clone()), counted(field::STEPS), counted(field::SIDES)];
        let name = format!("{name} m");
        candidates.into_iter().flatten().find(|it| Self::of(it).is_some_and(|it| it.to_string() == name))
    }

    /// The fields of the material that draws a shape which has none.
    pub fn default_material() -> Object {
        let fields = [
            (field::BASE_COLOR, [0.5_f32, 0.5, 0.5, 1.0].into()),
            (field::METALLIC, 0.0_f32.into()),
            (field::ROUGHNESS, 0.9_f32.into()),
            (field::GRID, 1.0_f32.into()),
        ];
        fields.into_iter().collect()
    }

    /// An id for its mesh.
    pub fn id(self) -> Id {
        Id::LEVEL.derive("shape").derive(self.to_string())
    }

    pub fn geometry(self) -> Geometry {
        self.shape.geometry(self.size_bits.map(f32::from_bits))
    }

    pub fn blob(self) -> Vec<u8> {
        self.geometry().encode().expect("a shape is small and well formed")
    }
}

/// A name for its mesh, such as `Stairs (15) 2x3x4 m`.
impl fmt::Display for SizedShape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.shape {
            BasicShape::Box => write!(out, "Box"),
            BasicShape::Ramp => write!(out, "Ramp"),
            BasicShape::Stairs { steps } => write!(out, "Stairs ({steps})"),
            BasicShape::Cylinder { sides } => write!(out, "Cylinder ({sides})"),
            BasicShape::Plane => write!(out, "Plane"),
        }?;
        let [width, height, depth] = self.size_bits.map(f32::from_bits);
        write!(out, " {width}x{height}x{depth} m")
    }
}
