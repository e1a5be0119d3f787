//! Stepwise generation against the forward pass of training.

use inkloom_kernels::{Cpu, Format, Isa};

use super::{KINDS, encode, f32_cpu, prose, random_model, relative_error};
use crate::batch::{Batch, Dataset, Following, Label, Lanes, NO_LABEL, Order, Windows};
use crate::generate::decoder::{Decoder, Predictions};
use crate::tokens::Token;
use crate::{Corpus, Layout, Model, ModelKind};

const TEXT: &str = "Sphinx of black quartz, judge my vow";
const LABEL: Label = 1;

fn labelled() -> Corpus {
    Corpus::from_items(Layout::Lines, [("", TEXT, Some("pangram"))]).unwrap()
}

fn logits_of(model: &Model, mut predictions: Predictions) -> Vec<f32> {
    (0..predictions.len())
        .flat_map(|_| predictions.take_next().logits[..model.card().tokenizer.size()].to_vec())
        .collect()
}

/// The logits before each token of `tokens`, one after another.
fn stepwise(model: &Model, mut decoder: Decoder, tokens: &[Token]) -> Vec<f32> {
    let mut sequence = decoder.start(LABEL, &[]);
    let step = |&token: &Token| {
        let logits = logits_of(model, decoder.step(&mut [&mut sequence]));
        sequence.push(token);
        logits
    };
    tokens.iter().flat_map(step).collect()
}

/// The same from batches as training cuts them, with the state carried from one to the next.
fn batched(model: &Model, tokens: &[Token]) -> Vec<f32> {
    let (card, cpu, mut batch) = (model.card(), f32_cpu(), Batch::default());
    let (architecture, mut network, mut all) = (card.architecture, card.network().0, Vec::new());
    let mut data = Dataset::default();
    data.push(tokens, 0, LABEL);
    let mut run = |batch: &Batch| {
        network.forward(model.pass(&cpu, Format::F32), batch);
        let logits = network.logits(model.pass(&cpu, Format::F32));
        for &output in &batch.outputs {
            all.extend(&logits.view().values(output as usize)[..card.tokenizer.size()]);
        }
    };
    if architecture.objective().rereads() {
        let following = (architecture.kind() == ModelKind::GruConv).then_some(Following::Nothing);
        let windows = Windows::new(&data.spans, architecture.sizes().window, following, Order::Scoring);
        windows.fill(&data, &data.spans, 0, 0..windows.count(), &mut batch);
        run(&batch);
    } else {
        let mut lanes = Lanes::new(1, Order::Scoring);
        while lanes.fill(&data, &data.spans, architecture.sizes().window, 0..1, &mut batch).is_some() {
            run(&batch);
        }
    }
    all
}

#[test]
fn following_a_text_gives_the_logits_of_single_steps() {
    for kind in KINDS {
        let model = random_model(&labelled(), kind);
        let (tokens, decoder) = (encode(&model, TEXT), || Decoder::new(&model, &Cpu::new(Isa::best(), true), false));
        let mut follower = decoder();
        let mut sequence = follower.start(LABEL, &[]);
        let all: Vec<_> =
            tokens.chunks(7).flat_map(|part| logits_of(&model, follower.follow(&mut sequence, part))).collect();
        assert!(all == stepwise(&model, decoder(), &tokens), "{kind:?}");
    }
}

#[test]
fn steps_give_the_logits_of_training_in_every_format() {
    for kind in KINDS {
        let model = random_model(&labelled(), kind);
        let tokens = encode(&model, TEXT);
        let expected = batched(&model, &tokens);
        for isa in Isa::available() {
            for (bf16, int8, tolerance) in [(false, false, 3e-6), (true, false, 2e-2), (false, true, 4e-2)] {
                let decoder = Decoder::new(&model, &Cpu::new(isa, bf16), int8);
                let error = relative_error(&stepwise(&model, decoder, &tokens), &expected);
                assert!(error < tolerance, "{kind:?} on {}, bf16 {bf16}, int8 {int8}: {error:e}", isa.name());
            }
        }
    }
}

#[test]
fn a_sequence_depends_neither_on_its_neighbours_nor_on_how_its_prompt_was_read() {
    for kind in KINDS {
        let model = random_model(&labelled(), kind);
        let tokens = encode(&model, &TEXT.repeat(4));
        for narrow in [false, true] {
            let decoder = || Decoder::new(&model, &Cpu::new(Isa::best(), narrow), narrow);
            let (alone, classes) = (stepwise(&model, decoder(), &tokens), model.card().tokenizer.size());
            let lengths = [tokens.len() - 1, 0, 5, 18];
            let mut decoder = decoder();
            let mut sequences = lengths.map(|length| decoder.start(LABEL, &tokens[..length]));
            let together = logits_of(&model, decoder.step(&mut sequences.each_mut()));
            for (row, length) in lengths.into_iter().enumerate() {
                assert_eq!(together[row * classes..][..classes], alone[length * classes..][..classes], "{kind:?}");
            }
        }
    }
}

#[test]
fn the_token_that_leaves_the_window_joins_the_following_text() {
    let model = random_model(&prose("abcdefghijklmnopqrstuvwxyz"), ModelKind::GruConv);
    let mut decoder = Decoder::new(&model, &f32_cpu(), false);
    let mut after = |window: &str, following: &str, written: &str| {
        let mut sequence = decoder.start(NO_LABEL, &encode(&model, window));
        sequence.set_following(&encode(&model, following));
        encode(&model, written).into_iter().for_each(|token| sequence.push(token));
        logits_of(&model, decoder.step(&mut [&mut sequence]))
    };
    let moved_on = after("abcdefghijklmnopq", "xyz", "rs");
    assert_eq!(moved_on, after("cdefghijklmnopqrs", "zab", ""));
    assert_ne!(moved_on, after("cdefghijklmnopqrs", "xyz", ""));
}
