//! Models as files. A format is one module, with its entry in `load.rs` if it is read, and in `export.rs` if written.

pub(crate) mod container;
mod export;
pub(crate) mod fingerprint_file;
#[cfg(feature = "pretrained")]
mod gguf;
#[cfg(feature = "hub")]
mod hub;
#[cfg(feature = "pretrained")]
mod huggingface;
mod load;
#[cfg(feature = "pretrained")]
mod merged;
pub(crate) mod model_file;
#[cfg(feature = "pretrained")]
mod names;
#[cfg(feature = "onnx")]
mod onnx;
mod stored;

pub use container::FORMAT_VERSION;
pub use export::{ExportFormat, export};
#[cfg(feature = "fuzzing")]
pub use huggingface::import_from_memory;
pub use load::{Download, is_on_hub, short_name};
pub(crate) use stored::base_digest;
