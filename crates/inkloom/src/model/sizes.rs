use serde::{Deserialize, Serialize};

/// The sizes that every network has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    /// One after another.
    pub layers: usize,
    /// The width of a layer. In `bigru` and `gru-conv`, layers after the first are half as wide.
    pub hidden: usize,
    /// The width of the embedding, or `None` for one-hot input.
    pub embed: Option<usize>,
    /// Whether the embedding is the output layer too.
    pub tie: bool,
    /// The tokens that it sees; for `lstm` and `gru`, the steps that gradients flow through.
    pub window: usize,
}
