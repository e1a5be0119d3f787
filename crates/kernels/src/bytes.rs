//! The bytes of a file, mapped rather than read, and shared in parts.

use std::fs::File;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{fmt, io};

use memmap2::Mmap;

enum Owner {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

/// Some bytes of a file or of a vector. Clones and parts share them.
#[derive(Clone)]
pub struct SharedBytes {
    owner: Arc<Owner>,
    range: Range<usize>,
}

impl SharedBytes {
    /// All of a file, which the system reads as it is used.
    ///
    /// The file may be renamed or deleted meanwhile, but another program that writes into it changes these bytes, and
    /// one that cuts it short ends this process.
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: no program can keep others from writing to a file, so this is taken on trust, as for the program's own
        // code. inkloom and the hub's clients replace files by renaming, which leaves a mapping as it was.
        let mapped = unsafe { Mmap::map(file)? };
        Ok(Self { range: 0..mapped.len(), owner: Arc::new(Owner::Mapped(mapped)) })
    }

    /// Panics unless `range` lies within them.
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len(), "the part lies outside the bytes");
        Self { owner: self.owner.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }

    /// Gives mapped pages back to the system, which reads them again if they are used.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Owner::Mapped(mapped) = &*self.owner {
            // SAFETY: the mapping is of a file and is never written, so its pages come back with the same bytes.
            let _ = unsafe {
                mapped.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, self.range.start, self.range.len())
            };
        }
    }
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), owner: Arc::new(Owner::Owned(bytes)) }
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.owner {
            Owner::Mapped(mapped) => &mapped[self.range.clone()],
            Owner::Owned(bytes) => &bytes[self.range.clone()],
        }
    }
}

impl fmt::Debug for SharedBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SharedBytes").field("len", &self.len()).finish()
    }
}
