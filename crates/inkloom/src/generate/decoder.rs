//! Stepping any number of independent sequences through a model: the one source of its distributions.

use inkloom_kernels::{Cpu, Format, Isa, ViewMut};

use crate::batch::Label;
use crate::model::{Network, Sequence};
use crate::tokens::Token;
use crate::{ComputeOptions, Model, Result};

/// The tokens of a prompt that go through the network at once.
const PREFILL_CHUNK: usize = 128;
/// The most tokens that [`Decoder::follow`] predicts at once: few enough for their logits to stay in the cache.
const FOLLOWED: usize = 48;
/// A window model reads a whole window for each prediction, and one call reads about this many tokens.
const FOLLOWED_READS: usize = 512;

/// The model's distribution of one sequence's next token.
pub(crate) struct Prediction<'a> {
    /// Padded with negative infinity. A caller may strike tokens out.
    pub logits: &'a mut [f32],
    /// The log-sum-exp of the logits as the model gave them.
    pub log_total: f32,
}

impl Prediction<'_> {
    /// `-ln p`.
    pub fn loss(&self, token: Token) -> f32 {
        self.log_total - self.logits[token as usize]
    }
}

/// The predictions of one pass, in order.
pub(crate) struct Predictions<'a> {
    logits: ViewMut<'a>,
    taken: usize,
    isa: Isa,
}

impl Predictions<'_> {
    pub fn len(&self) -> usize {
        self.logits.rows() - self.taken
    }

    pub fn take_next(&mut self) -> Prediction<'_> {
        let logits = self.logits.values_mut(self.taken);
        self.taken += 1;
        Prediction { log_total: self.isa.log_sum_exp(logits), logits }
    }

    /// The next `count`, and the rest.
    pub fn split(self, count: usize) -> (Self, Self) {
        let (first, rest) = self.logits.split_rows(self.taken + count);
        (Self { logits: first, ..self }, Self { logits: rest, taken: 0, ..self })
    }
}

pub(crate) struct Decoder {
    model: Model,
    cpu: Cpu,
    format: Format,
    network: Network,
}

impl Decoder {
    /// With `narrow`, it uses 8-bit weights if the model bears them.
    pub fn new(model: &Model, cpu: &Cpu, narrow: bool) -> Self {
        let card = model.card();
        let format = match card.architecture.transformer() {
            Some(_) if narrow => Format::BlockInt8,
            None if narrow && card.log.int8 => Format::Int8,
            _ => card.architecture.weight_format(cpu),
        };
        let cpu = if format == Format::Int8 { cpu.in_f32() } else { cpu.clone() };
        Self { model: model.clone(), cpu, format, network: card.network().0 }
    }

    /// For one sequence at a time, with the weights as they are stored. Only a transformer gains from threads then.
    pub fn alone(model: &Model, compute: &ComputeOptions) -> Result<Self> {
        let is_shared = model.card().architecture.transformer().is_some();
        Ok(Self::new(model, &if is_shared { compute.pooled()? } else { compute.serial()? }, false))
    }

    pub fn isa(&self) -> Isa {
        self.cpu.isa()
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn use_threads_of(&mut self, cpu: &Cpu) {
        self.cpu = self.cpu.on_threads_of(cpu);
    }

    /// A sequence that has yet to read `prompt`.
    pub fn start(&mut self, label: Label, prompt: &[Token]) -> Sequence {
        self.network.start(label, prompt)
    }

    /// The tokens that take a few milliseconds to read, or one chunk of them.
    pub fn prefill_budget(&self) -> usize {
        ((1 << 28) / self.model.parameters()).clamp(PREFILL_CHUNK, 4 * PREFILL_CHUNK)
    }

    /// Reads a sequence's tokens but the last, as far as `budget` goes. Returns whether that was all of them.
    pub fn prefill(&mut self, sequence: &mut Sequence, budget: &mut usize) -> bool {
        loop {
            let count = self.network.make_room(sequence).min(PREFILL_CHUNK).min(sequence.backlog());
            if count == 0 || *budget == 0 {
                return count == 0;
            }
            let Self { model, cpu, format, network } = self;
            model
                .card()
                .architecture
                .run(cpu, |cpu| network.read(model.pass(cpu, *format), &mut [sequence], count, false));
            *budget = budget.saturating_sub(count);
        }
    }

    /// Predicts each sequence's next token. A sequence's result does not depend on the others.
    pub fn step(&mut self, sequences: &mut [&mut Sequence]) -> Predictions<'_> {
        for sequence in sequences.iter_mut() {
            self.prefill(sequence, &mut { usize::MAX });
        }
        self.predict(sequences, 1)
    }

    /// Predicts some of `tokens` from the first on, each after those before it. The sequence then holds those too.
    pub fn follow(&mut self, sequence: &mut Sequence, tokens: &[Token]) -> Predictions<'_> {
        self.prefill(sequence, &mut { usize::MAX });
        let architecture = self.model.card().architecture;
        let reads_each = if architecture.objective().rereads() { architecture.sizes().window } else { 1 };
        let most = (FOLLOWED_READS / reads_each).clamp(1, FOLLOWED).min(self.network.make_room(sequence));
        let tokens = &tokens[..most.min(tokens.len())];
        tokens.iter().for_each(|&token| sequence.push(token));
        self.predict(&mut [sequence], tokens.len())
    }

    fn predict(&mut self, sequences: &mut [&mut Sequence], count: usize) -> Predictions<'_> {
        let Self { model, cpu, format, network } = self;
        let logits = model.card().architecture.run(cpu, |cpu| {
            let pass = model.pass(cpu, *format);
            network.read(pass, sequences, count, true);
            network.logits(pass)
        });
        Predictions { logits, taken: 0, isa: cpu.isa() }
    }
}
