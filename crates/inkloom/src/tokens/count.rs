//! Choosing a vocabulary from the counts in a corpus.

use std::cmp::Reverse;

use inkloom_kernels::Cpu;
use rustc_hash::{FxHashMap, FxHashSet};

use super::text::only_character;
use super::tokenizer::Tokenizer;
use super::vocabulary::{RESERVED, TokenKind, UNKNOWN, Vocabulary};
use super::words::split_words;
use crate::groups::{histogram, in_groups};
use crate::random::{Purpose, hash};
use crate::{Error, Result, limits, message};

/// Longer runs, such as addresses and rules of dashes, are spelled out.
const LONGEST_WORD: usize = 32;
/// The words of a longer text are counted in a sample of about this size, which is plenty to find the common ones.
const SAMPLE_BYTES: usize = 32 << 20;

/// Which tokens are worth an id. A word vocabulary keeps every character regardless, to spell the other words with.
#[derive(Clone, Copy)]
pub(crate) struct Cutoff {
    pub min_count: usize,
    pub max_vocab: Option<usize>,
    /// Whether a word with a digit gets no id. Such words are often secrets, and a vocabulary is there for all to read.
    pub spell_digits: bool,
}

/// Estimates how often each word occurs, from a sample of about `sample_bytes`.
fn count_words<'a>(
    cpu: &Cpu,
    texts: impl Iterator<Item = &'a str> + Clone,
    sample_bytes: usize,
) -> FxHashMap<&'a str, usize> {
    let one_in = texts.clone().map(str::len).sum::<usize>().div_ceil(sample_bytes);
    let sample = texts.zip(0..).filter(|&(_, index)| hash(0, Purpose::Counting, index).is_multiple_of(one_in as u64));
    let count = |group: &[(&'a str, u64)]| {
        let mut counts = FxHashMap::<&str, usize>::default();
        group.iter().for_each(|(text, _)| split_words(text, |word| *counts.entry(word).or_default() += 1));
        counts
    };
    let mut totals = FxHashMap::<_, usize>::default();
    in_groups(
        cpu,
        sample,
        |(text, _)| text.len(),
        count,
        |counts| {
            counts.into_iter().for_each(|(word, count)| *totals.entry(word).or_default() += count);
        },
    );
    // A word that the sample holds only once or twice may have no other uses.
    totals.values_mut().filter(|count| **count > 2).for_each(|count| *count *= one_in);
    totals
}

fn may_be_secret(spelling: &str) -> bool {
    only_character(spelling).is_none() && spelling.contains(char::is_numeric)
}

impl Tokenizer {
    /// For each id of the `parent` that it grew from, whether it still has that token. Those come first, in order.
    pub(crate) fn kept_from(&self, parent: &Self) -> Vec<bool> {
        let (Some(own), Some(inherited)) = (self.vocabulary(), parent.vocabulary()) else {
            return vec![true; parent.size()];
        };
        let own = FxHashSet::from_iter(own.spellings());
        inherited.spellings().iter().map(|spelling| own.contains(spelling)).collect()
    }
}

impl Vocabulary {
    /// Without the words that [`Cutoff::spell_digits`] would have kept out. The other tokens keep their order.
    pub(crate) fn without_secrets(&self) -> Self {
        let mut kept = Self::new(self.kind);
        let harmless = self.spellings()[RESERVED..].iter().filter(|spelling| !may_be_secret(spelling));
        harmless.for_each(|spelling| kept.push(spelling.clone()));
        kept
    }

    /// Adds the tokens of `texts` that it lacks, commonest first. Existing ids do not change.
    pub(crate) fn grow<'a>(
        &mut self,
        cpu: &Cpu,
        texts: impl Iterator<Item = &'a str> + Clone,
        cutoff: Cutoff,
    ) -> Result<()> {
        let character_counts =
            histogram(cpu, texts.clone(), |text| text.len(), |text| text.chars().map(|c| c as usize));
        let word_counts =
            if self.kind == TokenKind::Word { count_words(cpu, texts, SAMPLE_BYTES) } else { FxHashMap::default() };

        let least = if self.kind == TokenKind::Word { 1 } else { cutoff.min_count as u64 };
        let is_new =
            |&character: &char| character_counts[character as usize] >= least && self.character(character) == UNKNOWN;
        let mut characters: Vec<char> =
            (0..character_counts.len() as u32).filter_map(char::from_u32).filter(is_new).collect();
        characters.sort_by_key(|&character| Reverse(character_counts[character as usize]));
        let room = |vocabulary: &Self, most: usize| (most + RESERVED).saturating_sub(vocabulary.size());
        if let (TokenKind::Char, Some(most)) = (self.kind, cutoff.max_vocab) {
            characters.truncate(room(self, most));
        }
        if characters.len() > room(self, limits::VOCABULARY) {
            return Err(Error::Input(message!(
                "the text has ",
                (characters.len()),
                " distinct characters, past the limit of ",
                (limits::VOCABULARY),
                " tokens; keep the commonest with ",
                max_vocab
            )));
        }
        characters.into_iter().for_each(|character| self.push(character.to_string()));
        self.check_splittable().map_err(|complaint| Error::Input(message!("the text {complaint}")))?;
        if self.size() == RESERVED {
            return Err(Error::Usage(message!("no character occurs {least} times; lower ", min_count)));
        }

        let is_new = |word: &str| only_character(word).is_none() && !self.words.contains_key(word);
        let mut words: Vec<_> = word_counts
            .into_iter()
            .filter(|&(word, count)| count >= cutoff.min_count && word.chars().count() <= LONGEST_WORD && is_new(word))
            .filter(|&(word, _)| !(cutoff.spell_digits && may_be_secret(word)))
            .collect();
        words.sort_unstable_by_key(|&(word, count)| (Reverse(count), word));
        words.truncate(room(self, cutoff.max_vocab.unwrap_or(limits::VOCABULARY)));
        words.into_iter().for_each(|(word, _)| self.push(word.to_owned()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_scales_up_common_words_and_not_rare_ones() {
        let lines: Vec<_> = (0..4000).map(|number| format!("common rare{number:04}")).collect();
        let counts =
            count_words(&Cpu::new(inkloom_kernels::Isa::best(), false), lines.iter().map(String::as_str), 6000);
        assert!((3400..4600).contains(&counts["common"]) && (300..500).contains(&counts.len()));
        assert!(counts.iter().all(|(&word, &count)| word == "common" || count == 1));
    }
}
