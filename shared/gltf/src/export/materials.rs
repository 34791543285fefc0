//! Materials, and textures with their samplers and images.

use setdress_blob::image::{self, Meaning, is_cut_off};
use setdress_blob::placeholder;
use setdress_import::{Loss, Result};
use setdress_model::{BlobHash, Id, Kind, Object, Value, field};

use super::carried::{CarriedJson, Common};
use super::{Container, Exporter, OwnFields};
use crate::carried::{DataList, note};
use crate::fields::{SAMPLER_FIELDS, TEXTURE_SLOTS, TextureSlot, code_of};
use crate::file::document::*;
use crate::file::image::{FORMATS, format_of};
use crate::file::uri;
use crate::file::writer::push;
use crate::specular_glossiness;

impl Exporter<'_> {
    pub(super) fn material(&mut self, id: Id, object: &Object) -> Result<Material> {
        let (object, is_converted) = &specular_glossiness::exported(object);
        if *is_converted {
            self.warn(id, Loss::Extension(specular_glossiness::EXTENSION.to_owned()));
        }
        let carried = self.carried_json(id, object);
        let Common { name, mut extensions, extras, .. } = self.common(&carried, object)?;
        if let Some(strength) = object.stored_number(&field::EMISSIVE_STRENGTH) {
            let extension = EmissiveStrength { emissive_strength: Some(strength) };
            self.extend(&mut extensions, EMISSIVE_STRENGTH, &extension);
        }
        if object.flag(&field::UNLIT) {
            self.extend(&mut extensions, UNLIT, &Extensions::new());
        }
        let surface = self.part(&carried, "surface")?;
        let mut material = Material {
            name,
            pbr_metallic_roughness: Some(MetallicRoughness {
                base_color_factor: object.own_floats(&field::BASE_COLOR),
                metallic_factor: object.stored_number(&field::METALLIC),
                roughness_factor: object.stored_number(&field::ROUGHNESS),
                extensions: surface.extensions,
                extras: surface.extras,
                ..Default::default()
            }),
            emissive_factor: object.own_floats(&field::EMISSIVE),
            alpha_mode: object.text(&field::ALPHA_MODE).map(str::to_uppercase),
            alpha_cutoff: object.stored_number(&field::ALPHA_CUTOFF),
            double_sided: object.get(&field::DOUBLE_SIDED).and_then(|value| value.as_bool()),
            extensions,
            extras,
            ..Default::default()
        };
        // A cutoff with no mode is an error in glTF.
        if material.alpha_cutoff.is_some() {
            material.alpha_mode.get_or_insert_with(|| "OPAQUE".to_owned());
        }
        for slot in &TEXTURE_SLOTS {
            *(slot.info)(&mut material) = self.texture_info(slot, &carried, object)?;
        }
        if let Some(info) = &mut material.normal_texture {
            info.scale = object.stored_number(&field::NORMAL_SCALE);
        }
        if let Some(info) = &mut material.occlusion_texture {
            info.strength = object.stored_number(&field::OCCLUSION_STRENGTH);
        }
        Ok(material)
    }

    fn texture_info(
        &mut self,
        slot: &TextureSlot,
        carried: &CarriedJson,
        material: &Object,
    ) -> Result<Option<TextureInfo>> {
        let Some(index) = self.indices.index(material.id(&slot.texture)) else { return Ok(None) };
        let Common { mut extensions, extras, .. } = self.part(carried, slot.property)?;
        let uv = material.value(&slot.uv);
        let transform = TextureTransform {
            offset: uv.get("offset").and_then(Value::as_floats),
            rotation: uv.get("rotation").and_then(Value::as_f32),
            scale: uv.get("scale").and_then(Value::as_floats),
            tex_coord: None,
        };
        if transform.offset.or(transform.scale).is_some() || transform.rotation.is_some() {
            self.extend(&mut extensions, TEXTURE_TRANSFORM, &transform);
        }
        let tex_coord = uv.get("set").and_then(Value::as_int).map(|set| Uint(set as usize));
        Ok(Some(TextureInfo { index, tex_coord, extensions, extras, ..Default::default() }))
    }

    pub(super) fn texture(&mut self, id: Id, object: &Object) -> Result<Texture> {
        let image = object.get(&field::IMAGE).and_then(|image| image.as_blob());
        let object = &without_stale_encodings(object, image);
        let carried = self.carried_json(id, object);
        let source = image.map(|hash| self.write_blob(DataList::Images, hash)).transpose()?.flatten();
        let Common { name, extensions, extras, .. } = self.common(&carried, object)?;
        let mut texture =
            Texture { name, source, sampler: self.sampler(&carried, object)?, extensions, extras };
        let Some(source) = source else { return Ok(texture) };

        let part = self.part(&carried, "image")?;
        let image = &mut self.writer.document.images[source.0];
        if image.name.is_none() && image.extensions.is_empty() && image.extras.is_none() {
            (image.name, image.extensions, image.extras) = (part.name, part.extensions, part.extras);
        }
        let format = FORMATS.iter().find(|format| Some(format.mime_type) == image.mime_type.as_deref());
        if let Some(name) = format.and_then(|format| format.extension) {
            texture.source = None;
            self.extend(&mut texture.extensions, name, &TextureSource { source });
            self.writer.required.insert(name.to_owned());
        }
        Ok(texture)
    }

    fn sampler(&mut self, carried: &CarriedJson, texture: &Object) -> Result<Index> {
        let [mag_filter, min_filter, wrap_s, wrap_t] =
            SAMPLER_FIELDS.each_ref().map(|(field, codes)| code_of(codes, texture.text(field)?));
        let Common { name, extensions, extras, .. } = self.part(carried, "sampler")?;
        let sampler = Sampler { name, mag_filter, min_filter, wrap_s, wrap_t, extensions, extras };
        let json = to_raw(&sampler).get().to_owned();
        Ok((json != "{}").then(|| {
            *self.samplers.entry(json).or_insert_with(|| push(&mut self.writer.document.samplers, sampler))
        }))
    }

    pub(super) fn image(&mut self, hash: BlobHash, bytes: &[u8]) -> Result<Uint> {
        let Some(format) = format_of(bytes).filter(|_| !is_cut_off(bytes)) else {
            let textures = self.indices.list(Kind::Texture).iter();
            let users = textures.filter(|(_, texture)| texture.get(&field::IMAGE) == Some(hash.into()));
            let users: Vec<Id> = users.map(|(id, _)| *id).collect();
            let user = users.first().copied().unwrap_or(Id::LEVEL);
            if image::Format::of(bytes).is_some_and(image::Format::is_hdr)
                && let Ok(png) = image::stand_in(bytes, self.meaning_of(&users))
            {
                self.warn(
                    user,
                    Loss::LeftOut("glTF has no EXR or HDR images, so it is a PNG that ends at white"),
                );
                return self.image(BlobHash::of(&png), &png);
            }
            let why =
                if bytes.is_empty() { setdress_blob::NO_DATA } else { "its image is cut off, or is none" };
            self.warn(user, Loss::Unreadable(why.to_owned()));
            let placeholder = placeholder::image();
            return self.image(BlobHash::of(&placeholder), &placeholder);
        };
        let mut image = Image { mime_type: Some(format.mime_type.to_owned()), ..Default::default() };
        match &self.options.container {
            Container::Glb => image.buffer_view = Some(self.writer.view(bytes)),
            Container::Gltf { stem } => {
                // Named by content, so that no name in the level becomes a path, and an engine that
                // watches the folder imports an image only once.
                let path = format!("{stem}.images/{:.16}.{}", hash.to_string(), format.file_ending);
                image.uri = Some(uri::encode(&path));
                self.companions.push((path, bytes.to_vec().into()));
            }
        }
        Ok(push(&mut self.writer.document.images, image))
    }

    /// An image is data only if materials read it, and none for a colour.
    fn meaning_of(&self, textures: &[Id]) -> Meaning {
        let materials = self.indices.list(Kind::Material).iter();
        let uses =
            materials.flat_map(|(_, material)| material.uses()).filter(|(_, it)| textures.contains(it));
        let slots: Vec<_> = uses.map(|(slot, _)| slot).collect();
        let is_color = |slot| [field::BASE_COLOR_TEXTURE, field::EMISSIVE_TEXTURE].contains(slot);
        if slots.is_empty() || slots.iter().any(is_color) { Meaning::Color } else { Meaning::Data }
    }
}

/// Viewers prefer a texture's other encodings, which show the old picture once the image is replaced.
fn without_stale_encodings(texture: &Object, image: Option<BlobHash>) -> Object {
    let carried = texture.value(&field::GLTF);
    match carried.get(note::ENCODINGS_OF).and_then(Value::as_str) {
        Some(original) if image.is_none_or(|hash| hash.to_string() != original) => {
            let parts = carried.as_map().unwrap_or_default().iter().filter(|(key, _)| &**key != "extensions");
            texture.with(field::GLTF, Value::map(parts.cloned()))
        }
        _ => texture.clone(),
    }
}
