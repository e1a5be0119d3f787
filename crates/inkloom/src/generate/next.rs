//! The distribution of the next token.

use serde::{Deserialize, Serialize};

use super::decoder::{Decoder, Row};
use super::options::{check_temperatures, one_or_many};
use super::prompt::Reader;
use super::sampling::{Sampling, forbid_reserved, require_start};
use crate::tokens::END;
use crate::{ComputeOptions, Model, Result, limits, message};

const TEMPERATURES: [f64; 4] = [0.1, 0.4, 0.8, 1.5];
const TOP: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct NextOptions {
    /// The temperatures to compare [default: 0.1,0.4,0.8,1.5]
    #[arg(long, value_name = "T[,T...]", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_many")]
    pub temperature: Vec<f64>,
    /// How many tokens to show [default: 10]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Read the prompt under this label
    #[arg(long, value_name = "LABEL")]
    pub label: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NextToken {
    /// `None` for the end.
    pub token: Option<String>,
    pub probability: f64,
}

impl NextToken {
    /// The token with its spaces and control characters made visible.
    pub fn label(&self) -> String {
        let visible = |character: char| match character {
            ' ' => "␣".to_owned(),
            '"' | '\'' | '\\' => character.to_string(),
            _ => character.escape_debug().to_string(),
        };
        self.token.as_ref().map_or("(end)".to_owned(), |token| token.chars().map(visible).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Distribution {
    pub temperature: f64,
    /// Likeliest first: the same tokens at every temperature.
    pub next: Vec<NextToken>,
}

impl Model {
    /// The likeliest tokens after `prompt`. For a model of pairs, a tab in it ends the query. After half a
    /// word, they are the words that complete it.
    pub fn next(&self, prompt: &str, options: &NextOptions) -> Result<Vec<Distribution>> {
        check_temperatures(&options.temperature)?;
        limits::check(message!(top), options.top, 1..=u32::MAX as usize)?;
        let (card, cpu) = (self.card(), options.compute.serial()?);
        let mut reader = Reader::new(card);
        let (mut tokens, prompt) = reader.opening_of(prompt)?;
        // Half a word, or the space before one, would be read as the start of a rare word that is being spelled out.
        let (before, mut fragment) = reader.prompt(prompt)?;
        if fragment != " " && card.vocabulary.spellings().contains(&fragment) {
            fragment.clear();
        }
        tokens.extend(if fragment.is_empty() { reader.tokens(prompt)? } else { before });
        let mut row = Row::new(self, card.label(options.label.as_deref())?, &tokens);
        let mut logits = Decoder::new(self, &cpu, false).step(&mut [&mut row]).view().values(0).to_vec();
        forbid_reserved(&mut logits);
        require_start(&mut logits, &card.vocabulary, &fragment);

        let mut likeliest: Vec<usize> = (0..logits.len()).filter(|&token| logits[token].is_finite()).collect();
        likeliest.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        likeliest.truncate(options.top.unwrap_or(TOP));
        let at = |&temperature: &f64| {
            let mut weights = logits.clone();
            let sum = Sampling { temperature, ..Sampling::default() }.weigh(cpu.isa(), &mut weights, &mut Vec::new());
            let entry = |&token: &usize| NextToken {
                token: (token != usize::from(END)).then(|| card.vocabulary.spellings()[token].clone()),
                probability: (weights[token] / sum).into(),
            };
            Distribution { temperature, next: likeliest.iter().map(entry).collect() }
        };
        Ok(if options.temperature.is_empty() { &TEMPERATURES[..] } else { &options.temperature }
            .iter()
            .map(at)
            .collect())
    }
}
