//! One allocation on huge pages, cut into parts.
//!
//! Writing a token reads all of a model's weights, and with small pages much of that time goes on translating addresses.

use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Words that start as zeros, on a cache line's boundary.
#[derive(Debug)]
pub(crate) struct Slab {
    arena: Arc<MmapRaw>,
    /// In bytes.
    offset: usize,
    words: usize,
}

impl Slab {
    /// A slab for each of `sizes`, which count words and are whole lines.
    pub fn allocate(sizes: &[usize]) -> Vec<Self> {
        let bytes = sizes.iter().try_fold(HUGE_PAGE_BYTES, |sum, words| sum.checked_add(words.checked_mul(4)?));
        let arena =
            Arc::new(MmapRaw::from(MmapMut::map_anon(bytes.expect("a size that fits")).expect("enough memory")));
        // Without huge pages it is only slower.
        #[cfg(target_os = "linux")]
        let _ = arena.advise(memmap2::Advice::HugePage);
        let mut end = arena.as_ptr().addr().next_multiple_of(HUGE_PAGE_BYTES) - arena.as_ptr().addr();
        let slab = |&words: &usize| {
            assert!(words.is_multiple_of(crate::LANES), "a slab is whole lines");
            end += 4 * words;
            Self { arena: arena.clone(), offset: end - 4 * words, words }
        };
        sizes.iter().map(slab).collect()
    }

    fn start(&self) -> *mut u32 {
        self.arena.as_mut_ptr().wrapping_add(self.offset).cast()
    }

    pub fn words(&self) -> &[u32] {
        // SAFETY: the words are aligned and lie in the arena, which lives as long as this, and no other slab has them.
        unsafe { std::slice::from_raw_parts(self.start(), self.words) }
    }

    pub fn words_mut(&mut self) -> &mut [u32] {
        // SAFETY: as for `words`, and this slab is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.words) }
    }
}
