//! Stepping any number of independent sequences through a model: the one source of its distributions.

use inkloom_kernels::{Cpu, Format, Isa, ViewMut};

use crate::Model;
use crate::batch::{Batch, Input, Label};
use crate::model::{ModelKind, Network};
use crate::tokens::{EMPTY, Token};

/// The tokens of a prompt that go through the network at once.
const PREFILL_CHUNK: usize = 128;
/// The most tokens that [`Decoder::follow`] predicts at once: few enough for their logits to stay in the cache.
const FOLLOWED: usize = 48;
/// A window model reads a whole window for each prediction, and one call reads about this many tokens.
const FOLLOWED_IN_WINDOWS: usize = 512;

/// One text being read or written. It owns its state, so it can join, leave or fork (by cloning) at any step.
#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    label: Label,
    /// Those that the model has yet to read.
    unread: std::collections::VecDeque<Token>,
    state: State,
}

/// What a network keeps of the tokens that it has read.
#[derive(Clone, Debug)]
enum State {
    /// Empty before the first step.
    Recurrent(Vec<f32>),
    Window {
        last: Vec<Token>,
        following: Vec<Token>,
    },
}

impl Sequence {
    pub fn label(&self) -> Label {
        self.label
    }

    pub fn push(&mut self, token: Token) {
        self.unread.push_back(token);
    }

    /// Tells `gru-conv` what comes after the next token.
    pub fn set_following(&mut self, tokens: &[Token]) {
        if let State::Window { following, .. } = &mut self.state {
            tokens.clone_into(following);
        }
    }
}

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
    spare: &'a mut Vec<f32>,
}

impl Predictions<'_> {
    pub fn len(&self) -> usize {
        self.logits.rows() - self.taken
    }

    pub fn take_next(&mut self) -> Prediction<'_> {
        let logits = self.logits.values_mut(self.taken);
        self.taken += 1;
        logits.clone_into(self.spare);
        let normalizer = self.isa.exponentiate(self.spare, 1.0);
        Prediction { logits, log_total: normalizer.loss(0.0) }
    }
}

pub(crate) struct Decoder {
    model: Model,
    cpu: Cpu,
    format: Format,
    network: Network,
    batch: Batch,
    spare: Vec<f32>,
}

impl Decoder {
    /// With `narrow`, it uses int8 weights if the model was measured to bear them.
    pub fn new(model: &Model, cpu: &Cpu, narrow: bool) -> Self {
        let format = if narrow && model.card().int8 { Format::Int8 } else { cpu.format() };
        let cpu = if format == Format::Int8 { cpu.in_f32() } else { cpu.clone() };
        Self {
            model: model.clone(),
            cpu,
            format,
            network: model.card().network().0,
            batch: Batch::default(),
            spare: Vec::new(),
        }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn use_threads_of(&mut self, cpu: &Cpu) {
        self.cpu = self.cpu.on_threads_of(cpu);
    }

    /// A sequence that has yet to read `prompt`.
    pub fn start(&self, label: Label, prompt: &[Token]) -> Sequence {
        let architecture = self.model.card().architecture;
        if architecture.kind.is_windowed() {
            let last = prompt[prompt.len().saturating_sub(architecture.window)..].to_vec();
            return Sequence {
                label,
                unread: Default::default(),
                state: State::Window { last, following: Vec::new() },
            };
        }
        Sequence { label, unread: [&[EMPTY], prompt].concat().into(), state: State::Recurrent(Vec::new()) }
    }

    /// The tokens that take a few milliseconds to read.
    pub fn prefill_budget(&self) -> usize {
        ((1 << 28) / self.model.parameters()).clamp(PREFILL_CHUNK, 4 * PREFILL_CHUNK)
    }

    /// Reads a sequence's tokens but the last, as far as `budget` goes. Returns whether that was all of them.
    pub fn prefill(&mut self, sequence: &mut Sequence, budget: &mut usize) -> bool {
        while matches!(sequence.state, State::Recurrent(_)) && sequence.unread.len() > 1 {
            if *budget == 0 {
                return false;
            }
            let steps = PREFILL_CHUNK.min(sequence.unread.len() - 1);
            self.read(&mut [sequence], steps);
            *budget = budget.saturating_sub(steps);
        }
        true
    }

    /// Predicts each sequence's next token. A sequence's result does not depend on the others.
    pub fn step(&mut self, sequences: &mut [&mut Sequence]) -> Predictions<'_> {
        let architecture = self.model.card().architecture;
        if architecture.kind.is_windowed() {
            self.batch.reset_windows(sequences.len(), architecture.window);
            for (index, sequence) in sequences.iter_mut().enumerate() {
                let State::Window { last, following } = &mut sequence.state else { unreachable!() };
                for token in sequence.unread.drain(..) {
                    last.push(token);
                    if last.len() > architecture.window {
                        let left = last.remove(0);
                        // The classic procedure: the token that leaves the window takes a place in the following text.
                        if !following.is_empty() {
                            following.remove(0);
                            following.push(left);
                        }
                    }
                }
                self.batch.set_window(index, last, sequence.label);
                if architecture.kind == ModelKind::GruConv {
                    self.batch.set_following(index, following);
                }
            }
            self.network.forward(self.model.pass(&self.cpu, self.format), &self.batch);
        } else {
            sequences.iter_mut().for_each(|sequence| _ = self.prefill(sequence, &mut { usize::MAX }));
            self.read(sequences, 1);
        }
        self.predictions()
    }

    /// Predicts some of `tokens` from the first on, each after those before it. The sequence then holds those too.
    pub fn follow(&mut self, sequence: &mut Sequence, tokens: &[Token]) -> Predictions<'_> {
        let architecture = self.model.card().architecture;
        if architecture.kind.is_windowed() {
            let before = |&token: &Token| {
                let before = sequence.clone();
                sequence.push(token);
                before
            };
            let count = (FOLLOWED_IN_WINDOWS / architecture.window).clamp(1, FOLLOWED);
            let mut sequences: Vec<Sequence> = tokens.iter().take(count).map(before).collect();
            return self.step(&mut sequences.iter_mut().collect::<Vec<_>>());
        }
        self.prefill(sequence, &mut { usize::MAX });
        let tokens = &tokens[..tokens.len().min(FOLLOWED)];
        sequence.unread.extend(tokens);
        self.read(&mut [sequence], tokens.len());
        self.predictions()
    }

    fn predictions(&mut self) -> Predictions<'_> {
        let logits = self.network.logits(self.model.pass(&self.cpu, self.format));
        Predictions { logits, taken: 0, isa: self.cpu.isa(), spare: &mut self.spare }
    }

    /// Takes `steps` tokens of each sequence into its state.
    fn read(&mut self, sequences: &mut [&mut Sequence], steps: usize) {
        let count = sequences.len();
        let width = self.network.carried().map(|layer| layer.state_width()).sum();
        self.batch.reset(count, steps);
        for (index, sequence) in sequences.iter_mut().enumerate() {
            let State::Recurrent(state) = &mut sequence.state else { unreachable!() };
            self.batch.fresh[index] = state.is_empty();
            state.resize(width, 0.0);
            for (step, token) in sequence.unread.drain(..steps).enumerate() {
                self.batch.inputs[step * count + index] = Input { token, label: sequence.label };
            }
        }
        self.exchange_states(sequences, |own, network| network.copy_from_slice(own));
        self.network.forward(self.model.pass(&self.cpu, self.format), &self.batch);
        self.exchange_states(sequences, |own, network| own.copy_from_slice(network));
    }

    fn exchange_states(&mut self, sequences: &mut [&mut Sequence], copy: impl Fn(&mut [f32], &mut [f32])) {
        let mut offset = 0;
        for layer in self.network.carried() {
            let mut states = layer.resize_state(sequences.len());
            let width = states.width();
            for (index, sequence) in sequences.iter_mut().enumerate() {
                let State::Recurrent(state) = &mut sequence.state else { unreachable!() };
                copy(&mut state[offset..offset + width], states.values_mut(index));
            }
            offset += width;
        }
    }
}
