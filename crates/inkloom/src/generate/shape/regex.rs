//! Constraints on the text itself, as regular expressions compiled over the alphabet's classes, not all of Unicode.
//!
//! They see each run of white space as one space.

use std::cell::RefCell;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::{self, ClassUnicode, ClassUnicodeRange, Dot, Hir, HirKind, Look, Repetition};

use super::alphabet::{Alphabet, Test};
use super::dfa::{Dfa, too_large};
use crate::corpus::normalize;
use crate::tokens::collapse_spaces;
use crate::{Error, Result, message};

const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Demand {
    /// All of the text matches.
    Whole,
    /// Some beginning of the text matches.
    Once,
    /// No beginning of the text matches.
    Never,
}

pub(super) struct Rule {
    expression: Hir,
    demand: Demand,
}

fn as_seen(character: char) -> char {
    if character.is_whitespace() { ' ' } else { character }
}

fn holds(class: &ClassUnicode, character: char) -> bool {
    let ranges = class.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < character)).is_some_and(|range| range.start() <= character)
}

fn class_of(characters: impl IntoIterator<Item = char>) -> ClassUnicode {
    ClassUnicode::new(characters.into_iter().map(|character| ClassUnicodeRange::new(character, character)))
}

/// Rebuilds an expression, with `leaf` for each of its characters and classes.
fn map_leaves(expression: &Hir, leaf: &mut impl FnMut(ClassUnicode) -> Hir) -> Hir {
    let mut all = |parts: &[Hir]| parts.iter().map(|part| map_leaves(part, leaf)).collect();
    match expression.kind() {
        HirKind::Concat(parts) => Hir::concat(all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(all(parts)),
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(literal) => Hir::concat(
            collapse_spaces(&String::from_utf8_lossy(&literal.0))
                .map(|character| leaf(class_of([character])))
                .collect(),
        ),
        HirKind::Class(hir::Class::Unicode(class)) => leaf(class.clone()),
        HirKind::Class(hir::Class::Bytes(class)) => leaf(class.to_unicode_class().unwrap_or_else(ClassUnicode::empty)),
        HirKind::Capture(capture) => map_leaves(&capture.sub, leaf),
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: map_leaves(&repetition.sub, leaf).into(), ..*repetition })
        }
        // Word classes get ASCII letters for symbols, so ASCII word bounds are exact.
        HirKind::Look(look) => Hir::look(match look {
            Look::WordUnicode => Look::WordAscii,
            Look::WordUnicodeNegate => Look::WordAsciiNegate,
            Look::WordStartUnicode => Look::WordStartAscii,
            Look::WordEndUnicode => Look::WordEndAscii,
            Look::WordStartHalfUnicode => Look::WordStartHalfAscii,
            Look::WordEndHalfUnicode => Look::WordEndHalfAscii,
            other => *other,
        }),
    }
}

impl Rule {
    pub fn pattern(pattern: &str) -> Result<Self> {
        let fault = |error| match error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            other => other.to_string(),
        };
        let parsed = regex_syntax::parse(&normalize(pattern));
        let expression = parsed
            .map_err(|error| Error::Usage(message!(pattern, " is not a regular expression: ", (fault(error)))))?;
        Ok(Self { expression, demand: Demand::Whole })
    }

    pub fn contains(text: &str) -> Self {
        Self::ending_in([text], Demand::Once)
    }

    pub fn ends_with(text: &str) -> Self {
        Self::ending_in([text], Demand::Whole)
    }

    pub fn excludes(texts: &[String]) -> Self {
        Self::ending_in(texts.iter().map(String::as_str), Demand::Never)
    }

    fn ending_in<'a>(texts: impl IntoIterator<Item = &'a str>, demand: Demand) -> Self {
        let anything =
            Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: Hir::dot(Dot::AnyChar).into() });
        let texts = texts.into_iter().map(|text| Hir::literal(normalize(text).as_bytes())).collect();
        Self { expression: Hir::concat(vec![anything, Hir::alternation(texts)]), demand }
    }

    fn has_word_bounds(&self) -> bool {
        self.expression.properties().look_set().contains_word()
    }

    /// The distinctions between characters that it makes.
    pub fn tests(&self) -> Vec<Test<'_>> {
        let (mut single, mut classes) = (ClassUnicode::empty(), Vec::new());
        map_leaves(&self.expression, &mut |class| {
            if class.literal().is_some() {
                single.union(&class);
            } else if !classes.contains(&class) {
                classes.push(class);
            }
            Hir::empty()
        });
        let word_bounds = self.has_word_bounds();
        let mut tests: Vec<Test> = vec![
            Box::new(
                move |character| if holds(&single, as_seen(character)) { as_seen(character) as u32 + 1 } else { 0 },
            ),
            Box::new(move |character| {
                u32::from(character.is_whitespace())
                    + 2 * u32::from(word_bounds && regex_syntax::is_word_character(character))
            }),
        ];
        tests.extend(
            classes
                .into_iter()
                .map(|class| Box::new(move |character| holds(&class, as_seen(character)).into()) as Test),
        );
        tests
    }

    /// A character to stand for each class.
    fn symbols(&self, alphabet: &Alphabet) -> Result<Vec<char>> {
        let mut letters = ('0'..='z').filter(|&letter| regex_syntax::is_word_character(letter));
        let mut others = '\u{100}'..;
        let symbol = |&example: &char| match self.has_word_bounds() && regex_syntax::is_word_character(example) {
            true => letters.next().ok_or_else(too_large),
            false => others.next().ok_or_else(too_large),
        };
        alphabet.examples.iter().map(symbol).collect()
    }

    pub fn compile(&self, alphabet: &Alphabet) -> Result<Dfa> {
        let symbols = self.symbols(alphabet)?;
        let expression = map_leaves(&self.expression, &mut |class| {
            let members =
                alphabet.examples.iter().zip(&symbols).filter(|&(&example, _)| holds(&class, as_seen(example)));
            Hir::class(hir::Class::Unicode(class_of(members.map(|(_, &symbol)| symbol))))
        });
        let config =
            thompson::Config::new().nfa_size_limit(Some(MOST_BYTES)).which_captures(thompson::WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(&expression).map_err(|_| too_large())?;
        // States are only valid until the cache is cleared, so a full cache is an error.
        let config =
            DFA::config().match_kind(MatchKind::All).cache_capacity(4 * MOST_BYTES).minimum_cache_clear_count(Some(0));
        let lazy = DFA::builder().configure(config).build_from_nfa(nfa).map_err(|_| too_large())?;
        let cache = RefCell::new(lazy.create_cache());
        let start = lazy
            .start_state(&mut cache.borrow_mut(), &start::Config::new().anchored(Anchored::Yes))
            .map_err(|_| too_large())?;
        let matches =
            |state| Ok(lazy.next_eoi_state(&mut cache.borrow_mut(), state).map_err(|_| too_large())?.is_match());

        // A state is the expression's, and whether white space came last. `None` has met a demand for good.
        let step = |key: &Option<_>, class: usize| {
            let is_space = alphabet.examples[class].is_whitespace();
            let Some((mut state, _)) = key.filter(|&(_, after_space)| !(after_space && is_space)) else {
                return Ok(Some(*key));
            };
            for byte in symbols[class].encode_utf8(&mut [0; 4]).bytes() {
                state = lazy.next_state(&mut cache.borrow_mut(), state, byte).map_err(|_| too_large())?;
            }
            Ok(match self.demand {
                Demand::Once if matches(state)? => Some(None),
                Demand::Never if matches(state)? => None,
                Demand::Never if state.is_dead() => Some(None),
                _ if state.is_dead() => None,
                _ => Some(Some((state, is_space))),
            })
        };
        let accepts = |key: &Option<_>| match *key {
            Some((state, _)) if self.demand != Demand::Never => matches(state),
            _ => Ok(true),
        };
        Dfa::explore(alphabet.len(), Some((start, false)), step, accepts)
    }
}
