//! Ids to batches. Each objective has a file, and decides what a model may see.

mod causal;
mod dataset;
mod entry;
mod infill;
mod objective;
mod pass;
mod passages;
mod segments;
mod stream;
mod window;

pub(crate) use causal::{Packer, Piece};
#[cfg(test)]
pub(crate) use dataset::Store;
pub(crate) use dataset::{Dataset, Span};
pub(crate) use entry::{Entry, REMEMBERED_TURNS};
pub(crate) use infill::{FOLLOWING, Following};
pub(crate) use objective::{Objective, chunks};
pub use pass::{Batch, Input};
pub(crate) use pass::{Label, NO_LABEL, Order};
pub(crate) use passages::{paragraph_break, passages};
pub(crate) use stream::Lanes;
pub(crate) use window::Windows;
