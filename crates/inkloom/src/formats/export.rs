//! A model for other programs.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::container;
#[cfg(feature = "pretrained")]
use super::merged::Merged;
use crate::files::check_output;
use crate::{Error, Model, Result, message};

/// What [`export`] can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ExportFormat {
    /// One ONNX file, of a recurrent model
    Onnx,
    /// A folder for transformers, of a pretrained or fine-tuned model
    Huggingface,
    /// One file for llama.cpp and Ollama, of a pretrained or fine-tuned model
    Gguf,
}

impl ExportFormat {
    /// The one that the extension of `path` names, or else the usual one for `model`.
    pub fn usual(model: &Model, path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("onnx") => Self::Onnx,
            Some("gguf") => Self::Gguf,
            _ if model.card().tokenizer.is_byte_level() => Self::Huggingface,
            _ => Self::Onnx,
        }
    }
}

/// The files that an export may not replace.
pub(crate) struct Protected<'a> {
    inputs: Vec<&'a PathBuf>,
    replace: bool,
}

impl Protected<'_> {
    pub fn check(&self, path: &Path) -> Result<()> {
        check_output(path, self.inputs.iter().copied(), self.replace)?;
        if container::kind_of(path).is_some() {
            return Err(Error::Input(message!((path.display()), " holds an inkloom model; choose another name")));
        }
        Ok(())
    }
}

/// Writes `model`, with any adapters merged into its weights. Without a `format` it takes [`ExportFormat::usual`].
///
/// It never writes over one of inkloom's own files or one of `inputs`, and over another file only to `replace` it.
pub fn export<'a>(
    model: &Model,
    path: &Path,
    format: Option<ExportFormat>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    replace: bool,
) -> Result<()> {
    let protected = Protected { inputs: inputs.into_iter().collect(), replace };
    match format.unwrap_or_else(|| ExportFormat::usual(model, path)) {
        #[cfg(feature = "onnx")]
        ExportFormat::Onnx => {
            let bytes = model.to_onnx()?;
            protected.check(path)?;
            crate::files::write_atomically(path, &bytes)
        }
        #[cfg(feature = "pretrained")]
        ExportFormat::Huggingface => super::huggingface::export(&Merged::new(model)?, path, &protected),
        #[cfg(feature = "pretrained")]
        ExportFormat::Gguf => super::gguf::export(&Merged::new(model)?, path, &protected),
        #[cfg(not(all(feature = "onnx", feature = "pretrained")))]
        _ => {
            let _ = protected;
            Err(Error::Usage("that format needs a feature that this build of inkloom lacks".into()))
        }
    }
}
