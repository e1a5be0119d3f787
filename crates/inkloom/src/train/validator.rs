//! Measuring a run's weights.

use crate::batch::Dataset;
use crate::layers::Pass;
use crate::model::Card;

/// The held-out text or, without any, an excerpt of the training text that shows whether the weights are sound.
pub(super) struct Validator {
    held_out: Option<Dataset>,
    excerpt: Dataset,
}

impl Validator {
    pub fn new(card: &Card, valid: Dataset, train: &Dataset) -> Self {
        let held_out = (!valid.spans.is_empty()).then_some(valid);
        let targets = if card.architecture.objective().rereads() { 256 } else { 2048 };
        let excerpt = held_out.as_ref().unwrap_or(train).excerpt(targets);
        Self { held_out, excerpt }
    }

    pub fn is_held_out(&self) -> bool {
        self.held_out.is_some()
    }

    fn text(&self) -> &Dataset {
        self.held_out.as_ref().unwrap_or(&self.excerpt)
    }

    /// Stands for its text, so that losses on two different ones are never compared.
    pub fn hash(&self) -> String {
        format!("{:016x}", self.text().hash())
    }

    pub fn tokens(&self) -> usize {
        self.text().size()
    }

    /// The characters of the held-out text that the model cannot read, and all its characters.
    pub fn unknown_characters(&self, card: &Card) -> (usize, usize) {
        let (mut unknown, mut all) = (0, 0);
        if let Some(text) = &self.held_out {
            for token in
                text.spans.iter().flat_map(|&span| text.predicted(span)).filter(|&token| token != card.tokenizer.end())
            {
                unknown += usize::from(Some(token) == card.tokenizer.unknown());
                all += card.tokenizer.characters_in(token);
            }
        }
        (unknown, all)
    }

    /// In nats per character.
    pub fn loss(&self, card: &Card, pass: Pass) -> f64 {
        loss_on(self.text(), card, pass)
    }

    /// The loss on a small part of the text.
    pub fn quick_loss(&self, card: &Card, pass: Pass) -> f64 {
        loss_on(&self.excerpt, card, pass)
    }
}

fn loss_on(text: &Dataset, card: &Card, pass: Pass) -> f64 {
    let (mut network, _) = card.network();
    let nats: f64 = network.evaluate(pass, text, &text.spans).iter().sum();
    let characters: usize = text.spans.iter().map(|&span| text.characters(span, &card.tokenizer)).sum();
    nats / characters as f64
}
