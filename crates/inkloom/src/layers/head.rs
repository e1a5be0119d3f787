use inkloom_kernels::{Buffer, Classifier, Element, LANES, Matrix, View, ViewMut, Write};

use super::{Linear, Pass};

/// The logit gradients kept at once, in bytes: few enough to stay in the last cache.
const CHUNK_BYTES: usize = 8 << 20;

/// `logits = output(projection(x))`, and the cross-entropy of their softmax.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    /// Brings `x` to the width of a tied embedding.
    projection: Option<Linear>,
    output: Linear,
    classes: usize,
    projected: Matrix,
    d_projected: Matrix,
    logits: Matrix,
    losses: Matrix,
}

impl Head {
    pub fn new(projection: Option<Linear>, output: Linear, classes: usize) -> Self {
        let (projected, d_projected, logits, losses) = Default::default();
        Self { projection, output, classes, projected, d_projected, logits, losses }
    }

    fn project<'a>(projection: Option<Linear>, pass: Pass, x: View<'a>, projected: &'a mut Matrix) -> View<'a> {
        let Some(projection) = projection else { return x };
        projection.forward(pass, x, projected.resize(x.rows(), projection.outputs(), pass.cpu.element()));
        projected.view()
    }

    /// A row of logits for each row of `x`, with negative infinity in the padding.
    pub fn logits(&mut self, pass: Pass, x: View) -> ViewMut<'_> {
        let x = Self::project(self.projection, pass, x, &mut self.projected);
        let mut logits = self.logits.resize(x.rows(), self.output.outputs(), Element::F32);
        self.output.forward(pass, x, logits.reborrow());
        (0..x.rows()).for_each(|row| logits.values_mut(row)[self.classes..].fill(f32::NEG_INFINITY));
        logits
    }

    /// The loss of each row. Given gradients, `d_x` and a scale, also the backward pass of that multiple of their sum.
    pub fn losses(
        &mut self,
        pass: Pass,
        x: View,
        targets: &[u32],
        mut backward: Option<(&mut Buffer, ViewMut, f32)>,
    ) -> impl Iterator<Item = f32> + use<'_> {
        let (rows, outputs) = (targets.len(), self.output.outputs());
        let bias = self.output.bias.map(|bias| pass.vector(bias));
        let layer = Classifier { weights: pass.packs.forward(self.output.weight), bias, classes: self.classes };
        let (width, scale) = backward.as_ref().map_or((0, 0.0), |&(_, _, scale)| (outputs, scale));
        self.losses.resize(rows, LANES, Element::F32);

        let chunk_rows = (CHUNK_BYTES / (outputs * pass.cpu.element().bytes())).next_multiple_of(256);
        for chunk in (0..rows).step_by(chunk_rows).map(|first| first..rows.min(first + chunk_rows)) {
            let x = x.row_range(chunk.clone());
            let projected = Self::project(self.projection, pass, x, &mut self.projected);
            let losses = self.losses.view_mut().row_range(chunk.clone());
            let mut d_logits = self.logits.resize(chunk.len(), width, pass.cpu.element());
            pass.cpu.cross_entropy(projected, layer, &targets[chunk.clone()], losses, d_logits.reborrow(), scale);

            let Some((gradients, d_x, _)) = &mut backward else { continue };
            let d_x = d_x.reborrow().row_range(chunk);
            match self.projection {
                None => self.output.backward(pass, gradients, x, d_logits.view(), d_x, Write::Set),
                Some(projection) => {
                    let mut d_projected = self.d_projected.resize(x.rows(), projected.width(), Element::F32);
                    self.output.backward(
                        pass,
                        gradients,
                        projected,
                        d_logits.view(),
                        d_projected.reborrow(),
                        Write::Set,
                    );
                    projection.backward(pass, gradients, x, d_projected.view(), d_x, Write::Set);
                }
            }
        }
        let losses = self.losses.view();
        (0..rows).map(move |row| losses.values(row)[0])
    }
}
