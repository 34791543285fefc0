//! Little-endian framing shared by the blob forms. Every item starts on a multiple of four bytes.

use crate::Error;

const VERSION: u32 = 1;

/// The four bytes that open a blob, and what to call it in a message.
pub(crate) struct Magic(pub [u8; 4], pub &'static str);

pub(crate) struct BlobWriter(Vec<u8>);

impl BlobWriter {
    pub fn new(tag: &Magic) -> Self {
        let mut writer = Self(tag.0.to_vec());
        writer.word(VERSION);
        writer
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    pub fn word(&mut self, value: u32) {
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    pub fn count(&mut self, count: usize) -> Result<(), Error> {
        self.word(u32::try_from(count).map_err(|_| Error::TooLarge(count))?);
        Ok(())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.count(bytes.len())?;
        self.0.extend_from_slice(bytes);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        Ok(())
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}

pub(crate) struct BlobReader<'a>(&'a [u8]);

impl<'a> BlobReader<'a> {
    pub fn new(tag: &Magic, blob: &'a [u8]) -> Result<Self, Error> {
        let mut reader = Self(blob.strip_prefix(&tag.0).ok_or(Error::WrongTag(tag.1))?);
        match reader.word()? {
            VERSION => Ok(reader),
            other => Err(Error::Version(other)),
        }
    }

    pub fn word(&mut self) -> Result<u32, Error> {
        let (word, rest) = self.0.split_first_chunk().ok_or(Error::Truncated)?;
        self.0 = rest;
        Ok(u32::from_le_bytes(*word))
    }

    /// Reads a word that stands for a member of an enumeration.
    pub fn code<T>(&mut self, what: &'static str, from_code: fn(u32) -> Option<T>) -> Result<T, Error> {
        let value = self.word()?;
        from_code(value).ok_or(Error::UnknownCode { what, value })
    }

    pub fn flag(&mut self) -> Result<bool, Error> {
        self.code("flag", |value| (value < 2).then_some(value == 1))
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Error> {
        let length = self.word()? as usize;
        let padded = length.checked_next_multiple_of(4).ok_or(Error::Truncated)?;
        let (bytes, rest) = self.0.split_at_checked(padded).ok_or(Error::Truncated)?;
        self.0 = rest;
        Ok(&bytes[..length])
    }

    /// Reads a count and that many items. The list grows as they arrive, since the count may lie.
    pub fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        (0..self.word()?).map(|_| item(self)).collect()
    }

    pub fn finish(self) -> Result<(), Error> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::TrailingBytes(self.0.len())) }
    }
}
