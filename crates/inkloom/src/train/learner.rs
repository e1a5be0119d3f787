//! The parameters that are being trained, and the forward pass, backward pass and update that change them.

use std::ops::Range;
use std::sync::Arc;

use inkloom_kernels::{Buffer, Cpu, Format};

use super::optimizer::{Optimizer, Update};
use super::options::OptimizerKind;
use crate::batch::Batch;
use crate::layers::{Base, Dropout, Frozen, Packs, Pass, Tensors};
use crate::model::{Card, Network};

pub(super) struct Learner {
    network: Network,
    /// Where each trained tensor lies in the flat buffers.
    pub tensors: Tensors,
    pub parameters: Buffer,
    pub gradients: Buffer,
    /// The weights that are not trained.
    pub base: Option<Arc<Base>>,
    packs: Packs,
    /// What the trained weights are multiplied in.
    pub format: Format,
    pub optimizer: Optimizer,
}

impl Learner {
    /// `rows` is the number of rows of each batch that this process reads.
    pub fn new(
        cpu: &Cpu,
        card: &Card,
        base: Option<Arc<Base>>,
        parameters: Buffer,
        optimizer: OptimizerKind,
        rows: usize,
    ) -> Self {
        let (mut network, tensors) = card.network();
        for layer in network.carried() {
            layer.resize_state(rows).clear();
        }
        let format = card.architecture.weight_format(cpu);
        let frozen = base.as_ref().map(|base| cpu.spin(|cpu| Frozen::for_training(cpu, &tensors, base, format)));
        Self {
            base,
            format: card.architecture.training_format(cpu),
            network,
            parameters,
            gradients: tensors.zeros(),
            packs: Packs::with_frozen(frozen),
            optimizer: Optimizer::new(optimizer, &tensors),
            tensors,
        }
    }

    /// Packs the parameters for a step's passes.
    pub fn begin_step(&mut self, cpu: &Cpu) {
        self.packs.pack_forward(cpu, &self.tensors, &self.parameters, self.format);
        self.packs.pack_backward(cpu, &self.tensors, &self.parameters, self.format);
    }

    /// Returns the summed loss of `batch`, and adds its share of the gradient of the mean over a step's `targets`.
    pub fn forward_backward(&mut self, cpu: &Cpu, batch: &Batch, targets: usize, dropout: Dropout) -> f64 {
        let pass = Pass { cpu, parameters: &self.parameters, packs: &self.packs, dropout: Some(dropout) };
        self.network.forward_backward(pass, batch, (targets.max(1) as f32).recip(), &mut self.gradients)
    }

    pub fn gradient_norm(&self, cpu: &Cpu) -> f64 {
        cpu.sum_of_squares(self.gradients.view(self.gradients.all())).sqrt()
    }

    /// Changes the parameters, and clears the gradients.
    pub fn update(&mut self, cpu: &Cpu, update: Update) {
        self.optimizer.step(cpu, &self.tensors, &mut self.parameters, &mut self.gradients, update);
    }

    /// Starts afresh from `parameters`.
    pub fn restart_from(&mut self, parameters: &Buffer) {
        self.parameters.clone_from(parameters);
        self.gradients.values_mut().fill(0.0);
        self.optimizer.reset();
        for layer in self.network.carried() {
            layer.state.view_mut().clear();
        }
    }

    /// A pass that evaluates `others`, or else the learner's own parameters, in the room that steps pack them in.
    pub fn evaluation<'a>(&'a mut self, cpu: &'a Cpu, others: Option<&'a Buffer>, format: Format) -> Pass<'a> {
        let parameters = others.unwrap_or(&self.parameters);
        self.packs.pack_forward(cpu, &self.tensors, parameters, format);
        if self.base.is_some() {
            // The first factor of an adapter is multiplied that way.
            self.packs.pack_backward(cpu, &self.tensors, parameters, format);
        }
        Pass { cpu, parameters, packs: &self.packs, dropout: None }
    }

    /// Frees the packed parameters, which the next pass packs again.
    pub fn release_packs(&mut self) {
        self.packs = Packs::with_frozen(self.packs.frozen.take());
    }

    /// Frees what only further steps would need.
    pub fn release_training_state(&mut self, card: &Card) {
        (self.network, _) = card.network();
        self.gradients = Buffer::default();
        self.optimizer.state = Default::default();
        self.packs = Packs::default();
    }

    /// The state that each layer carries between steps, for a whole batch of `rows`, with zeros outside `shard`.
    pub fn carried_state(&mut self, rows: usize, shard: Range<usize>) -> Vec<f32> {
        let mut carried = Vec::new();
        for layer in self.network.carried() {
            let (state, start) = (layer.state.view(), carried.len());
            carried.resize(start + shard.start * state.width(), 0.0);
            for row in 0..state.rows() {
                carried.extend(state.values(row));
            }
            carried.resize(start + rows * state.width(), 0.0);
        }
        carried
    }

    /// Takes this process's `shard` of what [`Self::carried_state`] gave. `None` if that is too short.
    pub fn set_carried_state(&mut self, mut carried: &[f32], rows: usize, shard: Range<usize>) -> Option<()> {
        for layer in self.network.carried() {
            let mut state = layer.state.view_mut();
            let stored = carried.split_off(..rows * state.width())?;
            for (row, values) in stored.chunks(state.width()).skip(shard.start).take(shard.len()).enumerate() {
                state.values_mut(row).copy_from_slice(values);
            }
        }
        Some(())
    }
}
