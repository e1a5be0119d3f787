//! A base's weights, made ready for a network.

use std::ops::Range;
use std::sync::Arc;

use inkloom_kernels::{Buffer, Cpu, Direction, Format, Packed, ViewMut, Write, padded};

use super::base::{Base, StoredTensor};
use super::tensors::{Tensor, TensorId, Tensors};

/// Reads a base's matrices with their padding, and with `adapters` merged in if it has those.
#[derive(Clone, Copy)]
pub(crate) struct BaseReader<'a> {
    pub base: &'a Base,
    pub adapters: Option<&'a Buffer>,
}

impl BaseReader<'_> {
    fn read_rows(self, cpu: &Cpu, tensor: &Tensor, rows: Range<usize>, mut values: ViewMut) {
        let (stored, own) = (&self.base[&tensor.name], tensor.rows_within(&rows));
        let mut plain = vec![0.0; own.len() * stored.shape[1]];
        stored.read_rows(own, &mut plain);
        tensor.pad_rows(&rows, &plain, values.reborrow());

        let (Some(parameters), Some(adapter)) = (self.adapters, &tensor.adapter) else { return };
        let mut first_factor = Packed::default();
        for (second_factor, outputs, columns) in adapter.parts() {
            let (start, end) = (rows.start.max(outputs.start), rows.end.min(outputs.end));
            if start < end {
                cpu.pack_transposed(
                    parameters.view(adapter.input.region).columns(columns),
                    Format::F32,
                    &mut first_factor,
                );
                let second_factor =
                    parameters.view(second_factor.region).row_range(start - outputs.start..end - outputs.start);
                let values = values.reborrow().row_range(start - rows.start..end - rows.start);
                cpu.product(second_factor, &first_factor, None, values, Write::Add);
            }
        }
    }

    /// All of a tensor, without padding.
    pub fn read(self, cpu: &Cpu, tensor: &Tensor) -> Vec<f32> {
        let stored = &self.base[&tensor.name];
        let values = if self.adapters.is_some() && tensor.adapter.is_some() {
            let mut padded = Buffer::zeros(tensor.region.range().end);
            self.read_rows(cpu, tensor, 0..tensor.region.rows, padded.view_mut(tensor.region));
            tensor.read(&padded)
        } else {
            stored.read()
        };
        stored.release();
        values
    }

    /// By frozen tensor.
    fn pack(self, cpu: &Cpu, tensors: &Tensors, direction: Direction, format: Format) -> Vec<Packed> {
        let (frozen, serial) = (tensors.frozen(), cpu.serial());
        pack_matrices(cpu, frozen, direction, format, |tensor, rows, values| {
            let is_last = rows.end == tensor.region.rows;
            self.read_rows(&serial, tensor, rows, values);
            if is_last {
                self.base[&tensor.name].release();
            }
        })
    }
}

/// Packs the tensors that are multiplied, and leaves an empty place for each of the others.
pub(super) fn pack_matrices(
    cpu: &Cpu,
    tensors: &[Tensor],
    direction: Direction,
    format: Format,
    read: impl Fn(&Tensor, Range<usize>, ViewMut) + Send + Sync,
) -> Vec<Packed> {
    let matrices: Vec<_> = tensors.iter().filter(|tensor| tensor.role.is_multiplied()).collect();
    let shapes: Vec<_> = matrices.iter().map(|tensor| [tensor.region.rows, tensor.region.width]).collect();
    let mut packed =
        cpu.pack_all(&shapes, direction, format, |which, rows, values| read(matrices[which], rows, values)).into_iter();
    tensors
        .iter()
        .map(|tensor| tensor.role.is_multiplied().then(|| packed.next()).flatten().unwrap_or_default())
        .collect()
}

/// Packed once, and shared by every pass.
#[derive(Debug)]
pub(crate) struct Frozen {
    pub(super) vectors: Buffer,
    /// By frozen tensor. Tables are read from here, a row at a time.
    stored: Vec<StoredTensor>,
    pub(super) forward: Vec<Packed>,
    pub(super) backward: Vec<Packed>,
    /// Whether the adapters are in the packed weights already.
    pub(super) is_merged: bool,
}

impl Frozen {
    /// For a model whose adapters no longer change.
    pub fn merged(cpu: &Cpu, tensors: &Tensors, base: &Base, adapters: &Buffer, format: Format) -> Arc<Self> {
        Self::new(cpu, tensors, BaseReader { base, adapters: Some(adapters) }, format)
    }

    /// For both passes of training.
    pub fn for_training(cpu: &Cpu, tensors: &Tensors, base: &Base, format: Format) -> Arc<Self> {
        Self::new(cpu, tensors, BaseReader { base, adapters: None }, format)
    }

    fn new(cpu: &Cpu, tensors: &Tensors, reader: BaseReader, format: Format) -> Arc<Self> {
        let stored: Vec<_> = tensors.frozen().iter().map(|tensor| reader.base[&tensor.name].clone()).collect();
        let mut vectors = Buffer::zeros(tensors.frozen_vectors_size());
        for (tensor, stored) in tensors.frozen().iter().zip(&stored).filter(|(tensor, _)| tensor.role.is_vector()) {
            tensor.write(&mut vectors, stored.read());
        }
        let is_merged = reader.adapters.is_some();
        let forward = reader.pack(cpu, tensors, Direction::Forward, format);
        let backward = if is_merged { Vec::new() } else { reader.pack(cpu, tensors, Direction::Backward, format) };
        stored.iter().for_each(StoredTensor::release);
        Arc::new(Self { vectors, stored, forward, backward, is_merged })
    }

    /// `y[n] += table[index(n)]`, for an f32 `y`.
    pub(super) fn add_rows(&self, table: TensorId, index: impl Fn(usize) -> usize, mut y: ViewMut) {
        let stored = &self.stored[table.index];
        let mut values = vec![0.0; stored.shape[1]];
        assert_eq!(padded(values.len()), y.width());
        for row in 0..y.rows() {
            stored.read_rows(index(row)..index(row) + 1, &mut values);
            y.values_mut(row).iter_mut().zip(&values).for_each(|(sum, value)| *sum += value);
        }
    }
}
