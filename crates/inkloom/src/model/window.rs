//! The three classic networks, which read a whole window for each prediction and carry no state.

use std::ops::Range;

use inkloom_kernels::{Buffer, View};

use super::architecture::Architecture;
use super::body::Body;
use super::branches::{ConvBranch, RecurrentBranch};
use super::sequence::{Sequence, State};
use super::sizes::Sizes;
use crate::batch::{Batch, Label};
use crate::layers::{Axis, Pass, Readout, Tensors};
use crate::tokens::Token;

const PLACEHOLDER: Token = Token::MAX;

#[derive(Clone, Debug)]
pub(crate) struct WindowNetwork {
    window: usize,
    recurrent: RecurrentBranch,
    recurrent_width: usize,
    /// For `gru-conv`: over the following text, and over the window.
    convolved: Vec<ConvBranch>,
    /// For reading sequences.
    batch: Batch,
}

impl WindowNetwork {
    pub fn new(tensors: &mut Tensors, architecture: &Architecture, tokens: &Axis, labels: usize) -> (Self, Readout) {
        let (recurrent, mut features) = RecurrentBranch::new(tensors, architecture, tokens, labels);
        let recurrent_width = features.padded();
        let mut convolved = Vec::new();
        if let Architecture::GruConv(Sizes { embed: Some(embed), .. }) = *architecture {
            for (name, taps) in [("after", [5, 3]), ("before", [7, 5])] {
                convolved.push(ConvBranch::new(tensors, name, tokens, embed, taps));
                features.0.push(ConvBranch::FEATURES);
            }
        }
        let sizes = architecture.sizes();
        let readout = recurrent.readout(tensors, sizes, tokens, &features);
        (Self { window: sizes.window, recurrent, recurrent_width, convolved, batch: Batch::default() }, readout)
    }

    /// The features of each convolved branch.
    fn conv_columns(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        (self.recurrent_width..).step_by(ConvBranch::FEATURES).map(|first| first..first + ConvBranch::FEATURES)
    }

    fn slide(&self, last: &mut Vec<Token>, following: &mut Vec<Token>, token: Token) {
        last.push(token);
        if last.len() > self.window {
            let left = last.remove(0);
            // The classic procedure: the token that leaves the window takes a place in the following text.
            if !following.is_empty() {
                following.remove(0);
                following.push(left);
            }
        }
    }
}

impl Body for WindowNetwork {
    fn forward(&mut self, pass: Pass, batch: &Batch, readout: &mut Readout) {
        let mut features = readout.features(pass, batch.rows);
        self.recurrent.forward(pass, batch, features.reborrow().columns(0..self.recurrent_width));
        let parts = [&batch.following, &batch.inputs].into_iter().zip(self.conv_columns());
        for (branch, (inputs, columns)) in self.convolved.iter_mut().zip(parts) {
            branch.forward(pass, inputs, features.reborrow().columns(columns));
        }
    }

    fn backward(&mut self, pass: Pass, batch: &Batch, d_features: View, gradients: &mut Buffer) {
        self.recurrent.backward(pass, gradients, batch, d_features.columns(0..self.recurrent_width));
        for (columns, branch) in self.conv_columns().zip(&mut self.convolved) {
            branch.backward(pass, gradients, d_features.columns(columns));
        }
    }

    /// The prompt is in the window at once. Like any sequence it has one token unread, which here only holds a place.
    fn start(&self, label: Label, prompt: &[Token]) -> Sequence {
        let last = prompt[prompt.len().saturating_sub(self.window)..].to_vec();
        Sequence { label, unread: [PLACEHOLDER].into(), state: State::Window { last, following: Vec::new() } }
    }

    fn read(
        &mut self,
        pass: Pass,
        sequences: &mut [&mut Sequence],
        count: usize,
        predicts: bool,
        readout: &mut Readout,
    ) {
        let mut batch = std::mem::take(&mut self.batch);
        batch.reset_windows(sequences.len() * count, self.window);
        for (index, sequence) in sequences.iter_mut().enumerate() {
            let State::Window { last, following } = &mut sequence.state else {
                unreachable!("a sequence of another network")
            };
            for (row, token) in (index * count..).zip(sequence.unread.drain(..count)) {
                if token != PLACEHOLDER {
                    self.slide(last, following, token);
                }
                batch.set_window(row, last, sequence.label);
                if !self.convolved.is_empty() {
                    batch.set_following(row, following);
                }
            }
        }
        if predicts {
            self.forward(pass, &batch, readout);
        }
        self.batch = batch;
    }
}
