//! A pretrained model's weights, left in their file and in its number format.

use std::collections::BTreeMap;
use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use inkloom_kernels::SharedBytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dtype {
    F32,
    F16,
    Bf16,
}

impl Dtype {
    pub fn bytes(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }

    /// Little-endian values, at any alignment, as f32.
    fn widen(self, bytes: &[u8], values: &mut [f32]) {
        let pairs = bytes.as_chunks::<2>().0.iter();
        match self {
            Self::F32 => bytemuck::cast_slice_mut(values).copy_from_slice(bytes),
            Self::Bf16 => {
                // A bf16 is the upper half of an f32.
                let widened = pairs.map(|&pair| f32::from_bits(u32::from(bf16::from_le_bytes(pair).to_bits()) << 16));
                values.iter_mut().zip(widened).for_each(|(value, widened)| *value = widened);
            }
            Self::F16 => Vec::from_iter(pairs.map(|&pair| f16::from_le_bytes(pair))).convert_to_f32_slice(values),
        }
    }
}

/// A matrix, or a vector as one row.
#[derive(Clone, Debug)]
pub(crate) struct StoredTensor {
    /// End to end they are all of its bytes. Each holds whole rows, and a transposed tensor is in one part.
    pub parts: Vec<SharedBytes>,
    pub dtype: Dtype,
    /// `[outputs, inputs]` for a matrix, whichever way it is stored.
    pub shape: Vec<usize>,
    /// Whether a matrix is stored as `[inputs, outputs]`, as GPT-2's projections are.
    pub transposed: bool,
}

impl StoredTensor {
    pub fn of_f32(values: &[f32], shape: Vec<usize>) -> Self {
        Self { parts: vec![bytemuck::cast_slice(values).to_vec().into()], dtype: Dtype::F32, shape, transposed: false }
    }

    fn columns(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// Whether its parts have the sizes that its shape asks for.
    pub fn is_whole(&self) -> bool {
        let bytes = self.shape.iter().try_fold(self.dtype.bytes(), |bytes, &size| bytes.checked_mul(size));
        let is_matrix = self.shape.len() == 2;
        bytes.is_some_and(|bytes| bytes > 0 && bytes == self.parts.iter().map(|part| part.len()).sum::<usize>())
            && (1..=2).contains(&self.shape.len())
            && (!self.transposed || is_matrix && self.parts.len() == 1)
            && self
                .parts
                .iter()
                .all(|part| part.len().is_multiple_of(self.dtype.bytes() * if is_matrix { self.columns() } else { 1 }))
    }

    /// Fills `values` from the `first`-th stored value on.
    fn read_stored(&self, first: usize, mut values: &mut [f32]) {
        let mut skipped = first * self.dtype.bytes();
        for part in &self.parts {
            let rest = part.get(skipped..).unwrap_or_default();
            let count = values.len().min(rest.len() / self.dtype.bytes());
            let filled;
            (filled, values) = values.split_at_mut(count);
            self.dtype.widen(&rest[..count * self.dtype.bytes()], filled);
            skipped = skipped.saturating_sub(part.len());
        }
    }

    /// Fills `values` with some rows, end to end.
    pub fn read_rows(&self, rows: Range<usize>, values: &mut [f32]) {
        let columns = self.columns();
        assert_eq!(values.len(), rows.len() * columns);
        if !self.transposed {
            return self.read_stored(rows.start * columns, values);
        }
        let mut strip = vec![0.0; rows.len()];
        for column in 0..columns {
            self.read_stored(column * self.shape[0] + rows.start, &mut strip);
            for (row, &value) in strip.iter().enumerate() {
                values[row * columns + column] = value;
            }
        }
    }

    /// All values, row by row.
    pub fn read(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.shape.iter().product()];
        self.read_rows(0..values.len() / self.columns(), &mut values);
        values
    }

    /// Lets the system take back the memory that reading it has used.
    pub fn release(&self) {
        self.parts.iter().for_each(SharedBytes::release);
    }
}

/// By the names that the network gives its tensors.
pub(crate) type Base = BTreeMap<String, StoredTensor>;
