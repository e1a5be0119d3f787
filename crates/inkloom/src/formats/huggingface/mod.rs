//! Checkpoints in Hugging Face's layout. `docs/pretrained.md` says what is read.

mod config;
mod import;
mod profile;
mod repository;
#[cfg(test)]
mod tests;
mod tokenizer;
mod weights;

pub(super) use import::{import, is_complete, load};
pub(super) use repository::{Folder, Repository};
