use inkloom_kernels::{Buffer, Element, Matrix, View, ViewMut, Write};

use super::{Axis, LayerInput, Linear, Pass, Role, TensorId, Tensors, zeroed};

/// An unpadded convolution over time, a ReLU and a max pool: `sums[t] = bias + Σ_k x[t + k] * weight[k]^T`.
///
/// Each row of `x` is projected for all taps at once, so a token costs one product however many windows hold it.
#[derive(Clone, Debug)]
pub(crate) struct Conv {
    projection: Linear,
    bias: TensorId,
    taps: usize,
    /// The steps in each pool of the last pass.
    pool: usize,
    projected: Matrix,
    d_projected: Matrix,
    sums: Matrix,
}

impl Conv {
    pub fn new(tensors: &mut Tensors, name: &str, channels: usize, filters: usize, taps: usize) -> Self {
        let filters = Axis::of(1, filters);
        let weight = tensors.kernel(format!("{name}.weight"), &filters, &Axis::of(1, channels), taps);
        let bias = tensors.vector(format!("{name}.bias"), Role::Bias, &filters);
        let (projected, d_projected, sums) = Default::default();
        Self { projection: Linear { weight, bias: None }, bias, taps, pool: 1, projected, d_projected, sums }
    }

    pub fn width(&self) -> usize {
        self.bias.region.width
    }

    /// The steps that come out of the convolution, before pooling.
    pub fn steps_from(&self, steps: usize) -> usize {
        steps + 1 - self.taps
    }

    /// Reads `steps` steps of `batch` rows, and writes a step to `y` for each whole `pool` of sums.
    pub fn forward(&mut self, pass: Pass, batch: usize, steps: usize, pool: usize, x: LayerInput, y: ViewMut) {
        self.pool = pool;
        x.project(pass, &self.projection, &mut self.projected);
        let (width, rows) = (self.width(), self.steps_from(steps) * batch);
        let mut sums = self.sums.resize(rows, width, Element::F32);
        pass.cpu.gather(pass.parameters.view(self.bias.region), |_| 0, sums.reborrow(), Write::Set);
        pass.cpu.gather_parts(self.projected.view(), |n, tap| x.row_at(n + tap * batch), sums.reborrow(), Write::Add);
        pass.cpu.relu_max_pool(sums.view(), batch, pool, y);
    }

    /// Sets `d_x`.
    pub fn backward(
        &mut self,
        pass: Pass,
        gradients: &mut Buffer,
        batch: usize,
        x: LayerInput,
        d_y: View,
        d_x: ViewMut,
    ) {
        let width = self.width();
        pass.cpu.relu_max_pool_backward(self.sums.view_mut(), batch, self.pool, d_y);
        let d_sums = self.sums.view();
        pass.cpu.scatter(d_sums, |_| 0, gradients.view_mut(self.bias.region));
        let mut d_projected = zeroed(pass.cpu, &mut self.d_projected, d_x.rows(), self.taps * width);
        pass.cpu.scatter_parts(d_sums, |n, tap| x.row_at(n + tap * batch), d_projected.reborrow());
        self.projection.backward(pass, gradients, x.rows(), d_projected.view(), d_x, Write::Set);
    }
}
