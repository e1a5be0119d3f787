//! Constraints on lines of verse: the acrostic, and Mandarin rhyme.

use super::alphabet::{Alphabet, Test};
use super::dfa::Dfa;
use super::history::History;
use super::regex::parse_class;
use super::rhyme::{HAN, rhyme_of};
use super::rule::{Filter, Rule};
use crate::{Message, Result, message};

const LINE_ENDS: [char; 6] = ['\n', '，', '。', '？', '！', '；'];

pub(super) fn ends_line(character: char) -> bool {
    LINE_ENDS.contains(&character)
}

/// The part of rhyming that no automaton of a useful size can follow: no even line ends as an earlier one did.
pub(super) struct DistinctRhymes;

impl DistinctRhymes {
    /// Judges the lines that are closed.
    fn hold_in(text: impl Iterator<Item = char>) -> bool {
        let (mut lines, mut last, mut endings) = (0, None, Vec::new());
        for character in text.filter(|&character| ends_line(character) || !character.is_whitespace()) {
            if !ends_line(character) {
                last = Some(character);
            } else if let Some(ending) = last.take() {
                lines += 1;
                if lines % 2 == 0 {
                    if endings.contains(&ending) {
                        return false;
                    }
                    endings.push(ending);
                }
            }
        }
        true
    }
}

impl Filter for DistinctRhymes {
    fn allows(&self, history: &History) -> bool {
        let characters = history.characters();
        !characters.last().is_some_and(|&last| ends_line(last)) || Self::hold_in(characters.iter().copied())
    }

    fn accepts(&self, sample: &str) -> bool {
        Self::hold_in(sample.chars().chain(['\n']))
    }

    fn objection(&self) -> Message {
        message!("ran into ", rhyme)
    }
}

pub(super) struct Verse {
    pub acrostic: Vec<char>,
    pub rhyme: bool,
    /// Whether the acrostic covers every line, as it does for an item.
    pub closed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Place {
    /// Closed so far. Past those that matter, only odd and even are told apart.
    lines: usize,
    within_line: bool,
    /// The rhyme that the even lines have set, and that of the last character in the present one.
    rhyme: Option<u8>,
    ending: Option<u8>,
}

impl Verse {
    /// Two even lines are the fewest that can rhyme.
    fn fewest_lines(&self) -> usize {
        self.acrostic.len().max(if self.rhyme { 4 } else { 0 })
    }

    fn close_line(&self, place: Place) -> Option<Place> {
        let must_rhyme = self.rhyme && place.lines % 2 == 1;
        let rhyme = if must_rhyme { Some(place.ending?) } else { place.rhyme };
        let lines = if place.lines > self.fewest_lines() { place.lines - 1 } else { place.lines + 1 };
        Some(Place { lines, within_line: false, rhyme, ending: None })
    }

    fn step(&self, place: Place, character: char) -> Option<Place> {
        if ends_line(character) && place.within_line {
            return self.close_line(place);
        }
        if character.is_whitespace() {
            return Some(place);
        }
        let may_begin = match self.acrostic.get(place.lines) {
            Some(&first) => character == first,
            None => !self.closed || self.acrostic.is_empty(),
        };
        let ending = rhyme_of(character)
            .filter(|&own| self.rhyme && place.lines % 2 == 1 && place.rhyme.is_none_or(|set| set == own));
        (!ends_line(character) && (place.within_line || may_begin)).then_some(Place {
            within_line: true,
            ending,
            ..place
        })
    }
}

impl Rule for Verse {
    fn tests(&self) -> Vec<Test<'_>> {
        let marks = Test::identity(LINE_ENDS.into_iter().chain(self.acrostic.iter().copied()));
        let mut tests = vec![marks, Test::membership(parse_class(r"\s"))];
        if self.rhyme {
            tests.push(Test::property(&HAN, |character| rhyme_of(character).map_or(0, |rhyme| u32::from(rhyme) + 1)));
        }
        tests
    }

    fn compile(&self, alphabet: &Alphabet) -> Result<Dfa> {
        let accepts = |&place: &Place| {
            let closed = if place.within_line { self.close_line(place) } else { Some(place) };
            Ok(closed.is_some_and(|place| place.lines >= self.fewest_lines()))
        };
        Dfa::explore(
            alphabet.len(),
            Place::default(),
            |&place, class| Ok(self.step(place, alphabet.examples[class])),
            accepts,
        )
    }
}
