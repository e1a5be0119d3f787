//! Filling blanks by beam search: each filling is judged by the text before it, and by how well the rest follows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::decoder::Decoder;
use super::prompt::Encoder;
use super::sample::Sample;
use crate::batch::{FOLLOWING, Objective};
use crate::constrain::Finish;
use crate::corpus::{Layout, normalize};
use crate::model::Sequence;
use crate::tokens::Token;
use crate::{ComputeOptions, Error, Model, Precision, Result, limits, message};

const BEAM: usize = 192;
/// A guess this many nats behind the best does not recover.
const HOPELESS: f32 = 12.0;
/// This far after a blank, the text says little more about it, and the beam narrows.
const REACH: usize = 12;
const NARROW_BEAM: usize = 8;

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
    /// The characters put in the blanks so far.
    filling: String,
    tokens: usize,
    nats: f32,
}

struct Filler<'a> {
    model: &'a Model,
    decoder: Decoder,
    /// The text's known characters, with `None` for a blank.
    template: Vec<Option<char>>,
    wanted: usize,
}

impl Filler<'_> {
    /// The tokens that fit at `position`, with their lengths.
    fn fitting(&self, position: usize) -> Vec<(Token, usize)> {
        let fits = |(token, bytes): (Token, &[u8])| {
            let spelling = str::from_utf8(bytes).ok().filter(|spelling| !spelling.is_empty())?;
            let mut slots = self.template[position..].iter();
            let matches = |character| slots.next().is_some_and(|slot| slot.is_none_or(|known| known == character));
            spelling.chars().all(matches).then(|| (token, spelling.chars().count()))
        };
        self.model.card().tokenizer.pieces().filter_map(fits).collect()
    }

    /// The best ways to add one of `tokens` to a guess, as `(total nats, guess, token index)`.
    fn extend(&mut self, guesses: &mut [Guess], tokens: &[(Token, usize)]) -> Vec<(f32, usize, usize)> {
        let most = BEAM.max(2 * self.wanted);
        let mut sequences: Vec<_> = guesses.iter_mut().map(|guess| &mut guess.sequence).collect();
        let mut predictions = self.decoder.step(&mut sequences);
        let (mut extensions, mut worst) = (Vec::new(), f32::INFINITY);
        for (index, guess) in guesses.iter().enumerate() {
            let prediction = predictions.take_next();
            let all = (0..).zip(tokens).map(|(which, &(token, _))| (guess.nats + prediction.loss(token), index, which));
            extensions.extend(all.filter(|&(nats, ..)| nats < worst));
            if extensions.len() > most {
                worst = extensions.select_nth_unstable_by(most, |a, b| a.0.total_cmp(&b.0)).1.0;
                extensions.truncate(most);
            }
        }
        extensions
    }

    fn search(&mut self, start: Sequence) -> Vec<Guess> {
        let tokenizer = &self.model.card().tokenizer;
        // Guesses compete with those that have covered as many characters.
        let mut beams =
            BTreeMap::from([(0, vec![Guess { sequence: start, filling: String::new(), tokens: 0, nats: 0.0 }])]);
        while let Some((position, mut guesses)) = beams.pop_first() {
            if position == self.template.len() {
                return guesses;
            }
            let near_blank = self.template[position.saturating_sub(REACH)..position].contains(&None);
            guesses.sort_by(|a, b| a.nats.total_cmp(&b.nats));
            let hopeful = guesses.partition_point(|guess| guess.nats < guesses[0].nats + HOPELESS);
            guesses.truncate(hopeful.min(if near_blank { BEAM } else { NARROW_BEAM }).max(2 * self.wanted));

            let mut following = Vec::new();
            if self.model.card().architecture.objective() == Objective::Infill && self.template[position].is_none() {
                let known: String =
                    self.template[position + 1..].iter().take(FOLLOWING).map_while(|&slot| slot).collect();
                tokenizer.encode(&known, &mut following);
            }
            guesses.iter_mut().for_each(|guess| guess.sequence.set_following(&following));

            let tokens = self.fitting(position);
            for (nats, index, which) in self.extend(&mut guesses, &tokens) {
                let ((token, len), mut guess) = (tokens[which], guesses[index].clone());
                let spelling = tokenizer.spelling(token);
                let slots = spelling.chars().zip(&self.template[position..]);
                guess.filling.extend(slots.filter(|(_, slot)| slot.is_none()).map(|(character, _)| character));
                guess.sequence.push(token);
                (guess.nats, guess.tokens) = (nats, guess.tokens + 1);
                beams.entry(position + len).or_default().push(guess);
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
        let (opening, body) = encoder.opening_of(text)?;
        let slot = |character| if character == blank { Some(None) } else { encoder.known(character).map(Some) };
        let template: Vec<_> = normalize(body).chars().filter_map(slot).collect();
        if !template.contains(&None) {
            return Err(Error::Usage(message!(
                "the text has no blank; mark each missing character with {blank}, or name another mark with ",
                blank
            )));
        }

        let decoder = Decoder::new(self, &cpu, options.compute.precision == Precision::Auto);
        let mut filler = Filler { model: self, decoder, template, wanted: options.n.unwrap_or(1) };
        let start = filler.decoder.start(card.label(options.label.as_deref())?, &opening);
        let mut guesses = cpu.run(|| filler.search(start));
        let is_item = card.text.layout != Layout::Text;
        if is_item && !guesses.is_empty() {
            guesses.iter_mut().for_each(|guess| guess.sequence.set_following(&[]));
            let ends = filler.extend(&mut guesses, &[(card.tokenizer.end(), 1)]);
            let ended = |(nats, index, _): (_, usize, _)| Guess {
                nats,
                tokens: guesses[index].tokens + 1,
                ..guesses[index].clone()
            };
            guesses = ends.into_iter().map(ended).collect();
        }
        guesses.sort_by(|a, b| a.nats.total_cmp(&b.nats));
        let mut seen = std::collections::HashSet::new();
        guesses.retain(|guess| seen.insert(guess.filling.clone()));

        let sample = |guess: Guess| {
            let mut filling = guess.filling.chars();
            let body_filled: String = body
                .chars()
                .map(|character| if character == blank { filling.next().unwrap_or(blank) } else { character })
                .collect();
            Sample {
                tokens: guess.tokens,
                loss: f64::from(guess.nats) / (filler.template.len() + usize::from(is_item)) as f64,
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
