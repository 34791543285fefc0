//! User properties.

use setdress_import::{Draft, Loss};
use setdress_model::{Value, field};
use ufbx::{Element, PropFlags, PropType};

/// How the names start that programs mark as the user's, though they write them for themselves. The stamps of
/// Setdress's exports are among them.
const NOT_THE_USERS: [&str; 7] =
    ["MaxHandle", "currentUVSet", "filmboxTypeID", "lockInfluenceWeights", "setdress_", "mr ", "MultiTake"];

/// A draft that has the element's user properties as extras.
pub fn draft_of(element: &Element) -> Draft {
    let mut draft = Draft::default();
    for property in element.props.props.iter().filter(|it| it.flags.has_any(PropFlags::USER_DEFINED)) {
        if NOT_THE_USERS.iter().any(|start| property.name.starts_with(start)) {
            continue;
        }
        let ufbx::Vec4 { x, y, z, w } = property.value_vec4;
        let value = match property.type_ {
            _ if ![x, y, z, w].into_iter().all(f64::is_finite) => Value::Null,
            PropType::Boolean => (property.value_int != 0).into(),
            PropType::Integer => property.value_int.into(),
            PropType::String | PropType::DateTime => (&*property.value_str).into(),
            _ if property.flags.has_any(PropFlags::VALUE_VEC4) => [x, y, z, w].into(),
            _ if property.flags.has_any(PropFlags::VALUE_VEC3) => [x, y, z].into(),
            _ if property.flags.has_any(PropFlags::VALUE_VEC2) => [x, y].into(),
            _ if property.flags.has_any(PropFlags::VALUE_REAL) => x.into(),
            _ => (&*property.value_str).into(),
        };
        let field = field::EXTRAS.entry(&*property.name);
        match field.fit(&value) {
            Ok(_) if value != Value::Null => draft.set(field, value),
            _ => draft.lose(Loss::Property(property.name.to_string())),
        }
    }
    draft
}
