//! The architectures as compositions of layers, a trained model, and its file.

mod architecture;
pub(crate) mod archive;
mod branches;
mod card;
mod evaluate;
mod file;
mod fingerprints;
mod network;
pub(crate) mod sidecar;

use std::sync::{Arc, OnceLock};

use inkloom_kernels::{Buffer, Cpu, Format};

pub use architecture::{Architecture, ModelKind};
pub use archive::FORMAT_VERSION;
pub use card::{Card, CurvePoint, LabelCount};
pub(crate) use file::stored;
pub(crate) use fingerprints::{FingerprintStore, Fingerprints};
pub(crate) use network::Network;

use crate::corpus::{Layout, normalize};
use crate::layers::{Packs, Pass, Tensors};
use crate::{Error, Result, message};

/// A trained model. It never changes, and clones share it.
#[derive(Clone, Debug)]
pub struct Model {
    parts: Arc<Parts>,
    pub(crate) fingerprints: FingerprintStore,
    format_version: u64,
}

#[derive(Debug)]
struct Parts {
    card: Card,
    tensors: Tensors,
    values: Buffer,
    /// By format, packed at first use.
    packs: [OnceLock<Packs>; 4],
}

/// One tensor of a model, in PyTorch's naming and order.
#[derive(Clone, Debug)]
pub struct Weight<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Model {
    pub(crate) fn new(card: Card, values: Buffer, fingerprints: FingerprintStore) -> Self {
        let (_, tensors) = card.network();
        let parts = Arc::new(Parts { card, tensors, values, packs: Default::default() });
        Self { parts, fingerprints, format_version: FORMAT_VERSION }
    }

    pub fn card(&self) -> &Card {
        &self.parts.card
    }

    pub fn parameters(&self) -> usize {
        self.parts.tensors.parameters()
    }

    pub fn weights(&self) -> impl Iterator<Item = Weight<'_>> {
        let Parts { tensors, values, .. } = &*self.parts;
        tensors.iter().map(|tensor| Weight { name: &tensor.name, shape: tensor.shape(), values: tensor.read(values) })
    }

    /// The version of the file that it was read from, or [`FORMAT_VERSION`] if it was just trained.
    pub fn format_version(&self) -> u64 {
        self.format_version
    }

    /// Whether it can tell copies of its training text, as [`crate::GenerateOptions::novel`] needs.
    pub fn has_fingerprints(&self) -> bool {
        self.fingerprints.get().is_some()
    }

    /// Whether its own file holds fingerprints, from which whoever has the file can recover training text.
    pub fn embeds_fingerprints(&self) -> bool {
        matches!(self.fingerprints, FingerprintStore::Inside(_))
    }

    /// The fingerprints, or why `novel` cannot have them.
    pub(crate) fn required_fingerprints(&self) -> Result<&Arc<Fingerprints>> {
        let cause = match &self.fingerprints {
            FingerprintStore::Inside(known) | FingerprintStore::Beside(known) => return Ok(known),
            FingerprintStore::Missing(cause) => cause.clone(),
            FingerprintStore::None => {
                message!("this model, or the one it was fine-tuned from, was made with ", fingerprints, " false")
            }
        };
        Err(Error::Usage(message!(novel, " needs the fingerprints of the training text, and ", [cause])))
    }

    /// See [`crate::Sample::copied`]. `None` if the model's fingerprints are missing, or too sparse for prose.
    pub fn copied(&self, text: &str) -> Option<f64> {
        let known = self.fingerprints.get()?;
        let can_tell = !known.sparse || self.card().layout != Layout::Text;
        can_tell.then(|| known.copied_share(&normalize(text)))
    }

    pub(crate) fn values(&self) -> &Buffer {
        &self.parts.values
    }

    pub(crate) fn into_values(self) -> Buffer {
        Arc::try_unwrap(self.parts).map_or_else(|shared| shared.values.clone(), |parts| parts.values)
    }

    /// What a network needs to run this model with weights in `format`.
    pub(crate) fn pass<'a>(&'a self, cpu: &'a Cpu, format: Format) -> Pass<'a> {
        let Parts { tensors, values, packs, .. } = &*self.parts;
        // Packed serially: a pool thread that waited for others here could pick up a task that needs the same packs.
        let packs = packs[format as usize].get_or_init(|| {
            let mut packs = Packs::default();
            packs.pack_forward(&cpu.serial(), tensors, values, format);
            packs
        });
        Pass { cpu, values, packs, dropout: None }
    }
}
