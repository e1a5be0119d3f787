//! Parts of a buffer of text, in half the room of a slice.

use std::ops::Range;

/// A byte range of a buffer. The input limit keeps offsets within 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    start: u32,
    end: u32,
}

impl Extent {
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// From the start of this to the end of `last`.
    #[cfg(feature = "readers")]
    pub fn through(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub fn of(self, buffer: &str) -> &str {
        &buffer[self.start as usize..self.end as usize]
    }
}
