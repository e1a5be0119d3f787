//! What a run has to tell its user, before it starts and once it ends.

use super::copying;
use super::trainer::Trainer;
use crate::model::FingerprintStore;
use crate::{ComputeOptions, Message, Model, message};

impl Trainer {
    /// The tokens that fine-tuning added to the vocabulary.
    pub fn added_tokens(&self) -> Option<usize> {
        self.provenance.added_tokens.filter(|_| !self.card.tokenizer.is_byte_level())
    }

    /// The held-out loss of a pretrained model before the run.
    pub fn first_loss(&self) -> Option<f64> {
        self.state.first_loss
    }

    /// The instruction set and the threads in use.
    pub fn machine(&self) -> (&'static str, usize) {
        (self.cpu.isa().name(), self.cpu.threads())
    }

    /// What a user should know before trusting the losses or the model.
    pub fn notes(&self) -> Vec<Message> {
        let mut notes = Vec::from_iter(self.provenance.parent_warning.clone());
        let dropped = self.card.unknown_count();
        if dropped > 0 {
            let what = if dropped == 1 { "character" } else { "characters" };
            let cause = message!(min_count, " or ", max_vocab);
            notes.push(message!("{dropped} {what} left out by ", [cause], ", which flatters the losses"));
        }
        notes
    }

    /// The characters of the held-out text that are not in the vocabulary.
    pub fn valid_unknown(&self) -> usize {
        let (unknown, _) = self.validator.unknown_characters(&self.card);
        unknown
    }

    /// Says so if the held-out loss, which picks the weights, rests on characters that the model cannot read.
    pub fn valid_warning(&self) -> Option<Message> {
        let (unknown, all) = self.validator.unknown_characters(&self.card);
        (unknown > 0).then(|| message!("{unknown} of the {all} held-out characters are unknown to the model"))
    }

    /// Estimates how much of what the run's `model` writes is copied, at a few percent of the run's cost.
    pub fn copied_share(&self, model: &Model) -> Option<f64> {
        let mut model = model.clone();
        model.fingerprints = FingerprintStore::Beside(self.provenance.fingerprints.clone());
        let products = self.card.architecture.products_per_token(self.card.tokenizer.size());
        let compute = ComputeOptions { threads: Some(self.cpu.threads()), ..Default::default() };
        copying::copied_share(&model, copying::budget(self.state.progress.tokens, products), compute)
    }
}
