//! Transformers.

mod config;

pub use config::{Biases, Family, Rope, RopeScaling, TransformerConfig, Tuning};
