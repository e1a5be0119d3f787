//! Stepping any number of independent rows through a model.

use inkloom_kernels::{Cpu, Format, ViewMut};

use crate::Model;
use crate::batch::{Batch, Input, Label};
use crate::model::{ModelKind, Network};
use crate::tokens::{EMPTY, Token};

/// The steps of a long prompt that go through the network at once.
const PROMPT_STEPS: usize = 128;

/// One text being read or written. It owns its state, so it can join, leave or fork (by cloning) at any step.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    label: Label,
    /// A stream model's recurrent state; empty before its first step.
    state: Vec<f32>,
    /// For a stream model, the tokens that it has yet to read. For a window model, the last tokens.
    tokens: Vec<Token>,
    /// The text that `gru-conv` is told comes next.
    pub following: Vec<Token>,
}

impl Row {
    pub fn new(model: &Model, label: Label, prompt: &[Token]) -> Self {
        let architecture = model.card().architecture;
        let tokens = match architecture.kind.is_windowed() {
            true => prompt[prompt.len().saturating_sub(architecture.window)..].to_vec(),
            false => [&[EMPTY], prompt].concat(),
        };
        Self { label, state: Vec::new(), tokens, following: Vec::new() }
    }

    pub fn push(&mut self, model: &Model, token: Token) {
        let architecture = model.card().architecture;
        self.tokens.push(token);
        if architecture.kind.is_windowed() && self.tokens.len() > architecture.window {
            let left = self.tokens.remove(0);
            // The classic procedure: the token that leaves the window takes a place in the following text.
            if !self.following.is_empty() {
                self.following.remove(0);
                self.following.push(left);
            }
        }
    }
}

pub(crate) struct Decoder {
    model: Model,
    cpu: Cpu,
    format: Format,
    network: Network,
    batch: Batch,
}

impl Decoder {
    /// With `narrow`, it uses int8 weights if the model was measured to bear them.
    pub fn new(model: &Model, cpu: &Cpu, narrow: bool) -> Self {
        let format = if narrow && model.card().int8 { Format::Int8 } else { cpu.format() };
        let cpu = if format == Format::Int8 { cpu.in_f32() } else { cpu.clone() };
        Self { model: model.clone(), cpu, format, network: model.card().network().0, batch: Batch::default() }
    }

    pub fn use_threads_of(&mut self, cpu: &Cpu) {
        self.cpu = self.cpu.on_threads_of(cpu);
    }

    /// Reads all but the last of a row's tokens, so that its clones need not.
    pub fn catch_up(&mut self, row: &mut Row) {
        while !self.model.card().architecture.kind.is_windowed() && row.tokens.len() > 1 {
            let steps = PROMPT_STEPS.min(row.tokens.len() - 1);
            self.read(&mut [row], steps);
        }
    }

    /// The logits of each row's next token. A row's result does not depend on the others.
    pub fn step(&mut self, rows: &mut [&mut Row]) -> ViewMut<'_> {
        let architecture = self.model.card().architecture;
        if architecture.kind.is_windowed() {
            self.batch.reset_windows(rows.len(), architecture.window);
            for (index, row) in rows.iter().enumerate() {
                self.batch.set_window(index, &row.tokens, row.label);
                if architecture.kind == ModelKind::GruConv {
                    self.batch.set_following(index, &row.following);
                }
            }
            self.network.forward(self.model.pass(&self.cpu, self.format), &self.batch);
        } else {
            rows.iter_mut().for_each(|row| self.catch_up(row));
            self.read(rows, 1);
        }
        self.network.logits(self.model.pass(&self.cpu, self.format))
    }

    /// The logits before each of `tokens`, which the row then holds too.
    pub fn follow(&mut self, row: &mut Row, tokens: &[Token]) -> ViewMut<'_> {
        if self.model.card().architecture.kind.is_windowed() {
            let before = |&token: &Token| {
                let before = row.clone();
                row.push(&self.model, token);
                before
            };
            let mut rows: Vec<Row> = tokens.iter().map(before).collect();
            return self.step(&mut rows.iter_mut().collect::<Vec<_>>());
        }
        self.catch_up(row);
        row.tokens.extend(tokens);
        self.read(&mut [row], tokens.len());
        self.network.logits(self.model.pass(&self.cpu, self.format))
    }

    /// Takes `steps` tokens of each row into its state.
    fn read(&mut self, rows: &mut [&mut Row], steps: usize) {
        let count = rows.len();
        let width = self.network.carried().map(|layer| layer.state_width()).sum();
        self.batch.reset(count, steps);
        for (index, row) in rows.iter_mut().enumerate() {
            self.batch.fresh[index] = row.state.is_empty();
            row.state.resize(width, 0.0);
            for (step, token) in row.tokens.drain(..steps).enumerate() {
                self.batch.inputs[step * count + index] = Input { token, label: row.label };
            }
        }
        self.exchange_states(rows, |own, network| network.copy_from_slice(own));
        self.network.forward(self.model.pass(&self.cpu, self.format), &self.batch);
        self.exchange_states(rows, |own, network| own.copy_from_slice(network));
    }

    fn exchange_states(&mut self, rows: &mut [&mut Row], copy: impl Fn(&mut [f32], &mut [f32])) {
        let mut offset = 0;
        for layer in self.network.carried() {
            let mut states = layer.resize_state(rows.len());
            let width = states.width();
            for (index, row) in rows.iter_mut().enumerate() {
                copy(&mut row.state[offset..offset + width], states.values_mut(index));
            }
            offset += width;
        }
    }
}
