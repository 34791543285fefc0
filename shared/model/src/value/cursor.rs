//! A strict reader of JSON text, for where serde costs too much.

use std::borrow::Cow;

use serde::Deserialize;

const POWERS: [f64; 19] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18];
/// A one in each byte.
const ONES: u64 = u64::MAX / 255;

/// A place in JSON text. Every method gives `None` for what is not JSON, or not what it asks for.
#[derive(Clone, Copy)]
pub struct JsonCursor<'a> {
    pub text: &'a str,
    pub position: usize,
}

/// A JSON number as it was written.
pub struct JsonNumber<'a> {
    pub text: &'a str,
    /// Its digits as an integer, and how many of them follow the point, if it has few and no exponent.
    digits: Option<(u64, usize)>,
}

impl<'a> JsonCursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// The first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.position += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Passes over `token` if it comes next.
    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token.bytes().next()
            && self.text.as_bytes()[self.position..].starts_with(token.as_bytes());
        self.position += if found { token.len() } else { 0 };
        found
    }

    /// Reads the next value with serde.
    pub fn deserialize<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.text.get(self.position..)?).into_iter();
        let value = values.next()?.ok()?;
        self.position += values.byte_offset();
        Some(value)
    }

    #[inline]
    pub fn string(&mut self) -> Option<Cow<'a, str>> {
        if self.peek()? != b'"' {
            return None;
        }
        let start = self.position + 1;
        let end = start + plain_length(&self.text.as_bytes()[start..]);
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return self.deserialize().map(Cow::Owned);
        }
        self.position = end + 1;
        self.text.get(start..end).map(Cow::Borrowed)
    }

    /// Appends the digits that come next to `sum`, and gives how many there are, if any.
    #[inline]
    fn digits(&mut self, sum: &mut u64) -> Option<usize> {
        let start = self.position;
        // A loop would guess wrongly at the end of each long number, so its first eight are taken at once.
        if let Some(word) =
            self.text.as_bytes()[start..].first_chunk().filter(|word| word[1].is_ascii_digit())
        {
            let (count, value) = leading_digits(*word);
            *sum = sum.wrapping_mul(POWERS[count] as u64).wrapping_add(value);
            self.position += count;
        }
        while let Some(digit @ b'0'..=b'9') = self.byte() {
            *sum = sum.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            self.position += 1;
        }
        (self.position > start).then_some(self.position - start)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<JsonNumber<'a>> {
        let is_negative = self.peek()? == b'-';
        let start = self.position;
        self.position += usize::from(is_negative);
        let (first, mut sum, mut decimals) = (self.byte()?, 0, 0);
        let whole = self.digits(&mut sum).filter(|count| first != b'0' || *count == 1)?;
        if self.byte() == Some(b'.') {
            self.position += 1;
            decimals = self.digits(&mut sum)?;
        }
        let mut digits = (whole + decimals <= 19).then_some((sum, decimals));
        if let Some(b'e' | b'E') = self.byte() {
            self.position += 1;
            self.position += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits(&mut sum)?;
            digits = None;
        }
        Some(JsonNumber { text: self.text.get(start..self.position)?, digits })
    }

    /// Calls `item` to read each item of a list.
    #[inline]
    pub fn items(&mut self, item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.sequence("[", "]", item)
    }

    /// Calls `member` with each key of an object, to read its value.
    #[inline]
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, Cow<'a, str>) -> Option<()>) -> Option<()> {
        self.sequence("{", "}", |cursor| {
            let key = cursor.string().filter(|_| cursor.eat(":"))?;
            member(cursor, key)
        })
    }

    #[inline]
    fn sequence(
        &mut self,
        open: &str,
        close: &str,
        mut each: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.eat(open).then_some(())?;
        if self.eat(close) {
            return Some(());
        }
        loop {
            each(self)?;
            if !self.eat(",") {
                return self.eat(close).then_some(());
            }
        }
    }
}

/// How many of these bytes are digits before any other comes, and the number that they spell.
#[inline]
fn leading_digits(bytes: [u8; 8]) -> (usize, u64) {
    let values = u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'));
    let count = ((values.wrapping_add(ONES * 0x76) | values) & (ONES << 7)).trailing_zeros() / 8;
    // Neighbours are joined to numbers of two digits, then of four, then of eight.
    let mut sum = values.unbounded_shl(64 - 8 * count);
    for (width, power, mask) in
        [(8, 10, 0x00ff_00ff_00ff_00ff), (16, 100, 0x0000_ffff_0000_ffff), (32, 10_000, 0xffff_ffff)]
    {
        sum = sum.wrapping_mul(power).wrapping_add(sum >> width) & mask;
    }
    (count as usize, sum)
}

/// How many bytes come before the first quote, backslash or control character. It tests eight at a time.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let found = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}

impl JsonNumber<'_> {
    /// Its value, if it is written as digits alone.
    #[inline]
    pub fn natural(&self) -> Option<u64> {
        self.digits.filter(|(_, decimals)| *decimals == 0 && !self.text.starts_with('-')).map(|(sum, _)| sum)
    }

    /// The nearest `f32`, if that is finite.
    #[inline]
    pub fn float(&self) -> Option<f32> {
        /// The bits of an `f64` that an `f32` lacks, when it is halfway between two of those.
        const HALFWAY: u64 = 1 << 28;
        if let Some((sum, decimals)) = self.digits {
            // This is off by under two steps of an `f64`, which matters only next to a halfway point.
            let close = sum as f64 / POWERS[decimals];
            if (close.to_bits() % (2 * HALFWAY)).abs_diff(HALFWAY) > 2 {
                return Some(if self.text.starts_with('-') { -close } else { close } as f32);
            }
        }
        self.text.parse().ok().filter(|float: &f32| float.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_rounded_as_the_standard_library_rounds_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let float = (random.f32() - 0.5) * 10_f32.powi(random.i32(-4..9));
            let halfway = f64::from(float).midpoint(float.next_up().into());
            for text in
                [format!("{float}"), format!("{halfway}"), format!("{halfway:.9}"), format!("{float:e}")]
            {
                assert_eq!(
                    JsonCursor::new(&format!("{text},12345678")).number().unwrap().float(),
                    text.parse().ok(),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn what_is_not_json_is_refused() {
        for text in ["01", "-", "1.", ".5", "1e", "+1", "-01"] {
            assert!(JsonCursor::new(text).number().is_none(), "{text}");
        }
        for text in ["\"open", "\"a long line\nbreak\"", r#""\x""#, r#""\ud800""#] {
            assert!(JsonCursor::new(text).string().is_none(), "{text}");
        }
        assert_eq!(JsonCursor::new(r#" "größer als \"a\"" "#).string().unwrap(), "größer als \"a\"");
    }
}
