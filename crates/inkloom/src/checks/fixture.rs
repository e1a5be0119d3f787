//! Small networks with their weights, batches and PyTorch's results. `fixtures/regenerate.py` writes them.

use inkloom_kernels::{Buffer, Cpu};
use safetensors::SafeTensors;
use serde::Deserialize;

use crate::batch::{Batch, Input, Label, NO_LABEL};
use crate::layers::{Dropout, Packs, Pass, Tensors};
use crate::model::{Architecture, Network};
use crate::tokens::Token;
use crate::train::OptimizerKind;

const NAMES: [&str; 6] = ["lstm", "gru", "tied-gru", "window-lstm", "bigru", "gru-conv"];

#[derive(Deserialize)]
pub struct Content {
    architecture: Architecture,
    pub vocabulary: usize,
    labels: usize,
    rows: usize,
    weight_unit: f32,
    pub weight_decay: f32,
    batches: Vec<StoredBatch>,
    pub runs: Vec<Run>,
}

#[derive(Deserialize)]
struct StoredBatch {
    tokens: Vec<Token>,
    labels: Vec<Label>,
    fresh: Vec<u8>,
    following: Vec<Token>,
    /// Negative where an output predicts nothing.
    targets: Vec<i32>,
}

/// The loss before each step, taking the batches in turn.
#[derive(Deserialize)]
pub struct Run {
    pub optimizer: OptimizerKind,
    pub rate: f32,
    pub losses: Vec<f64>,
}

pub struct Fixture {
    pub name: &'static str,
    pub content: Content,
    pub tensors: Tensors,
    pub values: Buffer,
    pub batches: [Batch; 2],
    network: Network,
    bytes: Vec<u8>,
}

impl StoredBatch {
    fn batch(&self, rows: usize) -> Batch {
        let predicted = (0..).zip(&self.targets).filter_map(|(output, &id)| Some((output, u32::try_from(id).ok()?)));
        let (outputs, targets) = predicted.unzip();
        Batch {
            rows,
            inputs: self.tokens.iter().zip(&self.labels).map(|(&token, &label)| Input { token, label }).collect(),
            fresh: self.fresh.iter().map(|&fresh| fresh == 1).collect(),
            following: self.following.iter().map(|&token| Input { token, label: NO_LABEL }).collect(),
            outputs,
            targets,
            ..Batch::default()
        }
    }
}

impl Fixture {
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(Self::read)
    }

    fn read(name: &'static str) -> Self {
        let bytes =
            std::fs::read(format!("{}/src/checks/fixtures/{name}.safetensors", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let (arrays, (_, header)) =
            (SafeTensors::deserialize(&bytes).unwrap(), SafeTensors::read_metadata(&bytes).unwrap());
        let content: Content = serde_json::from_str(&header.metadata().as_ref().unwrap()["content"]).unwrap();
        let (network, tensors) = Network::new(&content.architecture, content.vocabulary, content.labels, None);
        let stored_weights = arrays.iter().filter(|(name, _)| name.starts_with("weight.")).count();
        assert_eq!(tensors.iter().len(), stored_weights, "{name}");
        let mut values = tensors.zeros();
        for tensor in tensors.iter() {
            let stored = arrays.tensor(&format!("weight.{}", tensor.name)).unwrap();
            assert_eq!(stored.shape(), tensor.shape(), "{name}: {}", tensor.name);
            let units = stored.data().iter().map(|byte| f32::from(byte.cast_signed()));
            tensor.write(&mut values, units.map(|units| units * content.weight_unit));
        }
        let batches = [0, 1].map(|index| content.batches[index].batch(content.rows));
        Self { name, content, tensors, values, batches, network, bytes }
    }

    pub fn floats(&self, name: &str) -> Vec<f32> {
        let array = SafeTensors::deserialize(&self.bytes).unwrap().tensor(name).unwrap();
        array.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }

    pub fn learner(&self, cpu: &Cpu, dropout: f32) -> Learner<'_> {
        Learner {
            tensors: &self.tensors,
            cpu: cpu.clone(),
            dropout: Dropout { rate: dropout, key: 1 },
            network: self.network.clone(),
            values: self.values.clone(),
            gradients: self.tensors.zeros(),
        }
    }

    /// A learner in the state that the first batch leaves, with no gradients yet.
    pub fn warm_learner(&self, cpu: &Cpu, dropout: f32) -> Learner<'_> {
        let mut learner = self.learner(cpu, dropout);
        learner.learn(&self.batches[0]);
        Learner { gradients: self.tensors.zeros(), ..learner }
    }

    /// Whether all that lies between the tensors' values is zero.
    pub fn has_clean_padding(&self, buffer: &Buffer) -> bool {
        let mut rest = buffer.clone();
        self.tensors.iter().for_each(|tensor| tensor.write(&mut rest, std::iter::repeat(0.0)));
        rest.values().iter().all(|&value| value == 0.0)
    }
}

/// A network in training.
#[derive(Clone)]
pub struct Learner<'a> {
    tensors: &'a Tensors,
    cpu: Cpu,
    dropout: Dropout,
    network: Network,
    pub values: Buffer,
    pub gradients: Buffer,
}

impl Learner<'_> {
    fn pass<T>(&mut self, work: impl FnOnce(&mut Network, Pass, &mut Buffer) -> T) -> T {
        let Self { tensors, cpu, dropout, network, values, gradients } = self;
        let mut packs = Packs::default();
        packs.pack_forward(cpu, tensors, values, cpu.format());
        packs.pack_backward(cpu, tensors, values, cpu.format());
        work(network, Pass { cpu, parameters: values, packs: &packs, dropout: Some(*dropout) }, gradients)
    }

    /// Returns the mean loss, and adds its gradient.
    pub fn learn(&mut self, batch: &Batch) -> f64 {
        let scale = (batch.targets.len() as f64).recip();
        scale * self.pass(|network, pass, gradients| network.forward_backward(pass, batch, scale as f32, gradients))
    }

    pub fn mean_loss(&mut self, batch: &Batch) -> f64 {
        self.pass(|network, pass, _| network.losses(pass, batch).map(f64::from).sum::<f64>())
            / batch.targets.len() as f64
    }

    /// The first `classes` logits of each output.
    pub fn logits(&mut self, batch: &Batch, classes: usize) -> Vec<f32> {
        self.pass(|network, pass, _| {
            network.forward(pass, batch);
            let logits = network.logits(pass);
            (0..logits.rows()).flat_map(|row| &logits.view().values(row)[..classes]).copied().collect()
        })
    }
}
