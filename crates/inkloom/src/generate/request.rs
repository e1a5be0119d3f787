//! A call for samples, checked and compiled once for all of them.

use std::fmt;

use rand::RngExt;

use super::options::GenerateOptions;
use super::plan::{Plan, with_defaults};
use super::population::LINEAGE_TOKENS;
use super::prompt::{Encoder, Opening};
use crate::batch::{FOLLOWING, Label, NO_LABEL, Objective};
use crate::constrain::Constraint;
use crate::random::{Purpose, stream};
use crate::tokens::{Role, Token, Turn};
use crate::{Error, Model, Result, message};

/// What the model reads before it writes.
pub(super) struct Prefix {
    opening: Opening,
    prompt: Vec<Token>,
    /// The opening and the prompt, under the label that was asked for.
    pub tokens: Vec<Token>,
    /// For `gru-conv`, the text that it is told comes next.
    pub following: Vec<Token>,
    /// The characters that had to be left out.
    unknown: Vec<char>,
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
        let conversation = model.card().text.layout.has_queries().then_some(Turn::user(""));
        Self::after(model, conversation.as_slice(), prompt, options)
    }

    /// Answers to `query`.
    pub fn reply(model: &Model, query: &str, options: &GenerateOptions) -> Result<Self> {
        Self::reply_from(model, query, "", options)
    }

    /// Answers to `query` that begin with `prompt`.
    pub fn reply_from(model: &Model, query: &str, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        Self::converse(model, &[Turn::user(query)], prompt, options)
    }

    /// Next turns of `conversation` that begin with `prompt`. A model with no pretrained base reads only the last query.
    pub fn converse(model: &Model, conversation: &[Turn], prompt: &str, options: &GenerateOptions) -> Result<Self> {
        if !model.can_reply() {
            let advice = message!("use `generate`, or train one with ", layout, " pairs or ", layout, " chat");
            let learnt = model.card().text.layout;
            return Err(Error::Usage(message!("this model learnt {learnt}, so it cannot reply; ", [advice])));
        }
        if !conversation.iter().any(|turn| turn.role == Role::User) {
            return Err(Error::Usage("a conversation needs a turn of the user's to answer".into()));
        }
        Self::after(model, conversation, prompt, options)
    }

    fn after(model: &Model, conversation: &[Turn], prompt: &str, options: &GenerateOptions) -> Result<Self> {
        options.check()?;
        let card = model.card();
        let options = &with_defaults(card, options);
        if options.after.is_some() && card.architecture.objective() != Objective::Infill {
            let advice = message!("try ", ends_with, " or `fill`");
            return Err(Error::Usage(message!(after, " needs a model trained with ", model, " gru-conv; ", [advice])));
        }
        let known = options.novel.then(|| model.required_fingerprints()).transpose()?;

        let mut encoder = Encoder::new(card);
        let opening = encoder.opening(conversation)?;
        let (mut prompt_tokens, healed) = encoder.prompt(prompt)?;
        let mut following = encoder.tokens(options.after.as_deref().unwrap_or(""))?;
        following.truncate(FOLLOWING);
        let mut constraint = Constraint::new(model.shared_card(), known, prompt, options, !conversation.is_empty())?;
        if !constraint.heal(&healed) {
            card.tokenizer.encode(&healed, &mut prompt_tokens);
        }

        let plan = Plan::new(card, options, &constraint)?;
        let tokens = [opening.tokens(card, plan.label), prompt_tokens.clone()].concat();
        let prefix = Prefix { opening, prompt: prompt_tokens, tokens, following, unknown: encoder.unknown };
        Ok(Self { model: model.clone(), prefix, plan, constraint })
    }

    /// Also gives [`Event::Tokens`](super::Event::Tokens): each token that is written with its probability, and the
    /// `top` likeliest at its place.
    pub fn with_logprobs(mut self, top: usize) -> Self {
        self.plan.logprobs = Some(top);
        self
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

    /// The most tokens that a sample can have after the prompt.
    pub fn most_tokens(&self) -> usize {
        self.constraint.most_tokens()
    }

    /// The most that the KV caches of all its samples come to, if each is as long as it may be and found at once.
    pub fn cache_bytes(&self) -> usize {
        let written = self.most_tokens();
        let branches = (self.plan.particles - 1) * self.model.cache_bytes(written.min(LINEAGE_TOKENS));
        let each = self.model.cache_bytes(written) + branches;
        each.saturating_mul(self.total()).saturating_add(self.model.cache_bytes(self.tokens_read()))
    }

    /// How many tokens the rules allow a sample to begin with. `None` if there are no rules.
    pub fn first_choices(&self) -> Option<usize> {
        self.constraint.first_choices()
    }

    /// Whether its samples answer a query.
    pub fn is_reply(&self) -> bool {
        self.prefix.opening.is_conversation()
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

    /// What a particle with `label` reads before it writes.
    pub(super) fn tokens_for(&self, label: Label) -> Vec<Token> {
        if label == self.plan.label {
            return self.prefix.tokens.clone();
        }
        [self.prefix.opening.tokens(self.model.card(), label), self.prefix.prompt.clone()].concat()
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
