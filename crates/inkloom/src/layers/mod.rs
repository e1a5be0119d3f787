//! The layers, each with its forward and backward pass side by side.
//!
//! A layer names its tensors and owns its activations. Backward passes add into the gradients.

mod conv;
mod dense;
mod embedding;
mod head;
mod recurrent;
mod tensors;

use inkloom_kernels::{Buffer, Cpu, Lookup, Matrix, View, ViewMut};

pub(crate) use conv::Conv;
pub(crate) use dense::Dense;
pub(crate) use embedding::Embedding;
pub(crate) use head::Head;
pub(crate) use recurrent::Recurrent;
pub(crate) use tensors::{Axis, Packs, Role, Tensor, TensorId, Tensors};

use crate::random::{Purpose, hash};

/// What every layer needs for one pass.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub cpu: &'a Cpu,
    pub values: &'a Buffer,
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

impl Pass<'_> {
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

/// A layer's input at each position.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// A row for each position.
    Rows(View<'a>),
    /// A row for each distinct token, of which the first `known` were there in the last pass.
    Tokens { lookup: Lookup<'a>, known: usize },
}

impl<'a> Source<'a> {
    fn rows(self) -> View<'a> {
        match self {
            Self::Rows(rows) => rows,
            Self::Tokens { lookup, .. } => lookup.table,
        }
    }

    /// The row that stands at `position`.
    fn row_at(self, position: usize) -> usize {
        match self {
            Self::Rows(_) => position,
            Self::Tokens { lookup, .. } => lookup.index[position] as usize,
        }
    }

    /// Applies `dense` to each row, once: `projected` keeps its results for the known ones.
    fn project(self, pass: Pass, dense: &Dense, projected: &mut Matrix) {
        let x = self.rows();
        let new = if let Self::Tokens { known, .. } = self { known..x.rows() } else { 0..x.rows() };
        let y = projected.resize(x.rows(), dense.outputs(), pass.cpu.element());
        dense.forward(pass, x.row_range(new.clone()), y.row_range(new));
    }
}

/// Resizes `sums` to f32 zeros.
pub(crate) fn zeroed<'a>(cpu: &Cpu, sums: &'a mut Matrix, rows: usize, width: usize) -> ViewMut<'a> {
    let mut sums = sums.resize(rows, width, inkloom_kernels::Element::F32);
    cpu.clear(sums.reborrow());
    sums
}
