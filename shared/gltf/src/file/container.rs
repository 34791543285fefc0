//! The two containers: JSON text, and GLB's header with a JSON and a binary chunk.

use std::io::Write;

use serde::Deserialize;
use setdress_blob::{LFS_POINTER, Payload, Spool, is_lfs_pointer};
use setdress_import::{AtPlace, Error, Loss, Problem, Result, Warnings, invalid};
use setdress_model::JsonError;

use super::document::Document;

const MAGIC: &[u8; 4] = b"glTF";
const JSON_CHUNK: &[u8; 4] = b"JSON";
const BINARY_CHUNK: &[u8; 4] = b"BIN\0";
const HEADER_SIZE: usize = 12;
const CHUNK_HEADER_SIZE: usize = 8;

/// Parses either container, told apart by content. The bytes returned are a GLB's binary chunk.
pub fn read<'a>(file: &'a [u8], warnings: &mut Warnings) -> Result<(Document, Option<&'a [u8]>)> {
    let (json, binary) = if file.starts_with(MAGIC) { split_glb(file, warnings)? } else { (file, None) };
    let json = text(json)?;
    let document = parse(json, warnings).map_err(|error| explain(json, error))?;
    check_version(document.asset.min_version.as_ref().unwrap_or(&document.asset.version))?;
    Ok((document, binary))
}

const NOT_GLTF: &str = "this is not a glTF file; only glTF 2 is read, as a binary .glb or a JSON .gltf";

/// The text of a JSON object.
fn text(bytes: &[u8]) -> Result<&str> {
    // The specification lets readers skip a BOM, and some writers pad a chunk with zeros.
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let has_asset = || json.windows(7).any(|word| word == b"\"asset\"");
    match json.trim_ascii_start() {
        [] => Err(invalid!("the file is empty, so {NOT_GLTF}")),
        start if is_lfs_pointer(start) => Err(invalid!("{LFS_POINTER}")),
        [0xff, 0xfe, b'{', 0, ..] | [0xfe, 0xff, 0, b'{', ..] => {
            Err(invalid!("the file is saved as UTF-16, and glTF must be saved as UTF-8"))
        }
        // The parser names the comment that a file begins with.
        [first @ (b'{' | b'/' | b'#'), ..] if *first == b'{' || has_asset() => match str::from_utf8(json) {
            Ok(text) => Ok(text.trim_end_matches('\0')),
            Err(error) if has_asset() => Err(invalid!(
                "byte {} of the JSON is not UTF-8, which glTF must be saved as",
                error.valid_up_to()
            )),
            Err(_) => Err(invalid!("{NOT_GLTF}")),
        },
        _ => Err(invalid!("{NOT_GLTF}")),
    }
}

fn parse(json: &str, warnings: &mut Warnings) -> serde_json::Result<Document> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let document = serde_ignored::deserialize(&mut parser, |path| {
        if let serde_ignored::Path::Map { parent, key } = path {
            warnings.add(place_of(parent), Loss::Property(key));
        }
    })?;
    parser.end()?;
    Ok(document)
}

fn place_of(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path::*;
    match path {
        Root => "the file".to_owned(),
        Map { parent: Root, key } => key.clone(),
        Map { parent, key } => format!("{}.{key}", place_of(parent)),
        Seq { parent, index } => format!("{}[{index}]", place_of(parent)),
        Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => place_of(parent),
    }
}

/// Tracking the path slows parsing, so it is done only on a second pass, once an error is known.
fn explain(json: &str, error: serde_json::Error) -> Error {
    #[derive(Deserialize)]
    struct Header {
        asset: Version,
    }
    #[derive(Deserialize)]
    struct Version {
        version: String,
    }
    if let Ok(header) = serde_json::from_str::<Header>(json)
        && let Err(error) = check_version(&header.asset.version)
    {
        return error;
    }
    if !error.is_eof() && !json.contains("\"asset\"") {
        return invalid!("{NOT_GLTF} ({error})");
    }
    match JsonError::syntax(json, error) {
        JsonError::Syntax(error) => parse_part::<Document>(json).err().unwrap_or_else(|| invalid!("{error}")),
        cause => invalid!("{cause}"),
    }
}

/// Parses a document or an extension, naming the place of an error.
pub fn parse_part<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| Error {
        place: error.path().to_string().trim_matches(['.', '?']).to_owned(),
        problem: Problem::Invalid(error.inner().to_string()),
    })
}

fn check_version(version: &str) -> Result<()> {
    if version.split('.').next() == Some("2") {
        return Ok(());
    }
    Err(Problem::Unsupported(format!("this is glTF {version}, and only glTF 2 can be read")))
        .at("asset.version")
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

fn split_glb<'a>(file: &'a [u8], warnings: &mut Warnings) -> Result<(&'a [u8], Option<&'a [u8]>)> {
    let (Some(version), Some(length)) = (word(file, 4), word(file, 8)) else {
        return Err(invalid!("the GLB is cut short inside its header"));
    };
    check_version(&version.to_string())?;
    let mut rest = file.get(HEADER_SIZE..length).ok_or_else(|| {
        invalid!("the GLB is cut short or damaged: its header says {length} bytes, and it has {}", file.len())
    })?;
    let (mut json, mut binary) = (None, None);
    while !rest.is_empty() {
        let place = format!("the GLB chunk at byte {}", length - rest.len());
        let chunk = word(rest, 0).and_then(|size| rest.get(CHUNK_HEADER_SIZE..)?.split_at_checked(size));
        let (content, after) = chunk.ok_or_else(|| invalid!("{place} runs past the end of the file"))?;
        match &rest[4..CHUNK_HEADER_SIZE] {
            kind if kind == JSON_CHUNK && json.is_none() => json = Some(content),
            kind if kind == BINARY_CHUNK && binary.is_none() => binary = Some(content),
            _ => warnings.add(place, Loss::Unused),
        }
        rest = after;
    }
    Ok((json.ok_or_else(|| invalid!("the GLB has no JSON chunk"))?, binary))
}

pub fn write_glb(json: &[u8], mut binary: Spool) -> Result<Payload> {
    binary.write_all(&[0; 3][..binary.size().wrapping_neg() as usize % 4])?;
    let json_size = json.len().next_multiple_of(4);
    let binary_header = if binary.size() == 0 { 0 } else { CHUNK_HEADER_SIZE };
    let length = (HEADER_SIZE + CHUNK_HEADER_SIZE + json_size + binary_header) as u64 + binary.size();
    let length = u32::try_from(length).map_err(|_| {
        Problem::TooLarge(format!("a GLB holds up to 4 GiB, not {length} bytes; write a .gltf"))
    })?;
    let start = Spool::collect(|file| {
        file.write_all([*MAGIC, 2u32.to_le_bytes(), length.to_le_bytes()].as_flattened())?;
        file.write_all([(json_size as u32).to_le_bytes(), *JSON_CHUNK].as_flattened())?;
        file.write_all(json)?;
        file.write_all(&b"   "[..json_size - json.len()])?;
        file.write_all(&[(binary.size() as u32).to_le_bytes(), *BINARY_CHUNK].as_flattened()[..binary_header])
    })?;
    Ok(start.followed_by(binary.finish()?))
}
