//! Checkpoints in Hugging Face's layout. `docs/pretrained.md` says what is read.

mod config;
mod export;
mod import;
mod profile;
mod repository;
#[cfg(test)]
mod tests;
mod tokenizer;
mod weights;

pub(super) use export::export;
#[cfg(feature = "fuzzing")]
pub use import::import_from_memory;
pub(super) use import::{import, is_complete, load};
pub(super) use repository::{Folder, Repository};
