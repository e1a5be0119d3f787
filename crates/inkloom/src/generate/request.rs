//! A call for samples, checked and compiled once for all of them.

use std::fmt;

use rand::RngExt;

use super::options::{DEFAULT_TEMPERATURE, GenerateOptions};
use super::penalties::Penalties;
use super::prompt::Encoder;
use super::sampler::Sampling;
use crate::batch::{FOLLOWING, Label, NO_LABEL, Objective};
use crate::constrain::{Constraint, Demand};
use crate::random::{Purpose, stream};
use crate::tokens::Token;
use crate::{Error, Model, Result, message};

/// What the model reads before it writes.
pub(super) struct Prefix {
    pub tokens: Vec<Token>,
    /// For `gru-conv`, the text that it is told comes next.
    pub following: Vec<Token>,
    /// The characters that had to be left out.
    unknown: Vec<char>,
}

/// Which samples to draw, and how.
pub(super) struct Plan {
    /// At each temperature.
    pub count: usize,
    pub temperatures: Vec<f64>,
    pub sampling: Sampling,
    pub penalties: Option<Penalties>,
    pub seed: u64,
    label: Label,
    /// Those that are weighed against each other for one sample.
    pub particles: usize,
    /// Whether no two samples may be the same.
    pub distinct: bool,
}

/// A call for samples, ready for a [`Stream`](super::Stream) or a [`Scheduler`](super::Scheduler).
pub struct Request {
    pub(super) model: Model,
    pub(super) prefix: Prefix,
    pub(super) plan: Plan,
    pub(super) constraint: Constraint,
}

impl Request {
    /// Samples that begin with `prompt`.
    pub fn new(model: &Model, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        Self::with_query(model, "", prompt, options)
    }

    /// Answers to `query`.
    pub fn reply(model: &Model, query: &str, options: &GenerateOptions) -> Result<Self> {
        Self::reply_from(model, query, "", options)
    }

    /// Answers to `query` that begin with `prompt`.
    pub fn reply_from(model: &Model, query: &str, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        if !model.card().text.layout.has_queries() {
            let advice = message!("use `generate`, or train one with ", layout, " pairs or ", layout, " chat");
            let learnt = model.card().text.layout;
            return Err(Error::Usage(message!("this model learnt {learnt}, so it cannot reply; ", [advice])));
        }
        Self::with_query(model, query, prompt, options)
    }

    fn with_query(model: &Model, query: &str, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        options.check()?;
        let card = model.card();
        if options.after.is_some() && card.architecture.objective() != Objective::Infill {
            let advice = message!("try ", ends_with, " or `fill`");
            return Err(Error::Usage(message!(after, " needs a model trained with ", model, " gru-conv; ", [advice])));
        }
        let known = options.novel.then(|| model.required_fingerprints()).transpose()?;

        let mut encoder = Encoder::new(card);
        let mut tokens = encoder.opening(query)?;
        let (prompt_tokens, healed) = encoder.prompt(prompt)?;
        tokens.extend(prompt_tokens);
        let mut following = encoder.tokens(options.after.as_deref().unwrap_or(""))?;
        following.truncate(FOLLOWING);
        let mut constraint = Constraint::new(model.shared_card(), known, prompt, options)?;
        if !constraint.heal(&healed) {
            card.tokenizer.encode(&healed, &mut tokens);
        }

        let plan = Plan {
            count: options.n.unwrap_or(1),
            temperatures: match options.temperature.is_empty() {
                true => vec![DEFAULT_TEMPERATURE],
                false => options.temperature.clone(),
            },
            sampling: Sampling { temperature: 0.0, top_k: options.top_k, top_p: options.top_p, min_p: options.min_p },
            penalties: Penalties::new(options),
            seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            label: card.label(options.label.as_deref())?,
            particles: match constraint.demand() {
                Demand::Nothing => 1,
                Demand::Ban | Demand::Form => 32,
                // Text that must come at some place is rare by chance, so more particles try their luck.
                Demand::Text => 64,
            },
            distinct: options.novel,
        };
        let prefix = Prefix { tokens, following, unknown: encoder.unknown };
        Ok(Self { model: model.clone(), prefix, plan, constraint })
    }

    /// The seed that repeats these samples.
    pub fn seed(&self) -> u64 {
        self.plan.seed
    }

    /// The samples asked for, at all temperatures together.
    pub fn total(&self) -> usize {
        self.plan.count * self.plan.temperatures.len()
    }

    /// The temperature asked for the sample at `index`.
    pub fn temperature(&self, index: usize) -> Option<f64> {
        self.plan.temperatures.get(index / self.plan.count).copied()
    }

    /// The most characters that a sample can have after the prompt.
    pub fn length(&self) -> usize {
        self.constraint.length()
    }

    /// The tokens that the model reads before it writes.
    pub fn tokens_read(&self) -> usize {
        self.prefix.tokens.len()
    }

    /// The characters of the prompt that the model never saw, and so does not read.
    pub fn unknown(&self) -> &[char] {
        &self.prefix.unknown
    }

    /// Whether text is final as soon as it is written.
    pub(super) fn streams(&self) -> bool {
        !self.constraint.may_fail()
    }

    /// The label of each particle of a sample: the given one, or one drawn by its frequency, so that the search finds
    /// those that suit the constraints. At temperature 0, the commonest.
    pub(super) fn labels_for(&self, serial: u64, greedy: bool) -> Vec<Label> {
        let labels = &self.model.card().text.labels;
        if self.plan.label != NO_LABEL || labels.is_empty() {
            return vec![self.plan.label];
        }
        if greedy {
            return Vec::from_iter((1..).zip(labels).max_by_key(|(_, label)| label.items).map(|(id, _)| id));
        }
        let mut total = 0;
        let mut ends = Vec::with_capacity(labels.len());
        for label in labels {
            total += u128::from(label.items);
            ends.push(total);
        }
        let mut random = stream(self.plan.seed, Purpose::Label, serial);
        let draw = |_| {
            let ticket = random.random_range(0..total);
            ends.partition_point(|&end| end <= ticket) as Label + 1
        };
        (0..self.plan.particles).map(draw).collect()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Request");
        fields.field("prompt", &self.constraint.prompt()).field("total", &self.total()).finish_non_exhaustive()
    }
}
