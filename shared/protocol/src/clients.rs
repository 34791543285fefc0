//! Telling the server's Yjs client ids from all others.
//!
//! Some libraries read only 32 bits of an id, and Yjs picks its own from all of those, so no range can be kept for
//! the server. It therefore comes as a pair. It writes under a high id, which lets its corrections win most ties,
//! and leaves one empty item under that id's **witness**. An id is the server's where both are present.

use std::ops::Range;

const SPAN: u64 = 1 << 24;
const SERVER_CLIENTS: Range<u64> = (1 << 32) - SPAN..1 << 32;
/// The ids that the Rust client picks from.
pub const REPLICA_CLIENTS: Range<u64> = 1..SERVER_CLIENTS.start - SPAN;
/// In stored documents, all ids from here on are the server's too.
const WIDE_SERVER_CLIENTS: u64 = (1 << 53) - (1 << 32);
/// The key of every witness's item. It has no value, so no replica shows it.
pub(crate) const WITNESS_KEY: &str = "server";

pub(crate) fn server(salt: u64) -> u64 {
    SERVER_CLIENTS.start + salt % SPAN
}

pub(crate) fn witness(server: u64) -> u64 {
    server - SPAN
}

/// Whether `client` is the server, or its witness, in a document that `has` items of some clients.
pub(crate) fn is_server(client: u64, has: impl Fn(u64) -> bool) -> bool {
    client >= WIDE_SERVER_CLIENTS
        || SERVER_CLIENTS.contains(&client) && has(witness(client))
        || SERVER_CLIENTS.contains(&(client + SPAN)) && has(client + SPAN)
}

/// What a library that reads 32 bits, as pycrdt 0.12 does, makes of an id. Its shifts wrap around.
pub(crate) fn narrowed(client: u64) -> u64 {
    (0..8).fold(0, |id, at| id | ((client >> (7 * at)) as u32 & 0x7f).wrapping_shl(7 * at)).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_id_is_narrowed_as_pycrdt_0_12_does() {
        assert_eq!(super::narrowed(0x001f_ffff_1234_5678), 0x123f_fff8);
    }
}
