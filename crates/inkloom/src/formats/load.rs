//! A model by its name, whichever format that leads to.

use std::ops::ControlFlow;
use std::path::Path;

use super::model_file;
use crate::{Model, Result};

/// What the name of a model on the Hugging Face hub begins with.
pub(super) const HUB_PREFIX: &str = "hf:";

/// How far the download of one file has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    /// Such as `model.safetensors`.
    pub file: &'a str,
    /// In bytes, with those that an earlier try brought.
    pub done: u64,
    /// If the hub tells it.
    pub total: Option<u64>,
}

impl Download<'_> {
    /// Whether it is worth showing: smaller files come too quickly.
    pub fn is_large(&self) -> bool {
        self.total.is_some_and(|total| total >= 16_000_000)
    }
}

pub(super) type OnDownload<'a, 'f> = &'a mut (dyn FnMut(Download) -> ControlFlow<()> + 'f);

impl Model {
    /// Reads inkloom's own file, with its fingerprints if they lie beside it; a folder in Hugging Face's layout; or
    /// `hf:OWNER/NAME[@REVISION]`, which is downloaded unless it is in the hub's cache.
    ///
    /// ```
    /// # use inkloom::{Corpus, GenerateOptions, Model, ReadOptions, TrainOptions};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("towns.safetensors");
    /// # let corpus = Corpus::from_text("Tenby\nSligo\n", &ReadOptions::default())?;
    /// # inkloom::train(&corpus, &TrainOptions { steps: Some(20), ..Default::default() })?.save(&path)?;
    /// let model = Model::load(&path)?;
    /// let samples = model.generate("", &GenerateOptions { novel: true, ..Default::default() })?;
    /// assert_eq!(samples[0].copied, Some(0.0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, |_| ControlFlow::Continue(()))
    }

    /// [`Self::load`], telling `on_download` how any download goes. If that breaks it off, the next one resumes it.
    pub fn load_with(path: impl AsRef<Path>, mut on_download: impl FnMut(Download) -> ControlFlow<()>) -> Result<Self> {
        let path = path.as_ref();
        match path.to_str().filter(|_| is_on_hub(path)) {
            Some(name) => from_hub(name, &mut on_download),
            None if path.is_dir() => from_folder(path),
            None => model_file::load(path),
        }
    }
}

/// Whether `path` is of the form `hf:...`.
pub fn is_on_hub(path: &Path) -> bool {
    path.to_str().is_some_and(|name| name.starts_with(HUB_PREFIX))
}

/// What a model goes by: its file's name less the extension, its folder's, or the NAME of `hf:OWNER/NAME`.
pub fn short_name(path: &Path) -> String {
    if let Some(address) = path.to_str().and_then(|name| name.strip_prefix(HUB_PREFIX)) {
        return address.split(['/', '@']).nth(1).unwrap_or(address).to_owned();
    }
    if !path.is_dir() {
        return path.file_stem().unwrap_or_default().display().to_string();
    }
    // `.` and `..` have their names only in the whole path.
    let whole = path.canonicalize().unwrap_or_default();
    path.file_name().or(whole.file_name()).unwrap_or_default().display().to_string()
}

#[cfg(feature = "hub")]
use super::hub::load as from_hub;
#[cfg(feature = "pretrained")]
use super::huggingface::load as from_folder;

#[cfg(not(feature = "hub"))]
fn from_hub(name: &str, _on_download: OnDownload) -> Result<Model> {
    Err(crate::Error::Usage(crate::message!("{name} needs the `hub` feature, which this build of inkloom lacks")))
}

#[cfg(not(feature = "pretrained"))]
fn from_folder(_path: &Path) -> Result<Model> {
    Err(crate::Error::Usage("a folder needs the `pretrained` feature, which this build of inkloom lacks".into()))
}
