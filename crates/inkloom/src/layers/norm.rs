use inkloom_kernels::{Buffer, View, ViewMut, Write};

use super::{Axis, Pass, Role, TensorId, Tensors};

/// A layer norm or, without a bias, an RMS norm. A wider input is normalized in parts, such as heads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Norm {
    gain: TensorId,
    bias: Option<TensorId>,
    size: usize,
    epsilon: f32,
}

impl Norm {
    pub fn new(tensors: &mut Tensors, name: &str, size: usize, has_bias: bool, epsilon: f64) -> Self {
        let gain = tensors.vector(format!("{name}.weight"), Role::Gain, &Axis::of(1, size));
        let bias = has_bias.then(|| tensors.vector(format!("{name}.bias"), Role::Bias, &Axis::of(1, size)));
        Self { gain, bias, size, epsilon: epsilon as f32 }
    }

    fn weights<'a>(&self, pass: Pass<'a>) -> inkloom_kernels::Norm<'a> {
        let (gain, bias) = (pass.vector(self.gain), self.bias.map(|bias| pass.vector(bias)));
        inkloom_kernels::Norm { gain, bias, size: self.size, epsilon: self.epsilon }
    }

    pub fn forward(&self, pass: Pass, x: View, y: ViewMut) {
        pass.cpu.normalize(self.weights(pass), x, y);
    }

    pub fn backward(&self, pass: Pass, gradients: &mut Buffer, x: View, d_y: View, d_x: ViewMut, write: Write) {
        pass.cpu.normalize_backward(self.weights(pass), x, d_y, d_x, write);
        if !self.gain.is_frozen {
            let (d_gain, d_bias) = gradients.pair_mut(self.gain.region, self.bias.map(|bias| bias.region));
            pass.cpu.norm_gradients(self.weights(pass), x, d_y, d_gain, d_bias);
        }
    }
}
