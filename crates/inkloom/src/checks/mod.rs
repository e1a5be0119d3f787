//! Tests that the maths is right, for which they need the crate's insides.

mod causality;
mod decoding;
mod examples;
mod fixture;
mod gradients;
#[cfg(feature = "pretrained")]
mod peft;
mod pytorch;
mod sampling;
mod scoring;
mod vocabulary;

use inkloom_kernels::{Cpu, Isa};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use crate::layers::Tensor;
use crate::model::Card;
use crate::tokens::{Token, TokenKind};
use crate::train::{Task, Trainer};
use crate::{ComputeOptions, Corpus, Layout, Model, ModelKind, Precision, ReadOptions, TrainOptions};

const KINDS: [ModelKind; 5] =
    [ModelKind::Lstm, ModelKind::Gru, ModelKind::WindowLstm, ModelKind::Bigru, ModelKind::GruConv];

const F32: ComputeOptions = ComputeOptions { threads: Some(1), precision: Precision::F32 };

fn f32_cpu() -> Cpu {
    Cpu::new(Isa::best(), false)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn norm(values: &[f32]) -> f32 {
    dot(values, values).sqrt()
}

fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    norm(&actual.iter().zip(expected).map(|(a, b)| a - b).collect::<Vec<_>>()) / norm(expected)
}

fn prose(text: &str) -> Corpus {
    Corpus::from_items(Layout::Text, [("", text, None)]).unwrap()
}

/// A network of odd sizes, over characters.
fn small(kind: ModelKind) -> TrainOptions {
    TrainOptions {
        model: Some(kind),
        tokens: Some(TokenKind::Char),
        layers: Some(2),
        hidden: Some(19),
        embed: (kind != ModelKind::WindowLstm).then_some(7),
        tie: Some(kind == ModelKind::Lstm),
        window: Some(17),
        batch: Some(5),
        steps: Some(1),
        holdout: Some(0.0),
        compute: F32,
        ..Default::default()
    }
}

fn trainer(corpus: &Corpus, options: &TrainOptions) -> Trainer {
    Trainer::new(Task::new(corpus, &ReadOptions::default(), options)).unwrap()
}

fn model_with(card: Card, mut weights: impl FnMut(&Tensor) -> Vec<f32>) -> Model {
    let (_, tensors) = card.network();
    let mut values = tensors.zeros();
    tensors.iter().for_each(|tensor| tensor.write(&mut values, weights(tensor)));
    Model::new(card, values, crate::model::FingerprintStore::None)
}

/// A small model of `corpus`, with weights large enough that every input matters.
fn random_model(corpus: &Corpus, kind: ModelKind) -> Model {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut card = trainer(corpus, &small(kind)).card().clone();
    card.log.int8 = true;
    model_with(card, |tensor| {
        let bound = 2.0 / ((tensor.size() / tensor.shape()[0]).max(9) as f32).sqrt();
        (0..tensor.size()).map(|_| random.random_range(-bound..bound)).collect()
    })
}

fn encode(model: &Model, text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    model.card().tokenizer.encode(text, &mut tokens);
    tokens
}
