//! Scoring long text in segments, against one serial pass.

use inkloom_kernels::Format;

use super::{F32, encode, f32_cpu, prose, small};
use crate::batch::{Dataset, NO_LABEL, Span};
use crate::train::OptimizerKind;
use crate::{ModelKind, ScoreOptions, TrainOptions};

#[test]
fn segments_score_within_a_thousandth_of_a_nat_of_one_pass() {
    let corpus =
        prose(&include_str!("../../../../samples/places.txt").lines().take(800).collect::<Vec<_>>().join(", "));
    for kind in [ModelKind::Lstm, ModelKind::Gru] {
        let (optimizer, lr) = (Some(OptimizerKind::Adamw), Some(0.02));
        let options = TrainOptions { layers: Some(1), steps: Some(200), optimizer, lr, ..small(kind) };
        let model = crate::train(&corpus, &options).unwrap();

        let tokens = encode(&model, corpus.item(0).text);
        let mut data = Dataset::default();
        data.push(&tokens, 0, NO_LABEL);
        assert!(data.spans[0].segments(crate::batch::Objective::Stream, 0, None).count() > 2);
        let (card, cpu) = (model.card(), f32_cpu());
        let nats = card.network().0.evaluate(model.pass(&cpu, Format::F32), &data, &data.spans);
        let serial = nats[0] / tokens.len() as f64;

        let score = model.score(&corpus, &ScoreOptions { compute: F32, ..Default::default() }).unwrap();
        assert!((score.loss - serial).abs() < 0.001, "{kind:?}: {}, not {serial}", score.loss);
    }
}

#[test]
fn segments_predict_each_token_once_after_the_context_that_is_due() {
    let span = Span { store: crate::batch::Store::Bytes, start: 7, len: 9001, context: 500, label: NO_LABEL };
    for context in [None, Some(0), Some(3), Some(600)] {
        assert!(
            span.segments(crate::batch::Objective::Stream, 0, context).flat_map(Span::predicted).eq(span.predicted()),
            "{context:?}"
        );
        for part in span.segments(crate::batch::Objective::Stream, 0, context) {
            let available = part.predicted().start - span.start;
            match context {
                Some(context) => assert_eq!(part.context as usize, context.min(available)),
                None => assert!(part.context > 100 && part.start >= span.start),
            }
        }
    }
}
