//! Choosing a vocabulary from the counts in a corpus.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{RESERVED, TokenKind, UNKNOWN, Vocabulary, only_character, split_words};
use crate::{Error, Result, limits};

/// Longer runs, such as addresses and rules of dashes, are spelled out.
const LONGEST_WORD: usize = 32;

/// Which tokens are worth an id. A word vocabulary keeps every character regardless, to spell the other words with.
#[derive(Clone, Copy)]
pub(crate) struct Cutoff {
    pub min_count: usize,
    pub max_vocab: Option<usize>,
}

impl Vocabulary {
    /// Adds the tokens of `texts` that it lacks, commonest first. Existing ids do not change.
    pub(crate) fn grow<'a>(&mut self, texts: impl Iterator<Item = &'a str>, cutoff: Cutoff) -> Result<()> {
        let mut character_counts = vec![0usize; char::MAX as usize + 1];
        let mut word_counts = FxHashMap::<&str, usize>::default();
        let mut highest = '\0';
        for text in texts {
            for character in text.chars() {
                character_counts[character as usize] += 1;
                highest = highest.max(character);
            }
            if self.kind == TokenKind::Word {
                split_words(text, |word| *word_counts.entry(word).or_default() += 1);
            }
        }

        let least = if self.kind == TokenKind::Word { 1 } else { cutoff.min_count };
        let is_new =
            |&character: &char| character_counts[character as usize] >= least && self.character(character) == UNKNOWN;
        let mut characters: Vec<char> = ('\0'..=highest).filter(is_new).collect();
        characters.sort_by_key(|&character| Reverse(character_counts[character as usize]));
        let room = |vocabulary: &Self, most: usize| (most + RESERVED).saturating_sub(vocabulary.size());
        if let (TokenKind::Char, Some(most)) = (self.kind, cutoff.max_vocab) {
            characters.truncate(room(self, most));
        }
        if characters.len() > room(self, limits::VOCABULARY) {
            return Err(Error::Input(format!(
                "the text has {} distinct characters, past the limit of {} tokens; keep the commonest with --max-vocab",
                characters.len(),
                limits::VOCABULARY
            )));
        }
        characters.into_iter().for_each(|character| self.push(character.to_string()));
        if self.size() == RESERVED {
            return Err(Error::Usage(format!("no character occurs {least} times; lower --min-count")));
        }

        let is_new = |word: &str| only_character(word).is_none() && !self.words.contains_key(word);
        let mut words: Vec<_> = word_counts
            .into_iter()
            .filter(|&(word, count)| count >= cutoff.min_count && word.chars().count() <= LONGEST_WORD && is_new(word))
            .collect();
        words.sort_unstable_by_key(|&(word, count)| (Reverse(count), word));
        words.truncate(room(self, cutoff.max_vocab.unwrap_or(limits::VOCABULARY)));
        words.into_iter().for_each(|(word, _)| self.push(word.to_owned()));
        Ok(())
    }
}
