//! What a user can ask of generation.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use crate::constrain::WordFilter;
use crate::limits::{self, check, parse_count};
use crate::{ComputeOptions, Error, Message, Result, message};

/// Above it a small model misspells, and well below it repeats itself.
pub const DEFAULT_TEMPERATURE: f64 = 0.7;

/// The options of [`Model::generate`](crate::Model::generate) and its kin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct GenerateOptions {
    /// Samples to write, at each temperature [default: 1]
    #[cfg_attr(feature = "clap", arg(short, value_name = "COUNT", value_parser = parse_count, help_heading = "Amount"))]
    pub n: Option<usize>,
    /// Characters after the prompt: exact for prose; a cap for items, and with --stop, --ends-with, --pattern or --paragraph
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse_count, help_heading = "Amount"))]
    pub length: Option<usize>,
    /// The most tokens after the prompt; for a model of characters, the same as --length
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse_count, help_heading = "Amount"))]
    pub max_tokens: Option<usize>,
    /// Prose from the start of a paragraph to its end
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Amount"))]
    pub paragraph: bool,

    /// 0 takes the likeliest token, 1 is the model's own odds; a list compares them [default: 0.7]
    #[cfg_attr(feature = "clap", arg(long, value_name = "T[,T...]", value_delimiter = ',', help_heading = "Sampling"))]
    #[serde(deserialize_with = "one_or_many")]
    pub temperature: Vec<f64>,
    /// Draw from the K likeliest tokens only
    #[cfg_attr(feature = "clap", arg(long, value_name = "K", help_heading = "Sampling"))]
    pub top_k: Option<usize>,
    /// Draw from the likeliest tokens that together have this probability
    #[cfg_attr(feature = "clap", arg(long, value_name = "P", help_heading = "Sampling"))]
    pub top_p: Option<f64>,
    /// Draw from the tokens at least this share as likely as the best
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", help_heading = "Sampling"))]
    pub min_p: Option<f64>,
    /// Never repeat a run of N characters within a sample
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Sampling"))]
    pub no_repeat: Option<usize>,
    /// Divide the logit of a token that the sample has by this; 1 is none
    #[cfg_attr(feature = "clap", arg(long, value_name = "FACTOR", help_heading = "Sampling"))]
    pub repetition_penalty: Option<f64>,
    /// Lower a token's logit by this for each time that it was written
    #[cfg_attr(feature = "clap", arg(long, value_name = "AMOUNT", help_heading = "Sampling"))]
    pub frequency_penalty: Option<f64>,
    /// Lower a token's logit by this once it has been written
    #[cfg_attr(feature = "clap", arg(long, value_name = "AMOUNT", help_heading = "Sampling"))]
    pub presence_penalty: Option<f64>,
    /// Repeats an earlier output [default: a new one, reported]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Sampling"))]
    pub seed: Option<u64>,

    /// Write as the items with this label were [default: one drawn by its frequency]
    #[cfg_attr(feature = "clap", arg(long, value_name = "LABEL", help_heading = "Constraints"))]
    pub label: Option<String>,
    /// A regular expression that all of the sample matches
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "REGEX", allow_hyphen_values = true, help_heading = "Constraints")
    )]
    pub pattern: Option<String>,
    /// Text that the sample holds; can be repeated
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Constraints")
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub contains: Vec<String>,
    /// Text that the sample ends with
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Constraints")
    )]
    pub ends_with: Option<String>,
    /// Text that the sample does not hold; can be repeated
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Constraints")
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub exclude: Vec<String>,
    /// A list of whole items never to write
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE", help_heading = "Constraints"))]
    pub exclude_file: Option<PathBuf>,
    /// The fewest characters in the sample
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse_count, help_heading = "Constraints"))]
    pub min_length: Option<usize>,
    /// End before this text, which is not printed; can be repeated
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Constraints")
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub stop: Vec<String>,
    /// The characters that the lines begin with
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT", help_heading = "Constraints"))]
    pub acrostic: Option<String>,
    /// The even lines rhyme, in Mandarin
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Constraints"))]
    pub rhyme: bool,
    /// Copy nothing from the training text, and write no item twice
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Constraints"))]
    pub novel: bool,
    /// Words never to write [default: slurs with a pretrained base, otherwise none]
    #[cfg_attr(feature = "clap", arg(long, value_name = "WORDS", help_heading = "Constraints"))]
    pub filter: Option<WordFilter>,
    /// Candidates searched for each constrained sample [default: 8 for a transformer, otherwise 32 or 64]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Constraints"))]
    pub particles: Option<usize>,

    /// For gru-conv: the text that it is told comes next
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT", help_heading = "Constraints"))]
    pub after: Option<String>,

    /// Threads and precision.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => Ok(Vec::new()),
        many @ serde_json::Value::Array(_) => serde_json::from_value(many),
        one => serde_json::from_value(one).map(|one| vec![one]),
    }
    .map_err(serde::de::Error::custom)
}

pub(super) fn check_temperatures(temperatures: &[f64]) -> Result<()> {
    check("the number of temperatures", Some(temperatures.len()), 0..=limits::TEMPERATURES)?;
    match temperatures.iter().find(|temperature| !(0.0..f64::INFINITY).contains(*temperature)) {
        Some(wrong) => Err(Error::Usage(message!(temperature, " must be a number from 0 up, but it is {wrong}"))),
        None => Ok(()),
    }
}

impl GenerateOptions {
    /// Whether a request compiles its constraints, which at the limits takes a second and 120 MB.
    pub fn needs_automaton(&self) -> bool {
        let texts = [&self.pattern, &self.ends_with, &self.acrostic].into_iter().flatten();
        let has_texts = texts.chain(&self.contains).chain(&self.exclude).next().is_some();
        self.paragraph || self.rhyme || self.min_length.is_some() || has_texts
    }

    /// The samples asked for, at all temperatures together.
    pub fn total(&self) -> usize {
        self.n.unwrap_or(1).saturating_mul(self.temperature.len().max(1))
    }

    /// Whether the rules say where prose ends.
    pub(crate) fn ends_by_rule(&self) -> bool {
        self.pattern.is_some() || self.ends_with.is_some()
    }

    pub(crate) fn is_verse(&self) -> bool {
        self.rhyme || self.acrostic.is_some()
    }

    /// Refuses senseless values, without a model.
    pub fn check(&self) -> Result<()> {
        check(message!(n), self.n, 1..=limits::SAMPLES)?;
        for (option, amount) in [(message!(length), self.length), (message!(max_tokens), self.max_tokens)] {
            check(option.clone(), amount, 1..=limits::LENGTH)?;
            let constrained = amount.filter(|_| self.needs_automaton());
            check(message!("with constraints, ", [option]), constrained, 1..=limits::SHAPED_LENGTH)?;
        }
        check(message!(particles), self.particles, 1..=limits::PARTICLES)?;
        check(message!(min_length), self.min_length, 0..=limits::SHAPED_LENGTH)?;
        check(message!(top_k), self.top_k, 1..=u32::MAX as usize)?;
        check(message!(top_p), self.top_p, 0.0..=1.0)?;
        check(message!(min_p), self.min_p, 0.0..=1.0)?;
        check(message!(no_repeat), self.no_repeat, 1..=limits::WINDOW)?;
        check(message!(repetition_penalty), self.repetition_penalty, 0.01..=100.0)?;
        check(message!(frequency_penalty), self.frequency_penalty, -100.0..=100.0)?;
        check(message!(presence_penalty), self.presence_penalty, -100.0..=100.0)?;
        check_temperatures(&self.temperature)?;
        self.compute.serial()?;
        let texts = [("contains", &*self.contains), ("exclude", &self.exclude), ("stop", &self.stop)];
        let initials = self.acrostic.as_ref().map(|text| text.trim().to_owned());
        let single = [("ends_with", self.ends_with.as_slice()), ("acrostic", initials.as_slice())];
        match texts.into_iter().chain(single).find(|(_, texts)| texts.iter().any(String::is_empty)) {
            Some((option, _)) => Err(Error::Usage(message!([Message::option(option)], " needs some text"))),
            None => Ok(()),
        }
    }
}
