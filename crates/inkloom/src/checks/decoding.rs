//! Stepwise generation against the forward pass of training.

use inkloom_kernels::{Cpu, Format, Isa};

use super::{KINDS, encode, f32_cpu, model_with, prose, random_model, relative_error, small, trainer};
use crate::batch::{Batch, Dataset, Following, Label, Lanes, NO_LABEL, Order, Windows};
use crate::generate::decoder::{Decoder, Row};
use crate::tokens::Token;
use crate::{Corpus, Layout, Model, ModelKind, TrainOptions};

const TEXT: &str = "Sphinx of black quartz, judge my vow";
const LABEL: Label = 1;

fn labelled() -> Corpus {
    Corpus::from_items(Layout::Lines, [("", TEXT, Some("pangram"))]).unwrap()
}

/// The logits before each token of `tokens`, one after another.
fn stepwise(model: &Model, mut decoder: Decoder, tokens: &[Token]) -> Vec<f32> {
    let mut row = Row::new(model, LABEL, &[]);
    let step = |&token: &Token| {
        let logits = decoder.step(&mut [&mut row]).view().values(0)[..model.card().vocabulary.size()].to_vec();
        row.push(model, token);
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
            all.extend(&logits.view().values(output as usize)[..card.vocabulary.size()]);
        }
    };
    if architecture.kind.is_windowed() {
        let following = (architecture.kind == ModelKind::GruConv).then_some(Following::Nothing);
        let windows = Windows::new(&data.spans, architecture.window, following, Order::Scoring);
        windows.fill(&data, &data.spans, 0, 0..windows.count(), &mut batch);
        run(&batch);
    } else {
        let mut lanes = Lanes::new(1, Order::Scoring);
        while lanes.fill(&data, &data.spans, architecture.window, 0..1, &mut batch).is_some() {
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
        let (mut follower, mut row, mut all) = (decoder(), Row::new(&model, LABEL, &[]), Vec::<f32>::new());
        for part in tokens.chunks(7) {
            let logits = follower.follow(&mut row, part);
            (0..part.len())
                .for_each(|index| all.extend(&logits.view().values(index)[..model.card().vocabulary.size()]));
        }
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
fn a_row_depends_neither_on_its_neighbours_nor_on_how_its_prompt_was_read() {
    for kind in KINDS {
        let model = random_model(&labelled(), kind);
        let tokens = encode(&model, &TEXT.repeat(4));
        for narrow in [false, true] {
            let decoder = || Decoder::new(&model, &Cpu::new(Isa::best(), narrow), narrow);
            let (alone, classes) = (stepwise(&model, decoder(), &tokens), model.card().vocabulary.size());
            let lengths = [tokens.len() - 1, 0, 5, 18];
            let mut rows = lengths.map(|length| Row::new(&model, LABEL, &tokens[..length]));
            let mut decoder = decoder();
            let together = decoder.step(&mut rows.each_mut());
            for (row, length) in lengths.into_iter().enumerate() {
                assert_eq!(together.view().values(row)[..classes], alone[length * classes..][..classes], "{kind:?}");
            }
        }
    }
}

#[test]
fn the_token_that_leaves_the_window_joins_the_following_text() {
    let options = TrainOptions { layers: Some(1), ..small(ModelKind::GruConv) };
    let mut card = trainer(&prose("abcdexyz"), &options).card().clone();
    card.architecture.window = 3;
    let model = model_with(card, |_| Vec::new());
    let mut row = Row::new(&model, NO_LABEL, &encode(&model, "abc"));
    row.following = encode(&model, "xyz");

    let step = |token| {
        let mut batch = Batch::default();
        batch.reset_windows(1, 3);
        batch.set_following(0, &row.following);
        row.push(&model, token);
        batch.following[..3].iter().map(|input| model.card().vocabulary.spelling(input.token)).collect::<String>()
    };
    assert_eq!(encode(&model, "dee").into_iter().map(step).collect::<Vec<_>>(), ["zyx", "azy", "baz"]);
}
