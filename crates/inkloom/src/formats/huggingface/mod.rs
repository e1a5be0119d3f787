//! Checkpoints in Hugging Face's layout. `docs/pretrained.md` says what is read.

mod config;
mod repository;
#[cfg(test)]
mod tests;
mod tokenizer;
mod weights;
