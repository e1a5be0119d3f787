//! All rules and stop texts as one automaton, with the lookahead that steers a sample through it.

use super::alphabet::{Alphabet, Test};
use super::dfa::{Dfa, State};
use super::extent::Extent;
use super::lookahead::{Bounds, Edges};
use super::rules::{contradiction, rules, unwritable};
use super::stops::{Mark, Stops};
use super::token_cap::TokenCap;
use super::trie::{Step, Trie, Walk, best_of};
use crate::model::Card;
use crate::tokens::{Partial, Tokenizer};
use crate::{Error, GenerateOptions, Result, limits, message};

const MOST_LISTED: usize = 100_000;
/// A transformer's few particles would seldom come upon a place for a required word, and leave it to the very end. So
/// they try it this many nats more readily, and their weights choose among the places.
const EAGERNESS: f64 = 4.0;
/// By this many characters, or the end of the sample, a step toward a word that is still owed counts double.
const URGENT_AT: usize = 500;
pub(super) const FORBIDDEN: f32 = f32::NEG_INFINITY;

/// Where a sample stands.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    pub state: State,
    /// Whole ones, after the prompt.
    pub characters: usize,
    pub tokens: usize,
    pub partial: Partial,
}

pub(super) struct Guide {
    alphabet: Alphabet,
    dfa: Dfa<Mark>,
    bounds: Bounds,
    /// By length, and then by state.
    lookahead: Vec<f32>,
    distances: Vec<u32>,
    /// By state: whether the rules are met whatever comes.
    is_met: Vec<bool>,
    trie: Trie,
    cap: Option<TokenCap>,
    /// See [`EAGERNESS`].
    is_eager: bool,
}

impl Guide {
    pub fn new(card: &Card, prompt: &str, options: &GenerateOptions, stops: &Stops, extent: Extent) -> Result<Self> {
        if unwritable(card, options, prompt).is_some() {
            return Err(contradiction(card, options, prompt));
        }
        let (shares, end_share) = card.character_shares();
        let mut readable = shares.clone();
        for character in prompt.chars().chain(stops.characters()) {
            readable.entry(character).or_insert(0.0);
        }
        let rules = rules(options, extent.is_prose)?;
        let tests: Vec<Test> = rules.iter().flat_map(|rule| rule.tests()).chain([stops.test()]).collect();
        let alphabet = Alphabet::new(readable, card.tokenizer.is_byte_level(), tests)?;

        let mut all = Dfa::explore(alphabet.len(), (), |(), _| Ok(Some(())), |()| Ok(true))?;
        for rule in &rules {
            all = all.and(&rule.compile(&alphabet)?)?;
        }
        let start = all.walk(State::default(), alphabet.classes(prompt)).ok_or_else(|| {
            Error::Unsatisfiable("the prompt itself breaks the constraints, which judge the whole sample".into())
        })?;
        let dfa = stops.compile(&all, start, &alphabet)?;

        let edges = Edges::new(&dfa, &alphabet.shares);
        let distances = edges.distances(&dfa.marks);
        if distances[0] == u32::MAX {
            return Err(contradiction(card, options, prompt));
        }
        let least = options.min_length.unwrap_or(0).max(1).saturating_sub(prompt.chars().count());
        let needed = least.max(distances[0] as usize);
        let most = extent.length.unwrap_or(extent.usual_length.max(2 * needed).min(limits::SHAPED_LENGTH));
        let bounds = Bounds { least, most, ending: extent.ending };
        let lookahead = bounds.lookahead(&dfa.marks, &edges, end_share)?;
        if lookahead[0] == FORBIDDEN {
            return Err(Error::Unsatisfiable(if needed > most {
                message!("the constraints need {needed} characters, and ", length, " allows only {most}")
            } else {
                let advice = message!("change ", min_length, " or ", length);
                message!("no text of {least} to {most} characters meets the constraints; ", [advice])
            }));
        }
        let requires_text = !options.contains.is_empty() || options.ends_with.is_some();
        let is_eager = requires_text && card.architecture.transformer().is_some();
        let trie = Trie::new(card, &alphabet, &shares, if is_eager { EAGERNESS } else { 0.0 });
        let cap = extent.tokens.map(|most| TokenCap::new(most, card, &alphabet, &dfa, &trie));
        if let Some(cap) = &cap {
            let longest = card.tokenizer.pieces().map(|(_, bytes)| bytes.len()).max().unwrap_or(1);
            let (needed, most) = (cap.needed(State::default()).max(least.div_ceil(longest)), cap.most);
            if needed > most {
                let complaint =
                    message!("the constraints need {needed} tokens, and ", max_tokens, " allows only {most}");
                return Err(Error::Unsatisfiable(complaint));
            }
        }
        let is_safe = |state: usize| {
            let mut steps = dfa.transitions(State(state as u32)).iter().zip(&alphabet.shares);
            dfa.marks[state] != Mark::Open && steps.all(|(&next, &share)| next != State::DEAD || share == 0.0)
        };
        let is_met = edges.always((0..dfa.marks.len()).map(is_safe).collect());
        Ok(Self { alphabet, dfa, bounds, lookahead, distances, is_met, trie, cap, is_eager })
    }

    pub fn length(&self) -> usize {
        self.bounds.most
    }

    /// The fewest characters after the prompt.
    pub fn least(&self) -> usize {
        self.bounds.least
    }

    /// The number of samples that meet the rules, if it is below `wanted`.
    pub fn count_below(&self, wanted: usize) -> Option<usize> {
        let count = self.bounds.count(&self.dfa.marks, &Edges::new(&self.dfa, &self.alphabet.sizes));
        (count < wanted as f64).then_some(count as usize)
    }

    /// Every text after the prompt that meets the rules, if they are few enough to list in a moment.
    pub fn all_texts(&self) -> Option<Vec<String>> {
        self.count_below(MOST_LISTED)?;
        // No text has a character of a larger class, or there would be more of them.
        let members = |class| self.alphabet.members(class).take(2 * MOST_LISTED).collect();
        let members: Vec<Vec<char>> = (0..self.alphabet.len()).map(members).collect();
        let (mut texts, mut work) = (Vec::new(), 0);
        let mut open = vec![(State::default(), 0, String::new())];
        while let Some((state, characters, text)) = open.pop() {
            let mark = self.dfa.marks[state.index()];
            work += text.len() + members.len();
            if work > 100 * MOST_LISTED || matches!(mark, Mark::Stopped(_)) {
                return None;
            }
            for (&next, members) in self.dfa.transitions(state).iter().zip(&members) {
                if self.lookahead(next, characters + 1) > FORBIDDEN {
                    open.extend(members.iter().map(|member| (next, characters + 1, format!("{text}{member}"))));
                }
            }
            if characters == self.bounds.most || self.bounds.may_end(mark, characters) {
                texts.push(text);
            }
        }
        Some(texts)
    }

    /// The logarithm of the chance that random characters would finish the sample.
    pub fn lookahead(&self, state: State, characters: usize) -> f32 {
        // The dead state's index lies past the table, as do all lengths past the last.
        self.lookahead.get(characters * self.distances.len() + state.index()).copied().unwrap_or(FORBIDDEN)
    }

    /// The lookahead with `left` tokens to go, which is that of a sample as near to its length as they would take it.
    fn capped_lookahead(&self, cap: &TokenCap, characters: usize, left: usize, step: Step) -> f32 {
        let uncapped = self.lookahead(step.state, characters);
        let lacking = self.bounds.least.saturating_sub(characters);
        if uncapped == FORBIDDEN || cap.needed(step.state).max(lacking.min(1)) + step.missing > left {
            return FORBIDDEN;
        }
        let (room, owed) = (cap.characters_in(left), self.distance(step.state) as usize);
        let capped = self.lookahead(step.state, self.bounds.most.saturating_sub(room.max(owed)).max(characters));
        // Each character that usual tokens have no room for costs a nat, which favours long ones.
        let overdue = owed.max(lacking).saturating_sub(room) as f32;
        if capped == FORBIDDEN { uncapped - overdue } else { capped - overdue }
    }

    /// Whether the rules are met whatever comes.
    pub fn is_met(&self, at: Position) -> bool {
        self.is_met[at.state.index()] && at.characters >= self.bounds.least
    }

    /// The characters that a sample can still expect to add.
    pub fn room(&self, at: Position) -> usize {
        let by_tokens = self.cap.as_ref().map_or(usize::MAX, |cap| cap.characters_in(cap.most - at.tokens));
        by_tokens.min(self.bounds.most - at.characters)
    }

    /// The fewest characters still owed.
    pub fn distance(&self, state: State) -> u32 {
        self.distances[state.index()]
    }

    pub fn may_end(&self, at: Position) -> bool {
        at.partial.is_empty() && self.bounds.may_end(self.dfa.marks[at.state.index()], at.characters)
    }

    /// The state after `text`, which is dead if that breaks a rule.
    pub fn walk(&self, state: State, text: &str) -> State {
        self.alphabet.classes(text).fold(state, |state, class| self.dfa.step(state, class))
    }

    /// For each token that has bytes, the lookahead after it, and otherwise [`FORBIDDEN`]. Each must first repeat `healed`.
    pub fn mask(&self, tokenizer: &Tokenizer, at: Position, healed: &str, walk: &mut Walk, mask: &mut [f32]) {
        let Some(cap) = &self.cap else {
            let value = |step: Step| self.lookahead(step.state, at.characters + step.characters);
            return self.evaluate(tokenizer, at, healed, value, walk, mask);
        };
        let left = cap.most - at.tokens - 1;
        let compute = |step: Step| self.capped_lookahead(cap, at.characters + step.characters, left, step);
        // Most automata have far fewer states at all depths than the trie has nodes.
        let states = self.distances.len();
        let entries = Some(states * (self.trie.depth() + 1)).filter(|&entries| entries < self.trie.len()).unwrap_or(0);
        let step_at = |index| Step { characters: index / states, state: State((index % states) as u32), missing: 0 };
        let table: Vec<f32> = (0..entries).map(step_at).map(compute).collect();
        let value = |step: Step| match table.get(step.characters * states + step.state.index()) {
            Some(&worth) if step.missing == 0 => worth,
            _ => compute(step),
        };
        self.evaluate(tokenizer, at, healed, value, walk, mask);
    }

    fn evaluate(
        &self,
        tokenizer: &Tokenizer,
        at: Position,
        healed: &str,
        value: impl Fn(Step) -> f32,
        walk: &mut Walk,
        mask: &mut [f32],
    ) {
        if healed.is_empty() && at.partial.is_empty() {
            let now = value(Step { characters: 0, state: at.state, missing: 0 });
            self.trie.walk(&self.dfa, (at.state, now), value, walk, mask);
            if self.is_eager && self.distance(at.state) > 0 && now > FORBIDDEN {
                let horizon = (at.characters + self.room(at)).clamp(1, URGENT_AT);
                let urgency = at.characters.min(horizon) as f32 / horizon as f32;
                mask.iter_mut().for_each(|worth| *worth += urgency * (*worth - now).max(0.0));
            }
            return;
        }
        let mut text = String::new();
        let mut after = |bytes: &[u8]| {
            text.clear();
            let rest = at.partial.push(bytes.strip_prefix(healed.as_bytes())?, &mut text)?;
            let (state, added) = (self.walk(at.state, &text), text.chars().count());
            if rest.is_empty() {
                return Some(value(Step { characters: added, state, missing: 0 }));
            }
            let last = self.alphabet.classes_among(rest.completions());
            let step =
                |class| Step { characters: added + 1, state: self.dfa.step(state, class), missing: rest.missing() };
            Some(best_of(&last, |class| value(step(class))))
        };
        for (worth, (_, bytes)) in mask.iter_mut().zip(tokenizer.pieces()) {
            *worth = if at.partial.may_go_on_with(bytes) { after(bytes).unwrap_or(FORBIDDEN) } else { FORBIDDEN };
        }
    }
}
