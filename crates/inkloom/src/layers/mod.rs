//! The layers, each with its forward and backward pass side by side.
//!
//! A layer names its tensors and owns its activations. Backward passes add into the gradients.

mod base;
mod conv;
mod embedding;
mod frozen;
mod head;
mod input;
mod linear;
mod norm;
mod packs;
mod pass;
mod projection;
mod readout;
mod recurrent;
mod tensors;

pub(crate) use base::{Base, Dtype, StoredTensor};
pub(crate) use conv::Conv;
pub(crate) use embedding::Embedding;
pub(crate) use frozen::{BaseReader, Frozen};
pub(crate) use head::Head;
pub(crate) use input::LayerInput;
pub(crate) use linear::Linear;
pub(crate) use norm::Norm;
pub(crate) use packs::Packs;
pub(crate) use pass::{Dropout, Pass, zeroed};
pub(crate) use projection::Projection;
pub(crate) use readout::Readout;
pub(crate) use recurrent::Recurrent;
pub(crate) use tensors::{Axis, Role, Tensor, TensorId, Tensors};
