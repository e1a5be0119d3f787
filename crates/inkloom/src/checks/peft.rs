//! Fine-tuning each family against PyTorch and peft. `tests/fixtures/regenerate_tuning.py` writes their results.

use inkloom_kernels::{Buffer, Cpu, Isa};
use safetensors::SafeTensors;

use super::{f32_cpu, relative_error};
use crate::Model;
use crate::batch::{Batch, Dataset, NO_LABEL, Order, Packer};
use crate::layers::{Dropout, Frozen, Packs, Pass, Tensors};
use crate::model::{Architecture, Card, FingerprintStore, Network, TransformerConfig, Tuning};
use crate::train::OptimizerKind;
use crate::train::optimizer::{Optimizer, Update};

const FAMILIES: [&str; 4] = ["gpt2", "llama", "qwen2", "qwen3"];
const LORA: Tuning = Tuning::Lora { rank: 3 };

fn fixture(path: &str) -> String {
    format!("{}/tests/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

fn expected(family: &str, name: &str) -> Vec<f32> {
    let bytes = std::fs::read(fixture(&format!("tuning/{family}.safetensors"))).unwrap();
    let array = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
    array.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

fn batch() -> Batch {
    let (mut data, mut batch) = (Dataset::default(), Batch::default());
    data.push(&Vec::from_iter(5..14), 1, NO_LABEL);
    data.push(&Vec::from_iter((0..70).map(|place| place * 37 % 300)), 1, NO_LABEL);
    batch.set_pieces(&data, Packer::new(128, Order::Scoring, false).next_row(&data, &data.spans).iter(), 0);
    batch
}

struct Tuner {
    base: Model,
    card: Card,
    cpu: Cpu,
    network: Network,
    tensors: Tensors,
    packs: Packs,
    parameters: Buffer,
    gradients: Buffer,
}

impl Tuner {
    fn new(family: &str, tuning: Tuning, cpu: Cpu) -> Self {
        let base = Model::load(fixture(family)).unwrap();
        let mut card = base.card().clone();
        card.architecture =
            Architecture::Transformer(TransformerConfig { tuning, ..*card.architecture.transformer().unwrap() });
        let (network, tensors) = card.network();
        let (mut parameters, mut packs) = (tensors.zeros(), Packs::default());
        if tuning == Tuning::Full {
            tensors
                .iter()
                .zip(base.weights())
                .for_each(|(tensor, weight)| tensor.write(&mut parameters, weight.values));
        } else {
            tensors
                .iter()
                .for_each(|tensor| tensor.write(&mut parameters, expected(family, &format!("value.{}", tensor.name))));
            let format = card.architecture.weight_format(&cpu);
            packs.frozen = Some(Frozen::for_training(&cpu, &tensors, base.base().unwrap(), format));
        }
        Self { gradients: tensors.zeros(), base, card, cpu, network, tensors, packs, parameters }
    }

    /// Returns the mean loss, and adds its gradient.
    fn forward_backward(&mut self) -> f32 {
        let (Self { cpu, tensors, packs, parameters, .. }, batch) = (&mut *self, batch());
        packs.pack_forward(cpu, tensors, parameters, cpu.format());
        packs.pack_backward(cpu, tensors, parameters, cpu.format());
        let pass = Pass {
            cpu: &self.cpu,
            parameters: &self.parameters,
            packs: &self.packs,
            dropout: Some(Dropout { rate: 0.0, key: 0 }),
        };
        let scale = (batch.targets.len() as f32).recip();
        scale * self.network.forward_backward(pass, &batch, scale, &mut self.gradients) as f32
    }
}

#[test]
fn gradients_of_adapters_match_in_every_format() {
    // The narrow bound is for a key's adapter with AVX2's 7-bit inputs: its gradient is a sum that mostly cancels.
    for family in FAMILIES {
        for (isa, (fast, tolerance)) in
            Isa::available().into_iter().flat_map(|isa| [(isa, (false, 1e-4)), (isa, (true, 0.25))])
        {
            let mut tuner = Tuner::new(family, LORA, Cpu::new(isa, fast));
            tuner.forward_backward();
            for tensor in tuner.tensors.iter() {
                let error = relative_error(
                    &tensor.read(&tuner.gradients),
                    &expected(family, &format!("gradient.{}", tensor.name)),
                );
                assert!(error < tolerance, "{} of {family} on {}, fast {fast}: {error:e}", tensor.name, isa.name());
            }
        }
    }
}

#[test]
fn twenty_steps_give_the_same_losses() {
    for family in FAMILIES {
        for (tuning, name) in [(LORA, "losses.lora"), (Tuning::Full, "losses.full")] {
            let mut tuner = Tuner::new(family, tuning, f32_cpu());
            let mut optimizer = Optimizer::new(OptimizerKind::Adamw, &tuner.tensors);
            for (step, expected) in (1..).zip(expected(family, name)) {
                let loss = tuner.forward_backward();
                assert!((loss - expected).abs() < 5e-4, "{name} of {family} at step {step}: {loss}, not {expected}");
                let update = Update { step, rate: 0.01, weight_decay: 0.0, scale: 1.0, renew: false };
                optimizer.step(&tuner.cpu, &tuner.tensors, &mut tuner.parameters, &mut tuner.gradients, update);
            }
        }
    }
}

#[test]
fn merged_adapters_give_the_loss_of_separate_ones() {
    for family in FAMILIES {
        let Tuner { base, card, cpu, mut network, parameters, .. } = Tuner::new(family, LORA, f32_cpu());
        let model = Model::with_base(card, base.base().unwrap().clone(), parameters, FingerprintStore::None).unwrap();
        let losses: Vec<f32> = network.losses(model.pass(&cpu, cpu.format()), &batch()).collect();
        let loss = losses.iter().sum::<f32>() / losses.len() as f32;
        assert!((loss - expected(family, "losses.lora")[0]).abs() < 1e-4, "{family}: {loss}");
    }
}
