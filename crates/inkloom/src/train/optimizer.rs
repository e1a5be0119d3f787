//! Turning gradients into changes of the weights.

use inkloom_kernels::{AdamW, Buffer, Cpu, Region, RmsProp};

use super::muon::{Muon, Whitener};
use super::options::OptimizerKind;
use crate::layers::{Role, Tensors};

const ADAM_BETAS: (f32, f32) = (0.9, 0.99);
const MUON_MOMENTUM: f32 = 0.92;

/// One step's settings.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    /// Counted from 1.
    pub step: u64,
    pub rate: f32,
    pub weight_decay: f32,
    /// What clipping multiplies the gradient by.
    pub scale: f32,
    /// Whether Muon computes its whiteners anew.
    pub renew: bool,
}

pub(crate) struct Optimizer {
    kind: OptimizerKind,
    /// By tensor, for those that Muon updates.
    whiteners: Vec<Option<Whitener>>,
    muon: Muon,
    /// The running means of the gradients, the running means of their squares, and the whiteners.
    pub state: [Buffer; 3],
}

impl Optimizer {
    pub fn new(kind: OptimizerKind, tensors: &Tensors) -> Self {
        let (mut whiteners, mut end) = (Vec::new(), 0);
        for tensor in tensors.iter() {
            if kind == OptimizerKind::Muon
                && (matches!(tensor.role, Role::Hidden | Role::Recurrent | Role::Residual) || tensor.role.is_adapter())
            {
                // Checkpoints of the recurrent networks hold whiteners as wide as their tensors.
                let Region { rows, width, .. } = tensor.region;
                let size = if tensor.role == Role::Residual { rows.min(width) } else { width };
                let whitener = Whitener(Region { offset: end, rows: size, width: size });
                end = whitener.end();
                whiteners.push(Some(whitener));
            } else {
                whiteners.push(None);
            }
        }
        let means = if kind == OptimizerKind::Rmsprop { Buffer::default() } else { tensors.zeros() };
        Self { kind, whiteners, muon: Muon::default(), state: [means, tensors.zeros(), Buffer::zeros(end)] }
    }

    /// Forgets all earlier gradients.
    pub fn reset(&mut self) {
        for buffer in &mut self.state {
            buffer.values_mut().fill(0.0);
        }
    }

    /// Changes `parameters`, and clears `gradients`.
    pub fn step(
        &mut self,
        cpu: &Cpu,
        tensors: &Tensors,
        parameters: &mut Buffer,
        gradients: &mut Buffer,
        update: Update,
    ) {
        let Update { step, rate, scale, renew, .. } = update;
        let [means, squares, whitening] = &mut self.state;
        for (tensor, whitener) in tensors.iter().zip(&self.whiteners) {
            let region = tensor.region;
            let (parameters, gradients) = (parameters.view_mut(region), gradients.view_mut(region));
            let weight_decay = if tensor.role.is_vector() { 0.0 } else { update.weight_decay };
            if let Some(whitener) = *whitener {
                cpu.nesterov(
                    MUON_MOMENTUM,
                    scale,
                    [gradients, means.view_mut(region), self.muon.direction(cpu, region)],
                );
                let (change, gain) = self.muon.orthogonalized(cpu, whitening, whitener, renew);
                // This makes the change as large as AdamW's, so that one rate serves both.
                let size = 0.2 * (tensor.longer_side() as f32).sqrt();
                cpu.blend(1.0 - rate * weight_decay, parameters, -rate * size * gain, change);
            } else if self.kind == OptimizerKind::Rmsprop {
                let settings = RmsProp { rate, rho: 0.9, epsilon: 1e-7, weight_decay };
                cpu.rmsprop(settings, scale, [parameters, gradients, squares.view_mut(region)]);
            } else {
                let pace = if self.kind == OptimizerKind::Muon { pace_beside_muon(tensor.role) } else { 1.0 };
                let settings = AdamW {
                    rate: rate * pace,
                    betas: ADAM_BETAS,
                    epsilon: 1e-8,
                    weight_decay: weight_decay / pace,
                    step,
                };
                cpu.adamw(settings, scale, [parameters, gradients, means.view_mut(region), squares.view_mut(region)]);
            }
        }
    }
}

/// The tables at either end of a network grow far larger than its hidden weights, and need longer steps to get there.
fn pace_beside_muon(role: Role) -> f32 {
    match role {
        Role::Embedding | Role::OneHot | Role::Labels => 4.0,
        Role::TiedEmbedding | Role::Output => 2.0,
        _ => 1.0,
    }
}
