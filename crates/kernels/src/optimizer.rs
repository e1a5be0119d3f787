//! Optimizer updates, each one pass over memory that also clears the gradient.

use fearless_simd::{f32x16, prelude::*};

use crate::isa::vectorized;
use crate::{Cpu, ViewMut};

/// The settings of one step of Adam with decoupled weight decay.
#[derive(Clone, Copy, Debug)]
pub struct AdamW {
    /// The learning rate.
    pub rate: f32,
    /// The decay of the mean, and of the mean square.
    pub betas: (f32, f32),
    /// Keeps the divisor above zero.
    pub epsilon: f32,
    /// The share by which weights shrink in a step, at a rate of 1.
    pub weight_decay: f32,
    /// Counted from 1.
    pub step: u64,
}

/// Keras's form, with epsilon inside the root.
#[derive(Clone, Copy, Debug)]
pub struct RmsProp {
    /// The learning rate.
    pub rate: f32,
    /// The decay of the mean square.
    pub rho: f32,
    /// Keeps the divisor above zero.
    pub epsilon: f32,
    /// The share by which weights shrink in a step, at a rate of 1.
    pub weight_decay: f32,
}

/// In each of these, the gradient counts `scale` times.
impl Cpu {
    /// Takes `[values, gradient, mean, mean square]`.
    pub fn adamw(&self, settings: AdamW, scale: f32, tensors: [ViewMut; 4]) {
        let AdamW { rate, betas, epsilon, weight_decay, step } = settings;
        let unbias = |beta: f32| (1.0 - f64::from(beta).powf(step as f64)).recip() as f32;
        let (stride, square_gain) = (rate * unbias(betas.0), unbias(betas.1));
        self.for_rows(tensors, |rows, mut tensors| {
            let lines = tensors[0].lines;
            vectorized!(self.isa, simd => for row in 0..rows.len() {
                let [mut values, mut gradients, mut means, mut squares] = tensors.each_mut().map(|t| t.row_mut(row));
                for line in 0..lines {
                    let gradient = gradients.load(simd, line) * scale;
                    let mean = (means.load(simd, line) - gradient).mul_add(betas.0, gradient);
                    let square = squares.load(simd, line).mul_add(betas.1, gradient * gradient * (1.0 - betas.1));
                    let change = mean * stride / ((square * square_gain).sqrt() + epsilon);
                    values.store(line, values.load(simd, line).mul_sub(1.0 - rate * weight_decay, change));
                    means.store(line, mean);
                    squares.store(line, square);
                    gradients.store(line, f32x16::splat(simd, 0.0));
                }
            });
        });
    }

    /// Takes `[values, gradient, mean square]`.
    pub fn rmsprop(&self, settings: RmsProp, scale: f32, tensors: [ViewMut; 3]) {
        let RmsProp { rate, rho, epsilon, weight_decay } = settings;
        self.for_rows(tensors, |rows, mut tensors| {
            let lines = tensors[0].lines;
            vectorized!(self.isa, simd => for row in 0..rows.len() {
                let [mut values, mut gradients, mut squares] = tensors.each_mut().map(|t| t.row_mut(row));
                for line in 0..lines {
                    let gradient = gradients.load(simd, line) * scale;
                    let square = squares.load(simd, line).mul_add(rho, gradient * gradient * (1.0 - rho));
                    let change = gradient * rate / (square + epsilon).sqrt();
                    values.store(line, values.load(simd, line).mul_sub(1.0 - rate * weight_decay, change));
                    squares.store(line, square);
                    gradients.store(line, f32x16::splat(simd, 0.0));
                }
            });
        });
    }

    /// Nesterov momentum. Takes `[gradient, mean, direction]`, and writes the look-ahead mean to the last.
    pub fn nesterov(&self, beta: f32, scale: f32, tensors: [ViewMut; 3]) {
        self.for_rows(tensors, |rows, mut tensors| {
            let lines = tensors[0].lines;
            vectorized!(self.isa, simd => for row in 0..rows.len() {
                let [mut gradients, mut means, mut directions] = tensors.each_mut().map(|t| t.row_mut(row));
                for line in 0..lines {
                    let gradient = gradients.load(simd, line) * scale;
                    let mean = (means.load(simd, line) - gradient).mul_add(beta, gradient);
                    directions.store(line, (mean - gradient).mul_add(beta, gradient));
                    means.store(line, mean);
                    gradients.store(line, f32x16::splat(simd, 0.0));
                }
            });
        });
    }
}
