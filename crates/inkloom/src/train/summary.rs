//! What a run has to tell its user, before it starts and once it ends.

use super::copying;
use super::trainer::Trainer;
use crate::model::FingerprintStore;
use crate::{ComputeOptions, Layout, Message, Model, message};

/// The share of characters past which a list holds sentences, and not names.
const SPACES_IN_SENTENCES: f64 = 0.1;

impl Trainer {
    /// The tokens that fine-tuning added to the vocabulary.
    pub fn added_tokens(&self) -> Option<usize> {
        self.provenance.added_tokens.filter(|_| !self.card.tokenizer.is_byte_level())
    }

    /// What the run gained on its pretrained base; or, after a run on sentences without one, that it could have one.
    pub fn closing_note(&self) -> Option<Message> {
        let Some(base) = &self.card.base else {
            return self.reads_sentences().then(|| message!("for sentences that make sense, add ", pretrained));
        };
        let license = base.license.as_deref().unwrap_or("not stated");
        let size = format!("{} million parameters", (self.all_parameters() as f64 / 1e4).round() / 100.0);
        let gain = match (self.state.first_loss, self.state.progress.valid_loss) {
            (Some(first), Some(best)) if best < first => format!("; before this run, {first:.3} held out"),
            (Some(_), _) => "; the run did not lower its held-out loss, so the weights are those it began with".into(),
            _ => String::new(),
        };
        Some(message!("the base is ", (base.name), " ({size}, licence {license}){gain}"))
    }

    fn reads_sentences(&self) -> bool {
        let spaces = || self.card.character_shares().0.get(&' ').copied().unwrap_or(0.0);
        !self.settings.classic && (self.card.text.layout != Layout::Lines || spaces() > SPACES_IN_SENTENCES)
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
