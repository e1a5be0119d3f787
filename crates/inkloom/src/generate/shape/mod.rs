//! The constraints on a sample's shape, as one automaton over the model's alphabet.

mod alphabet;
mod asked;
mod dfa;
mod outlook;
mod regex;
mod stops;
mod verse;

use alphabet::{Alphabet, Test};
use asked::{contradiction, rules, verse};
pub(super) use dfa::State;
use dfa::{Class, Dfa};
use outlook::{Bounds, Edges};
use regex::Rule;
use stops::with_stops;
use verse::Verse;
pub(super) use verse::rhymes_differ;

use super::GenerateOptions;
use crate::corpus::normalize;
use crate::model::Card;
use crate::tokens::{END, RESERVED, Vocabulary, collapse_spaces, only_character};
use crate::{Error, Result, limits, message};

const MOST_LISTED: usize = 100_000;

/// How a sample ends, besides at a stop text or at its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// When the model writes the end token.
    Token,
    /// Wherever the constraints are met. Prose has no end of its own, so it is given a small chance at each step.
    Anywhere,
    /// At a stop text, if it can.
    Stop,
    /// Only at its length.
    Length,
}

impl Ending {
    pub fn chance_anywhere(length: usize) -> f64 {
        (4.0 / length as f64).min(0.5)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Open,
    /// The text so far meets the constraints.
    Complete,
    /// A stop text of this length came after text that meets them.
    Stopped(usize),
}

pub(super) struct Shape {
    alphabet: Alphabet,
    dfa: Dfa<Mark>,
    bounds: Bounds,
    outlooks: Vec<f32>,
    distances: Vec<u32>,
    /// The class of each token that is one character.
    token_classes: Vec<Option<u32>>,
    words: Vec<Word>,
}

/// A token of several characters.
struct Word {
    token: usize,
    classes: Vec<Class>,
    /// The logarithm of how much commoner it is than its characters would be by chance. Outlooks go by characters, so
    /// they overrate by this much what the word achieves, and would put a required word first in every candidate.
    surplus: f32,
}

impl Shape {
    /// Without `--length`, the length is `usual_length`, or more if the constraints need it.
    pub fn new(
        card: &Card,
        prompt: &str,
        options: &GenerateOptions,
        stops: &[(String, bool)],
        ending: Ending,
        usual_length: usize,
    ) -> Result<Self> {
        let prompt = normalize(prompt);
        let (mut shares, end_share) = card.character_shares();
        let stop_characters: Vec<char> = stops.iter().flat_map(|(stop, _)| stop.chars()).collect();
        prompt
            .chars()
            .chain(stop_characters.iter().copied())
            .for_each(|character| _ = shares.entry(character).or_insert(0.0));

        let (rules, verse) = (rules(options)?, verse(card, options));
        let mut tests: Vec<Test> = rules.iter().flat_map(Rule::tests).chain(verse.as_ref().map(Verse::test)).collect();
        tests.push(Box::new(|character| if stop_characters.contains(&character) { character as u32 + 1 } else { 0 }));
        let alphabet = Alphabet::new(&shares, &tests)?;
        drop(tests);

        let mut text = Dfa::explore(alphabet.len(), (), |(), _| Ok(Some(())), |()| Ok(true))?;
        for part in
            rules.iter().map(|rule| rule.compile(&alphabet)).chain(verse.as_ref().map(|verse| verse.compile(&alphabet)))
        {
            text = text.and(&part?)?;
        }
        let start = text.walk(State::default(), alphabet.classes(&prompt));
        let start = start.ok_or_else(|| {
            Error::Unsatisfiable("the prompt itself breaks the constraints, which judge the whole sample".into())
        })?;
        let stops: Vec<Vec<Class>> = stops.iter().map(|(stop, _)| alphabet.classes(stop).collect()).collect();
        let dfa = with_stops(&text, start, &stops, alphabet.len())?;

        let edges = Edges::new(&dfa, &alphabet.shares);
        let distances = edges.distances(&dfa.marks);
        let shortest = Some(distances[0] as usize)
            .filter(|_| distances[0] != u32::MAX)
            .ok_or_else(|| contradiction(card, options, &prompt))?;
        let least = options.min_length.unwrap_or(0).max(1).saturating_sub(collapse_spaces(&prompt).count());
        let most = options.length.unwrap_or(usual_length.max(2 * shortest.max(least)).min(limits::SHAPED_LENGTH));
        let bounds = Bounds { least, most, ending };
        let outlooks = bounds.outlooks(&dfa.marks, &edges, end_share)?;
        if outlooks[0] == f32::NEG_INFINITY {
            return Err(Error::Unsatisfiable(match shortest.max(least) {
                needed if needed > most => {
                    message!("the constraints need {needed} characters, and ", length, " allows only {most}")
                }
                _ => message!(
                    "no text of {least} to {most} characters meets the constraints; change ",
                    min_length,
                    " or ",
                    length
                ),
            }));
        }

        let spellings = card.vocabulary.spellings();
        let token_classes = spellings
            .iter()
            .map(|token| only_character(token).and(alphabet.classes(token).next()).map(|class| class as u32))
            .collect();
        let words = spellings.iter().enumerate().skip(RESERVED).filter(|(_, token)| only_character(token).is_none());
        let characters: f64 =
            spellings.iter().zip(&card.counts).map(|(token, &count)| token.chars().count() as f64 * count as f64).sum();
        let word = |(token, spelling): (usize, &String)| {
            let by_chance: f64 = spelling.chars().map(|character| shares[&character].ln()).sum();
            let surplus = ((card.counts[token] as f64 / characters).ln() - by_chance).max(0.0) as f32;
            Word { token, classes: alphabet.classes(spelling).collect(), surplus }
        };
        let words = words.map(word).collect();
        Ok(Self { alphabet, dfa, bounds, outlooks, distances, token_classes, words })
    }

    pub fn length(&self) -> usize {
        self.bounds.most
    }

    /// The number of samples that have this shape, if it is below `wanted`.
    pub fn count_below(&self, wanted: usize) -> Option<usize> {
        let count = self.bounds.count(&self.dfa.marks, &Edges::new(&self.dfa, &self.alphabet.sizes));
        (count < wanted as f64).then_some(count as usize)
    }

    /// Every text after the prompt that has this shape, if they are few enough to list in a moment.
    pub fn all_texts(&self, vocabulary: &Vocabulary) -> Option<Vec<String>> {
        self.count_below(MOST_LISTED)?;
        let mut members = vec![Vec::new(); self.alphabet.len()];
        for (spelling, class) in vocabulary.spellings().iter().zip(&self.token_classes) {
            class.inspect(|&class| members[class as usize].push(spelling));
        }
        let (mut texts, mut open, mut work) = (Vec::new(), vec![(State::default(), 0, String::new())], 0);
        while let Some((state, position, text)) = open.pop() {
            let mark = self.dfa.marks[state.index()];
            work += text.len() + members.len();
            if work > 100 * MOST_LISTED || matches!(mark, Mark::Stopped(_)) {
                return None;
            }
            for (&next, members) in self.dfa.transitions(state).iter().zip(&members) {
                if next != State::DEAD && self.outlook(next, position + 1).is_finite() {
                    open.extend(members.iter().map(|member| (next, position + 1, text.clone() + member)));
                }
            }
            texts.extend((position == self.bounds.most || self.bounds.may_end(mark, position)).then_some(text));
        }
        Some(texts)
    }

    fn outlook(&self, state: State, position: usize) -> f32 {
        self.outlooks.get(position * self.distances.len() + state.index()).copied().unwrap_or(f32::NEG_INFINITY)
    }

    /// The fewest characters still owed.
    pub fn distance(&self, state: State) -> u32 {
        self.distances[state.index()]
    }

    /// The state after a text that [`Shape::outlooks`] allowed.
    pub fn walk(&self, state: State, text: &str) -> State {
        self.dfa.walk(state, self.alphabet.classes(text)).unwrap_or(State::DEAD)
    }

    /// Whether some word that completes `fragment`, the end of the prompt, leaves the constraints within reach.
    pub fn can_complete(&self, vocabulary: &Vocabulary, fragment: &str) -> bool {
        let mut outlooks = vec![f32::NEG_INFINITY; vocabulary.size()];
        self.outlooks(vocabulary, State::default(), 0, fragment, &mut outlooks, &mut Vec::new());
        outlooks[RESERVED..].iter().any(|outlook| outlook.is_finite())
    }

    /// The mask: for each token, the logarithm of the outlook after it. Each token first repeats `fragment`.
    pub fn outlooks(
        &self,
        vocabulary: &Vocabulary,
        state: State,
        position: usize,
        fragment: &str,
        by_token: &mut [f32],
        by_class: &mut Vec<f32>,
    ) {
        let after = |classes: &[Class]| {
            let next = self.dfa.walk(state, classes.iter().copied());
            next.map_or(f32::NEG_INFINITY, |next| self.outlook(next, position + classes.len()))
        };
        if fragment.is_empty() {
            by_class.clear();
            by_class.extend((0..self.alphabet.len()).map(|class| after(&[class])));
            for (outlook, class) in by_token.iter_mut().zip(&self.token_classes) {
                *outlook = class.map_or(f32::NEG_INFINITY, |class| by_class[class as usize]);
            }
            let now = after(&[]);
            for word in &self.words {
                let outlook = after(&word.classes);
                by_token[word.token] = outlook.min(now.max(outlook - word.surplus));
            }
        } else {
            for (outlook, spelling) in by_token.iter_mut().zip(vocabulary.spellings()) {
                let rest = spelling.strip_prefix(fragment);
                *outlook =
                    rest.map_or(f32::NEG_INFINITY, |rest| after(&self.alphabet.classes(rest).collect::<Vec<_>>()));
            }
        }
        by_token[usize::from(END)] =
            if self.bounds.may_end(self.dfa.marks[state.index()], position) { 0.0 } else { f32::NEG_INFINITY };
    }
}
