//! The architectures as compositions of layers, and a trained model.

mod architecture;
mod body;
mod branches;
mod card;
mod fingerprints;
mod network;
mod rnn;
mod sequence;
mod transformer;
mod window;

use std::sync::{Arc, OnceLock};

use inkloom_kernels::{Buffer, Cpu, Format};

pub use architecture::{Architecture, ModelKind, Sizes};
pub use card::{Card, CurvePoint, LabelCount, TextProfile, TrainingLog};
pub(crate) use fingerprints::{FingerprintStore, Fingerprints};
pub(crate) use network::Network;
pub(crate) use sequence::Sequence;
pub use transformer::{Biases, Family, Rope, RopeScaling, TransformerConfig, Tuning};

use crate::corpus::{Layout, normalize};
use crate::layers::{Packs, Pass, Tensors};
use crate::{Error, Result, message};

/// A trained model. It never changes, and clones share it.
#[derive(Clone, Debug)]
pub struct Model {
    parts: Arc<Parts>,
    pub(crate) fingerprints: FingerprintStore,
    pub(crate) format_version: Option<u64>,
}

#[derive(Debug)]
struct Parts {
    card: Arc<Card>,
    tensors: Tensors,
    values: Buffer,
    /// By format, packed at first use.
    packs: [OnceLock<Packs>; 4],
}

/// One tensor of a model, in PyTorch's naming and order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Weight<'a> {
    /// Such as `embedding.weight`.
    pub name: &'a str,
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Vec<f32>,
}

impl Model {
    pub(crate) fn new(card: Card, values: Buffer, fingerprints: FingerprintStore) -> Self {
        let (_, tensors) = card.network();
        let parts = Arc::new(Parts { card: card.into(), tensors, values, packs: Default::default() });
        Self { parts, fingerprints, format_version: None }
    }

    /// All that it knows besides its weights.
    pub fn card(&self) -> &Card {
        &self.parts.card
    }

    pub(crate) fn shared_card(&self) -> &Arc<Card> {
        &self.parts.card
    }

    /// The number of weights.
    pub fn parameters(&self) -> usize {
        self.parts.tensors.parameters()
    }

    /// A copy of each tensor.
    pub fn weights(&self) -> impl Iterator<Item = Weight<'_>> {
        let Parts { tensors, values, .. } = &*self.parts;
        tensors.iter().map(|tensor| Weight { name: &tensor.name, shape: tensor.shape(), values: tensor.read(values) })
    }

    /// The version of the file that it was read from, if it was.
    pub fn format_version(&self) -> Option<u64> {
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
        let can_tell = !known.sparse || self.card().text.layout != Layout::Text;
        can_tell.then(|| known.copied_share(&normalize(text)))
    }

    pub(crate) fn tensors(&self) -> &Tensors {
        &self.parts.tensors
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
        Pass { cpu, parameters: values, packs, dropout: None }
    }
}
