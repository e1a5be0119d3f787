//! Every tensor's gradient against finite differences, with and without dropout.

use super::fixture::{Fixture, Learner};
use super::{dot, f32_cpu, norm, relative_error};
use crate::batch::Batch;
use crate::layers::Tensor;

/// A long step drowns rounding, and a short one is less likely to straddle a ReLU or a change of a pool's winner.
const STEPS: [f32; 5] = [2e-2, 4e-3, 1e-3, 4e-4, 2e-4];
const SINGLE_VALUES: usize = 5;

/// The slope of the loss when `tensor` moves along `direction`.
fn slope(start: &Learner, batch: &Batch, tensor: &Tensor, direction: &[f32], step: f32) -> f32 {
    let [above, below] = [step, -step].map(|step| {
        let mut moved = start.clone();
        let values = tensor.read(&start.values).into_iter().zip(direction);
        tensor.write(&mut moved.values, values.map(|(value, direction)| value + step * direction));
        moved.mean_loss(batch)
    });
    (above - below) as f32 / (2.0 * step)
}

/// The gradient's own direction, which tests all of it at once, and single values, which show any that it lacks.
fn directions(gradient: &[f32]) -> impl Iterator<Item = Vec<f32>> {
    let (size, norm) = (gradient.len(), norm(gradient));
    let single = move |part| (0..size).map(|at| f32::from(at == part * (size - 1) / (SINGLE_VALUES - 1))).collect();
    std::iter::once(gradient.iter().map(|value| value / norm).collect()).chain((0..SINGLE_VALUES).map(single))
}

fn check_gradients(dropout: f32) {
    for mut fixture in Fixture::all() {
        // The stored weights are round numbers, which put some ReLUs and pools exactly on a corner.
        let values = fixture.values.values_mut().iter_mut().enumerate();
        values.for_each(|(place, value)| *value *= 1.0 + 0.1 * (place as f32).sin());
        let (start, batch) = (fixture.warm_learner(&f32_cpu(), dropout), &fixture.batches[1]);
        let mut learner = start.clone();
        let loss = learner.learn(batch);
        assert!(fixture.has_clean_padding(&learner.gradients), "{}", fixture.name);
        let undropped = fixture.warm_learner(&f32_cpu(), 0.0).mean_loss(batch);
        assert_eq!((loss - undropped).abs() > 1e-6, dropout > 0.0, "{}", fixture.name);

        for tensor in fixture.tensors.iter() {
            let gradient = tensor.read(&learner.gradients);
            let tolerance = 5e-3 * norm(&gradient);
            for direction in directions(&gradient) {
                let claimed = dot(&gradient, &direction);
                let slopes = STEPS.iter().map(|&step| slope(&start, batch, tensor, &direction, step));
                assert!(
                    slopes.clone().any(|slope| (slope - claimed).abs() < tolerance),
                    "{} of {}: {claimed}, but the loss moves by {:?}",
                    tensor.name,
                    fixture.name,
                    slopes.collect::<Vec<_>>()
                );
            }
        }
    }
}

#[test]
fn gradients_are_the_slopes_of_the_loss() {
    check_gradients(0.0);
}

#[test]
fn gradients_pass_through_the_masks_of_dropout() {
    check_gradients(0.3);
}

#[test]
fn gradients_of_several_passes_add_up() {
    for fixture in Fixture::all() {
        let (mut both, mut second) = (fixture.learner(&f32_cpu(), 0.0), fixture.warm_learner(&f32_cpu(), 0.0));
        both.learn(&fixture.batches[0]);
        second.learn(&fixture.batches[1]);
        let sum: Vec<f32> = both.gradients.values().iter().zip(second.gradients.values()).map(|(a, b)| a + b).collect();
        both.learn(&fixture.batches[1]);
        assert!(relative_error(both.gradients.values(), &sum) < 1e-5, "{}", fixture.name);
    }
}
