use inkloom_kernels::{Buffer, Matrix, View, ViewMut, Write};

use super::tensors::Adapter;
use super::{Axis, Linear, Pass, Role, Tensors};

/// A linear layer of a transformer, perhaps with a low-rank adapter (LoRA): `y = linear(x) + (x * in) * out^T`.
///
/// Several layers with one input are one projection, with a part of the outputs and an adapter for each.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    linear: Linear,
    adapter: Option<Adapter>,
    /// `x * in` of the last pass, and then its gradient.
    low: Matrix,
    d_low: Matrix,
}

impl Projection {
    pub fn new(
        tensors: &mut Tensors,
        name: &str,
        role: Role,
        (inputs, parts): (&Axis, &[Axis]),
        has_bias: bool,
        rank: Option<usize>,
    ) -> Self {
        let outputs = Axis::joined(parts);
        let weight = tensors.matrix(format!("{name}.weight"), role, &outputs, inputs);
        let bias = has_bias.then(|| tensors.vector(format!("{name}.bias"), Role::Bias, &outputs));
        let adapter = rank.map(|rank| tensors.adapt(name, weight, parts, inputs, rank));
        Self { linear: Linear { weight, bias }, adapter, low: Matrix::default(), d_low: Matrix::default() }
    }

    pub fn outputs(&self) -> usize {
        self.linear.outputs()
    }

    pub fn forward(&mut self, pass: Pass, x: View, mut y: ViewMut, write: Write) {
        let Some(adapter) = self.adapter.as_ref().filter(|_| !pass.packs.frozen().is_merged) else {
            return self.linear.write(pass, x, y, write);
        };
        // The first factor is kept as `[inputs, rank]`, so the forward pass reads it as other layers' backward passes do.
        let low = self.low.resize(x.rows(), adapter.input.region.width, pass.cpu.element());
        pass.cpu.product(x, pass.packs.backward(adapter.input), None, low, Write::Set);
        for (output, outputs, columns) in adapter.parts() {
            let y = y.reborrow().columns(outputs);
            pass.cpu.product(self.low.view().columns(columns), pass.packs.forward(output), None, y, write);
        }
        self.linear.write(pass, x, y, Write::Add);
    }

    /// Sets `d_x`.
    pub fn backward(&mut self, pass: Pass, gradients: &mut Buffer, x: View, d_y: View, mut d_x: ViewMut) {
        let Some(adapter) = &self.adapter else {
            return self.linear.backward(pass, gradients, x, d_y, d_x, Write::Set);
        };
        let low = self.low.view();
        let mut d_low = self.d_low.resize(low.rows(), low.width(), pass.cpu.element());
        for (output, outputs, columns) in adapter.parts() {
            let (low, d_low) = (low.columns(columns.clone()), d_low.reborrow().columns(columns));
            Linear { weight: output, bias: None }.backward(
                pass,
                gradients,
                low,
                d_y.columns(outputs),
                d_low,
                Write::Set,
            );
        }
        pass.cpu.weight_gradient(x, d_low.view(), gradients.view_mut(adapter.input.region), None);
        pass.cpu.product(d_low.view(), pass.packs.forward(adapter.input), None, d_x.reborrow(), Write::Set);
        self.linear.backward(pass, gradients, x, d_y, d_x, Write::Add);
    }
}
