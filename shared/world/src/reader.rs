//! Reading a level for one evaluation, and hashing what was read.

use std::sync::Arc;

use foldhash::HashMap;
use glam::DVec3;
use setdress_model::{BlobHash, Field, Id, Kind, Level, Object, schema::world};

use crate::{Blobs, Error, Heightmap};

/// Each brush image, or why it is none.
pub(crate) type Brushes = HashMap<BlobHash, Result<Arc<Heightmap>, String>>;

pub(crate) struct LevelReader<'a> {
    pub level: &'a Level,
    pub blobs: &'a Blobs<'a>,
    /// The images of the last evaluation.
    pub known_brushes: &'a Brushes,
    pub brushes: Brushes,
    pub warnings: Vec<String>,
}

impl<'a> LevelReader<'a> {
    /// The live children of one kind, in the order in which they apply.
    pub fn children(&self, holder: Id, kind: Kind) -> Vec<(Id, &'a Object)> {
        let level = self.level;
        let children = level.live_children(Some(holder)).filter_map(|id| Some((id, level.object(id)?)));
        let mut children: Vec<_> = children.filter(|(_, object)| object.kind() == Some(kind)).collect();
        children.sort_by_cached_key(|(id, _)| (level.order(*id), *id));
        children
    }

    pub fn leave_out(&mut self, id: Id, why: impl std::fmt::Display) {
        self.warnings.push(format!("{} ({id}) is left out: {why}", self.level.title(id)));
    }

    pub fn blob(&self, hash: BlobHash, user: Id) -> Result<Vec<u8>, Error> {
        (self.blobs)(hash).map_err(|cause| Error { user: self.level.title(user), hash, cause })
    }

    pub fn brush(&mut self, hash: BlobHash, user: Id) -> Result<Result<Arc<Heightmap>, String>, Error> {
        let brush = match self.brushes.get(&hash).or_else(|| self.known_brushes.get(&hash)) {
            Some(known) => known.clone(),
            None => Heightmap::decode_brush(&self.blob(hash, user)?).map(Arc::new),
        };
        Ok(self.brushes.entry(hash).or_insert(brush).clone())
    }
}

/// The points in a field. A replica can hold more of them, or farther ones, than the ruling lets stand.
pub(crate) fn points_in(object: &Object, field: &Field) -> Vec<[f32; 3]> {
    let near = |point: [f32; 3]| point.map(|it| it.clamp(-world::MAX_COORDINATE, world::MAX_COORDINATE));
    world::points(&object.value(field)).into_iter().take(world::MAX_POINTS).map(near).collect()
}

pub(crate) fn vector(numbers: [f32; 3]) -> DVec3 {
    DVec3::from_array(numbers.map(f64::from))
}

/// A hash of several things, which no other division of their bytes shares.
#[derive(Clone, Default)]
pub(crate) struct Digest(blake3::Hasher);

impl Digest {
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&(bytes.as_ref().len() as u64).to_le_bytes()).update(bytes.as_ref());
        self
    }

    pub fn add_all(&mut self, parts: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        parts.into_iter().fold(self, Self::add)
    }

    pub fn numbers(&mut self, numbers: &[f64]) -> &mut Self {
        self.add(numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn finish(&self) -> BlobHash {
        BlobHash(self.0.finalize().into())
    }
}

/// The start of a tile or a batch as clients get it: a tag, the version and these words.
pub(crate) fn header(tag: &[u8; 4], words: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let words = [1].into_iter().chain(words).flat_map(|word| (word as u32).to_le_bytes());
    tag.iter().copied().chain(words).collect()
}
