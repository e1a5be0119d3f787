//! Train a small neural text generator on your own text, and write more of it.
//!
//! ```
//! use inkloom::{Corpus, GenerateOptions, ReadOptions, TrainOptions};
//!
//! let corpus = Corpus::from_text("The quick brown fox jumps over the lazy dog", &ReadOptions::default())?;
//! let model = inkloom::train(&corpus, &TrainOptions { steps: Some(200), ..Default::default() })?;
//! let samples = model.generate("The quick", &GenerateOptions { temperature: vec![0.0], ..Default::default() })?;
//! assert_eq!(samples[0].text, "The quick brown fox jumps over the lazy dog");
//! # Ok::<(), inkloom::Error>(())
//! ```
//!
//! Data flows down the modules once: [`corpus`], [`tokens`], [`batch`], [`model`], then [`mod@train`] or [`generate`].
//!
//! # Features
//!
//! All are on by default. Loading a model, generating, and training on [`Corpus::from_items`] need none of them.
//!
//! | Feature | Adds |
//! |---|---|
//! | `readers` | `Corpus::from_text`, and the files that [`Corpus::read`] and the options with a path read |
//! | `pretrained` | Pretrained models: their tokenizers, chat templates, folders and GGUF. Without it, such a model is refused. |
//! | `hub` | Downloads of `hf:OWNER/NAME`, and `pretrained`. It needs a C compiler. |
//! | `jieba` | Word tokens for Chinese. It needs a C compiler. Without it, such a model is refused. |
//! | `clap` | `clap::Args` for the options, and `clap::ValueEnum` for their values |
//! | `plot` | The module `plot` |
//! | `profanity` | The list of words for [`WordFilter::Profanity`] |
//! | `onnx` | `Model::to_onnx`, and that format in [`formats::export`] |

#![deny(missing_docs, missing_debug_implementations)]
#![cfg_attr(
    not(all(feature = "clap", feature = "hub", feature = "onnx", feature = "plot", feature = "readers")),
    allow(
        dead_code,
        unused_imports,
        reason = "some helpers serve only a feature; the default build finds true leftovers"
    )
)]

pub mod batch;
#[cfg(test)]
mod checks;
mod compute;
mod constrain;
pub mod corpus;
mod error;
pub mod escape;
pub mod files;
pub mod formats;
pub mod generate;
mod groups;
mod layers;
pub mod limits;
#[cfg(feature = "pretrained")]
mod memory;
mod message;
pub mod model;
#[cfg(feature = "plot")]
pub mod plot;
mod random;
mod score;
pub mod tokens;
pub mod train;

pub use compute::{ComputeOptions, Precision};
pub use corpus::{Corpus, Layout, ReadOptions};
pub use error::{Error, Result};
pub use generate::{FillOptions, GenerateOptions, NextOptions, Sample, WordFilter};
pub use message::Message;
pub use model::{Model, ModelKind};
pub use score::{Score, ScoreOptions};
pub use train::{TrainOptions, train};
