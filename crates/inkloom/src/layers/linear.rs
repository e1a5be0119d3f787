use inkloom_kernels::{Buffer, View, ViewMut, Write};

use super::{Pass, TensorId};

/// `y = x * weight^T + bias`, with `weight: [outputs, inputs]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub weight: TensorId,
    pub bias: Option<TensorId>,
}

impl Linear {
    pub fn outputs(&self) -> usize {
        self.weight.region.rows
    }

    pub fn forward(&self, pass: Pass, x: View, y: ViewMut) {
        self.write(pass, x, y, Write::Set);
    }

    pub fn write(&self, pass: Pass, x: View, y: ViewMut, write: Write) {
        pass.cpu.product(x, pass.packs.forward(self.weight), self.bias.map(|bias| pass.vector(bias)), y, write);
    }

    pub fn backward(&self, pass: Pass, gradients: &mut Buffer, x: View, d_y: View, d_x: ViewMut, write: Write) {
        pass.cpu.product(d_y, pass.packs.backward(self.weight), None, d_x, write);
        if !self.weight.is_frozen {
            self.add_gradients(pass, gradients, x, d_y);
        }
    }

    pub fn add_gradients(&self, pass: Pass, gradients: &mut Buffer, x: View, d_y: View) {
        let (d_weight, d_bias) = gradients.pair_mut(self.weight.region, self.bias.map(|bias| bias.region));
        pass.cpu.weight_gradient(d_y, x, d_weight, d_bias);
    }
}
