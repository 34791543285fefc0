//! Levels and files as clients send them. An upload never reads the server's files.

use std::collections::{BTreeMap, BTreeSet};

use setdress_import::{Base, Blobs, Imported};
use setdress_model::{BlobHash, Id, Level, LevelError, Object, validate};
use setdress_protocol::api::{self, Code, Origin, PackedContent, PackedFile, PackedUpload, Problem, Uses};
use setdress_store::LevelRecord;

use super::related_level;
use crate::history::check_object_count;

/// A [`PackedUpload`], taken apart and checked.
#[derive(Default)]
pub struct Upload {
    pub files: Vec<UploadedFile>,
    pub blobs: Blobs,
    pub image_names: BTreeMap<BlobHash, String>,
    pub skipped: Vec<String>,
    pub model_images: BTreeSet<String>,
    pub uses: Uses,
}

pub struct UploadedFile {
    pub path: String,
    pub source: String,
    pub content: Result<Content, Problem>,
    pub warnings: Vec<String>,
    pub path_in_folder: Option<String>,
}

pub enum Content {
    Model(Imported),
    /// `file` has only a level.
    Json {
        file: Imported,
        revision: u64,
        state: Option<Id>,
    },
    Shader(Object),
    Image(BlobHash),
}

/// A model as a server takes it. Its blobs and warnings travel beside it.
pub fn pack_model(file: Imported) -> PackedContent {
    PackedContent::Model {
        level: api::pack_level(&file.level).into(),
        base: file.base.map(|base| Origin { level: base.level, revision: base.revision }),
        state: file.base.and_then(|base| base.state),
        stamps: file.stamps.into_iter().collect(),
        generator: file.generator,
        places: file.places.into_iter().collect(),
        unknown: file.unknown,
    }
}

impl Upload {
    pub fn unpack(
        PackedUpload { files, blobs, image_names, skipped, uses, model_images }: PackedUpload,
    ) -> Result<Self, Problem> {
        let unpack = |PackedFile { path, source, content, warnings, path_in_folder }| UploadedFile {
            path,
            source,
            content: content.and_then(Content::unpack),
            warnings,
            path_in_folder,
        };
        let parse = |json: String| {
            api::check_value_count(json.as_bytes(), true)?;
            setdress_model::from_json(json.as_bytes())
                .map_err(|error| Code::Invalid.because(format_args!("uses: {error}")))
        };
        Ok(Self {
            files: files.into_iter().map(unpack).collect(),
            blobs: blobs.into_iter().map(|bytes| (BlobHash::of(&bytes), bytes.into())).collect(),
            image_names: image_names.into_iter().collect(),
            skipped,
            model_images: model_images.into_iter().collect(),
            uses: uses.map(parse).transpose()?.unwrap_or_default(),
        })
    }

    pub fn models(&self) -> impl Iterator<Item = (&str, &Imported)> {
        self.files.iter().filter_map(|file| match &file.content {
            Ok(Content::Model(model)) => Some((file.source.as_str(), model)),
            _ => None,
        })
    }

    /// The levels that the files' stamps name, as far as those are `own` or branches of the same tree.
    pub fn stamped_levels<'a>(&self, levels: &'a [LevelRecord], own: Id) -> Vec<&'a LevelRecord> {
        let stamps: BTreeSet<_> = self.models().filter_map(|(_, model)| Some(model.base?.level)).collect();
        stamps.into_iter().filter_map(|stamp| related_level(levels, own, stamp)).collect()
    }

    /// What the log shows, unless the caller says.
    pub fn label(&self) -> String {
        match &self.files[..] {
            [file] => format!("Import {:.200}", setdress_import::file_name(&file.source)),
            files => format!("Import {} files", files.len()),
        }
    }
}

impl Content {
    fn unpack(content: PackedContent) -> Result<Self, Problem> {
        Ok(match content {
            PackedContent::Model { level, base, state, stamps, generator, places, unknown } => {
                Self::Model(Imported {
                    level: read_level(&level, true)?,
                    base: base.map(|base| Base { level: base.level, revision: base.revision, state }),
                    stamps: stamps.into_iter().collect(),
                    generator,
                    places: places.into_iter().collect(),
                    unknown,
                    ..Imported::default()
                })
            }
            PackedContent::Json { level, revision, state } => {
                let file = Imported { level: read_level(&level, true)?, ..Imported::default() };
                Self::Json { file, revision, state }
            }
            PackedContent::Shader { level } => {
                let level = read_level(&level, true)?;
                let shader = level.of_kind(setdress_model::Kind::Shader).first().map(|(_, it)| (*it).clone());
                Self::Shader(shader.ok_or_else(|| Code::Invalid.because("it holds no shader"))?)
            }
            PackedContent::Image(hash) => Self::Image(hash),
        })
    }
}

/// Reads level JSON or a packed level, and checks it against the schema and a server's limits.
pub fn read_level(bytes: &[u8], packed: bool) -> Result<Level, Problem> {
    let level = parse_level(bytes, packed)?;
    check_object_count(level.len())?;
    level.check_part_count().map(|()| level).map_err(|why| Code::TooLarge.because(why))
}

fn parse_level(bytes: &[u8], packed: bool) -> Result<Level, Problem> {
    let invalid = |error: LevelError| Code::Invalid.because(error);
    if bytes.is_empty() {
        return Ok(Level::default());
    } else if !packed {
        return Ok(Level::from_json(bytes).map_err(invalid)?.0);
    }
    let object = |(id, bytes)| {
        Ok((
            id,
            api::checked(bytes).map_err(|why| Code::Invalid.because(format_args!("object {id}: {why}")))?,
        ))
    };
    let objects = api::packed_objects(bytes).map_err(|error| Code::Invalid.because(error))?;
    let level = objects.into_iter().map(object).collect::<Result<_, Problem>>()?;
    validate(&level).map(|()| level).map_err(invalid)
}
