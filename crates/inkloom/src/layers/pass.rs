//! What all layers share during one pass.

use inkloom_kernels::{Buffer, Cpu, Matrix, View, ViewMut, Write};

use super::packs::Packs;
use super::tensors::TensorId;
use crate::random::{Purpose, hash};

/// What every layer needs for one pass.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub cpu: &'a Cpu,
    pub parameters: &'a Buffer,
    pub packs: &'a Packs,
    /// `None` outside training, when the weights stand still and work on them can be kept from pass to pass.
    pub dropout: Option<Dropout>,
}

#[derive(Clone, Copy)]
pub(crate) struct Dropout {
    pub rate: f32,
    /// Differs for every step of a run.
    pub key: u64,
}

impl<'a> Pass<'a> {
    pub fn is_training(&self) -> bool {
        self.dropout.is_some()
    }

    pub fn vector(&self, id: TensorId) -> View<'a> {
        if id.is_frozen { &self.packs.frozen().vectors } else { self.parameters }.view(id.region)
    }

    /// `y[n] += table[index(n)]`, for an f32 `y`.
    pub fn add_rows(&self, table: TensorId, index: impl Fn(usize) -> usize + Send + Sync, y: ViewMut) {
        match table.is_frozen {
            true => self.packs.frozen().add_rows(table, index, y),
            false => self.cpu.gather(self.parameters.view(table.region), index, y, Write::Add),
        }
    }

    /// Applies the mask of one `site` in the network, to activations or to their gradient.
    ///
    /// `place` says what a row stands for, so that its mask is the same however a step is cut into passes.
    pub fn drop_out(&self, x: ViewMut, site: usize, place: impl Fn(usize) -> u64 + Send + Sync) {
        if let Some(Dropout { rate, key }) = self.dropout {
            let key = hash(key, Purpose::Dropout, site as u64);
            self.cpu.dropout(x, rate, |row| key ^ place(row));
        }
    }
}

/// Resizes `sums` to f32 zeros.
pub(crate) fn zeroed<'a>(cpu: &Cpu, sums: &'a mut Matrix, rows: usize, width: usize) -> ViewMut<'a> {
    let mut sums = sums.resize(rows, width, inkloom_kernels::Element::F32);
    cpu.clear(sums.reborrow());
    sums
}
