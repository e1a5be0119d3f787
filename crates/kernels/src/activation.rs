//! The activations of a transformer's MLP.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::isa::vectorized;
use crate::math::{sigmoid, sigmoid_slope};
use crate::{Cpu, View, ViewMut};

/// `2 sqrt(2 / π)`, and the weight of the cube, in the tanh form of GELU.
const GELU_SLOPE: f32 = 1.595_769_2;
const GELU_CUBE: f32 = 0.044_715;

/// What an MLP does between its two linear layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `y = x σ(2 sqrt(2 / π) (x + 0.044715 x³))`, which is the tanh form.
    Gelu,
    /// `y = gate σ(gate) up`, where the input is the gates and then as many more values.
    SwiGlu,
}

#[inline(always)]
fn gelu_gate<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    sigmoid(x * (x * x).mul_add(GELU_SLOPE * GELU_CUBE, GELU_SLOPE))
}

impl Cpu {
    /// `y = activation(x)`.
    pub fn activate(&self, activation: Activation, x: View, y: ViewMut) {
        let lines = y.lines;
        self.for_rows([y], |rows, [mut y]| {
            vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                let (x, mut y) = (x.row(row), y.row_mut(local));
                for line in 0..lines {
                    let first = x.load(simd, line);
                    y.store(line, match activation {
                        Activation::Gelu => first * gelu_gate(first),
                        Activation::SwiGlu => first * sigmoid(first) * x.load(simd, lines + line),
                    });
                }
            });
        });
    }

    /// Replaces `x` with its gradient.
    pub fn activate_backward(&self, activation: Activation, x: ViewMut, d_y: View) {
        let lines = d_y.lines;
        self.for_rows([x], |rows, [mut x]| {
            vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                let mut x = x.row_mut(local);
                for line in 0..lines {
                    let (first, d_y) = (x.load(simd, line), d_y.row(row).load(simd, line));
                    match activation {
                        Activation::Gelu => {
                            let gate = gelu_gate(first);
                            let inner_slope = (first * first).mul_add(3.0 * GELU_SLOPE * GELU_CUBE, GELU_SLOPE);
                            x.store(line, d_y * (first * inner_slope).mul_add(sigmoid_slope(gate), gate));
                        }
                        Activation::SwiGlu => {
                            let (gate, up) = (sigmoid(first), x.load(simd, lines + line));
                            x.store(line, d_y * up * first.mul_add(sigmoid_slope(gate), gate));
                            x.store(lines + line, d_y * first * gate);
                        }
                    }
                }
            });
        });
    }
}
