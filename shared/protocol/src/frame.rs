//! The messages on the Yjs websocket, one to a frame.

use crate::{
    Malformed,
    lib0::{Reader, Write},
};

const SYNC: u64 = 0;
const AWARENESS: u64 = 1;
const QUERY_AWARENESS: u64 = 3;
const SETDRESS: u64 = 100;
/// More than a full room has, since stock clients pass on all that they hear.
const MAX_AWARENESS_ENTRIES: u64 = 200_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Frame<'a> {
    /// A state vector, asking for what it lacks.
    SyncStep1(&'a [u8]),
    /// The update that answers `SyncStep1`.
    SyncStep2(&'a [u8]),
    Update(&'a [u8]),
    Awareness(Vec<AwarenessEntry<'a>>),
    QueryAwareness,
    /// A request or an event of [`crate::api`], in MessagePack. Stock clients never get one.
    Setdress(&'a [u8]),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AwarenessEntry<'a> {
    pub client: u64,
    pub clock: u64,
    /// JSON. `null` says that the client has gone.
    pub state: &'a str,
}

impl<'a> Frame<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(bytes);
        let frame = match reader.number()? {
            SYNC => match reader.number()? {
                0 => Self::SyncStep1(reader.bytes()?),
                1 => Self::SyncStep2(reader.bytes()?),
                2 => Self::Update(reader.bytes()?),
                _ => return Err(Malformed("unknown sync message")),
            },
            AWARENESS => {
                let mut inner = Reader(reader.bytes()?);
                let count = inner.number()?;
                if count > MAX_AWARENESS_ENTRIES {
                    return Err(Malformed("an awareness update has more than the limit of 200,000 states"));
                }
                let entry = |_| {
                    Ok(AwarenessEntry {
                        client: inner.number()?,
                        clock: inner.number()?,
                        state: inner.text()?,
                    })
                };
                let entries = (0..count).map(entry).collect::<Result<_, _>>()?;
                inner.end().map(|()| Self::Awareness(entries))?
            }
            QUERY_AWARENESS => Self::QueryAwareness,
            SETDRESS => Self::Setdress(reader.bytes()?),
            _ => return Err(Malformed("unknown message type")),
        };
        reader.end().map(|()| frame)
    }

    pub fn encode(&self) -> Vec<u8> {
        let framed = |head: &[u64], body: &[u8]| {
            let mut out = Vec::with_capacity(body.len() + 8);
            head.iter().for_each(|number| out.number(*number));
            out.bytes(body);
            out
        };
        match self {
            Self::SyncStep1(body) => framed(&[SYNC, 0], body),
            Self::SyncStep2(body) => framed(&[SYNC, 1], body),
            Self::Update(body) => framed(&[SYNC, 2], body),
            Self::Setdress(body) => framed(&[SETDRESS], body),
            Self::QueryAwareness => vec![QUERY_AWARENESS as u8],
            Self::Awareness(entries) => {
                let mut body = Vec::new();
                body.count(entries.len());
                for entry in entries {
                    body.number(entry.client);
                    body.number(entry.clock);
                    body.bytes(entry.state.as_bytes());
                }
                framed(&[AWARENESS], &body)
            }
        }
    }
}
