//! The model file. `docs/model-file.md` describes it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use inkloom_kernels::Buffer;
use serde::{Deserialize, Serialize};

use super::archive::{self, Archive, Array, Kind, damaged};
use super::{Card, Fingerprints, Model};
use crate::layers::Tensors;
use crate::{Error, Result, files, message};

const FINGERPRINTS: &str = "fingerprints";

#[derive(Serialize, Deserialize)]
struct Content {
    #[serde(flatten)]
    card: Card,
    fingerprint_span: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sparse_fingerprints: bool,
}

/// A model as JSON and arrays, which a checkpoint holds too.
pub(crate) fn stored<'a>(
    card: Card,
    tensors: &'a Tensors,
    values: &'a Buffer,
    fingerprints: Option<&'a Arc<Fingerprints>>,
) -> (serde_json::Value, Vec<(&'a str, Array<'a>)>) {
    let weights = tensors.iter().map(|tensor| (tensor.name.as_str(), Array::Weights(tensor, values)));
    let arrays = weights.chain(fingerprints.map(|known| (FINGERPRINTS, Array::Hashes(&known.hashes)))).collect();
    let content = Content {
        card,
        fingerprint_span: fingerprints.map(|known| known.span),
        sparse_fingerprints: fingerprints.is_some_and(|known| known.sparse),
    };
    (serde_json::to_value(content).expect("plain data"), arrays)
}

impl Model {
    /// The contents of the model's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("writing to memory cannot fail");
        bytes
    }

    /// Writes the model atomically, replacing any file at `path`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::replace(path.as_ref(), |file| self.write(file))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).map_err(|fault| Error::ModelFile(message!("the model {fault}")))
    }

    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&archive::read(path)?).map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let archive = Archive::open(bytes, Kind::Model)?;
        let model = Self::restore(archive.content()?, &archive)?;
        // A checkpoint may hold such weights: its run backs off from them at the next step.
        if !model.values().values().iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(damaged("a weight is not a number"));
        }
        archive.verify()?;
        Ok(model)
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (content, arrays) = stored(self.card().clone(), &self.0.tensors, self.values(), self.fingerprints());
        archive::write(Kind::Model, &content, arrays, out)
    }

    pub(crate) fn restore(content: serde_json::Value, archive: &Archive) -> Result<Self, String> {
        let Content { card, fingerprint_span, sparse_fingerprints: sparse } =
            serde_json::from_value(content).map_err(damaged)?;
        if !card.is_sound() || fingerprint_span == Some(0) {
            return Err(damaged("its settings contradict each other"));
        }
        // Every tensor is found in the file before any memory is taken for it.
        let (_, tensors) = card.network();
        let stored: Vec<_> =
            tensors.iter().map(|tensor| archive.floats(&tensor.name, &tensor.shape())).collect::<Result<_, _>>()?;
        let mut values = tensors.zeros();
        tensors.iter().zip(stored).for_each(|(tensor, stored)| tensor.write(&mut values, stored));
        let fingerprints = fingerprint_span
            .map(|span| archive.hashes(FINGERPRINTS).map(|hashes| Fingerprints { span, sparse, hashes }));
        Ok(Self::new(card, values, fingerprints.transpose()?.map(Into::into)))
    }
}
