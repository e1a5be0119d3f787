//! The model file. `docs/model-file.md` describes it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use inkloom_kernels::Buffer;
use serde::{Deserialize, Serialize};

use super::container::{self, Array, Container, Kind, damaged};
use super::fingerprint_file::{self, HASHES};
use crate::layers::Tensors;
use crate::model::{Card, FingerprintStore, Fingerprints, Model};
use crate::{Error, Layout, Result, files, message};

#[derive(Serialize, Deserialize)]
struct Content {
    #[serde(flatten)]
    card: Card,
    fingerprints: Option<Place>,
    /// With the next, format 1's form of `fingerprints`.
    #[serde(skip_serializing)]
    fingerprint_span: Option<usize>,
    #[serde(default, skip_serializing)]
    sparse_fingerprints: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    Beside,
    /// Without the hashes, which are a tensor.
    Inside(Fingerprints),
}

/// A model as JSON and arrays, which a checkpoint holds too.
pub(crate) struct StoredModel<'a> {
    pub content: serde_json::Value,
    pub arrays: Vec<(&'a str, Array<'a>)>,
}

impl<'a> StoredModel<'a> {
    pub fn new(card: Card, tensors: &'a Tensors, values: &'a Buffer, store: &'a FingerprintStore) -> Self {
        let mut arrays: Vec<_> =
            tensors.iter().map(|tensor| (tensor.name.as_str(), Array::Weights(tensor, values))).collect();
        let fingerprints = match store {
            FingerprintStore::None => None,
            FingerprintStore::Beside(_) | FingerprintStore::Missing(_) => Some(Place::Beside),
            FingerprintStore::Inside(known) => {
                arrays.push((HASHES, Array::Hashes(&known.hashes)));
                Some(Place::Inside(known.header()))
            }
        };
        let content = Content { card, fingerprints, fingerprint_span: None, sparse_fingerprints: false };
        Self { content: serde_json::to_value(content).expect("plain data"), arrays }
    }
}

impl Model {
    /// The contents of the model's file. They lack the fingerprints, unless training was asked to put those inside.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(self, &mut bytes).expect("the limits keep the header small, and writing to memory cannot fail");
        bytes
    }

    /// Writes the model atomically, replacing any file at `path`, and its fingerprints to `path.fingerprints`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let checksum = save(self, path)?;
        fingerprint_file::update(path, &checksum, &self.fingerprints)
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (model, _) = parse(bytes).map_err(|fault| Error::ModelFile(message!("the model {fault}")))?;
        Ok(model)
    }

    /// Reads a model's file, and its fingerprints if they lie beside it.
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
        let path = path.as_ref();
        let (mut model, checksum) =
            parse(&container::read(path)?).map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))?;
        if matches!(model.fingerprints, FingerprintStore::Missing(_)) {
            model.fingerprints = fingerprint_file::find(path, &checksum);
        }
        Ok(model)
    }
}

/// Writes the model's own file, and returns its checksum.
pub(crate) fn save(model: &Model, path: &Path) -> Result<String> {
    files::replace(path, |file| write(model, file))
}

fn write(model: &Model, out: &mut impl Write) -> io::Result<String> {
    let stored = StoredModel::new(model.card().clone(), model.tensors(), model.values(), &model.fingerprints);
    container::write(Kind::Model, &stored.content, stored.arrays, out)
}

/// The model, and its checksum.
fn parse(bytes: &[u8]) -> Result<(Model, String), String> {
    let container = Container::open(bytes, Kind::Model)?;
    let model = restore(container.content()?, &container)?;
    // A checkpoint may hold such weights: its run backs off from them at the next step.
    if !model.values().values().iter().fold(true, |finite, value| finite & value.is_finite()) {
        return Err(damaged("a weight is not a number"));
    }
    container.verify()?;
    Ok((model, container.checksum().to_owned()))
}

/// Undoes [`StoredModel::new`].
pub(crate) fn restore(content: serde_json::Value, container: &Container) -> Result<Model, String> {
    let contradiction = || damaged("its settings contradict each other");
    let Content { card, mut fingerprints, fingerprint_span, sparse_fingerprints: sparse } =
        serde_json::from_value(content).map_err(damaged)?;
    card.tokenizer.vocabulary().map_or(Ok(()), |vocabulary| vocabulary.check_splittable())?;
    if !card.is_sound() {
        return Err(contradiction());
    }
    if let Some(span) = fingerprint_span {
        let prose = card.text.layout == Layout::Text;
        fingerprints = Some(Place::Inside(Fingerprints { spans: vec![span], sparse, prose, ..Default::default() }));
    }
    let store = match fingerprints {
        None => FingerprintStore::None,
        Some(Place::Beside) => FingerprintStore::Missing(
            "a model's bytes, and so its pickles, do not hold them; save the model and load it instead".into(),
        ),
        Some(Place::Inside(known)) if known.is_sound() => {
            FingerprintStore::Inside(Arc::new(Fingerprints { hashes: container.hashes(HASHES)?, ..known }))
        }
        Some(Place::Inside(_)) => return Err(contradiction()),
    };

    // Every tensor is found in the file before any memory is taken for it.
    let (_, tensors) = card.network();
    let stored: Vec<_> =
        tensors.iter().map(|tensor| container.floats(&tensor.name, &tensor.shape())).collect::<Result<_, _>>()?;
    let mut values = tensors.zeros();
    for (tensor, stored) in tensors.iter().zip(stored) {
        tensor.write(&mut values, stored);
    }
    let mut model = Model::new(card, values, store);
    model.format_version = Some(container.format_version());
    Ok(model)
}
