//! The envelope of all binary data at rest: a version, a checksum, and compression for what is large.

use std::borrow::Cow;

use crate::{Error, Result};

const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 8;
/// Smaller payloads are on the commit path, where time counts for more than space.
const COMPRESS_FROM: usize = 256 * 1024;

/// Nothing stays nothing.
pub(crate) fn seal(payload: &[u8]) -> Vec<u8> {
    if payload.is_empty() {
        return Vec::new();
    }
    let compressed =
        (payload.len() >= COMPRESS_FROM).then(|| zstd::bulk::compress(payload, 1).ok()).flatten();
    let body = compressed.as_deref().unwrap_or(payload);
    let mut sealed = Vec::with_capacity(2 + body.len() + CHECKSUM_BYTES);
    sealed.extend([VERSION, compressed.is_some().into()]);
    sealed.extend_from_slice(body);
    let checksum = blake3::hash(&sealed);
    sealed.extend_from_slice(&checksum.as_bytes()[..CHECKSUM_BYTES]);
    sealed
}

/// `what` names the data in an error.
pub(crate) fn unseal(sealed: &[u8], what: impl Fn() -> String) -> Result<Cow<'_, [u8]>> {
    if sealed.is_empty() {
        return Ok(Cow::Borrowed(sealed));
    }
    let damaged = || Error::Damaged(format!("{} fails its checksum", what()));
    let (covered, checksum) = sealed.split_last_chunk::<CHECKSUM_BYTES>().ok_or_else(damaged)?;
    match covered {
        _ if !blake3::hash(covered).as_bytes().starts_with(checksum) => Err(damaged()),
        [VERSION, 0, body @ ..] => Ok(body.into()),
        [VERSION, 1, body @ ..] => {
            let size = zstd::zstd_safe::get_frame_content_size(body).ok().flatten().ok_or_else(damaged)?;
            zstd::bulk::decompress(body, size as usize).map(Cow::Owned).map_err(|_| damaged())
        }
        [version, ..] => Err(Error::Newer((*version).into())),
        [] => Err(damaged()),
    }
}
