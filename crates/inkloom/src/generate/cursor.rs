//! Reading one text through a model a slice at a time, so that a caller can pause or give up between slices.

use inkloom_kernels::{Cpu, ViewMut};

use super::decoder::{Decoder, Row};
use crate::Model;
use crate::batch::Label;
use crate::tokens::Token;

/// The tokens of a prompt that one slice reads.
const PROMPT_SLICE: usize = 128;
/// The most tokens that one slice predicts: few enough for their logits to stay in the cache.
const PREDICTED_SLICE: usize = 48;
/// A window model reads a whole window for each prediction, and one slice reads about this many tokens.
const WINDOWS_SLICE: usize = 512;

/// A place in a text, and the model's state there.
pub(super) struct Cursor {
    model: Model,
    decoder: Decoder,
    row: Row,
    /// The part of the prompt that the row has yet to take.
    unread: std::vec::IntoIter<Token>,
}

impl Cursor {
    pub fn new(model: &Model, cpu: &Cpu, label: Label, prompt: Vec<Token>) -> Self {
        // A window model keeps only the end of its prompt, which takes no computing.
        let (taken, unread) =
            if model.card().architecture.kind.is_windowed() { (prompt, Vec::new()) } else { (Vec::new(), prompt) };
        let row = Row::new(model, label, &taken);
        Self { model: model.clone(), decoder: Decoder::new(model, cpu, false), row, unread: unread.into_iter() }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Reads a slice of the prompt, and says whether that was the last of it.
    pub fn prefill(&mut self) -> bool {
        for token in self.unread.by_ref().take(PROMPT_SLICE) {
            self.row.push(&self.model, token);
        }
        self.decoder.catch_up(&mut self.row);
        self.unread.len() == 0
    }

    /// The logits of the token after the prompt.
    pub fn next_logits(&mut self) -> Vec<f32> {
        self.decoder.step(&mut [&mut self.row]).view().values(0).to_vec()
    }

    /// Moves over a slice from the start of `tokens`, and gives a row of logits before each token of the slice.
    pub fn follow(&mut self, tokens: &[Token]) -> ViewMut<'_> {
        let architecture = self.model.card().architecture;
        let reads_each = if architecture.kind.is_windowed() { architecture.window } else { 1 };
        let slice = (WINDOWS_SLICE / reads_each).clamp(1, PREDICTED_SLICE);
        self.decoder.follow(&mut self.row, &tokens[..slice.min(tokens.len())])
    }
}
