//! A text with blanks, and the tokens that fit at each place in it.

use rustc_hash::FxHashMap;

use crate::tokens::{Partial, Token, Tokenizer};

/// This far after a blank, the text says little more about it.
const REACH: usize = 12;

/// How much of a template some tokens cover.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Place {
    /// Whole ones.
    characters: usize,
    partial: Partial,
}

impl Place {
    pub fn is_whole(self) -> bool {
        self.partial.is_empty()
    }

    /// Grows with every token.
    pub fn progress(self) -> (usize, usize) {
        (self.characters, if self.is_whole() { 0 } else { char::MAX.len_utf8() - self.partial.missing() })
    }
}

pub(super) struct Template<'a> {
    tokenizer: &'a Tokenizer,
    /// The known characters, with `None` for a blank.
    slots: Vec<Option<char>>,
    /// What marks a blank, and so fills none.
    mark: char,
    /// By progress: the one token that comes there, in words that no blank can change.
    certain: FxHashMap<(usize, usize), Token>,
}

impl<'a> Template<'a> {
    pub fn new(tokenizer: &'a Tokenizer, slots: Vec<Option<char>>, mark: char) -> Self {
        let mut template = Self { tokenizer, slots, mark, certain: FxHashMap::default() };
        if tokenizer.is_byte_level() {
            template.certain = template.certain_tokens();
        }
        template
    }

    /// Tokenizes the text between the blanks, and keeps the tokens that lie in no word with a blank.
    fn certain_tokens(&self) -> FxHashMap<(usize, usize), Token> {
        let mut certain = FxHashMap::default();
        let mut start = 0;
        for known in self.slots.split(Option::is_none) {
            let end = start + known.len();
            let is_space = |slot: &Option<char>| slot.is_some_and(char::is_whitespace);
            let head = known.iter().take(REACH).position(is_space).unwrap_or(REACH);
            let tail = known.iter().rev().take(REACH).position(is_space).map_or(REACH, |word| word + 1);
            let first = if start == 0 { 0 } else { start + head };
            let last = if end == self.slots.len() { end } else { end.saturating_sub(tail) };

            let (mut tokens, mut place) = (Vec::new(), Place { characters: start, ..Place::default() });
            self.tokenizer.encode(&String::from_iter(known.iter().flatten()), &mut tokens);
            for token in tokens {
                // A tokenizer that normalizes may spell another text.
                let Some(next) = self.place_after(place, token, &mut String::new()) else { break };
                if place.characters >= first && next.progress() <= (last, 0) {
                    certain.insert(place.progress(), token);
                }
                place = next;
            }
            start = end + 1;
        }
        certain
    }

    pub fn is_end(&self, place: Place) -> bool {
        place.characters == self.slots.len()
    }

    /// Whether a blank lies shortly before `place`.
    pub fn follows_blank(&self, place: Place) -> bool {
        self.slots[place.characters.saturating_sub(REACH)..place.characters + usize::from(!place.is_whole())]
            .contains(&None)
    }

    /// If a blank comes at `place`, the tokens of up to `most` known characters after it.
    pub fn tokens_after_blank(&self, place: Place, most: usize) -> Vec<Token> {
        let mut tokens = Vec::new();
        if let [None, rest @ ..] = &self.slots[place.characters..] {
            self.tokenizer.encode(&String::from_iter(rest.iter().take(most).map_while(|&slot| slot)), &mut tokens);
        }
        tokens
    }

    pub fn fitting(&self, place: Place) -> Vec<Token> {
        if let Some(&token) = self.certain.get(&place.progress()) {
            return vec![token];
        }
        // The known bytes that come next rule out most tokens at a glance.
        let known = self.slots[place.characters..].iter().take(if place.is_whole() { REACH } else { 0 });
        let known = String::from_iter(known.map_while(|&slot| slot));
        let may_fit =
            |bytes: &[u8]| place.partial.may_go_on_with(bytes) && known.bytes().zip(bytes).all(|(a, &b)| a == b);
        let mut filling = String::new();
        let fits = |&(token, bytes): &(Token, &[u8])| {
            filling.clear();
            may_fit(bytes) && self.place_after(place, token, &mut filling).is_some()
        };
        self.tokenizer.pieces().filter(fits).map(|(token, _)| token).collect()
    }

    /// Where `token` leads if it fits. The characters that it puts in blanks are added to `filling`.
    pub fn place_after(&self, place: Place, token: Token, filling: &mut String) -> Option<Place> {
        let mut text = String::new();
        let partial = place.partial.push(self.tokenizer.bytes(token), &mut text)?;
        let mut characters = place.characters;
        for character in text.chars() {
            match *self.slots.get(characters)? {
                Some(known) if known == character => {}
                None if character != self.mark => filling.push(character),
                _ => return None,
            }
            characters += 1;
        }
        let may_become = |known: char| partial.completions().contains(&known.into());
        (partial.is_empty() || self.slots.get(characters)?.is_none_or(may_become))
            .then_some(Place { characters, partial })
    }
}
