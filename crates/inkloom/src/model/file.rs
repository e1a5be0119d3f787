//! The model file. `docs/model-file.md` describes it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use inkloom_kernels::Buffer;
use serde::{Deserialize, Serialize};

use super::archive::{self, Archive, Array, Kind, damaged};
use super::sidecar::{self, HASHES};
use super::{Card, FingerprintStore, Fingerprints, Model};
use crate::layers::Tensors;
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
pub(crate) fn stored<'a>(
    card: Card,
    tensors: &'a Tensors,
    values: &'a Buffer,
    store: &'a FingerprintStore,
) -> (serde_json::Value, Vec<(&'a str, Array<'a>)>) {
    let mut arrays: Vec<_> =
        tensors.iter().map(|tensor| (tensor.name.as_str(), Array::Weights(tensor, values))).collect();
    let fingerprints = match store {
        FingerprintStore::None => None,
        FingerprintStore::Beside(_) | FingerprintStore::Missing(_) => Some(Place::Beside),
        FingerprintStore::Inside(known) => {
            arrays.push((HASHES, Array::Hashes(&known.hashes)));
            Some(Place::Inside(Fingerprints { spans: known.spans.clone(), hashes: Vec::new(), ..**known }))
        }
    };
    let content = Content { card, fingerprints, fingerprint_span: None, sparse_fingerprints: false };
    (serde_json::to_value(content).expect("plain data"), arrays)
}

impl Model {
    /// The contents of the model's file. They lack the fingerprints, unless training was asked to put those inside.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("the limits keep the header small, and writing to memory cannot fail");
        bytes
    }

    /// Writes the model atomically, replacing any file at `path`, and its fingerprints to `path.fingerprints`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let checksum = self.save_alone(path)?;
        sidecar::update(path, &checksum, &self.fingerprints)
    }

    /// Writes the model's own file, and returns its checksum.
    pub(crate) fn save_alone(&self, path: &Path) -> Result<String> {
        files::replace(path, |file| self.write(file))
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (model, _) = Self::parse(bytes).map_err(|fault| Error::ModelFile(message!("the model {fault}")))?;
        Ok(model)
    }

    /// Reads a model's file, and its fingerprints if they lie beside it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (mut model, checksum) = Self::parse(&archive::read(path)?)
            .map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))?;
        if matches!(model.fingerprints, FingerprintStore::Missing(_)) {
            model.fingerprints = sidecar::find(path, &checksum);
        }
        Ok(model)
    }

    /// The model, and its checksum.
    fn parse(bytes: &[u8]) -> Result<(Self, String), String> {
        let archive = Archive::open(bytes, Kind::Model)?;
        let model = Self::restore(archive.content()?, &archive)?;
        // A checkpoint may hold such weights: its run backs off from them at the next step.
        if !model.values().values().iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(damaged("a weight is not a number"));
        }
        archive.verify()?;
        Ok((model, archive.checksum().to_owned()))
    }

    fn write(&self, out: &mut impl Write) -> io::Result<String> {
        let (content, arrays) = stored(self.card().clone(), &self.parts.tensors, self.values(), &self.fingerprints);
        archive::write(Kind::Model, &content, arrays, out)
    }

    pub(crate) fn restore(content: serde_json::Value, archive: &Archive) -> Result<Self, String> {
        let contradiction = || damaged("its settings contradict each other");
        let Content { card, mut fingerprints, fingerprint_span, sparse_fingerprints: sparse } =
            serde_json::from_value(content).map_err(damaged)?;
        card.vocabulary.check_splittable()?;
        if !card.is_sound() {
            return Err(contradiction());
        }
        if let Some(span) = fingerprint_span {
            let prose = card.layout == Layout::Text;
            fingerprints = Some(Place::Inside(Fingerprints { spans: vec![span], sparse, prose, hashes: Vec::new() }));
        }
        let store = match fingerprints {
            None => FingerprintStore::None,
            Some(Place::Beside) => FingerprintStore::Missing(
                "a model's bytes, and so its pickles, do not hold them; save the model and load it instead".into(),
            ),
            Some(Place::Inside(known)) if known.is_sound() => {
                FingerprintStore::Inside(Arc::new(Fingerprints { hashes: archive.hashes(HASHES)?, ..known }))
            }
            Some(Place::Inside(_)) => return Err(contradiction()),
        };

        // Every tensor is found in the file before any memory is taken for it.
        let (_, tensors) = card.network();
        let stored: Vec<_> =
            tensors.iter().map(|tensor| archive.floats(&tensor.name, &tensor.shape())).collect::<Result<_, _>>()?;
        let mut values = tensors.zeros();
        tensors.iter().zip(stored).for_each(|(tensor, stored)| tensor.write(&mut values, stored));
        Ok(Self { format_version: archive.format_version(), ..Self::new(card, values, store) })
    }
}
