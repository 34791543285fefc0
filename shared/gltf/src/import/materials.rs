//! Materials, and textures with their samplers and images.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use setdress_import::{AtPlace, Loss, Result, invalid};
use setdress_model::{BlobHash, Kind, Value, field};

use super::Importer;
use super::draft::{CarriedPart, ObjectDraft};
use crate::carried::{DataList, note};
use crate::fields::{SAMPLER_FIELDS, TEXTURE_SLOTS, TextureSlot, name_of};
use crate::file::document::*;
use crate::file::image::{FORMATS, format_of};
use crate::file::uri::{self, UriScope};

impl Importer<'_> {
    pub(super) fn material(&mut self, material: &Material, draft: &mut ObjectDraft) -> Result<()> {
        let interpreted = [EMISSIVE_STRENGTH, UNLIT];
        draft.describe(&material.name, &material.extensions, &interpreted, &material.extras)?;
        if let Some(surface) = &material.pbr_metallic_roughness {
            draft.set_clamped(field::BASE_COLOR, surface.base_color_factor);
            draft.set_clamped(field::METALLIC, surface.metallic_factor);
            draft.set_clamped(field::ROUGHNESS, surface.roughness_factor);
            let part = CarriedPart::new(&surface.extensions, &[], surface.extras.as_ref());
            draft.carry("surface", part.at("pbrMetallicRoughness")?);
        }
        let strength = extension::<EmissiveStrength>(&material.extensions, EMISSIVE_STRENGTH)?;
        let strength = strength.map(|extension| extension.emissive_strength.unwrap_or(1.0));
        draft.set_radiance([field::EMISSIVE, field::EMISSIVE_STRENGTH], material.emissive_factor, strength);
        draft.set(field::ALPHA_MODE, material.alpha_mode.as_ref().map(|mode| mode.to_lowercase()));
        draft.set_clamped(field::ALPHA_CUTOFF, material.alpha_cutoff);
        draft.set(field::DOUBLE_SIDED, material.double_sided);
        draft.set(field::UNLIT, material.extensions.contains_key(UNLIT).then_some(true));
        draft.set(field::NORMAL_SCALE, material.normal_texture.as_ref().and_then(|info| info.scale));
        let occlusion = material.occlusion_texture.as_ref().and_then(|info| info.strength);
        draft.set_clamped(field::OCCLUSION_STRENGTH, occlusion);

        let mut material = material.clone();
        for slot in &TEXTURE_SLOTS {
            if let Some(info) = (slot.info)(&mut material) {
                self.texture_slot(slot, info, draft).at(slot.property)?;
            }
        }
        Ok(())
    }

    fn texture_slot(&self, slot: &TextureSlot, info: &TextureInfo, draft: &mut ObjectDraft) -> Result<()> {
        draft.set(slot.texture.clone(), self.id(Kind::Texture, "textures", info.index).at("index")?);
        draft.carry(
            slot.property,
            CarriedPart::new(&info.extensions, &[TEXTURE_TRANSFORM], info.extras.as_ref())?,
        );
        let transform = extension::<TextureTransform>(&info.extensions, TEXTURE_TRANSFORM)?;
        let set = transform.as_ref().and_then(|transform| transform.tex_coord).or(info.tex_coord);
        let mut members = vec![("set", Value::from(set.map(|set| set.0 as i64)))];
        if let Some(TextureTransform { offset, rotation, scale, .. }) = transform {
            members.extend([
                ("offset", offset.into()),
                ("rotation", rotation.unwrap_or(0.0).into()),
                ("scale", scale.into()),
            ]);
        }
        members.retain(|(_, value)| *value != Value::Null);
        draft.set(slot.uv.clone(), (!members.is_empty()).then(|| Value::map(members)));
        Ok(())
    }

    pub(super) fn texture(&mut self, texture: &Texture, draft: &mut ObjectDraft) -> Result<()> {
        // The level's image is the most widely readable one. Other encodings of it are carried.
        let (mut source, mut interpreted) = (texture.source, None);
        for name in FORMATS.iter().filter_map(|format| format.extension) {
            if source.is_none()
                && let Some(extension) = extension::<TextureSource>(&texture.extensions, name)?
            {
                (source, interpreted) = (Some(extension.source), Some(name));
            }
        }
        draft.describe(&texture.name, &texture.extensions, interpreted.as_slice(), &texture.extras)?;
        if let Some(index) = texture.sampler {
            sampler(index.within(&self.data.document.samplers, "samplers").at("sampler")?, draft)
                .through("samplers", index.0)?;
        }
        let Some(index) = source else { return Ok(()) };
        let hash = self.store_entry(DataList::Images, index).at("source")?;
        draft.set(field::IMAGE, hash);
        if texture.extensions.len() > interpreted.iter().len() {
            draft.note(note::ENCODINGS_OF, hash.to_string());
        }
        let image = &self.data.document.images[index.0];
        let part =
            CarriedPart::new(&image.extensions, &[], image.extras.as_ref()).through("images", index.0)?;
        draft.carry("image", part.with("name", image.name.as_deref()));
        Ok(())
    }

    /// Each stored image's index, with its name and its file if it has them.
    pub(super) fn image_places(&self) -> BTreeMap<BlobHash, String> {
        let mut places = BTreeMap::new();
        for (index, image) in self.data.document.images.iter().enumerate() {
            let Some(hash) = self.stored.get(&(DataList::Images, Uint(index))) else { continue };
            let name = image.name.as_deref().map(|name| format!(" {name:?}")).unwrap_or_default();
            let is_data = |uri: &str| uri.get(..5).is_some_and(|it| it.eq_ignore_ascii_case("data:"));
            let uri = image.uri.as_deref().filter(|uri| image.buffer_view.is_none() && !is_data(uri));
            let file = uri.map(|uri| format!(" in {:?}", percent_decode_str(uri).decode_utf8_lossy()));
            places.entry(*hash).or_insert(format!("images[{index}]{name}{}", file.unwrap_or_default()));
        }
        places
    }

    pub(super) fn image_bytes(&self, index: Uint) -> Result<Vec<u8>> {
        let image = index.within(&self.data.document.images, "images")?;
        let bytes = match (image.buffer_view, &image.uri) {
            (Some(view), _) => self.view_bytes(view),
            (None, Some(uri)) => uri::load(uri, UriScope::ParentFolders, self.resolver).at("uri"),
            (None, None) => Err(invalid!("it has neither a uri nor a bufferView")),
        };
        let checked = bytes.and_then(|bytes| match format_of(&bytes) {
            Some(_) => Ok(bytes),
            None if setdress_blob::image::is_importable(&bytes) => Ok(bytes),
            None => Err(invalid!(
                "it is not a PNG, JPEG, WebP, KTX2, TGA, TIFF, BMP, EXR, HDR, AVIF or DDS image"
            )),
        });
        checked.through("images", index.0)
    }
}

fn sampler(sampler: &Sampler, draft: &mut ObjectDraft) -> Result<()> {
    let codes = [sampler.mag_filter, sampler.min_filter, sampler.wrap_s, sampler.wrap_t];
    for ((field, names), code) in SAMPLER_FIELDS.iter().zip(codes) {
        let Some(code) = code else { continue };
        match name_of(names, code).filter(|name| field.fit(&(*name).into()).is_ok()) {
            Some(name) => draft.set(field.clone(), name),
            None => draft.lose(Loss::Property(format!("{field} = {}", code.0))),
        }
    }
    let part = CarriedPart::new(&sampler.extensions, &[], sampler.extras.as_ref())?;
    draft.carry("sampler", part.with("name", sampler.name.as_deref()));
    Ok(())
}
