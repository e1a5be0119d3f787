//! The paths that only a large vocabulary takes.

use inkloom_kernels::Format;

use super::{f32_cpu, prose, random_model, relative_error};
use crate::batch::{Batch, Input, NO_LABEL};
use crate::layers::{Dropout, Packs, Pass};
use crate::tokens::Token;
use crate::tokens::vocabulary::RESERVED;
use crate::{Model, ModelKind};

fn large_model(characters: usize) -> Model {
    random_model(&prose(&('一'..).take(characters).collect::<String>()), ModelKind::Lstm)
}

/// One step from the empty state for each of `ids`, which predicts the id before it.
fn batch(ids: std::ops::Range<usize>) -> Batch {
    let tokens = ids.clone().map(|id| (RESERVED + id) as Token);
    Batch {
        rows: ids.len(),
        inputs: tokens.clone().map(|token| Input { token, label: NO_LABEL }).collect(),
        fresh: vec![true; ids.len()],
        outputs: (0..ids.len() as u32).collect(),
        targets: tokens.map(|token| token - 1).collect(),
        ..Batch::default()
    }
}

#[test]
fn the_output_layer_gives_the_same_in_chunks_as_whole() {
    // With this vocabulary, a chunk is 256 rows.
    let (model, cpu, mut packs) = (large_model(17_000), f32_cpu(), Packs::default());
    let (mut network, tensors) = model.card().network();
    packs.pack_forward(&cpu, &tensors, model.values(), Format::F32);
    packs.pack_backward(&cpu, &tensors, model.values(), cpu.format());
    let pass =
        Pass { cpu: &cpu, parameters: model.values(), packs: &packs, dropout: Some(Dropout { rate: 0.0, key: 0 }) };

    let (mut together, mut apart) = (tensors.zeros(), tensors.zeros());
    let loss = network.forward_backward(pass, &batch(0..259), 1.0, &mut together);
    let losses = [0..130, 130..259].map(|ids| network.forward_backward(pass, &batch(ids), 1.0, &mut apart));
    assert!((loss - losses[0] - losses[1]).abs() < 1e-6);
    assert!(relative_error(together.values(), apart.values()) < 1e-5);
}

#[test]
fn remembered_projections_survive_growing_and_starting_over() {
    let (model, cpu) = (large_model(4500), f32_cpu());
    let (pass, mut seasoned) = (model.pass(&cpu, Format::F32), model.card().network().0);
    for (read, probe) in [(0..9, 4..20), (20..4300, 4290..4310)] {
        seasoned.forward(pass, &batch(read));
        let [remembered, anew] = [&mut seasoned, &mut model.card().network().0]
            .map(|network| network.losses(pass, &batch(probe.clone())).collect::<Vec<_>>());
        assert_eq!(remembered, anew);
    }
}
