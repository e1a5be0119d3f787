//! Filling blanks by beam search: each filling is judged by the text before it, and by how well the rest follows.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::decoder::Decoder;
use super::plan::is_transformer;
use super::prompt::{Encoder, as_read};
use super::sample::Sample;
use super::template::{Place, Template};
use crate::batch::{FOLLOWING, Objective};
use crate::constrain::Finish;
use crate::corpus::Layout;
use crate::model::Sequence;
use crate::tokens::Token;
use crate::{ComputeOptions, Error, Model, Precision, Result, limits, message};

/// A guess this many nats behind the best does not recover.
const HOPELESS: f32 = 12.0;

/// How many guesses go on from each place.
#[derive(Clone, Copy)]
struct Width {
    near_blank: usize,
    elsewhere: usize,
}

const WIDTH: Width = Width { near_blank: 192, elsewhere: 8 };
/// A transformer's guesses cost far more, and are better.
const TRANSFORMER_WIDTH: Width = Width { near_blank: 16, elsewhere: 8 };

/// The options of [`Model::fill`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct FillOptions {
    /// How many of the best fillings to give [default: 1]
    #[cfg_attr(feature = "clap", arg(short, value_name = "COUNT", value_parser = limits::parse_count))]
    pub n: Option<usize>,
    /// The character that marks a blank [default: _]
    #[cfg_attr(feature = "clap", arg(long, value_name = "C"))]
    pub blank: Option<char>,
    /// Read the text under this label
    #[cfg_attr(feature = "clap", arg(long, value_name = "LABEL"))]
    pub label: Option<String>,
    /// Threads and precision.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

impl FillOptions {
    /// The character that marks a blank.
    pub fn blank(&self) -> char {
        self.blank.unwrap_or('_')
    }
}

#[derive(Clone)]
struct Guess {
    sequence: Sequence,
    place: Place,
    /// The characters put in the blanks so far.
    filling: String,
    tokens: usize,
    nats: f32,
}

struct Filler<'a> {
    model: &'a Model,
    decoder: Decoder,
    template: Template<'a>,
    width: Width,
    wanted: usize,
}

impl Filler<'_> {
    /// The best ways to add to a guess one of its `tokens`, as `(total nats, guess, token)`.
    fn extend(&mut self, guesses: &mut [Guess], tokens: &[&[Token]]) -> Vec<(f32, usize, Token)> {
        let most = WIDTH.near_blank.max(2 * self.wanted);
        let mut sequences: Vec<_> = guesses.iter_mut().map(|guess| &mut guess.sequence).collect();
        let mut predictions = self.decoder.step(&mut sequences);
        let (mut extensions, mut worst) = (Vec::new(), f32::INFINITY);
        for (index, guess) in guesses.iter().enumerate() {
            let prediction = predictions.take_next();
            let all = tokens[index].iter().map(|&token| (guess.nats + prediction.loss(token), index, token));
            extensions.extend(all.filter(|&(nats, ..)| nats < worst));
            if extensions.len() > most {
                worst = extensions.select_nth_unstable_by(most, |a, b| a.0.total_cmp(&b.0)).1.0;
                extensions.truncate(most);
            }
        }
        extensions
    }

    /// Keeps those of `guesses`, all at one place, that are worth a pass. `best_ahead` is the best guess further on.
    fn prune(&self, guesses: &mut Vec<Guess>, best_ahead: f32) {
        guesses.sort_by(|a, b| a.nats.total_cmp(&b.nats));
        let (mut best, mut fewest) = (guesses[0].nats, 2 * self.wanted);
        if is_transformer(self.model.card()) {
            // Subword tokens spell one text in many ways, of which the model expects only one.
            let mut seen = HashSet::new();
            guesses.retain(|guess| !guess.place.is_whole() || seen.insert(guess.filling.clone()));
            best = best.min(best_ahead);
            fewest = if self.wanted > 1 { fewest } else { 0 };
        }
        let is_near_blank = self.template.follows_blank(guesses[0].place);
        let most = if is_near_blank { self.width.near_blank } else { self.width.elsewhere };
        guesses.truncate(guesses.partition_point(|guess| guess.nats < best + HOPELESS).min(most).max(fewest));
    }

    /// Gives each of `guesses` every token that fits, and returns the best results.
    fn advance(&mut self, mut guesses: Vec<Guess>) -> Vec<Guess> {
        if self.model.card().architecture.objective() == Objective::Infill {
            let following = self.template.tokens_after_blank(guesses[0].place, FOLLOWING);
            guesses.iter_mut().for_each(|guess| guess.sequence.set_following(&following));
        }
        // Only guesses that have begun different characters differ in what fits.
        let same_place = || guesses.chunk_by(|a, b| a.place == b.place);
        let fitting: Vec<_> = same_place().map(|same| self.template.fitting(same[0].place)).collect();
        let tokens: Vec<&[Token]> =
            same_place().zip(&fitting).flat_map(|(same, tokens)| std::iter::repeat_n(&**tokens, same.len())).collect();
        let extensions = self.extend(&mut guesses, &tokens);
        let extended = |(nats, index, token): (f32, usize, Token)| {
            let mut guess = Guess { nats, tokens: guesses[index].tokens + 1, ..guesses[index].clone() };
            guess.place = self.template.place_after(guess.place, token, &mut guess.filling).expect("a token that fits");
            guess.sequence.push(token);
            guess
        };
        extensions.into_iter().map(extended).collect()
    }

    fn search(&mut self, sequence: Sequence) -> Vec<Guess> {
        let start = Guess { sequence, place: Place::default(), filling: String::new(), tokens: 0, nats: 0.0 };
        // Guesses compete with those that have covered as much.
        let mut beams = BTreeMap::from([(start.place.progress(), vec![start])]);
        while let Some((_, mut guesses)) = beams.pop_first() {
            if self.template.is_end(guesses[0].place) {
                return guesses;
            }
            let ahead = beams.values().flatten().filter(|guess| guess.place.is_whole());
            self.prune(&mut guesses, ahead.map(|guess| guess.nats).fold(f32::INFINITY, f32::min));
            if guesses.is_empty() {
                continue;
            }
            for guess in self.advance(guesses) {
                beams.entry(guess.place.progress()).or_default().push(guess);
            }
        }
        Vec::new()
    }
}

impl Model {
    /// The best ways to put one character in each blank of `text`. For a model of pairs, a tab in it ends the query.
    pub fn fill(&self, text: &str, options: &FillOptions) -> Result<Vec<Sample>> {
        limits::check(message!(n), options.n, 1..=limits::FILL_SAMPLES)?;
        limits::check("the length of the text", Some(text.chars().count()), 0..=limits::FILL_LENGTH)?;
        let (card, cpu, blank) = (self.card(), options.compute.pooled()?, options.blank());
        let mut encoder = Encoder::new(card);
        let label = card.label(options.label.as_deref())?;
        let (opening, body) = encoder.opening_of(&[], text, label)?;
        let slot = |character| if character == blank { Some(None) } else { encoder.known(character).map(Some) };
        let slots: Vec<_> = as_read(card, body).chars().filter_map(slot).collect();
        if !slots.contains(&None) {
            return Err(Error::Usage(message!(
                "the text has no blank; mark each missing character with {blank}, or name another mark with ",
                blank
            )));
        }

        let decoder = Decoder::new(self, &cpu, options.compute.precision == Precision::Auto);
        let (characters, template) = (slots.len(), Template::new(&card.tokenizer, slots, blank));
        let width = if is_transformer(card) { TRANSFORMER_WIDTH } else { WIDTH };
        let mut filler = Filler { model: self, decoder, template, width, wanted: options.n.unwrap_or(1) };
        let start = filler.decoder.start(label, &opening);
        let mut guesses = cpu.run(|| filler.search(start));
        let is_item = card.text.layout != Layout::Text;
        if is_item && !guesses.is_empty() {
            guesses.iter_mut().for_each(|guess| guess.sequence.set_following(&[]));
            let end = [card.tokenizer.end()];
            let tokens = vec![&end[..]; guesses.len()];
            let ends = filler.extend(&mut guesses, &tokens);
            let ended = |(nats, index, _): (_, usize, _)| Guess {
                nats,
                tokens: guesses[index].tokens + 1,
                ..guesses[index].clone()
            };
            guesses = ends.into_iter().map(ended).collect();
        }
        guesses.sort_by(|a, b| a.nats.total_cmp(&b.nats));
        let mut seen = HashSet::new();
        guesses.retain(|guess| seen.insert(guess.filling.clone()));

        let sample = |guess: Guess| {
            let mut filling = guess.filling.chars();
            let body_filled: String = body
                .chars()
                .map(|character| if character == blank { filling.next().unwrap_or(blank) } else { character })
                .collect();
            Sample {
                tokens: guess.tokens,
                loss: f64::from(guess.nats) / (characters + usize::from(is_item)) as f64,
                finish: Finish::End,
                temperature: 0.0,
                seed: 0,
                copied: self.copied(&body_filled),
                label: options.label.clone(),
                text: text[..text.len() - body.len()].to_owned() + &body_filled,
            }
        };
        Ok(guesses.into_iter().take(filler.wanted).map(sample).collect())
    }
}
