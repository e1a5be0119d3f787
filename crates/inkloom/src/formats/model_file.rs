//! The model file. `docs/model-file.md` describes it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use inkloom_kernels::{Buffer, SharedBytes};
use serde::{Deserialize, Serialize};

use super::container::{self, Array, Container, Kind, damaged};
use super::fingerprint_file::{self, HASHES};
use crate::layers::{Base, Tensors};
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

/// In a model's content: the names of the base's matrices that are stored as `[inputs, outputs]`.
const TRANSPOSED: &str = "transposed";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    Beside,
    /// Without the hashes, which are a tensor.
    Inside(Fingerprints),
}

/// A model without its base as JSON and arrays, which a checkpoint holds too.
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
        let (model, _) =
            parse(&bytes.to_vec().into()).map_err(|fault| Error::ModelFile(message!("the model {fault}")))?;
        Ok(model)
    }
}

/// Reads a model's own file, and its fingerprints if they lie beside it.
pub(crate) fn load(path: &Path) -> Result<Model> {
    let (mut model, checksum) =
        parse(&container::read(path)?).map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))?;
    if matches!(model.fingerprints, FingerprintStore::Missing(_)) {
        model.fingerprints = fingerprint_file::find(path, &checksum);
    }
    Ok(model)
}

/// Writes the model's own file, and returns its checksum.
pub(crate) fn save(model: &Model, path: &Path) -> Result<String> {
    files::replace(path, |file| write(model, file))
}

fn write(model: &Model, out: &mut impl Write) -> io::Result<String> {
    let mut stored = StoredModel::new(model.card().clone(), model.tensors(), model.values(), &model.fingerprints);
    if let Some(base) = model.base() {
        let frozen = model.tensors().frozen().iter().map(|tensor| (tensor.name.as_str(), &base[&tensor.name]));
        stored.content[TRANSPOSED] =
            frozen.clone().filter(|(_, tensor)| tensor.transposed).map(|(name, _)| name).collect();
        stored.arrays.extend(frozen.map(|(name, tensor)| (name, Array::Stored(tensor))));
    }
    container::write(Kind::Model, &stored.content, stored.arrays, out)
}

/// The model, and its checksum.
fn parse(bytes: &SharedBytes) -> Result<(Model, String), String> {
    let container = Container::open(bytes, Kind::Model)?;
    let mut content: serde_json::Value = container.content()?;
    let transposed = content.get_mut(TRANSPOSED).map(|names| serde_json::from_value(names.take())).transpose();
    let transposed: Vec<String> = transposed.map_err(damaged)?.unwrap_or_default();
    let mut model = restore(content, &container)?;
    if model.card().architecture.has_base() {
        model = with_stored_base(model, &container, &transposed)?;
    }
    // A checkpoint may hold such weights: its run backs off from them at the next step.
    if !model.values().values().iter().fold(true, |finite, value| finite & value.is_finite()) {
        return Err(damaged("a weight is not a number"));
    }
    container.verify()?;
    Ok((model, container.checksum().to_owned()))
}

fn with_stored_base(model: Model, container: &Container, transposed: &[String]) -> Result<Model, String> {
    let (card, fingerprints, format_version) = (model.card().clone(), model.fingerprints.clone(), model.format_version);
    let mut base = Base::new();
    for (name, _) in card.base_shapes() {
        let Some(mut tensor) = container.stored(&name) else { continue };
        if transposed.contains(&name) {
            tensor.transposed = true;
            tensor.shape.reverse();
        }
        base.insert(name, tensor);
    }
    let mut model = Model::with_base(card, Arc::new(base), model.into_values(), fingerprints).map_err(damaged)?;
    #[cfg(feature = "pretrained")]
    crate::memory::check_to_generate(model.parameters()).map_err(|reason| format!("cannot be used: {reason}"))?;
    model.format_version = format_version;
    Ok(model)
}

/// Undoes [`StoredModel::new`], so the model lacks its base.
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
