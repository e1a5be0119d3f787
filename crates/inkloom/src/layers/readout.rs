use inkloom_kernels::{Buffer, Element, Matrix, View, ViewMut, Write};

use super::{Head, Pass, zeroed};
use crate::batch::Batch;

const DROPOUT_SITE: usize = 0;

/// The end of every network: its features, dropout on them, and the output layer on those that predict something.
#[derive(Clone, Debug)]
pub(crate) struct Readout {
    head: Head,
    width: usize,
    features: Matrix,
    d_features: Matrix,
    selected: Matrix,
    d_selected: Matrix,
}

impl Readout {
    pub fn new(head: Head, width: usize) -> Self {
        let (features, d_features, selected, d_selected) = Default::default();
        Self { head, width, features, d_features, selected, d_selected }
    }

    /// Where a forward pass writes its features.
    pub fn features(&mut self, pass: Pass, rows: usize) -> ViewMut<'_> {
        self.features.resize(rows, self.width, pass.cpu.element())
    }

    /// The logits of every row of features.
    pub fn logits(&mut self, pass: Pass) -> ViewMut<'_> {
        self.head.logits(pass, self.features.view())
    }

    /// The rows of `features` that predict something.
    fn select<'a>(pass: Pass, batch: &Batch, features: &'a Matrix, selected: &'a mut Matrix) -> View<'a> {
        let features = features.view();
        if features.rows() == batch.outputs.len() {
            return features;
        }
        let rows = selected.resize(batch.outputs.len(), features.width(), pass.cpu.element());
        pass.cpu.gather(features, |n| batch.outputs[n] as usize, rows, Write::Set);
        selected.view()
    }

    /// The loss of each target.
    pub fn losses(&mut self, pass: Pass, batch: &Batch) -> impl Iterator<Item = f32> + use<'_> {
        pass.drop_out(self.features.view_mut(), DROPOUT_SITE, |row| batch.place(row));
        self.head.losses(pass, Self::select(pass, batch, &self.features, &mut self.selected), &batch.targets, None)
    }

    /// Returns the sum of the losses, and the gradient of `scale` times that by the features.
    pub fn forward_backward(
        &mut self,
        pass: Pass,
        batch: &Batch,
        scale: f32,
        gradients: &mut Buffer,
    ) -> (f64, View<'_>) {
        pass.drop_out(self.features.view_mut(), DROPOUT_SITE, |row| batch.place(row));
        let rows = self.features.view().rows();
        let x = Self::select(pass, batch, &self.features, &mut self.selected);
        let d_x = if x.rows() == rows { &mut self.d_features } else { &mut self.d_selected };
        let backward = Some((gradients, d_x.resize(x.rows(), self.width, Element::F32), scale));
        let loss = self.head.losses(pass, x, &batch.targets, backward).map(f64::from).sum();
        if x.rows() < rows {
            let d_features = zeroed(pass.cpu, &mut self.d_features, rows, self.width);
            pass.cpu.scatter(self.d_selected.view(), |n| batch.outputs[n] as usize, d_features);
        }
        pass.drop_out(self.d_features.view_mut(), DROPOUT_SITE, |row| batch.place(row));
        (loss, self.d_features.view())
    }
}
