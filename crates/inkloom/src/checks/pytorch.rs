//! Every model against PyTorch, on the same weights.

use inkloom_kernels::{Cpu, Element, Format, Isa};

use super::fixture::Fixture;
use super::relative_error;
use crate::train::optimizer::{Optimizer, Update};

/// Every instruction set and number format, with a name for it, and whichever of the tolerances suits it.
fn processors(f32: f32, bf16: f32) -> impl Iterator<Item = (Cpu, String, f32)> {
    let wide = Isa::available().into_iter().map(|isa| Cpu::new(isa, false));
    let narrow =
        Isa::available().into_iter().filter(|isa| isa.fast_format() != Format::F32).map(|isa| Cpu::new(isa, true));
    wide.chain(narrow).map(move |cpu| {
        let name = format!("{} in {:?}", cpu.isa().name(), cpu.format());
        let tolerance = if cpu.element() == Element::F32 { f32 } else { bf16 };
        (cpu, name, tolerance)
    })
}

#[test]
fn outputs_match() {
    for fixture in Fixture::all() {
        for (cpu, place, tolerance) in processors(3e-6, 1e-2) {
            let logits = fixture.warm_learner(&cpu, 0.0).logits(&fixture.batches[1], fixture.content.vocabulary);
            let error = relative_error(&logits, &fixture.floats("logits"));
            assert!(error < tolerance, "{} on {place}: {error:e}", fixture.name);
        }
    }
}

#[test]
fn gradients_match() {
    for fixture in Fixture::all() {
        for (cpu, place, tolerance) in processors(1e-5, 3e-2) {
            let mut learner = fixture.warm_learner(&cpu, 0.0);
            learner.learn(&fixture.batches[1]);
            for tensor in fixture.tensors.iter() {
                let expected = fixture.floats(&format!("gradient.{}", tensor.name));
                let error = relative_error(&tensor.read(&learner.gradients), &expected);
                // Rounding to bf16 changes the winners of a few pools, and the gradient then takes another path.
                let pooled = ["before.", "after."].iter().any(|branch| tensor.name.starts_with(branch));
                let tolerance = if pooled && cpu.element() == Element::Bf16 { 0.35 } else { tolerance };
                assert!(error < tolerance, "{} of {} on {place}: {error:e}", tensor.name, fixture.name);
            }
        }
    }
}

#[test]
fn twenty_steps_of_each_optimizer_match_and_leave_the_padding_zero() {
    for fixture in Fixture::all() {
        for (cpu, place, tolerance) in processors(2e-4, 5e-2) {
            for run in &fixture.content.runs {
                let place = format!("{:?} for {} on {place}", run.optimizer, fixture.name);
                let mut learner = fixture.learner(&cpu, 0.0);
                let mut optimizer = Optimizer::new(run.optimizer, &fixture.tensors);
                for ((step, expected), batch) in (1..).zip(&run.losses).zip(fixture.batches.iter().cycle()) {
                    let loss = learner.learn(batch);
                    assert!((loss - expected).abs() < tolerance.into(), "{place}, step {step}: {loss}, not {expected}");
                    let weight_decay = fixture.content.weight_decay;
                    let update = Update { step, rate: run.rate, weight_decay, scale: 1.0, renew: true };
                    optimizer.step(&cpu, &fixture.tensors, &mut learner.values, &mut learner.gradients, update);
                }
                assert!(fixture.has_clean_padding(&learner.values), "{place}");
            }
        }
    }
}
