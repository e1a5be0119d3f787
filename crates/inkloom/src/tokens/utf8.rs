//! Characters that come a few bytes at a time, as byte-level tokens may bring them.

use std::ops::RangeInclusive;

pub(crate) fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The first bytes of a character, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Partial {
    bytes: [u8; 3],
    len: u8,
}

impl Partial {
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// The bytes that the character still lacks.
    pub fn missing(self) -> usize {
        self.bytes().first().map_or(0, |first| first.leading_ones() as usize - usize::from(self.len))
    }

    /// Whether `more` has a first byte that can come next.
    pub fn may_go_on_with(self, more: &[u8]) -> bool {
        more.first().is_some_and(|&first| is_continuation(first) != self.is_empty())
    }

    /// Appends to `text` the characters that `more` completes, and returns what is left. `None` if that is not UTF-8.
    pub fn push(self, more: &[u8], text: &mut String) -> Option<Self> {
        let joined;
        let bytes = if self.is_empty() {
            more
        } else {
            joined = [self.bytes(), more].concat();
            &joined
        };
        let (whole, rest) = match str::from_utf8(bytes) {
            Ok(whole) => (whole, &[][..]),
            Err(error) if error.error_len().is_some() => return None,
            Err(error) => (str::from_utf8(&bytes[..error.valid_up_to()]).ok()?, &bytes[error.valid_up_to()..]),
        };
        text.push_str(whole);
        let mut left = Self { bytes: [0; 3], len: rest.len() as u8 };
        left.bytes[..rest.len()].copy_from_slice(rest);
        Some(left)
    }

    /// The code points that begin with these bytes, which must not be empty.
    pub fn completions(self) -> RangeInclusive<u32> {
        let length = self.bytes[0].leading_ones();
        let lead = u32::from(self.bytes[0]) & 0x7f >> length;
        let known = self.bytes()[1..].iter().fold(lead, |bits, &byte| bits << 6 | u32::from(byte & 0x3f));
        let open_bits = 6 * (length - u32::from(self.len));
        let (first, last) = (known << open_bits, ((known + 1) << open_bits) - 1);
        // Overlong forms, surrogates and all past U+10FFFF are not UTF-8.
        let shortest = [0x80, 0x800, 0x1_0000][length as usize - 2];
        let first = first.max(shortest);
        first..=last.min(if first < 0xd800 { 0xd7ff } else { char::MAX as u32 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_join_into_whole_characters() {
        let (mut text, bytes) = (String::new(), "aé月😀".as_bytes());
        let left = bytes.iter().try_fold(Partial::default(), |partial, byte| partial.push(&[*byte], &mut text));
        assert_eq!((left, &*text), (Some(Partial::default()), "aé月😀"));
        for wrong in [&b"\x80"[..], b"\xe6a", b"\xed\xa0", b"\xc0"] {
            assert_eq!(Partial::default().push(wrong, &mut text), None);
        }
    }

    #[test]
    fn completions_are_exactly_the_characters_that_begin_so() {
        for start in [&b"\xc3"[..], b"\xe0", b"\xed", b"\xef", b"\xe6\x9c", b"\xf0", b"\xf4", b"\xf0\x9f\x98"] {
            let partial = Partial::default().push(start, &mut String::new()).unwrap();
            let begins_so = |character: &char| character.encode_utf8(&mut [0; 4]).as_bytes().starts_with(start);
            assert!(partial.completions().eq(('\0'..=char::MAX).filter(begins_so).map(u32::from)), "{start:?}");
        }
    }
}
