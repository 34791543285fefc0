//! Bytes on their way through the process: in memory while there are few, and else in a temporary file.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use parking_lot::Mutex;
use setdress_model::BlobHash;

/// A spool may always keep this much in memory, so that no ordinary request touches the disk.
const FREE_BYTES: usize = 64 << 10;
/// And this much while the allowance lasts.
const MAX_MEMORY_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 256 << 10;

static MEMORY: Allowance = Allowance(AtomicU64::new(128 << 20));
static DISK: Allowance = Allowance(AtomicU64::new(Spool::MAX_BYTES));

/// How many more bytes all spools together may keep in one place.
struct Allowance(AtomicU64);

/// A part of an allowance, which goes back when this is dropped.
struct Share {
    allowance: &'static Allowance,
    bytes: u64,
}

impl Share {
    fn of(allowance: &'static Allowance) -> Self {
        Self { allowance, bytes: 0 }
    }

    fn grow(&mut self, bytes: usize) -> bool {
        let take = |left: u64| left.checked_sub(bytes as u64);
        let is_granted = self.allowance.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok();
        if is_granted {
            self.bytes += bytes as u64;
        }
        is_granted
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.allowance.0.fetch_add(self.bytes, Ordering::Relaxed);
    }
}

/// Takes bytes until it is [finished](Self::finish). A write blocks if it reaches the disk.
pub struct Spool {
    head: Vec<u8>,
    tail: Option<BufWriter<File>>,
    memory: Share,
    disk: Share,
}

impl Default for Spool {
    fn default() -> Self {
        Self { head: Vec::new(), tail: None, memory: Share::of(&MEMORY), disk: Share::of(&DISK) }
    }
}

impl Spool {
    /// The most that all of a process's spools hold at once.
    pub const MAX_BYTES: u64 = 16 << 30;

    /// What `write` writes.
    pub fn collect(write: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<Payload> {
        let mut spool = Self::default();
        write(&mut spool)?;
        spool.finish()
    }

    pub fn size(&self) -> u64 {
        self.head.len() as u64 + self.disk.bytes
    }

    /// Takes the bytes if that needs no disk, and says whether it did.
    pub fn write_in_memory(&mut self, bytes: &[u8]) -> bool {
        let size = self.head.len() + bytes.len();
        let fits = self.tail.is_none()
            && (size <= FREE_BYTES || size <= MAX_MEMORY_BYTES && self.memory.grow(bytes.len()));
        if fits {
            self.head.extend_from_slice(bytes);
        }
        fits
    }

    pub fn finish(self) -> io::Result<Payload> {
        let head = Part::new(self.head.len() as u64, Backing::Memory(self.head.into()), Some(self.memory));
        let Some(tail) = self.tail else { return Ok(Payload(vec![head])) };
        let file = tail.into_inner()?;
        Ok(Payload(vec![head, Part::new(self.disk.bytes, Backing::File(file.into()), Some(self.disk))]))
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.write_in_memory(bytes) {
            return Ok(bytes.len());
        }
        if !self.disk.grow(bytes.len()) {
            let limit = Self::MAX_BYTES >> 30;
            return Err(io::Error::other(format!("transfers under way are at their limit of {limit} GiB")));
        }
        let tail = match &mut self.tail {
            Some(tail) => tail,
            None => self.tail.insert(BufWriter::with_capacity(CHUNK_BYTES, tempfile::tempfile()?)),
        };
        tail.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Backing {
    Memory(Bytes),
    File(Mutex<File>),
}

struct Part {
    size: u64,
    place: Backing,
    _share: Option<Share>,
}

impl Part {
    fn new(size: u64, place: Backing, share: Option<Share>) -> Arc<Self> {
        Arc::new(Self { size, place, _share: share })
    }

    /// Fills the start of `buffer` from `offset` on, and says with how many bytes.
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.size - offset).min(buffer.len() as u64) as usize;
        match &self.place {
            Backing::Memory(bytes) => buffer[..count].copy_from_slice(&bytes[offset as usize..][..count]),
            Backing::File(file) => {
                let mut file = file.lock();
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(&mut buffer[..count])?;
            }
        }
        Ok(count)
    }
}

/// Bytes that any number of readers can share. A clone is cheap, and reading blocks.
#[derive(Clone, Default)]
pub struct Payload(Vec<Arc<Part>>);

impl Payload {
    pub fn of_file(file: File) -> io::Result<Self> {
        Ok(Self(vec![Part::new(file.metadata()?.len(), Backing::File(file.into()), None)]))
    }

    pub fn size(&self) -> u64 {
        self.0.iter().map(|part| part.size).sum()
    }

    #[must_use]
    pub fn followed_by(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub fn reader(&self) -> impl BufRead + Seek + Send + use<> {
        let capacity = self.size().min(CHUNK_BYTES as u64) as usize;
        BufReader::with_capacity(capacity, PayloadReader { payload: self.clone(), offset: 0 })
    }

    /// Its bytes, a piece at a time.
    pub fn chunks(&self) -> impl Iterator<Item = io::Result<Bytes>> + Send + use<> {
        let mut reader = PayloadReader { payload: self.clone(), offset: 0 };
        std::iter::from_fn(move || {
            let left = reader.payload.size() - reader.offset;
            let mut chunk = vec![0; left.min(CHUNK_BYTES as u64) as usize];
            (left > 0).then(|| reader.read_exact(&mut chunk).map(|()| chunk.into()))
        })
    }

    /// All of it, if that needs no disk.
    pub fn in_memory(&self) -> Option<Bytes> {
        /// It keeps the share of the allowance for as long as the bytes are in use.
        struct Owner(Arc<Part>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                if let Backing::Memory(bytes) = &self.0.place { bytes } else { &[] }
            }
        }
        match &self.0[..] {
            [] => Some(Bytes::new()),
            [part] if matches!(part.place, Backing::Memory(_)) => {
                Some(Bytes::from_owner(Owner(part.clone())))
            }
            _ => None,
        }
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size() as usize];
        PayloadReader { payload: self.clone(), offset: 0 }.read_exact(&mut bytes).map(|()| bytes)
    }

    pub fn hash(&self) -> io::Result<BlobHash> {
        Ok(BlobHash(blake3::Hasher::new().update_reader(self.reader())?.finalize().into()))
    }
}

impl From<Bytes> for Payload {
    fn from(bytes: Bytes) -> Self {
        Self(vec![Part::new(bytes.len() as u64, Backing::Memory(bytes), None)])
    }
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl std::fmt::Debug for Payload {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} bytes", self.size())
    }
}

struct PayloadReader {
    payload: Payload,
    offset: u64,
}

impl Read for PayloadReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut offset = self.offset;
        for part in &self.payload.0 {
            if offset < part.size {
                return part.read(offset, buffer).inspect(|count| self.offset += *count as u64);
            }
            offset -= part.size;
        }
        Ok(0)
    }
}

impl Seek for PayloadReader {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        let offset = match place {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.payload.size().checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_as_they_were_written_from_memory_and_from_disk() {
        for size in [0, 1, FREE_BYTES + 1, MAX_MEMORY_BYTES + CHUNK_BYTES + 7] {
            let bytes: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
            let write = |spool: &mut Spool| bytes.chunks(100_003).try_for_each(|it| spool.write_all(it));
            let payload = Spool::collect(write).unwrap();
            assert_eq!(payload.in_memory().is_some(), size <= MAX_MEMORY_BYTES);
            assert_eq!(payload.hash().unwrap(), BlobHash::of(&bytes));
            assert!(payload.chunks().map(Result::unwrap).collect::<Vec<_>>().concat() == bytes);
            let twice = payload.clone().followed_by(payload);
            assert!(twice.to_vec().unwrap() == bytes.repeat(2));
        }
    }
}
