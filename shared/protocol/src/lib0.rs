//! The primitives of Yjs's binary encoding, read strictly: what passes reads alike in yrs and in Yjs.

use setdress_model::MAX_DEPTH;

/// The largest integer that JavaScript holds exactly.
const MAX_SAFE: u64 = (1 << 53) - 1;

/// Bytes that are not what the protocol allows. It says what was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

impl Malformed {
    pub const TOO_MANY_VALUES: Self =
        Self("it is over the limit of 1,000,000 writes, or of 5,000,000 values");
}

const TRUNCATED: Malformed = Malformed("the message ends too early");

pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn byte(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(TRUNCATED)
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..usize::try_from(length).map_err(|_| TRUNCATED)?).ok_or(TRUNCATED)
    }

    pub fn number(&mut self) -> Result<u64, Malformed> {
        let first = self.byte()?;
        self.rest_of_number(first, 7)
    }

    /// Reads on from a first byte that has `bits` bits of the value.
    fn rest_of_number(&mut self, mut byte: u8, mut bits: u32) -> Result<u64, Malformed> {
        let mut value = u64::from(byte) & ((1 << bits) - 1);
        while byte & 0x80 != 0 {
            byte = self.byte()?;
            if byte == 0 || bits > 53 {
                return Err(Malformed("a number is padded or too long"));
            }
            value |= u64::from(byte & 0x7f) << bits;
            bits += 7;
        }
        if value > MAX_SAFE { Err(Malformed("a number is over 53 bits")) } else { Ok(value) }
    }

    /// A clock or a length. Two of them add up without overflow.
    pub fn clock(&mut self) -> Result<u32, Malformed> {
        let clock = u32::try_from(self.number()?).ok().filter(|clock| *clock < 1 << 31);
        clock.ok_or(Malformed("a clock is over 31 bits"))
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.number()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed("text is not UTF-8"))
    }

    /// Checks one plain value, and gives its bytes. `count` grows by the number of values in it.
    pub fn any(&mut self, count: &mut usize) -> Result<&'a [u8], Malformed> {
        let start = self.0;
        self.skip_any(0, count)?;
        Ok(&start[..start.len() - self.0.len()])
    }

    fn skip_any(&mut self, depth: usize, count: &mut usize) -> Result<(), Malformed> {
        *count += 1;
        match self.byte()? {
            120 | 121 | 126 | 127 => Ok(()),
            125 => self.byte().and_then(|first| self.rest_of_number(first, 6)).map(drop),
            124 => self.take(4).map(drop),
            122 | 123 => self.take(8).map(drop),
            119 => self.text().map(drop),
            116 => self.bytes().map(drop),
            117 | 118 if depth == MAX_DEPTH => Err(Malformed("a value nests deeper than the limit of 64")),
            117 => (0..self.number()?).try_for_each(|_| self.skip_any(depth + 1, count)),
            118 => (0..self.number()?).try_for_each(|_| match self.text()? {
                "__proto__" => Err(Malformed("JavaScript cannot read the key __proto__")),
                _ => self.skip_any(depth + 1, count),
            }),
            _ => Err(Malformed("a value has an unknown type")),
        }
    }

    pub fn end(&self) -> Result<(), Malformed> {
        if self.0.is_empty() { Ok(()) } else { Err(Malformed("bytes follow the end of the message")) }
    }
}

pub(crate) trait Write {
    fn number(&mut self, value: impl Into<u64>);
    fn count(&mut self, count: usize);
    fn bytes(&mut self, bytes: &[u8]);
}

impl Write for Vec<u8> {
    fn number(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.extend_from_slice(bytes);
    }
}
