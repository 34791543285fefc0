//! Levels and files as clients send them. An upload never reads the server's files.

use setdress_import::{Base, Imported, no_files};
use setdress_model::{BlobHash, Id, Level, LevelError, validate};
use setdress_protocol::api::{self, Code, Origin, PackedUpload, Problem, UploadFormat};

use super::refusal;
use crate::history::check_object_count;

pub struct Upload {
    /// Level JSON has only a level and blobs.
    pub file: Imported,
    /// What level JSON says its revision is.
    pub json_revision: Option<u64>,
    /// The fingerprint that level JSON states.
    pub json_state: Option<Id>,
    /// What reading the file could not keep.
    pub warnings: Vec<String>,
}

/// A file that has been read, as a server takes it.
pub fn pack_upload(file: Imported) -> PackedUpload {
    let base = file.base.map(|base| Origin { level: base.level, revision: base.revision });
    PackedUpload {
        level: api::pack_level(&file.level).into(),
        blobs: file.blobs.into_values().map(Into::into).collect(),
        format: UploadFormat::Gltf {
            base,
            stamps: file.stamps.into_iter().collect(),
            generator: file.generator,
            places: file.places.into_iter().collect(),
        },
        state: file.base.and_then(|base| base.state),
        warnings: file.warnings.iter().map(ToString::to_string).collect(),
    }
}

/// Reads a file that came alone, in the format that its name says. It may take any amount of memory.
pub fn read_file(name: &str, bytes: &[u8]) -> Result<PackedUpload, Problem> {
    Ok(pack_upload((setdress_formats::for_reading(name).read)(bytes, &no_files).map_err(refusal)?))
}

impl Upload {
    pub fn unpack(
        PackedUpload { level, blobs, format, state, warnings }: PackedUpload,
    ) -> Result<Self, Problem> {
        let blobs = blobs.into_iter().map(|bytes| (BlobHash::of(&bytes), bytes.into())).collect();
        let mut file = Imported { level: read_level(&level, true)?, blobs, ..Imported::default() };
        let json_revision = match format {
            UploadFormat::Json { revision } => Some(revision),
            UploadFormat::Gltf { base, stamps, generator, places } => {
                file.places = places.into_iter().collect();
                file.base = base.map(|base| Base { level: base.level, revision: base.revision, state });
                (file.stamps, file.generator) = (stamps.into_iter().collect(), generator);
                None
            }
        };
        Ok(Self { file, json_revision, json_state: state, warnings })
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
