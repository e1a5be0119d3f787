//! What a run's model is made from: its text, its flags and its parent.

use std::sync::Arc;

use inkloom_kernels::Cpu;

use super::task::Task;
use crate::model::{Card, FingerprintStore, Fingerprints, Tuning};
use crate::tokens::Tokenizer;
use crate::{Error, Message, Model, Result, message};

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
    pub fn new(task: &Task, cpu: &Cpu, card: &Card, parent: Option<&Model>) -> Result<Self> {
        let inherited = parent.map(|parent| &parent.fingerprints);
        if task.options.fingerprints == Some(true) && matches!(inherited, Some(FingerprintStore::Beside(_))) {
            let advice = message!("leave it out, or start from a copy of the parent without its file of fingerprints");
            return Err(Error::Usage(message!(
                fingerprints,
                " true would put the parent's private fingerprints in the model; ",
                [advice]
            )));
        }
        let known = match inherited.and_then(FingerprintStore::get) {
            Some(known) => Fingerprints::clone(known),
            None => Fingerprints { partial: parent.is_some_and(has_learnt_users_text), ..Default::default() },
        };
        Ok(Self {
            added_tokens: parent.map(|parent| card.tokenizer.size() - inherited_tokens(&card.tokenizer, parent)),
            parent_warning: inherited.and_then(|inherited| parent_warning(task, inherited, &known)),
            ..Self::with_fingerprints(task, with_corpus(known, task, cpu, card))
        })
    }

    /// For a run that goes on from the `model` in its checkpoint.
    pub fn resumed(task: &Task, cpu: &Cpu, model: &Model) -> Self {
        // Without the parent at hand, its text counts as unknown.
        let partial = task.parent.is_some() || task.options.from_model.is_some();
        let anew = || with_corpus(Fingerprints { partial, ..Default::default() }, task, cpu, model.card());
        Self::with_fingerprints(task, model.fingerprints.get().cloned().unwrap_or_else(anew))
    }

    fn with_fingerprints(task: &Task, fingerprints: Arc<Fingerprints>) -> Self {
        let store = match task.options.fingerprints {
            Some(true) => FingerprintStore::Inside(fingerprints.clone()),
            Some(false) => FingerprintStore::None,
            None => FingerprintStore::Beside(fingerprints.clone()),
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

/// False for a pretrained base as it was imported. Nothing that is said of copies is about the text that it read.
fn has_learnt_users_text(parent: &Model) -> bool {
    parent.card().architecture.transformer().is_none_or(|config| config.tuning != Tuning::Frozen)
}

fn inherited_tokens(tokenizer: &Tokenizer, parent: &Model) -> usize {
    tokenizer.kept_from(&parent.card().tokenizer).into_iter().filter(|&is_kept| is_kept).count()
}

fn with_corpus(mut known: Fingerprints, task: &Task, cpu: &Cpu, card: &Card) -> Arc<Fingerprints> {
    let (shares, _) = card.character_shares();
    let entropy: f64 = shares.values().map(|share| -share * share.ln()).sum();
    known.add(cpu, task.corpus, entropy);
    Arc::new(known)
}

/// Says what the run does not know of its parent's text, or gives away of it.
fn parent_warning(task: &Task, inherited: &FingerprintStore, known: &Fingerprints) -> Option<Message> {
    let cause = match (task.options.fingerprints, inherited) {
        (Some(false), _) => return None,
        (Some(true), FingerprintStore::Inside(_)) => {
            return Some("the model will hold the parent's fingerprints too, which give away the parent's text".into());
        }
        _ if !known.partial => return None,
        (_, FingerprintStore::Missing(cause)) => cause.clone(),
        (_, FingerprintStore::None) => "it has no fingerprints".into(),
        _ => "its fingerprints cover only a part of it".into(),
    };
    Some(message!(novel, " will know this text but not the parent's, and copying goes unmeasured, since ", [cause]))
}
