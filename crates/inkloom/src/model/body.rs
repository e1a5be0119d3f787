//! What every kind of network does.

use inkloom_kernels::Buffer;

use super::sequence::Sequence;
use crate::batch::{Batch, Label};
use crate::layers::{Pass, Readout};
use crate::tokens::Token;

/// The way from tokens to the features that a [`Readout`] predicts from.
pub(super) trait Body {
    /// Writes the features of each of the batch's outputs.
    fn forward(&mut self, pass: Pass, batch: &Batch, readout: &mut Readout);

    /// Adds the gradients of the last forward pass.
    fn backward(&mut self, pass: Pass, batch: &Batch, d_features: inkloom_kernels::View, gradients: &mut Buffer);

    /// A sequence that has yet to read `prompt`.
    fn start(&self, label: Label, prompt: &[Token]) -> Sequence;

    /// How many more tokens a sequence can read. It may first forget some, and put others back among the unread.
    fn make_room(&self, _sequence: &mut Sequence) -> usize {
        usize::MAX
    }

    /// Takes the next `count` unread tokens of each sequence into its state. With `predicts`, also writes the features
    /// after each of them; if there are several sequences, `count` is 1.
    fn read(
        &mut self,
        pass: Pass,
        sequences: &mut [&mut Sequence],
        count: usize,
        predicts: bool,
        readout: &mut Readout,
    );
}
