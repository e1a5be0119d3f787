//! The architectures as compositions of layers, a trained model, and its file.

mod architecture;
pub(crate) mod archive;
mod branches;
mod card;
mod evaluate;
mod file;
mod fingerprints;
mod network;

use std::sync::{Arc, OnceLock};

use inkloom_kernels::{Buffer, Cpu, Format};

pub use architecture::{Architecture, ModelKind};
pub use archive::FORMAT_VERSION;
pub use card::{Card, CurvePoint, LabelCount};
pub(crate) use file::stored;
pub(crate) use fingerprints::Fingerprints;
pub(crate) use network::Network;

use crate::layers::{Packs, Pass, Tensors};

/// A trained model. It never changes, and clones share it.
#[derive(Clone, Debug)]
pub struct Model(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    card: Card,
    tensors: Tensors,
    values: Buffer,
    fingerprints: Option<Arc<Fingerprints>>,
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
    pub(crate) fn new(card: Card, values: Buffer, fingerprints: Option<Arc<Fingerprints>>) -> Self {
        let (_, tensors) = card.network();
        Self(Arc::new(Parts { card, tensors, values, fingerprints, packs: Default::default() }))
    }

    pub fn card(&self) -> &Card {
        &self.0.card
    }

    pub fn parameters(&self) -> usize {
        self.0.tensors.parameters()
    }

    pub fn weights(&self) -> impl Iterator<Item = Weight<'_>> {
        let Parts { tensors, values, .. } = &*self.0;
        tensors.iter().map(|tensor| Weight { name: &tensor.name, shape: tensor.shape(), values: tensor.read(values) })
    }

    /// Whether it can tell copies of its training text, as `--novel` needs.
    pub fn has_fingerprints(&self) -> bool {
        self.0.fingerprints.is_some()
    }

    pub(crate) fn fingerprints(&self) -> Option<&Arc<Fingerprints>> {
        self.0.fingerprints.as_ref()
    }

    pub(crate) fn values(&self) -> &Buffer {
        &self.0.values
    }

    pub(crate) fn into_values(self) -> Buffer {
        Arc::try_unwrap(self.0).map_or_else(|shared| shared.values.clone(), |parts| parts.values)
    }

    /// What a network needs to run this model with weights in `format`.
    pub(crate) fn pass<'a>(&'a self, cpu: &'a Cpu, format: Format) -> Pass<'a> {
        let Parts { tensors, values, packs, .. } = &*self.0;
        // Packed serially: a pool thread that waited for others here could pick up a task that needs the same packs.
        let packs = packs[format as usize].get_or_init(|| {
            let mut packs = Packs::default();
            packs.pack_forward(&cpu.serial(), tensors, values, format);
            packs
        });
        Pass { cpu, values, packs, dropout: None }
    }
}
