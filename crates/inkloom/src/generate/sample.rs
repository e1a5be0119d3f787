//! What generation gives.

use serde::Serialize;

use super::logprobs::WrittenToken;
use crate::Error;
use crate::constrain::Finish;

/// One generated text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// With the prompt, as typed.
    pub text: String,
    /// Written after the prompt.
    pub tokens: usize,
    /// The model's loss on those, at temperature 1, in nats per character.
    pub loss: f64,
    /// Why it ended.
    pub finish: Finish,
    /// What it was written at: above the one asked for, if no text met the constraints there.
    pub temperature: f64,
    /// Repeats the call that gave it.
    pub seed: u64,
    /// 1 for an item of the training text, and otherwise the share inside long spans of it.
    pub copied: Option<f64>,
    /// What it was written under, if the model has labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// What a job gives: for each sample its text in pieces and then the sample, and at last `Done` or `Failed`.
#[derive(Debug)]
pub enum Event {
    /// More tokens of the sample that is due, if [`Request::with_logprobs`](super::Request::with_logprobs) asked for them.
    Tokens(Vec<WrittenToken>),
    /// More of the sample that is due, in whole characters.
    Text(String),
    /// That sample, finished.
    Sample(Sample),
    /// All samples have come.
    Done,
    /// No more will come.
    Failed(Error),
}
