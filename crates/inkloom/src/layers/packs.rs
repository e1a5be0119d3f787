//! The weight matrices as the products read them.

use std::sync::Arc;

use inkloom_kernels::{Buffer, Cpu, Direction, Format, Packed, View};

use super::frozen::{Frozen, pack_matrices};
use super::tensors::{Tensor, TensorId, Tensors};

#[derive(Debug, Default)]
pub(crate) struct Packs {
    /// By trained tensor.
    forward: Vec<Packed>,
    backward: Vec<Packed>,
    pub frozen: Option<Arc<Frozen>>,
}

impl Packs {
    /// With no trained tensor packed yet.
    pub fn with_frozen(frozen: Option<Arc<Frozen>>) -> Self {
        Self { frozen, ..Self::default() }
    }

    pub fn pack_forward(&mut self, cpu: &Cpu, tensors: &Tensors, parameters: &Buffer, format: Format) {
        if format == Format::BlockInt8 {
            return Self::pack_blocks(cpu, &mut self.forward, tensors, parameters, Direction::Forward);
        }
        Self::pack(cpu, &mut self.forward, tensors, parameters, |cpu, weights, packed| {
            cpu.pack_transposed(weights, format, packed)
        });
    }

    pub fn pack_backward(&mut self, cpu: &Cpu, tensors: &Tensors, parameters: &Buffer, format: Format) {
        if format == Format::BlockInt8 {
            return Self::pack_blocks(cpu, &mut self.backward, tensors, parameters, Direction::Backward);
        }
        Self::pack(cpu, &mut self.backward, tensors, parameters, |cpu, weights, packed| {
            cpu.pack(weights, format, packed)
        });
    }

    fn pack_blocks(cpu: &Cpu, packs: &mut Vec<Packed>, tensors: &Tensors, parameters: &Buffer, direction: Direction) {
        let serial = cpu.serial();
        packs.clear();
        *packs = pack_matrices(cpu, tensors.iter().as_slice(), direction, Format::BlockInt8, |tensor, rows, values| {
            serial.copy(parameters.view(tensor.region).row_range(rows), values);
        });
    }

    fn pack(
        cpu: &Cpu,
        packs: &mut Vec<Packed>,
        tensors: &Tensors,
        parameters: &Buffer,
        pack: impl Fn(&Cpu, View, &mut Packed) + Send + Sync,
    ) {
        packs.resize_with(tensors.iter().len(), Packed::default);
        let matrices = tensors.iter().zip(packs).filter(|(tensor, _)| tensor.role.is_multiplied());
        // Adapters are many and small, so each is one task.
        let (mut adapters, others): (Vec<(&Tensor, _)>, Vec<_>) =
            matrices.partition(|(tensor, _)| tensor.role.is_adapter());
        let serial = cpu.serial();
        cpu.for_each_mut(&mut adapters, |(tensor, packed)| pack(&serial, parameters.view(tensor.region), packed));
        others.into_iter().for_each(|(tensor, packed)| pack(cpu, parameters.view(tensor.region), packed));
    }

    pub(super) fn frozen(&self) -> &Frozen {
        self.frozen.as_ref().expect("a network with a base has its weights")
    }

    pub fn forward(&self, id: TensorId) -> &Packed {
        if id.is_frozen { &self.frozen().forward[id.index] } else { &self.forward[id.index] }
    }

    pub fn backward(&self, id: TensorId) -> &Packed {
        if id.is_frozen { &self.frozen().backward[id.index] } else { &self.backward[id.index] }
    }
}
