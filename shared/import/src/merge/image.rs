//! An image file as a texture, which a later version of the file updates.

use foldhash::HashSet;
use setdress_model::{BlobHash, Delta, Id, Kind, Level, Object, Seen, Write, field, order};

use super::compare::namesakes::{SameNameImport, file_name, free_key, is_default};
use super::record::Record;
use crate::{BlobSource, Blobs, Result};

/// What the images of unrelated materials are all called.
const MAP_NAMES: &str = "albedo ao base_color basecolor color diffuse emission emissive height image img metallic \
    normal occlusion orm roughness texture";

pub struct ImageImport<'a> {
    pub level: &'a Level,
    /// The level's blobs.
    pub blobs: &'a dyn BlobSource,
    pub image: BlobHash,
    /// These two are as in a [`Merge`](super::Merge).
    pub source: &'a str,
    pub own_imports: &'a [String],
    /// The textures that came with the caller's models, of which it may be the image.
    pub of_models: &'a [Id],
}

impl ImageImport<'_> {
    fn name(&self) -> &str {
        let name = file_name(self.source);
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    /// The file's texture, and the writes that make or update it. The blobs that those name go into `made`.
    ///
    /// A texture that an earlier version of the file made is updated only if it `may_update`.
    pub fn plan(&self, may_update: impl Fn(Id) -> bool, made: &mut Blobs) -> Result<(Id, Vec<Write>)> {
        let namesakes = SameNameImport::all(self.level, self.blobs, self.source, self.own_imports)?;
        let texture_of = |it: &SameNameImport| {
            it.record.level.ids_of_kind(Kind::Texture).find(|id| self.level.is_live(*id))
        };
        let named = self.level.ids_of_kind(Kind::Texture).filter(|id| self.level.name(*id) == self.name());
        let has_image = |id: &Id| {
            self.level.is_live(*id) && self.level.own(*id, &field::IMAGE) == Some(self.image.into())
        };
        if let Some(texture) = namesakes.iter().filter_map(texture_of).chain(named).find(has_image) {
            return Ok((texture, Vec::new()));
        }

        let mut own = namesakes.iter().filter(|it| it.is_own && self.is_telling());
        let earlier = own.find_map(|it| Some((it, texture_of(it).filter(|id| may_update(*id))?)));
        let mut of_models = self
            .of_models
            .iter()
            .copied()
            .filter(|id| self.level.is_live(*id) && self.level.name(*id) == self.name());
        if let (None, Some(texture), None) = (&earlier, of_models.next(), of_models.next())
            && !self.has_common_name()
            && may_update(texture)
        {
            let seen = Seen::Value(self.level.own(texture, &field::IMAGE));
            let write = Write { object: texture, field: field::IMAGE, seen, value: Some(self.image.into()) };
            return Ok((texture, vec![write]));
        }
        let (id, key, old, new) = match earlier {
            Some((SameNameImport { key, record, .. }, id)) => {
                let old = record.level.own_fields(id);
                (id, Some(key.clone()), old.clone(), old.with(field::IMAGE, self.image))
            }
            None => (self.free_id(), free_key(self.level, self.source), Object::default(), self.texture()),
        };
        let mut writes: Vec<_> = Delta::between(id, &old, &new).iter().flat_map(Write::of).collect();
        if let Some(key) = key.filter(|_| !writes.is_empty()) {
            let record = Record { level: [(id, new)].into_iter().collect(), ..Record::default() };
            let value = Some(record.store(made).into());
            writes.push(Write {
                object: Id::LEVEL,
                field: field::IMPORTS.entry(key),
                seen: Seen::Current,
                value,
            });
        }
        Ok((id, writes))
    }

    /// Whether another file from this source is likely to be a version of the same image.
    fn is_telling(&self) -> bool {
        !self.has_common_name() || file_name(self.source) != self.source
    }

    fn has_common_name(&self) -> bool {
        let word = self.name().trim_end_matches(|it: char| !it.is_alphabetic());
        is_default(word) || MAP_NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(word))
    }

    /// It derives from the content, so that two branches share a texture only if they import the same file.
    fn free_id(&self) -> Id {
        let mut id = Id::LEVEL.derive(self.image.to_string()).derive(self.name());
        while self.level.object(id).is_some() {
            id = id.derive("again");
        }
        id
    }

    /// Beside a texture of its name, it gets a number.
    fn texture(&self) -> Object {
        let textures = self.level.of_kind(Kind::Texture);
        let taken: HashSet<&str> = textures.iter().map(|(_, it)| it.name()).collect();
        let numbered = (2..).map(|number| format!("{} {number}", self.name()));
        let name =
            [self.name().to_owned()].into_iter().chain(numbered).find(|it| !taken.contains(it.as_str()));
        let last = textures.iter().filter_map(|(_, it)| it.text(&field::ORDER)).max();
        Object::default()
            .with(field::KIND, Kind::Texture)
            .with(field::NAME, name.unwrap_or_default())
            .with(field::ORDER, order::after(last.unwrap_or_default()))
            .with(field::IMAGE, self.image)
    }
}
