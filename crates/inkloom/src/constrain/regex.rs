//! Constraints on the text itself, as regular expressions compiled over the alphabet's classes, not all of Unicode.

use std::cell::RefCell;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::{self, ClassUnicode, ClassUnicodeRange, Dot, Hir, HirKind, Look, Repetition};

use super::alphabet::{Alphabet, Test, holds};
use super::dfa::{Dfa, too_large};
use super::rule::Rule;
use crate::corpus::normalize;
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

pub(super) struct Regex {
    expression: Hir,
    demand: Demand,
}

fn class_of(characters: impl IntoIterator<Item = char>) -> ClassUnicode {
    ClassUnicode::new(characters.into_iter().map(|character| ClassUnicodeRange::new(character, character)))
}

/// `pattern` must be one class.
pub(super) fn parse_class(pattern: &str) -> ClassUnicode {
    match regex_syntax::parse(pattern).map(Hir::into_kind) {
        Ok(HirKind::Class(hir::Class::Unicode(class))) => class,
        _ => unreachable!("{pattern} is a class"),
    }
}

/// Matches a text as typed. In prose, a lone space also stands for the line break that wrapping put in its place.
fn typed(text: &str, is_prose: bool) -> Hir {
    let characters: Vec<char> = normalize(text).chars().collect();
    let run = |run: &[char]| match run {
        [' '] if is_prose => Hir::class(hir::Class::Unicode(class_of([' ', '\n']))),
        _ => Hir::literal(String::from_iter(run).into_bytes()),
    };
    Hir::concat(characters.chunk_by(|a, b| a.is_whitespace() == b.is_whitespace()).map(run).collect())
}

/// Rebuilds an expression, with `leaf` for each of its characters and classes.
fn map_leaves(expression: &Hir, leaf: &mut impl FnMut(ClassUnicode) -> Hir) -> Hir {
    let mut all = |parts: &[Hir]| parts.iter().map(|part| map_leaves(part, leaf)).collect();
    match expression.kind() {
        HirKind::Concat(parts) => Hir::concat(all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(all(parts)),
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(literal) => Hir::concat(
            String::from_utf8_lossy(&literal.0).chars().map(|character| leaf(class_of([character]))).collect(),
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

impl Regex {
    pub fn pattern(pattern: &str) -> Result<Self> {
        let fault = |error| match error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            other => other.to_string(),
        };
        let parsed = regex_syntax::parse(pattern);
        let expression = parsed
            .map_err(|error| Error::Usage(message!(pattern, " is not a regular expression: ", (fault(error)))))?;
        let looks = expression.properties().look_set();
        if looks.contains_word_ascii() && looks.contains_word_unicode() {
            return Err(Error::Usage(message!(pattern, " cannot have both ASCII and Unicode word bounds")));
        }
        Ok(Self { expression, demand: Demand::Whole })
    }

    pub fn contains(text: &str, is_prose: bool) -> Self {
        Self::ending_in([text], is_prose, Demand::Once)
    }

    pub fn ends_with(text: &str, is_prose: bool) -> Self {
        Self::ending_in([text], is_prose, Demand::Whole)
    }

    pub fn excludes(texts: &[String], is_prose: bool) -> Self {
        Self::ending_in(texts.iter().map(String::as_str), is_prose, Demand::Never)
    }

    fn ending_in<'a>(texts: impl IntoIterator<Item = &'a str>, is_prose: bool, demand: Demand) -> Self {
        let anything =
            Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: Hir::dot(Dot::AnyChar).into() });
        let texts = texts.into_iter().map(|text| typed(text, is_prose)).collect();
        Self { expression: Hir::concat(vec![anything, Hir::alternation(texts)]), demand }
    }

    /// The characters that its word bounds count as parts of words.
    fn word_characters(&self) -> ClassUnicode {
        let looks = self.expression.properties().look_set();
        match (looks.contains_word_unicode(), looks.contains_word_ascii()) {
            (true, _) => parse_class(r"\w"),
            (_, true) => parse_class("[[:word:]]"),
            _ => ClassUnicode::empty(),
        }
    }

    /// A character to stand for each class, which the expression's assertions treat as they would the class.
    fn symbols(&self, alphabet: &Alphabet) -> Result<Vec<char>> {
        let word_characters = self.word_characters();
        let mut letters = ('0'..='z').filter(|&letter| regex_syntax::is_word_character(letter));
        let mut others = '\u{100}'..;
        let symbol = |&example: &char| match example {
            '\n' | '\r' => Ok(example),
            _ if holds(&word_characters, example) => letters.next().ok_or_else(too_large),
            _ => others.next().ok_or_else(too_large),
        };
        alphabet.examples.iter().map(symbol).collect()
    }
}

impl Rule for Regex {
    fn tests(&self) -> Vec<Test<'_>> {
        let (mut single, mut classes) = (Vec::new(), vec![self.word_characters()]);
        if self.expression.properties().look_set().contains_anchor_line() {
            single.extend(['\n', '\r']);
        }
        map_leaves(&self.expression, &mut |class| {
            if class.literal().is_some() {
                single.push(class.ranges()[0].start());
            } else if !classes.contains(&class) {
                classes.push(class);
            }
            Hir::empty()
        });
        classes.into_iter().map(Test::membership).chain([Test::identity(single)]).collect()
    }

    fn compile(&self, alphabet: &Alphabet) -> Result<Dfa> {
        let symbols = self.symbols(alphabet)?;
        let expression = map_leaves(&self.expression, &mut |class| {
            let members = alphabet.examples.iter().zip(&symbols).filter(|&(&example, _)| holds(&class, example));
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

        // `None` has met its demand for good.
        let step = |key: &Option<_>, class: usize| {
            let Some(mut state) = *key else { return Ok(Some(None)) };
            for byte in symbols[class].encode_utf8(&mut [0; 4]).bytes() {
                state = lazy.next_state(&mut cache.borrow_mut(), state, byte).map_err(|_| too_large())?;
            }
            Ok(match self.demand {
                Demand::Once if matches(state)? => Some(None),
                Demand::Never if matches(state)? => None,
                Demand::Never if state.is_dead() => Some(None),
                _ if state.is_dead() => None,
                _ => Some(Some(state)),
            })
        };
        let accepts = |key: &Option<_>| match *key {
            Some(state) if self.demand != Demand::Never => matches(state),
            _ => Ok(true),
        };
        Dfa::explore(alphabet.len(), Some(start), step, accepts)
    }
}
