//! Stop texts, which end a sample and are no part of it.

use aho_corasick::AhoCorasick;

use super::alphabet::{Alphabet, Test};
use super::dfa::{Class, Dfa, State, too_large};
use super::ending::Finish;
use crate::Result;
use crate::corpus::normalize;

/// What a state of the automaton says about the text so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Open,
    /// It meets the rules.
    Complete,
    /// A stop text of this length came after text that meets them.
    Stopped(usize),
}

pub(super) struct Stops {
    /// The user's own, and then perhaps the end of a paragraph.
    texts: Vec<String>,
    own: usize,
    /// In bytes.
    longest: usize,
    matcher: AhoCorasick,
}

impl Stops {
    pub fn new(own: &[String], paragraph_break: Option<&str>) -> Result<Self> {
        let texts: Vec<_> =
            own.iter().map(|text| normalize(text).into_owned()).chain(paragraph_break.map(Into::into)).collect();
        Ok(Self {
            own: own.len(),
            longest: texts.iter().map(String::len).max().unwrap_or(0),
            matcher: AhoCorasick::new(&texts).map_err(|_| too_large())?,
            texts,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn characters(&self) -> impl Iterator<Item = char> {
        self.texts.iter().flat_map(|text| text.chars())
    }

    pub fn test(&self) -> Test<'_> {
        Test::identity(self.characters())
    }

    /// The bytes at the start of `text` that no stop text can take back.
    pub fn settled(&self, text: &str) -> usize {
        text.floor_char_boundary((text.len() + 1).saturating_sub(self.longest))
    }

    /// Where the first stop text to be completed begins, given that none ends in the first `seen` bytes.
    pub fn find(&self, text: &str, seen: usize) -> Option<(usize, Finish)> {
        if self.is_empty() {
            return None;
        }
        let from = (seen + 1).saturating_sub(self.longest);
        let found = self.matcher.find_overlapping_iter(&text.as_bytes()[from..]);
        let first = found.min_by_key(|found| (found.end(), found.start(), found.pattern()))?;
        Some((from + first.start(), if first.pattern().as_usize() < self.own { Finish::Stop } else { Finish::End }))
    }

    /// Runs `rules` from `start` on what comes before the first stop text. Characters that may be the beginning of
    /// one are held back until it is clear.
    pub fn compile(&self, rules: &Dfa, start: State, alphabet: &Alphabet) -> Result<Dfa<Mark>> {
        #[derive(Clone, PartialEq, Eq, Hash)]
        enum Key {
            Writing(State, Vec<Class>),
            Stopped(usize),
        }
        let mut stops: Vec<Vec<Class>> = self.texts.iter().map(|text| alphabet.classes(text).collect()).collect();
        stops.sort_unstable();
        let first_from = |classes: &[Class]| stops.get(stops.partition_point(|stop| stop.as_slice() < classes));
        let is_a_stop = |classes: &[Class]| first_from(classes).is_some_and(|stop| stop == classes);
        let begins_a_stop = |classes: &[Class]| first_from(classes).is_some_and(|stop| stop.starts_with(classes));
        let accepts =
            |state, rest: &[Class]| rules.walk(state, rest.iter().copied()).is_some_and(|state| rules.accepts(state));
        let step = |key: &Key, class| {
            let Key::Writing(state, held) = key else { return Ok(Some(key.clone())) };
            if stops.is_empty() {
                return Ok(rules.next(*state, class).map(|next| Key::Writing(next, Vec::new())));
            }
            let held = [held, &[class][..]].concat();
            if let Some(from) = (0..held.len()).find(|&from| is_a_stop(&held[from..])) {
                return Ok(accepts(*state, &held[..from]).then_some(Key::Stopped(held.len() - from)));
            }
            let clear = (0..held.len()).find(|&from| begins_a_stop(&held[from..])).unwrap_or(held.len());
            let next = rules.walk(*state, held[..clear].iter().copied());
            Ok(next.map(|next| Key::Writing(next, held[clear..].to_vec())))
        };
        let mark = |key: &Key| match key {
            Key::Writing(state, held) => Ok(if accepts(*state, held) { Mark::Complete } else { Mark::Open }),
            Key::Stopped(len) => Ok(Mark::Stopped(*len)),
        };
        Dfa::explore(alphabet.len(), Key::Writing(start, Vec::new()), step, mark)
    }
}
