use inkloom_kernels::{AdamW, Cpu, Element, RmsProp, ViewMut};

use crate::elementwise::SHAPES;
use crate::plain::Plain;
use crate::{Tolerance, check};

const SCALE: f64 = 0.75;

/// Checks an update of `N` tensors against `rule`, which updates one value of each. The last tensor starts positive.
fn check_update<const N: usize>(case: &str, rule: impl Fn([f64; N]) -> [f64; N], kernel: impl Fn(&Cpu, [ViewMut; N])) {
    for (rows, width) in SHAPES {
        let mut before: [Plain; N] = std::array::from_fn(|tensor| Plain::random(tensor as u64 + 1, rows, width));
        before[N - 1] = before[N - 1].map(f64::abs);
        let expected = std::array::from_fn(|tensor| {
            Plain::from_fn(rows, width, |row, column| rule(before.each_ref().map(|old| old[row][column]))[tensor])
        });
        check(case, Tolerance { f32: 3e-6, bf16: 3e-6 }, expected, |cpu| {
            let mut tensors = before.each_ref().map(|tensor| tensor.stored(Element::F32));
            kernel(cpu, tensors.each_mut().map(|tensor| tensor.view_mut()));
            tensors.map(|tensor| Plain::read(tensor.view()))
        });
    }
}

// Epsilon is large in these, so that its place in the formula shows.

#[test]
fn adamw_corrects_its_bias_and_decays_apart_from_the_gradient() {
    for step in [1, 7, 100_000] {
        let rule = |[value, gradient, mean, square]: [f64; 4]| {
            let mean = 0.8 * mean + 0.2 * SCALE * gradient;
            let square = 0.9 * square + 0.1 * (SCALE * gradient).powi(2);
            let change = mean / (1.0 - 0.8f64.powi(step)) / ((square / (1.0 - 0.9f64.powi(step))).sqrt() + 0.05);
            [value - 0.1 * (0.3 * value + change), 0.0, mean, square]
        };
        let settings = AdamW { rate: 0.1, betas: (0.8, 0.9), epsilon: 0.05, weight_decay: 0.3, step: step as u64 };
        check_update("adamw", rule, |cpu, tensors| cpu.adamw(settings, SCALE as f32, tensors));
    }
}

#[test]
fn rmsprop_has_epsilon_inside_the_root() {
    let rule = |[value, gradient, square]: [f64; 3]| {
        let square = 0.9 * square + 0.1 * (SCALE * gradient).powi(2);
        [value - 0.1 * (0.3 * value + SCALE * gradient / (square + 0.05).sqrt()), 0.0, square]
    };
    let settings = RmsProp { rate: 0.1, rho: 0.9, epsilon: 0.05, weight_decay: 0.3 };
    check_update("rmsprop", rule, |cpu, tensors| cpu.rmsprop(settings, SCALE as f32, tensors));
}

#[test]
fn nesterov_looks_ahead() {
    let rule = |[gradient, mean, _]: [f64; 3]| {
        let mean = 0.9 * mean + 0.1 * SCALE * gradient;
        [0.0, mean, 0.9 * mean + 0.1 * SCALE * gradient]
    };
    check_update("nesterov", rule, |cpu, tensors| cpu.nesterov(0.9, SCALE as f32, tensors));
}
