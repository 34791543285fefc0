//! What a level remembers of an imported file: the base of its next import.
//!
//! The level's own history would not do, since it mixes the file's changes with the artists'.

use std::iter::successors;

use setdress_model::{BlobHash, Id, Kind, Level, Object, field};

use super::kinds::merge_policy;
use crate::identity::Salt;
use crate::{Base, BlobSource, Blobs, Result, invalid};

const HEADER: &[u8; 8] = b"SDIM\x01\0\0\0";

#[derive(Default)]
pub struct Record {
    /// The file's objects, with the ids of its first copy.
    pub level: Level,
    pub exported_from: Option<Base>,
    pub copies: Vec<PlacedCopy>,
    /// How many merges lie between an original file or export and this.
    pub generation: u32,
}

/// One copy of a file's nodes in the level. All copies share its meshes and materials.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PlacedCopy {
    /// The node or prefab above the file's roots.
    pub container: Option<Id>,
    /// What the copy's ids derive from, unless they are the record's own.
    pub salt: Option<Id>,
}

/// Whether each copy has its own such object.
pub fn is_per_copy(object: &Object) -> bool {
    object.kind().is_some_and(|kind| merge_policy(kind).is_per_copy)
}

/// Where the part of a prefab's id starts that tells the name it was given.
const NAME_BYTE: usize = 8;

fn prefab_name_id(name: &str) -> Id {
    Id::LEVEL.derive("prefab").derive(name)
}

/// The ids that a file's prefab of this name may get. It takes the first that is free.
pub fn prefab_ids(name: &str, salt: Salt) -> impl Iterator<Item = Id> {
    let named = prefab_name_id(name);
    successors(Some(salt.derive(named)), move |id| Some(salt.derive(*id))).map(move |id| {
        let mut bytes = *id.as_bytes();
        bytes[NAME_BYTE..].copy_from_slice(&named.as_bytes()[NAME_BYTE..]);
        Id::from_bytes(bytes)
    })
}

/// Whether an import gave the prefab this name, whatever the team has called it since.
pub fn was_called(level: &Level, prefab: Id, name: &str) -> bool {
    let named = prefab_name_id(name);
    // Stored levels also have ids with no salt.
    let unsalted = successors(Some(named), |id| Some(id.derive(name)));
    prefab.as_bytes()[NAME_BYTE..] == named.as_bytes()[NAME_BYTE..]
        || unsalted.take_while(|id| level.object(*id).is_some()).any(|id| id == prefab)
}

/// The objects of each original file that the level remembers, once for each placed copy and with that copy's ids.
/// A file whose record cannot be read is left out.
pub fn imported_files(level: &Level, blobs: &dyn BlobSource) -> impl Iterator<Item = Level> {
    let hashes = level.own_fields(Id::LEVEL).entries(&field::IMPORTS).into_iter();
    let records = hashes.filter_map(|(_, hash)| Record::decode(&blobs.fetch(hash.as_blob()?).ok()?).ok());
    let originals = records.filter(|record| record.exported_from.is_none());
    originals.flat_map(|Record { level, copies, .. }| copies.into_iter().map(move |copy| copy.place(&level)))
}

/// A record with each object replaced by what `change` makes of it, and its hash. `None` if none has changed.
pub fn map_record(blob: &[u8], change: impl Fn(&Object) -> Option<Object>) -> Option<(BlobHash, Vec<u8>)> {
    let record = Record::decode(blob).ok()?;
    let level: Level = record
        .level
        .all()
        .map(|(id, object)| (id, change(object).unwrap_or_else(|| object.clone())))
        .collect();
    let changed = (level != record.level).then(|| Record { level, ..record }.encode())?;
    Some((BlobHash::of(&changed), changed))
}

/// The level with every id changed.
pub fn with_ids(level: &Level, change: impl Fn(Id) -> Id) -> Level {
    let rename = |object: &Object| {
        if object.references().all(|id| change(id) == id) { object.clone() } else { object.map_ids(&change) }
    };
    level.all().map(|(id, object)| (change(id), rename(object))).collect()
}

impl PlacedCopy {
    fn id(self, file: &Level, id: Id) -> Id {
        match self.salt {
            Some(salt) if file.object(id).is_some_and(is_per_copy) => salt.derive(id),
            _ => id,
        }
    }

    /// The file's objects as this copy has them.
    pub fn place(self, file: &Level) -> Level {
        if self == Self::default() {
            return file.clone();
        }
        let place = |object: &Object| {
            let object = object.map_ids(|id| self.id(file, id));
            let is_root = object.kind() == Some(Kind::Node) && !object.has(&field::PARENT);
            match self.container {
                Some(container) if is_root => object.with(field::PARENT, container),
                _ => object,
            }
        };
        file.all().map(|(id, object)| (self.id(file, id), place(object))).collect()
    }

    fn ids(self, file: &Level) -> impl Iterator<Item = Id> {
        file.all().filter(|(_, object)| is_per_copy(object)).map(move |(id, _)| self.id(file, id))
    }

    /// Whether anything is left of this copy.
    pub fn is_live(self, file: &Level, level: &Level) -> bool {
        let mut nodes =
            self.ids(file).filter(|id| level.kind(*id).is_none_or(|kind| kind == Kind::Node)).peekable();
        self.container.is_none_or(|container| level.is_live(container))
            && (nodes.peek().is_none() || nodes.any(|id| level.is_live(id)))
    }

    pub fn has_free_ids(self, file: &Level, level: &Level) -> bool {
        self.ids(file).all(|id| level.object(id).is_none())
    }
}

impl Record {
    pub fn store(&self, blobs: &mut Blobs) -> BlobHash {
        let blob = self.encode();
        let hash = BlobHash::of(&blob);
        blobs.insert(hash, blob);
        hash
    }

    fn encode(&self) -> Vec<u8> {
        // No container, salt or level has the id of all zeros.
        let optional = |id: Option<Id>| *id.unwrap_or(Id::LEVEL).as_bytes();
        let mut blob = HEADER.to_vec();
        blob.extend(optional(self.exported_from.map(|base| base.level)));
        blob.extend(self.exported_from.map_or(0, |base| base.revision).to_le_bytes());
        blob.extend(self.generation.to_le_bytes());
        blob.extend((self.copies.len() as u32).to_le_bytes());
        for copy in &self.copies {
            blob.extend([copy.container, copy.salt].map(optional).as_flattened());
        }
        for (id, object) in self.level.live() {
            blob.extend(id.as_bytes());
            blob.extend((object.bytes().len() as u32).to_le_bytes());
            blob.extend_from_slice(object.bytes());
        }
        blob
    }

    pub fn decode(blob: &[u8]) -> Result<Self> {
        let record = blob.strip_prefix(HEADER).and_then(|rest| Self::read(&mut RecordReader(rest)));
        record
            .ok_or_else(|| invalid!("the record of an earlier import is damaged, or needs a newer Setdress"))
    }

    /// All but its objects, which may be many.
    pub fn decode_head(blob: &[u8]) -> Option<Self> {
        Self::read_head(&mut RecordReader(blob.strip_prefix(HEADER)?))
    }

    fn read_head(reader: &mut RecordReader) -> Option<Self> {
        let (level, revision) = (reader.optional_id()?, u64::from_le_bytes(reader.take()?));
        let generation = u32::from_le_bytes(reader.take()?);
        let copies = (0..u32::from_le_bytes(reader.take()?))
            .map(|_| Some(PlacedCopy { container: reader.optional_id()?, salt: reader.optional_id()? }));
        let copies = copies.collect::<Option<_>>()?;
        let exported_from = level.map(|level| Base { level, revision, state: None });
        Some(Self { level: Level::default(), exported_from, copies, generation })
    }

    fn read(reader: &mut RecordReader) -> Option<Self> {
        let head = Self::read_head(reader)?;
        let mut objects = Vec::new();
        while !reader.0.is_empty() {
            let (id, length) = (Id::from_bytes(reader.take()?), u32::from_le_bytes(reader.take()?));
            objects.push((id, Object::from_bytes(reader.0.split_off(..length as usize)?)));
        }
        Some(Self { level: objects.into_iter().collect(), ..head })
    }
}

struct RecordReader<'a>(&'a [u8]);

impl RecordReader<'_> {
    fn take<const SIZE: usize>(&mut self) -> Option<[u8; SIZE]> {
        self.0.split_off(..SIZE)?.try_into().ok()
    }

    fn optional_id(&mut self) -> Option<Option<Id>> {
        Some(Some(Id::from_bytes(self.take()?)).filter(|id| *id != Id::LEVEL))
    }
}
