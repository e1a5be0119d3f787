//! A model: its card and its weights.

use std::sync::{Arc, OnceLock};

use inkloom_kernels::{Buffer, Cpu, Format, Isa};

use super::card::Card;
use super::fingerprints::{FingerprintStore, Fingerprints};
use crate::corpus::{Layout, normalize};
use crate::layers::{Base, BaseReader, Frozen, Packs, Pass, Tensor, Tensors};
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
    /// The weights that it has not trained itself.
    base: Option<Arc<Base>>,
    /// By format, packed at first use.
    packs: [OnceLock<Packs>; 5],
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
    /// If its architecture has a base, it cannot be run: see [`Model::with_base`].
    pub(crate) fn new(card: Card, values: Buffer, fingerprints: FingerprintStore) -> Self {
        Self::from_parts(card, None, values, fingerprints)
    }

    pub(crate) fn from_parts(
        card: Card,
        base: Option<Arc<Base>>,
        values: Buffer,
        fingerprints: FingerprintStore,
    ) -> Self {
        let (_, tensors) = card.network();
        let parts = Arc::new(Parts { card: card.into(), tensors, values, base, packs: Default::default() });
        Self { parts, fingerprints, format_version: None }
    }

    /// `values` are the trained tensors. An error says how the base differs from what the card describes.
    pub(crate) fn with_base(
        card: Card,
        base: Arc<Base>,
        values: Buffer,
        fingerprints: FingerprintStore,
    ) -> Result<Self, String> {
        for (name, shape) in card.base_shapes() {
            match base.get(&name) {
                None => return Err(format!("it has no tensor for {name}")),
                Some(stored) if stored.shape != shape || !stored.is_whole() => {
                    return Err(format!("its tensor for {name} has the shape {:?}, not {shape:?}", stored.shape));
                }
                Some(_) => {}
            }
        }
        Ok(Self::from_parts(card, Some(base), values, fingerprints))
    }

    pub(crate) fn base(&self) -> Option<&Arc<Base>> {
        self.parts.base.as_ref()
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
        self.parts.tensors.merged().iter().map(Tensor::size).sum()
    }

    /// The name and the shape of each of [`Model::weights`].
    pub fn shapes(&self) -> impl Iterator<Item = (&str, Vec<usize>)> {
        self.parts.tensors.merged().iter().map(|tensor| (tensor.name.as_str(), tensor.shape()))
    }

    /// A copy of each tensor, with any adapters merged in.
    pub fn weights(&self) -> impl Iterator<Item = Weight<'_>> {
        let Parts { tensors, values, base, .. } = &*self.parts;
        let read = move |tensor: &Tensor| match base {
            Some(base) => BaseReader { base, adapters: Some(values) }.read(&Cpu::new(Isa::best(), false), tensor),
            None => tensor.read(values),
        };
        tensors.merged().iter().map(move |tensor| Weight {
            name: &tensor.name,
            shape: tensor.shape(),
            values: read(tensor),
        })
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
            FingerprintStore::None if self.card().is_import() => message!("a pretrained model comes without them"),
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
        can_tell.then(|| known.copied(&normalize(text)))?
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
        let Parts { tensors, values, base, packs, .. } = &*self.parts;
        let packs = packs[format as usize].get_or_init(|| {
            // A thread that sleeps while it waits for others could pick up a task that needs the same packs.
            let cpu = &if cpu.is_spinning() { cpu.clone() } else { cpu.serial() };
            let mut packs =
                Packs::with_frozen(base.as_ref().map(|base| Frozen::merged(cpu, tensors, base, values, format)));
            if base.is_none() {
                packs.pack_forward(cpu, tensors, values, format);
            }
            packs
        });
        Pass { cpu, parameters: values, packs, dropout: None }
    }
}
