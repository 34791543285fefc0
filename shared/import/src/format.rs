//! What the crate of a file format provides.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use foldhash::HashMap;
use setdress_blob::Payload;
use setdress_model::{Address, BlobHash, Field, Id, Level, Object, Value};

use crate::{Base, BlobSource, Blobs, Loss, Result, Warning};

pub struct Format {
    pub name: &'static str,
    /// In lower case, with no dot.
    pub extension: &'static str,
    /// Takes the file's name and its content. The same file always gives the same ids.
    pub read: fn(&str, &[u8], Resolver) -> Result<Imported>,
    /// `None` for a format that is only read.
    pub writer: Option<Writer>,
    /// Whether the format has a place for the field. A merge leaves the others alone.
    pub can_hold: fn(&Field) -> bool,
    pub round_trip: fn(&Imported) -> Box<dyn RoundTrip>,
    /// What the file that a texture was read from calls its image.
    pub image_name: fn(&Object) -> Option<String>,
}

pub struct Writer {
    /// What it writes beside a file that is called FILE, for help texts.
    pub companions: Option<&'static str>,
    /// Companions are named after the path. With a [`Base`], the file is stamped for a later import.
    pub write: fn(&Level, &dyn BlobSource, &Path, Option<Base>) -> Result<Exported>,
}

/// Reads a file beside the one that is imported. The path is relative and separated by `/`; it has `..`
/// only at its start, and only for an image.
pub type Resolver<'a> = &'a (dyn Fn(&str) -> io::Result<Vec<u8>> + Sync);

/// The names in a path with either kind of slash. They have no `.`, and `..` only at their start.
pub fn path_segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments
}

/// A [`Resolver`] for a file that came alone, such as an upload.
pub fn no_files(_: &str) -> io::Result<Vec<u8>> {
    Err(io::Error::other("no other file came with this one, so it must embed its buffers and images"))
}

/// What a file holds.
#[derive(Debug, Default)]
pub struct Imported {
    pub level: Level,
    /// Every blob that the level names.
    pub blobs: Blobs,
    pub warnings: Vec<Warning>,
    /// The level and revision that the file says it was exported from.
    pub base: Option<Base>,
    /// The id that each stamped object claims. It is the object's own, except in a duplicate.
    pub stamps: HashMap<Id, Id>,
    /// The program that wrote the file.
    pub generator: String,
    /// Where the file has each image, for messages.
    pub places: BTreeMap<BlobHash, String>,
    /// The fields of objects that the file does not tell, as when an image is missing. A merge leaves them alone.
    pub unknown: Vec<(Id, Vec<Field>)>,
}

#[derive(Debug)]
pub struct Exported {
    pub file: Payload,
    /// The files that it names, by relative path.
    pub companions: Vec<(String, Payload)>,
    pub warnings: Vec<Warning>,
}

/// What a trip through one file's format and exporter does to a level, so that a merge does not take
/// that for the author's edits.
pub trait RoundTrip {
    fn as_exported(&self, level: &Level) -> ExportedLevel;

    fn quirks(&self, versions: Versions) -> Result<Quirks>;

    /// `new`, with the values of `old` wherever the difference is the exporter's doing.
    fn undo_quirks(&self, versions: Versions, old: &Object, new: Object) -> Result<Object>;

    /// The fields in which the format carries what Setdress does not interpret. They go together.
    fn carried_fields(&self) -> &'static [Field];

    /// The carried fields of `old`, an object of `base`, with the author's edits from `new`.
    fn merge_carried(
        &self,
        base: &Level,
        old: &Object,
        new: &Object,
        same_target: SameTarget,
    ) -> Result<Object>;

    /// The carried fields of `level`, with what a file adds to them, and what there is no room for. `new` is the
    /// file's own level object, and `old` its previous version. `is_part` is true for a prop or a prefab.
    /// `exported` is `level` as an export shows it.
    fn add_carried(
        &self,
        level: &Object,
        exported: &Object,
        old: Option<&Object>,
        new: &Object,
        is_part: bool,
    ) -> (Object, Vec<Loss>);
}

/// Whether a reference or blob of the base, and one of the file, stand for the same thing.
pub type SameTarget<'a> = &'a mut dyn FnMut(&Value, &Value) -> Result<bool>;

/// A level as its export would be read back.
#[derive(Default)]
pub struct ExportedLevel {
    pub level: Level,
    /// The assets that the export makes for a node's overrides or for an instance.
    pub variants: HashMap<Id, AssetVariant>,
    /// The address of each node that is a part of an instance.
    pub parts: HashMap<Id, Address>,
}

pub struct AssetVariant {
    pub source: Id,
    /// For a mesh, the fields of a node that turn the source into this.
    pub overrides: Object,
}

/// A file and its base, in which an object has the same id.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub base: &'a Level,
    pub file: &'a Level,
    pub blobs: &'a dyn BlobSource,
}

/// What an exporter did to a file as a whole.
#[derive(Default)]
pub struct Quirks {
    /// The fields of each object whose differences are not the author's.
    pub unchanged: HashMap<Id, Vec<Field>>,
    /// Keys of `extras` that it writes even when it leaves out the author's.
    pub own_extras: &'static [&'static str],
    pub adds_empty_scenes: bool,
    pub drops_animations: bool,
    pub renames_split_assets: bool,
}
