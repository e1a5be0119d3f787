//! Tracing and predicting in steps.

use inkloom::generate::{Predictor, Tracer};
use inkloom::{ComputeOptions, Corpus, Layout, Model, ModelKind, NextOptions, TrainOptions};

const STORY: &str = "the tide came in over the flats, and the gulls rose with it. ";

fn model(layout: Layout, kind: ModelKind) -> Model {
    let corpus = Corpus::from_items(layout, [(STORY, STORY, None)]).unwrap();
    let options = TrainOptions { model: Some(kind), steps: Some(20), hidden: Some(16), ..Default::default() };
    inkloom::train(&corpus, &options).unwrap()
}

/// The result, and the steps that it took.
fn finish<T>(mut step: impl FnMut() -> Option<T>) -> (T, usize) {
    (1..).find_map(|steps| Some((step()?, steps))).unwrap()
}

#[test]
fn a_long_text_takes_many_steps_and_a_short_one_takes_one() {
    let long = STORY.repeat(160);
    let (prose, pairs) = (model(Layout::Text, ModelKind::Lstm), model(Layout::Pairs, ModelKind::Gru));
    let windows = model(Layout::Text, ModelKind::WindowLstm);
    let tracing = |model, text: &str| {
        let mut tracer = Tracer::new(model, text, None, &ComputeOptions::default()).unwrap();
        finish(|| tracer.step()).1
    };
    let predicting = |model, prompt: &str| {
        let mut predictor = Predictor::new(model, prompt, &NextOptions::default()).unwrap();
        finish(|| predictor.step()).1
    };
    assert_eq!([tracing(&prose, ""), tracing(&windows, "the"), predicting(&prose, "the")], [1; 3]);
    assert!(tracing(&prose, &long) > 10);
    assert!(tracing(&windows, &long) > tracing(&prose, &long));
    assert!(tracing(&pairs, &format!("{long}\tthe")) > 10);
    assert!(predicting(&prose, &long) > 10);
}

#[test]
fn tracing_and_predicting_agree_across_their_slices() {
    let text = STORY.repeat(5);
    let options = NextOptions { temperature: vec![1.0], top: Some(100), ..Default::default() };
    for kind in [ModelKind::Lstm, ModelKind::WindowLstm] {
        let model = model(Layout::Text, kind);
        let traced = model.trace(&text, None, &ComputeOptions::default()).unwrap();
        assert_eq!(traced.len(), text.len());
        for (place, traced) in traced.iter().enumerate() {
            let next = model.next(&text[..place], &options).unwrap().remove(0).next;
            let entry = next.iter().find(|entry| entry.token.as_ref() == Some(&traced.token)).unwrap();
            assert!((entry.probability - traced.probability.unwrap()).abs() < 1e-4, "{kind:?} at {place}");
        }
    }
}
