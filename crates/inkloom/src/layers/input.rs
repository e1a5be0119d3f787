use inkloom_kernels::{Lookup, Matrix, View};

use super::{Linear, Pass};

/// A layer's input at each position.
#[derive(Clone, Copy)]
pub(crate) enum LayerInput<'a> {
    /// A row for each position.
    Rows(View<'a>),
    /// A row for each distinct token, of which the first `known` were there in the last pass.
    Tokens { lookup: Lookup<'a>, known: usize },
}

impl<'a> LayerInput<'a> {
    pub(super) fn rows(self) -> View<'a> {
        match self {
            Self::Rows(rows) => rows,
            Self::Tokens { lookup, .. } => lookup.table,
        }
    }

    /// The row that stands at `position`.
    pub(super) fn row_at(self, position: usize) -> usize {
        match self {
            Self::Rows(_) => position,
            Self::Tokens { lookup, .. } => lookup.index[position] as usize,
        }
    }

    /// Applies `linear` to each row, once: `projected` keeps its results for the known ones.
    pub(super) fn project(self, pass: Pass, linear: &Linear, projected: &mut Matrix) {
        let x = self.rows();
        let new = if let Self::Tokens { known, .. } = self { known..x.rows() } else { 0..x.rows() };
        let y = projected.resize(x.rows(), linear.outputs(), pass.cpu.element());
        linear.forward(pass, x.row_range(new.clone()), y.row_range(new));
    }
}
