//! The five models from the outside: their first weights, training and files.

use inkloom::generate::Finish;
use inkloom::tokens::TokenKind;
use inkloom::train::{OptimizerKind, Recipe, Schedule, Task, Trainer};
use inkloom::{
    ComputeOptions, Corpus, GenerateOptions, Layout, Model, ModelKind, Precision, ReadOptions, ScoreOptions,
    TrainOptions,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const FOX: &str = "The quick brown fox jumps over the lazy dog";
const PLACES: &str = include_str!("../../../samples/places.txt");
const KINDS: [ModelKind; 5] =
    [ModelKind::Lstm, ModelKind::Gru, ModelKind::WindowLstm, ModelKind::Bigru, ModelKind::GruConv];

fn corpus(text: &str) -> Corpus {
    Corpus::from_text(text, &ReadOptions::default()).unwrap()
}

fn compute(threads: usize, precision: Precision) -> ComputeOptions {
    ComputeOptions { threads: Some(threads), precision }
}

/// Leaves nothing to the automatic settings.
fn small(kind: ModelKind, steps: usize) -> TrainOptions {
    TrainOptions {
        model: Some(kind),
        layers: Some(if matches!(kind, ModelKind::Bigru | ModelKind::GruConv) { 2 } else { 1 }),
        hidden: Some(45),
        embed: (kind != ModelKind::WindowLstm).then_some(21),
        tie: Some(false),
        window: Some(16),
        steps: Some(steps),
        batch: Some(16),
        lr: Some(0.02),
        optimizer: Some(OptimizerKind::Muon),
        schedule: Some(Schedule::Decay),
        dropout: Some(0.0),
        weight_decay: Some(0.0),
        holdout: Some(0.0),
        compute: compute(1, Precision::Auto),
        ..Default::default()
    }
}

fn trainer(corpus: &Corpus, options: &TrainOptions) -> Trainer {
    let reading = &ReadOptions::default();
    Trainer::new(Task::new(corpus, reading, options)).unwrap()
}

fn weights(model: &Model) -> Vec<(String, Vec<usize>, Vec<f32>)> {
    model.weights().map(|weight| (weight.name.to_owned(), weight.shape, weight.values)).collect()
}

#[test]
fn each_model_recites_the_fox_sentence_unseeded_and_stops() {
    for kind in KINDS {
        for tokens in [TokenKind::Char, TokenKind::Word] {
            let options = TrainOptions { tokens: Some(tokens), min_count: Some(1), ..small(kind, 300) };
            let model = inkloom::train(&corpus(FOX), &options).unwrap();
            let samples =
                model.generate("", &GenerateOptions { temperature: vec![0.0], ..Default::default() }).unwrap();
            assert_eq!((samples[0].text.as_str(), samples[0].finish), (FOX, Finish::End), "{kind:?}, {tokens:?}");
        }
    }
}

#[test]
fn a_bf16_run_ends_within_a_hundredth_of_a_nat_of_f32() {
    let corpus = corpus(PLACES);
    for kind in [ModelKind::Lstm, ModelKind::Gru] {
        for optimizer in [OptimizerKind::Muon, OptimizerKind::Adamw] {
            let [wide, narrow] = [Precision::F32, Precision::Auto].map(|precision| {
                let (optimizer, compute) = (Some(optimizer), compute(1, precision));
                let model = inkloom::train(&corpus, &TrainOptions { optimizer, compute, ..small(kind, 200) }).unwrap();
                model.score(&corpus, &ScoreOptions { compute, ..Default::default() }).unwrap().loss
            });
            assert!(wide < 2.6 && (narrow - wide).abs() < 0.01, "{kind:?}, {optimizer:?}: {narrow} and {wide}");
        }
    }
}

#[test]
fn a_seed_gives_the_same_weights_on_any_number_of_threads() {
    let corpus = corpus(PLACES);
    for kind in KINDS {
        let [alone, shared, reseeded] = [(1, 1), (3, 1), (1, 2)].map(|(threads, seed)| {
            let (seed, compute) = (Some(seed), compute(threads, Precision::Auto));
            let options = TrainOptions { batch: Some(101), dropout: Some(0.2), seed, compute, ..small(kind, 4) };
            weights(&inkloom::train(&corpus, &options).unwrap())
        });
        assert!(alone == shared && alone != reseeded, "{kind:?}");
    }
}

fn classic_start(kind: ModelKind, hidden: usize) -> Model {
    let options = TrainOptions { recipe: Some(Recipe::Classic), hidden: Some(hidden), ..small(kind, 1) };
    trainer(&corpus(FOX), &options).preview(Model::clone)
}

#[test]
fn the_classic_recipe_starts_from_orthogonal_recurrent_weights() {
    let cases = [(ModelKind::WindowLstm, 256, 1), (ModelKind::Bigru, 45, 4), (ModelKind::GruConv, 3, 2)];
    for (kind, hidden, matrices) in cases {
        let model = classic_start(kind, hidden);
        let recurrent: Vec<_> = model.weights().filter(|weight| weight.name.contains("weight_hh")).collect();
        assert_eq!(recurrent.len(), matrices);
        for weight in recurrent {
            let width = weight.shape[1];
            for (a, b) in (0..width).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                let dot: f32 = weight.values.chunks(width).map(|row| row[a] * row[b]).sum();
                assert!((dot - f32::from(a == b)).abs() < 1e-4, "{} of {kind:?}: {dot} at {a}, {b}", weight.name);
            }
        }
    }
}

#[test]
fn the_classic_recipe_starts_its_other_weights_as_keras_does() {
    let glorot = |fan_in: usize, fan_out: usize| (6.0 / (fan_in + fan_out) as f32).sqrt();
    let (lstm, convolved) = (classic_start(ModelKind::WindowLstm, 45), classic_start(ModelKind::GruConv, 45));
    let values = |model: &Model, name| model.weights().find(|weight| weight.name == name).unwrap().values;
    let tokens = lstm.card().tokenizer.size();
    let bounds = [
        (&lstm, "embedding.weight", glorot(tokens, 4 * 45)),
        (&lstm, "head.weight", glorot(45, tokens)),
        (&convolved, "embedding.weight", 0.05),
        (&convolved, "rnn.weight_ih_l0", glorot(21, 3 * 45)),
        (&convolved, "before.conv1.weight", glorot(7 * 21, 7 * 64)),
    ];
    for (model, name, bound) in bounds {
        let largest = values(model, name).into_iter().map(f32::abs).fold(0.0, f32::max);
        assert!((0.97..=1.0).contains(&(largest / bound)), "{name}: {largest}, not {bound}");
    }
    assert_eq!(values(&lstm, "rnn.bias_hh_l0"), [[0.0; 45], [1.0; 45], [0.0; 45], [0.0; 45]].concat());
    assert!(convolved.weights().filter(|w| w.name.contains("bias")).flat_map(|w| w.values).all(|bias| bias == 0.0));
}

fn networks() -> impl Strategy<Value = TrainOptions> {
    let tokens = prop::sample::select(&[TokenKind::Char, TokenKind::Word][..]);
    (prop::sample::select(&KINDS[..]), tokens, 1..4usize, 1..40usize, 1..20usize, any::<bool>()).prop_map(
        |(kind, tokens, layers, hidden, embed, tie)| TrainOptions {
            tokens: Some(tokens),
            min_count: Some(1),
            layers: Some(layers),
            hidden: Some(hidden),
            embed: (tie || kind != ModelKind::WindowLstm).then_some(embed),
            tie: Some(tie),
            ..small(kind, 2)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_model_comes_back_from_its_file_unchanged(
        options in networks(),
        layout in prop::sample::select(&[Layout::Text, Layout::Lines, Layout::Pairs][..]),
        characters in prop::collection::vec(any::<char>(), 0..30),
        labelled in any::<bool>(),
    ) {
        let text = format!("<{}>", String::from_iter(characters));
        let items = [("who", text.as_str(), labelled.then_some("odd")), ("what", FOX, labelled.then_some("plain"))];
        let corpus = Corpus::from_items(layout, items).unwrap();
        let model = inkloom::train(&corpus, &options).unwrap();
        let loaded = Model::from_bytes(&model.to_bytes()).unwrap();

        prop_assert!(loaded.to_bytes() == model.to_bytes());
        prop_assert!(weights(&loaded) == weights(&model));
        prop_assert_eq!(serde_json::json!(loaded.card().tokenizer), serde_json::json!(model.card().tokenizer));
        let scoring = ScoreOptions { compute: options.compute, ..Default::default() };
        prop_assert_eq!(loaded.score(&corpus, &scoring).unwrap(), model.score(&corpus, &scoring).unwrap());
    }
}
