//! The constraints that depend on a sample's whole history, and so fit no automaton: repeats and copies.

use rustc_hash::FxHashSet;

use super::Request;
use super::shape::rhymes_differ;
use xxhash_rust::xxh3::xxh3_64;

/// A text's characters, and the hash of each run of them as long as `--no-repeat`.
#[derive(Clone, Debug, Default)]
struct Runs {
    characters: Vec<char>,
    seen: FxHashSet<u64>,
}

impl Runs {
    fn tail_hash(&self, len: usize) -> Option<u64> {
        Some(xxh3_64(bytemuck::cast_slice(&self.characters[self.characters.len().checked_sub(len)?..])))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// The sample as written, and with each run of white space as one space. A repeat in either is a repeat.
    forms: [Runs; 2],
}

impl History {
    pub fn new(request: &Request) -> Self {
        let mut history = Self::default();
        if request.filters_history() {
            history.append(request, &request.prompt, true);
        }
        history
    }

    /// Appends `text`, unless it breaks a constraint.
    pub fn accepts(&mut self, request: &Request, text: &str) -> bool {
        !request.filters_history() || self.append(request, text, false)
    }

    fn append(&mut self, request: &Request, text: &str, regardless: bool) -> bool {
        let lengths = self.forms.each_ref().map(|form| form.characters.len());
        let (mut added, mut sound) = (Vec::new(), true);
        for character in text.chars() {
            let collapsed = if character.is_whitespace() { ' ' } else { character };
            let continues_run = collapsed == ' ' && self.forms[1].characters.last() == Some(&' ');
            for (index, character) in
                [character, collapsed].into_iter().enumerate().take(2 - usize::from(continues_run))
            {
                let form = &mut self.forms[index];
                form.characters.push(character);
                if let Some(hash) = request.no_repeat.and_then(|len| form.tail_hash(len)) {
                    if form.seen.insert(hash) { added.push((index, hash)) } else { sound = false }
                }
            }
            if let Some(known) = &request.copied_spans {
                sound &= !known.ends_in_copy(&self.forms[1].characters);
            }
        }
        sound &= !request.rhyme || rhymes_differ(self.forms[0].characters.iter().copied(), false);
        if !sound && !regardless {
            self.forms.iter_mut().zip(lengths).for_each(|(form, len)| form.characters.truncate(len));
            added.into_iter().for_each(|(index, hash)| _ = self.forms[index].seen.remove(&hash));
        }
        sound
    }
}
