//! Models as files. A format is one module, with its entry in this file if `export` is to write it.

pub(crate) mod container;
pub(crate) mod fingerprint_file;
#[cfg(feature = "hub")]
mod hub;
#[cfg(feature = "pretrained")]
mod huggingface;
mod load;
pub(crate) mod model_file;
#[cfg(feature = "pretrained")]
mod names;
#[cfg(feature = "onnx")]
mod onnx;
mod stored;

use std::path::{Path, PathBuf};

pub use container::FORMAT_VERSION;
pub use load::{Download, HUB_PREFIX, short_name};
pub(crate) use stored::base_digest;

use load::OnDownload;

use crate::files::{check_output, write_atomically};
use crate::{Error, Model, Result, message};

/// Writes `model` for other programs, as ONNX.
///
/// It never writes over one of inkloom's own files or one of `inputs`, and over another file only to `replace` it.
#[cfg(feature = "onnx")]
pub fn export<'a>(
    model: &Model,
    path: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    replace: bool,
) -> Result<()> {
    check_output(path, inputs, replace)?;
    if container::kind_of(path).is_some() {
        return Err(Error::Input(message!((path.display()), " holds an inkloom model; choose another name")));
    }
    write_atomically(path, &model.to_onnx())
}
