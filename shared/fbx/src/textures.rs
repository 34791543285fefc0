//! Textures, and how a material maps them.

use std::sync::Arc;

use setdress_import::{Draft, Loss, Result};
use setdress_model::{Field, Id, Kind, Value, field};
use ufbx::{MaterialMap, WrapMode};

use crate::images::Image;
use crate::importer::{Importer, place};

/// The image that one of a material's properties is linked to.
pub struct LinkedImage<'a> {
    pub texture: &'a ufbx::Texture,
    pub image: Arc<Image>,
}

impl Importer<'_> {
    /// An error says why the property's image is missing.
    pub fn map<'m>(
        &mut self,
        property: &'m MaterialMap,
        draft: &mut Draft,
    ) -> Result<Option<LinkedImage<'m>>, Loss> {
        let Some(linked) = property.texture.as_ref().filter(|_| property.texture_enabled) else {
            return Ok(None);
        };
        let Some(texture) = linked.file_textures.iter().next() else {
            draft.lose(Loss::LeftOut("a procedural texture is not kept"));
            return Ok(None);
        };
        if linked.file_textures.len() > 1 {
            draft.lose(Loss::LeftOut("only the first image of a layered texture is kept"));
        }
        let paths = paths(texture);
        if texture.content.is_empty() && paths == [""; 2] {
            return Ok(None);
        }
        let (image, guess) = self.images.of(texture, paths)?;
        draft.losses.extend(guess.filter(|guess| !draft.losses.contains(guess)));
        Ok(Some(LinkedImage { texture, image }))
    }

    /// Sets a texture's field and that of its UVs. Gives the UV set.
    pub fn set_texture(
        &mut self,
        fields: [Field; 2],
        map: &LinkedImage,
        mesh: &ufbx::Mesh,
        draft: &mut Draft,
    ) -> Result<usize> {
        let [texture_field, uv_field] = fields;
        draft.set(texture_field, self.texture(map)?);
        let set = uv_set(map.texture, mesh);
        let mut members = Vec::from_iter((set > 0).then_some(("set", Value::Int(set as i64))));
        let (offset, rotation, scale) = self.uv_transform(map.texture);
        if (offset, rotation, scale) != ([0.0; 2], 0.0, [1.0; 2]) {
            // The same transform, where V runs downwards.
            let offset = [offset[0] - scale[1] * rotation.sin(), 1.0 - offset[1] - scale[1] * rotation.cos()];
            let narrow = |pair: [f64; 2]| Value::from(pair.map(|it| it as f32));
            members.extend([
                ("offset", narrow(offset)),
                ("rotation", (rotation as f32).into()),
                ("scale", narrow(scale)),
            ]);
        }
        draft.set(uv_field, (!members.is_empty()).then(|| Value::map(members)));
        Ok(set)
    }

    fn texture(&mut self, LinkedImage { texture, image }: &LinkedImage) -> Result<Id> {
        let mut clamps = [texture.wrap_u, texture.wrap_v].map(|wrap| wrap == WrapMode::Clamp);
        if option(texture, "clamp").is_some_and(|it| it.value_str.starts_with("on")) {
            clamps = [true; 2];
        }
        if let Some(id) = self.textures.get(&(image.hash, clamps)) {
            return Ok(*id);
        }
        self.imported.blobs.entry(image.hash).or_insert_with(|| image.bytes.clone());
        self.imported.places.entry(image.hash).or_insert_with(|| place(Kind::Texture, &image.name));
        let mut draft = Draft::default();
        draft.set(field::IMAGE, image.hash);
        for (field, clamps) in [field::WRAP_U, field::WRAP_V].into_iter().zip(clamps) {
            draft.set(field, clamps.then_some("clamp_to_edge"));
        }
        let id = self.add_asset(Kind::Texture, &image.name, draft)?;
        self.textures.insert((image.hash, clamps), id);
        Ok(id)
    }

    /// The offset, the angle in radians and the scale that take a mesh's UVs to the image's.
    pub fn uv_transform(&self, texture: &ufbx::Texture) -> ([f64; 2], f64, [f64; 2]) {
        let pair = |it: &ufbx::Prop| [it.value_vec4.x, it.value_vec4.y];
        let own = |name| texture.element.props.find_prop(name);
        let offset = own("Translation").or(option(texture, "o")).map_or([0.0; 2], pair);
        let scale = own("Scaling").or(option(texture, "s")).map_or([1.0; 2], pair);
        let scale = scale.map(|it| if it == 0.0 { 1.0 } else { it });
        let angle = own("Rotation").map_or(0.0, |it| it.value_vec4.z);
        if self.is_from_blender() {
            // It writes the inverse of its mapping's scale and angle, and that in radians.
            (offset, -angle + 0.0, scale.map(f64::recip))
        } else {
            (offset, angle.to_radians(), scale)
        }
    }
}

/// FBX names the set, and glTF numbers it.
pub fn uv_set(texture: &ufbx::Texture, mesh: &ufbx::Mesh) -> usize {
    mesh.uv_sets.iter().position(|set| *set.name == *texture.uv_set).unwrap_or(0)
}

/// The relative and the absolute path of its image.
fn paths(texture: &ufbx::Texture) -> [&str; 2] {
    // In a material library, `ufbx` takes all but the last word of a path for values of the option before it.
    let own =
        option(texture, "obj|args").map_or(&*texture.relative_filename, |it| without_options(&it.value_str));
    [own, &*texture.absolute_filename].map(|path| path.trim_matches('"'))
}

fn without_options(mut line: &str) -> &str {
    // How many words were values of the last option.
    let mut values = None;
    while let Some((word, rest)) = line.split_once(char::is_whitespace) {
        values = match values {
            Some(0) => Some(1),
            Some(count @ 1..3) if word.parse::<f64>().is_ok() => Some(count + 1),
            _ if word.starts_with('-') => Some(0),
            _ => break,
        };
        line = rest.trim_start();
    }
    line
}

/// An option of a material library's map, such as `-s 2 2`.
pub fn option<'a>(texture: &'a ufbx::Texture, name: &str) -> Option<&'a ufbx::Prop> {
    texture.element.props.find_prop(name)
}
