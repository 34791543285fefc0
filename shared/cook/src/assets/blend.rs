//! The material of terrain where layers fade into each other.

use setdress_model::{Id, Kind, Object, Value, field};
use setdress_shader::{self as shader, Shader};

use crate::reader::LevelReader;
use crate::shading::inputs;

/// What the terrain shader calls its layers.
const PLACES: [&str; setdress_world::BLENDED_LAYERS] = ["first", "second", "third"];
/// What it calls each texture of a layer's material.
const TEXTURES: [(&str, &str); 3] =
    [("base_color_texture", "albedo"), ("metallic_roughness_texture", "data"), ("normal_texture", "normals")];

/// The inputs of the terrain shader, for texture coordinates in metres. `blend` names each layer's material and
/// tiling.
pub(super) fn blend_inputs<T>(
    blend: &[Value],
    reader: &mut LevelReader,
    texture: impl Fn(&mut LevelReader, Id) -> Option<T>,
) -> shader::Material<T> {
    let mut all = shader::Material::default();
    for (place, layer) in PLACES.into_iter().zip(blend) {
        let material = layer.get("material").and_then(|id| reader.resolve(id.as_id()?, Kind::Material));
        let (material, tiling): (Object, _) =
            (material.unwrap_or_default(), layer.get("tiling").and_then(Value::as_f32));
        let mut own = inputs(&material, Shader::pbr(), |id| texture(reader, id)).textures;
        let number = |field| material.float(&field);
        let occlusion =
            if own.contains_key("occlusion_texture") { number(field::OCCLUSION_STRENGTH) } else { 0.0 };
        let emission = material.vector::<3>(&field::EMISSIVE).map(|it| it * number(field::EMISSIVE_STRENGTH));
        let [metallic, roughness, scale] =
            [field::METALLIC, field::ROUGHNESS, field::NORMAL_SCALE].map(number);
        let values = [
            ("color", material.vector::<4>(&field::BASE_COLOR)[..3].to_vec()),
            ("emission", emission.to_vec()),
            ("finish", vec![metallic, roughness, scale, occlusion]),
        ];
        all.values.extend(values.map(|(name, value)| (format!("{place}_{name}"), value)));
        for (name, short) in TEXTURES {
            if let Some(mut used) = own.remove(name) {
                (used.uv_set, used.scale) = (0, used.scale.map(|scale| scale / tiling.unwrap_or(1.0)));
                all.textures.insert(format!("{place}_{short}"), used);
            }
        }
    }
    all
}
