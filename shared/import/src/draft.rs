//! The fields of an object that is being read from a file.

use setdress_model::schema::Type;
use setdress_model::{Field, Value, field};

use crate::Loss;

#[derive(Default)]
pub struct Draft {
    pub fields: Vec<(Field, Value)>,
    /// What the file had and the fields do not.
    pub losses: Vec<Loss>,
}

impl Draft {
    pub fn lose(&mut self, loss: Loss) {
        self.losses.push(loss);
    }

    /// Sets a field, unless `value` is `None`.
    pub fn set(&mut self, field: Field, value: impl Into<Value>) {
        self.fields.push((field, value.into()));
    }

    /// A value that does not fit is set too, so that the object is refused with its reason.
    pub fn set_unless_default(&mut self, field: Field, value: impl Into<Value>) {
        let value = value.into();
        if !field.fit(&value).is_ok_and(|fitted| Some(fitted) == field.default_value()) {
            self.set(field, value);
        }
    }

    /// Sets a number or a colour. Exporters overshoot ranges, and viewers clamp.
    pub fn set_clamped(&mut self, field: Field, value: impl Into<Value>) {
        let (value, spec) = (value.into(), field.spec().expect("the schema declares its constants"));
        let (min, max) = if let Type::Number { min, max } = spec.ty { (min, max) } else { (0.0, 1.0) };
        let clamp = |leaf: &Value| {
            Ok::<_, std::convert::Infallible>(leaf.as_f32().map(|number| number.clamp(min, max)).into())
        };
        let Ok(clamped) = value.try_map_leaves(&clamp);
        if clamped != value {
            self.lose(Loss::OutOfRange { field: spec.name });
        }
        self.set(field, clamped);
    }

    /// Sets a colour and what multiplies it. A colour past white moves its excess into the factor.
    pub fn set_radiance(&mut self, fields: [Field; 2], color: Option<[f32; 3]>, factor: Option<f32>) {
        let excess = color.into_iter().flatten().fold(1.0, f32::max);
        let [color_field, factor_field] = fields;
        self.set_clamped(color_field, color.map(|color| color.map(|channel| channel / excess)));
        let factor = if excess > 1.0 { Some(factor.unwrap_or(1.0) * excess) } else { factor };
        self.set_clamped(factor_field, factor);
    }

    pub fn set_weights(&mut self, weights: &[f32]) {
        self.set(field::WEIGHTS, (!weights.is_empty()).then(|| Value::list(weights.iter().copied())));
    }
}
