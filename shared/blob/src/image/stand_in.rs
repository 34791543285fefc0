//! The PNG that an export has in the place of an EXR or HDR image.
//!
//! When it comes back unchanged, it must not replace the original. So it ends in a private chunk with a hash of both,
//! which no longer fits once anyone has painted on it.

use setdress_model::BlobHash;

use super::{Meaning, decode_bytes, write_png};

const CHUNK_TYPE: &[u8] = b"sdOR";
/// A chunk has its length, its type and a checksum beside its data. The one that ends a file has no data.
const EMPTY_CHUNK_BYTES: usize = 12;

fn chunk(original: BlobHash, chunks_before: &[u8]) -> Vec<u8> {
    let seal = blake3::Hasher::new().update(&original.0).update(chunks_before).finalize();
    let content = [CHUNK_TYPE, seal.as_bytes()].concat();
    [&(blake3::OUT_LEN as u32).to_be_bytes(), &content[..], &crc32fast::hash(&content).to_be_bytes()].concat()
}

pub fn stand_in(file: &[u8], meaning: Meaning) -> Result<Vec<u8>, String> {
    let mut png = Vec::new();
    write_png(decode_bytes(file, meaning)?.into(), &mut png).map_err(|error| error.to_string())?;
    let end = png.len() - EMPTY_CHUNK_BYTES;
    let chunk = chunk(BlobHash::of(file), &png[..end]);
    png.splice(end..end, chunk);
    Ok(png)
}

pub fn stands_in_for(png: &[u8], original: BlobHash) -> bool {
    let Some(start) = png.len().checked_sub(2 * EMPTY_CHUNK_BYTES + blake3::OUT_LEN) else { return false };
    png[start + 4..].starts_with(CHUNK_TYPE) && png[start..].starts_with(&chunk(original, &png[..start]))
}
