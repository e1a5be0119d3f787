//! `--filter`: words never to write.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, message};

/// No listed word is longer, in characters.
const LONGEST: usize = 24;
/// From here on are the scripts without spaces, whose characters end an English word as a space does.
const FIRST_UNSPACED: char = '\u{2e80}';

/// Lists made for moderating chat count "Jewish", "gay" and "slavery" among their offensive words, so this is our own.
static SLURS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| include_str!("slurs.txt").split_whitespace().collect());

/// Words never to write. They are English, and are judged whole, in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WordFilter {
    /// Any word may come
    None,
    /// No slurs on origin, faith, sexuality or disability
    Slurs,
    /// Neither those, nor swearing and obscenities
    Profanity,
}

fn is_letter(character: char) -> bool {
    character < FIRST_UNSPACED && character.is_alphabetic()
}

/// The letters that `text` ends in, or enough of them to be no listed word.
fn last_word(text: &str) -> &str {
    let letters = text.char_indices().rev().take(LONGEST + 1).take_while(|&(_, character)| is_letter(character));
    &text[letters.last().map_or(text.len(), |(start, _)| start)..]
}

impl WordFilter {
    pub(super) fn check(self) -> Result<()> {
        if self == Self::Profanity && cfg!(not(feature = "profanity")) {
            return Err(Error::Usage(message!(filter, " profanity needs a build with the `profanity` feature")));
        }
        Ok(())
    }

    fn forbids(self, word: &str) -> bool {
        if word.chars().count() > LONGEST {
            return false;
        }
        let word = word.to_lowercase();
        let is_slur = SLURS.contains(&*word) || word.strip_suffix('s').is_some_and(|singular| SLURS.contains(singular));
        is_slur || (self == Self::Profanity && is_profane(&word))
    }

    /// Whether `written` has a forbidden word that reaches its byte `seen` or later. A word may begin in `prompt`, but
    /// one that is wholly there is the user's own. The word at the very end counts only if it `is_closed`.
    pub(super) fn objects(self, prompt: &str, written: &str, seen: usize, is_closed: bool) -> bool {
        if self == Self::None {
            return false;
        }
        let start = seen - last_word(&written[..seen]).len();
        let end = if is_closed { written.len() } else { written.trim_end_matches(is_letter).len().max(start) };
        let mut words = written[start..end].split(|character| !is_letter(character));
        let first = words.next().unwrap_or("");
        let begun = if start == 0 && !first.is_empty() { last_word(prompt) } else { "" };
        self.forbids(&[begun, first].concat()) || words.any(|word| self.forbids(word))
    }
}

#[cfg(feature = "profanity")]
fn is_profane(word: &str) -> bool {
    use rustrict::{Censor, Type};

    /// What the list holds against chat, but prose needs.
    const HARMLESS: &str = include_str!("harmless.txt");

    let coarse = |kind: Type| {
        let mut censor = Censor::from_str(word);
        censor.with_censor_threshold(kind).with_censor_first_character_threshold(kind);
        let censored = censor.censor();
        // It also finds a listed word within another, which counts only if the rest is a mere ending.
        censored.starts_with('*') && ["", "ed", "er", "es", "ing", "s", "y"].contains(&censored.trim_start_matches('*'))
    };
    word.len() > 2
        && !HARMLESS.split_whitespace().any(|harmless| harmless == word)
        && (coarse(Type::PROFANE) || coarse(Type::SEXUAL & Type::MODERATE_OR_HIGHER))
}

#[cfg(not(feature = "profanity"))]
fn is_profane(_: &str) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objects(filter: WordFilter, text: &str) -> bool {
        filter.objects("", text, 0, true)
    }

    #[test]
    fn words_are_judged_whole_in_any_case() {
        for text in ["a Wetback came", "WETBACKS", "the wetback's", "月wetback月", "(wetback)"] {
            assert!(objects(WordFilter::Slurs, text) && !objects(WordFilter::None, text), "{text}");
        }
        let innocent = "a class in Scunthorpe: Japan, Pakistan, spicy raccoons, Jewish, gay, slavery, assassin, cocktail, Niger, pregnant, lesbians, as, hello, butter";
        assert!(!objects(WordFilter::Slurs, innocent) && !objects(WordFilter::Profanity, innocent));
    }

    #[cfg(feature = "profanity")]
    #[test]
    fn profanity_adds_swearing_to_slurs() {
        for word in ["shit", "Fucking", "fucked", "asshole", "bitches", "cunt", "bullshit", "whore"] {
            assert!(objects(WordFilter::Profanity, word) && !objects(WordFilter::Slurs, word), "{word}");
        }
        assert!(objects(WordFilter::Profanity, "wetback"));
    }

    #[test]
    fn the_prompt_is_the_users_own_but_its_last_word_is_not_completed_to_a_slur() {
        let filter = WordFilter::Slurs;
        assert!(!filter.objects("a wetback", " is", 0, true) && !filter.objects("a wetback", "", 0, true));
        assert!(filter.objects("a wet", "back ", 4, false) && filter.objects("a wet", "back", 0, true));
        assert!(!filter.objects("a wet", "back", 0, false) && !filter.objects("a wet", " back", 0, true));
    }
}
