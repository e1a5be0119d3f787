//! `lstm` and `gru`: recurrent layers that carry their state, and predict at every position.

use inkloom_kernels::{Buffer, View};

use super::architecture::Architecture;
use super::body::Body;
use super::branches::RecurrentBranch;
use super::sequence::{Sequence, State};
use crate::batch::{Batch, Input, Label};
use crate::layers::{Axis, Pass, Readout, Recurrent, Tensors};
use crate::tokens::Token;
use crate::tokens::vocabulary::EMPTY;

#[derive(Clone, Debug)]
pub(crate) struct Rnn {
    recurrent: RecurrentBranch,
    /// For reading sequences.
    batch: Batch,
}

fn state_of(sequence: &mut Sequence) -> &mut Vec<f32> {
    let State::Recurrent(state) = &mut sequence.state else { unreachable!("a sequence of another network") };
    state
}

impl Rnn {
    pub fn new(tensors: &mut Tensors, architecture: &Architecture, tokens: &Axis, labels: usize) -> (Self, Readout) {
        let (recurrent, features) = RecurrentBranch::new(tensors, architecture, tokens, labels);
        let readout = recurrent.readout(tensors, architecture.sizes(), tokens, &features);
        (Self { recurrent, batch: Batch::default() }, readout)
    }

    pub fn layers(&mut self) -> &mut [Vec<Recurrent>] {
        &mut self.recurrent.layers
    }

    fn exchange_states(&mut self, sequences: &mut [&mut Sequence], copy: impl Fn(&mut [f32], &mut [f32])) {
        let mut offset = 0;
        for layer in self.layers().iter_mut().flatten() {
            let mut states = layer.resize_state(sequences.len());
            let width = states.width();
            for (index, sequence) in sequences.iter_mut().enumerate() {
                copy(&mut state_of(sequence)[offset..offset + width], states.values_mut(index));
            }
            offset += width;
        }
    }
}

impl Body for Rnn {
    fn forward(&mut self, pass: Pass, batch: &Batch, readout: &mut Readout) {
        self.recurrent.forward(pass, batch, readout.features(pass, batch.inputs.len()));
    }

    fn backward(&mut self, pass: Pass, batch: &Batch, d_features: View, gradients: &mut Buffer) {
        self.recurrent.backward(pass, gradients, batch, d_features);
    }

    fn start(&self, label: Label, prompt: &[Token]) -> Sequence {
        Sequence { label, unread: [&[EMPTY], prompt].concat().into(), state: State::Recurrent(Vec::new()) }
    }

    fn read(&mut self, pass: Pass, sequences: &mut [&mut Sequence], count: usize, _: bool, readout: &mut Readout) {
        let (rows, mut batch) = (sequences.len(), std::mem::take(&mut self.batch));
        let width = self.layers().iter().flatten().map(Recurrent::state_width).sum();
        batch.reset(rows, count);
        for (row, sequence) in sequences.iter_mut().enumerate() {
            batch.fresh[row] = state_of(sequence).is_empty();
            state_of(sequence).resize(width, 0.0);
            for (step, token) in sequence.unread.drain(..count).enumerate() {
                batch.inputs[step * rows + row] = Input { token, label: sequence.label };
            }
        }
        self.exchange_states(sequences, |own, network| network.copy_from_slice(own));
        self.forward(pass, &batch, readout);
        self.exchange_states(sequences, |own, network| own.copy_from_slice(network));
        self.batch = batch;
    }
}
