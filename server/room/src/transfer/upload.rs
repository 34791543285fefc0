//! Levels and files as clients send them. An upload never reads the server's files.

use setdress_import::{Base, Imported, no_files};
use setdress_model::{BlobHash, Id, Level, LevelError, validate};
use setdress_protocol::api::{self, Code, PackedUpload, Problem, UploadFormat};

use super::refusal;
use crate::history::check_object_count;

pub struct Upload {
    /// Level JSON has only a level and blobs.
    pub file: Imported,
    /// What level JSON says its revision is.
    pub json_revision: Option<u64>,
    /// The fingerprint that level JSON states.
    pub json_state: Option<Id>,
    /// What to call a file that came with no name. It is another for other content.
    pub fallback_name: String,
}

impl Upload {
    /// Reads a file in the format that its name says, or the packed form of one that the client has read itself.
    pub fn read(name: &str, bytes: &[u8], packed: bool) -> Result<Self, Problem> {
        let upload = read_upload(name, bytes, packed)?;
        check_object_count(upload.file.level.len())?;
        Ok(upload)
    }
}

fn read_upload(name: &str, bytes: &[u8], packed: bool) -> Result<Upload, Problem> {
    let fallback_name = format!("upload {:.8}", BlobHash::of(bytes).to_string());
    if !packed {
        return Ok(Upload {
            file: (setdress_formats::for_reading(name).read)(bytes, &no_files).map_err(refusal)?,
            json_revision: None,
            json_state: None,
            fallback_name,
        });
    }
    let PackedUpload { level, blobs, format, state } = api::from_msgpack(bytes)?;
    let blobs = blobs.into_iter().map(|bytes| (BlobHash::of(&bytes), bytes.into())).collect();
    let mut file = Imported { level: read_level(&level, true)?, blobs, ..Imported::default() };
    let json_revision = match format {
        UploadFormat::Json { revision } => Some(revision),
        UploadFormat::Gltf { base, stamps, generator } => {
            file.base = base.map(|base| Base { level: base.level, revision: base.revision, state });
            (file.stamps, file.generator) = (stamps.into_iter().collect(), generator);
            None
        }
    };
    Ok(Upload { file, json_revision, json_state: state, fallback_name })
}

/// Reads and validates level JSON, or a packed level.
pub fn read_level(bytes: &[u8], packed: bool) -> Result<Level, Problem> {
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
