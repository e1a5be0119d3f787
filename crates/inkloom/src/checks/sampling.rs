//! Sampled frequencies against the exact distribution.

use super::{F32, model_with, prose, small, trainer};
use crate::tokens::vocabulary::{END, RESERVED};
use crate::{GenerateOptions, Model, ModelKind, NextOptions, TrainOptions};

const ODDS: [(char, f64); 5] = [('a', 0.05), ('h', 0.2), ('m', 0.1), ('s', 0.5), ('z', 0.15)];
const DRAWS: usize = 6000;

/// Gives [`ODDS`] whatever it has read, and next to nothing to the other letters. It favours the reserved ids.
fn fixed_odds() -> Model {
    let options = TrainOptions { layers: Some(1), hidden: Some(1), ..small(ModelKind::Gru) };
    let card = trainer(&prose(&('a'..='z').collect::<String>()), &options).card().clone();
    let mut bias = vec![-200.0; card.tokenizer.size()];
    bias[..RESERVED].fill(1.0);
    bias[END as usize] = -200.0;
    ODDS.iter().for_each(|&(letter, odds)| {
        bias[card.tokenizer.vocabulary().unwrap().character(letter) as usize] = odds.ln() as f32
    });
    model_with(card, |tensor| if tensor.name == "head.bias" { bias.clone() } else { Vec::new() })
}

/// The tempered distribution over the letters that are `kept`.
fn exact(temperature: f64, kept: &str) -> [(char, f64); 5] {
    let weight = |(letter, odds): (char, f64)| if kept.contains(letter) { odds.powf(temperature.recip()) } else { 0.0 };
    let sum: f64 = ODDS.into_iter().map(weight).sum();
    ODDS.map(|entry| (entry.0, weight(entry) / sum))
}

#[track_caller]
fn check(temperature: f64, options: GenerateOptions, kept: &str) {
    let options =
        GenerateOptions { temperature: vec![temperature], length: Some(DRAWS), seed: Some(1), compute: F32, ..options };
    let text = fixed_odds().generate("", &options).unwrap().remove(0).text;
    assert_eq!(text.chars().filter(|&letter| kept.contains(letter)).count(), DRAWS, "only {kept} may be drawn");
    for (letter, probability) in exact(temperature.max(0.01), kept) {
        let (count, expected) = (text.matches(letter).count() as f64, probability * DRAWS as f64);
        let deviation = (expected * (1.0 - probability)).sqrt();
        assert!((count - expected).abs() <= 4.0 * deviation, "{letter}: {count}, not {expected}");
    }
}

fn cut(top_k: Option<usize>, top_p: Option<f64>, min_p: Option<f64>) -> GenerateOptions {
    GenerateOptions { top_k, top_p, min_p, ..Default::default() }
}

#[test]
fn temperature_raises_odds_to_a_power() {
    check(0.0, GenerateOptions::default(), "s");
    [0.4, 1.0, 1.5].into_iter().for_each(|temperature| check(temperature, GenerateOptions::default(), "ahmsz"));
}

#[test]
fn top_k_keeps_the_likeliest() {
    check(1.0, cut(Some(1), None, None), "s");
    check(1.5, cut(Some(3), None, None), "shz");
    check(1.0, cut(Some(100), None, None), "ahmsz");
}

#[test]
fn top_p_keeps_the_fewest_that_reach_its_share_after_tempering() {
    check(1.0, cut(None, Some(0.0), None), "s");
    check(1.0, cut(None, Some(0.72), None), "shz");
    check(0.5, cut(None, Some(0.72), None), "s");
    check(1.0, cut(None, Some(1.0), None), "ahmsz");
}

#[test]
fn min_p_is_a_share_of_the_best_after_tempering() {
    check(1.0, cut(None, None, Some(0.25)), "shz");
    check(2.0, cut(None, None, Some(0.4)), "shzm");
    check(1.0, cut(None, None, Some(1.0)), "s");
}

#[test]
fn top_p_is_a_share_of_what_top_k_leaves() {
    check(1.0, cut(Some(3), Some(0.8), None), "sh");
    check(1.0, cut(Some(4), Some(0.99), Some(0.35)), "sh");
}

#[test]
fn next_shows_the_exact_distribution() {
    let options =
        NextOptions { top: Some(5), temperature: vec![0.1, 0.4, 0.8, 1.5], compute: F32, ..Default::default() };
    let distributions = fixed_odds().next("", &options).unwrap();
    assert_eq!(distributions.len(), 4);
    for distribution in distributions {
        for (letter, probability) in exact(distribution.temperature, "ahmsz") {
            let shown = distribution.next.iter().find(|next| next.token == Some(letter.to_string())).unwrap();
            assert!((shown.probability / probability - 1.0).abs() < 1e-4, "{letter}: {distribution:?}");
        }
    }
}

#[test]
fn penalties_lower_the_tokens_that_a_sample_has() {
    let greedy = |prompt: &str, options: GenerateOptions| {
        let options = GenerateOptions { temperature: vec![0.0], length: Some(6), compute: F32, ..options };
        fixed_odds().generate(prompt, &options).unwrap().remove(0)
    };
    let once = greedy("s", GenerateOptions { presence_penalty: Some(5.0), ..Default::default() });
    assert_eq!(once.text, "sshzmas");
    // The loss is still the model's own, which gives the three reserved ids a logit of 1.
    let nats: f64 = [0.5, 0.2, 0.15, 0.1, 0.05, 0.5].iter().map(|odds| ((1.0 + 3.0 * 1f64.exp()) / odds).ln()).sum();
    assert!((once.loss - nats / 6.0).abs() < 1e-4, "{once:?}");
    assert_eq!(greedy("", GenerateOptions { frequency_penalty: Some(0.55), ..Default::default() }).text, "sshszh");
    assert_eq!(greedy("s", GenerateOptions { repetition_penalty: Some(3.0), ..Default::default() }).text, "shzssss");
}
