//! A sample's characters so far, as filters read them.

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

/// Characters, and the hash of each run of them that may not come again.
#[derive(Clone, Debug, Default)]
struct Runs {
    characters: Vec<char>,
    seen: FxHashSet<u64>,
    /// For each character, the hash that it added.
    added: Vec<Option<u64>>,
}

impl Runs {
    /// Returns whether the run of `length` that `character` ends is new.
    fn push(&mut self, character: char, length: Option<usize>) -> bool {
        self.characters.push(character);
        let Some(length) = length else { return true };
        let start = self.characters.len().checked_sub(length);
        let hash = start.map(|start| xxh3_64(bytemuck::cast_slice(&self.characters[start..])));
        let is_new = hash.is_none_or(|hash| self.seen.insert(hash));
        self.added.push(hash.filter(|_| is_new));
        is_new
    }

    fn truncate(&mut self, len: usize) {
        self.characters.truncate(len);
        for hash in self.added.drain(len.min(self.added.len())..).flatten() {
            self.seen.remove(&hash);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    run_length: Option<usize>,
    written: Runs,
    collapsed: Runs,
    repeats: bool,
}

/// A point to which a history can go back.
pub(super) struct Bookmark([usize; 2]);

impl History {
    /// With a `run_length`, it watches for repeats.
    pub fn new(run_length: Option<usize>) -> Self {
        Self { run_length, ..Self::default() }
    }

    /// The prompt, and what came after it.
    pub fn characters(&self) -> &[char] {
        &self.written.characters
    }

    /// The same, with each run of white space as one space.
    pub fn collapsed(&self) -> &[char] {
        &self.collapsed.characters
    }

    /// Whether the last character ends a run that came before, in either form.
    pub fn repeats(&self) -> bool {
        self.repeats
    }

    pub fn push(&mut self, character: char) {
        self.repeats = !self.written.push(character, self.run_length);
        let collapsed = if character.is_whitespace() { ' ' } else { character };
        if collapsed != ' ' || self.collapsed().last() != Some(&' ') {
            self.repeats |= !self.collapsed.push(collapsed, self.run_length);
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark([self.characters().len(), self.collapsed().len()])
    }

    pub fn go_back(&mut self, Bookmark([written, collapsed]): Bookmark) {
        self.written.truncate(written);
        self.collapsed.truncate(collapsed);
    }
}
