use inkloom_kernels::{Buffer, Lookup, Matrix, ViewMut, Write};
use rustc_hash::FxHashMap;

use super::{LayerInput, Pass, TensorId, zeroed};
use crate::batch::Input;

/// Outside training, the rows kept from pass to pass before starting over.
const KEPT_ROWS: usize = 4096;

/// `x = table[token] + labels[label]`, once for each distinct input, so that the next layer projects each once.
#[derive(Clone, Debug)]
pub(crate) struct Embedding {
    pub table: TensorId,
    labels: Option<TensorId>,
    /// Where dropout acts on the rows, if it does.
    dropout_site: Option<usize>,
    row_of: FxHashMap<Input, u32>,
    distinct: Vec<Input>,
    known: usize,
    index: Vec<u32>,
    rows: Matrix,
    d_rows: Matrix,
}

impl Embedding {
    pub fn new(table: TensorId, labels: Option<TensorId>, dropout_site: Option<usize>) -> Self {
        let (row_of, distinct, index, rows, d_rows) = Default::default();
        Self { table, labels, dropout_site, row_of, distinct, known: 0, index, rows, d_rows }
    }

    pub fn forward(&mut self, pass: Pass, inputs: &[Input]) -> LayerInput<'_> {
        if pass.dropout.is_some() || self.distinct.len() > KEPT_ROWS {
            self.row_of.clear();
            self.distinct.clear();
        }
        self.known = self.distinct.len();
        self.index.clear();
        self.index.extend(inputs.iter().map(|&input| {
            *self.row_of.entry(input).or_insert_with(|| {
                self.distinct.push(input);
                self.distinct.len() as u32 - 1
            })
        }));

        let (new, all) = (&self.distinct[self.known..], self.distinct.len());
        let mut rows = self.rows.resize(all, self.table.region.width, pass.cpu.element()).row_range(self.known..all);
        pass.cpu.gather(
            pass.parameters.view(self.table.region),
            |n| new[n].token as usize,
            rows.reborrow(),
            Write::Set,
        );
        if let Some(labels) = self.labels {
            pass.cpu.gather(pass.parameters.view(labels.region), |n| new[n].label.into(), rows.reborrow(), Write::Add);
        }
        if let Some(site) = self.dropout_site {
            pass.drop_out(rows, site, |row| new[row].place());
        }
        LayerInput::Tokens { lookup: Lookup { table: self.rows.view(), index: &self.index }, known: self.known }
    }

    /// The last output, and zeros for the next layer to add its gradient to.
    pub fn output_and_gradient(&mut self, pass: Pass) -> (LayerInput<'_>, ViewMut<'_>) {
        let table = self.rows.view();
        let source = LayerInput::Tokens { lookup: Lookup { table, index: &self.index }, known: self.known };
        (source, zeroed(pass.cpu, &mut self.d_rows, table.rows(), table.width()))
    }

    pub fn backward(&mut self, pass: Pass, gradients: &mut Buffer) {
        if let Some(site) = self.dropout_site {
            pass.drop_out(self.d_rows.view_mut(), site, |row| self.distinct[row].place());
        }
        let (d_rows, distinct) = (self.d_rows.view(), &self.distinct);
        pass.cpu.scatter(d_rows, |n| distinct[n].token as usize, gradients.view_mut(self.table.region));
        if let Some(labels) = self.labels {
            pass.cpu.scatter(d_rows, |n| distinct[n].label.into(), gradients.view_mut(labels.region));
        }
    }
}
