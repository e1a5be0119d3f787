//! What a run's model is made from: its text, its flags and its parent.

use std::sync::Arc;

use inkloom_kernels::Cpu;

use super::task::Task;
use crate::model::{Card, FingerprintStore, Fingerprints};
use crate::{Message, Model, message};

#[derive(Debug)]
pub(super) struct Provenance {
    pub text_hash: String,
    pub given_flags: String,
    /// Of the text and the parent's. The summary uses them even if the model keeps none.
    pub fingerprints: Arc<Fingerprints>,
    /// What the model gets.
    pub store: FingerprintStore,
    /// To the parent's vocabulary.
    pub added_tokens: Option<usize>,
    pub parent_warning: Option<Message>,
}

impl Provenance {
    pub fn new(task: &Task, cpu: &Cpu, card: &Card, parent: Option<&Model>) -> Self {
        let inherited = parent.map(|parent| &parent.fingerprints);
        let known = inherited.and_then(FingerprintStore::get).map(|known| Fingerprints::clone(known));
        let fingerprints = with_corpus(known.unwrap_or_default(), task, cpu, card);
        // A parent that was made without any is never vouched for.
        let may_keep = !matches!(inherited, Some(FingerprintStore::None));
        Self {
            added_tokens: parent.map(|parent| card.tokenizer.size() - parent.card().tokenizer.size()),
            parent_warning: inherited.filter(|_| task.options.fingerprints != Some(false)).and_then(parent_warning),
            ..Self::with_fingerprints(task, fingerprints, may_keep)
        }
    }

    /// For a run that goes on from the `model` in its checkpoint.
    pub fn resumed(task: &Task, cpu: &Cpu, model: &Model) -> Self {
        match model.fingerprints.get() {
            Some(known) => Self::with_fingerprints(task, known.clone(), true),
            None => Self::with_fingerprints(task, with_corpus(Fingerprints::default(), task, cpu, model.card()), false),
        }
    }

    fn with_fingerprints(task: &Task, fingerprints: Arc<Fingerprints>, may_keep: bool) -> Self {
        let store = match task.options.fingerprints {
            Some(true) if may_keep => FingerprintStore::Inside(fingerprints.clone()),
            None if may_keep => FingerprintStore::Beside(fingerprints.clone()),
            _ => FingerprintStore::None,
        };
        Self {
            text_hash: task.text_hash(),
            given_flags: task.given_flags(),
            fingerprints,
            store,
            added_tokens: None,
            parent_warning: None,
        }
    }
}

fn with_corpus(mut known: Fingerprints, task: &Task, cpu: &Cpu, card: &Card) -> Arc<Fingerprints> {
    let (shares, _) = card.character_shares();
    let entropy: f64 = shares.values().map(|share| -share * share.ln()).sum();
    known.add(cpu, task.corpus, entropy);
    Arc::new(known)
}

/// Says what follows if the parent's fingerprints cannot be had.
fn parent_warning(inherited: &FingerprintStore) -> Option<Message> {
    match inherited {
        FingerprintStore::Inside(_) | FingerprintStore::Beside(_) => None,
        FingerprintStore::None => Some(message!("the parent has no fingerprints, so ", novel, " will not work")),
        FingerprintStore::Missing(cause) => {
            Some(message!(novel, " will know this text but not the parent's, since ", [cause.clone()]))
        }
    }
}
