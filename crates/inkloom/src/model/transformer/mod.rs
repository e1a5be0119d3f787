//! The transformer: GPT-2, Llama, Qwen2, Qwen3, and our own to train from scratch.

mod block;
mod config;
mod stack;

pub use config::{Biases, Family, Rope, RopeScaling, TransformerConfig, Tuning};
pub(super) use stack::Transformer;
