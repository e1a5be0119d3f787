//! Constrained samples against the model's own distribution, given the constraints, on texts few enough to list.

use std::collections::BTreeMap;

use inkloom::{ComputeOptions, Corpus, GenerateOptions, Layout, Model, NextOptions, Precision, TrainOptions};
use regex::Regex;

const F32: ComputeOptions = ComputeOptions { threads: Some(1), precision: Precision::F32 };
const LONGEST: usize = 5;
const DRAWS: usize = 3000;

/// What follows depends strongly on what came before, so that a mask alone, or a wrong weight, gives other odds.
fn model(items: &[(&str, Option<&str>)]) -> Model {
    let corpus = Corpus::from_items(Layout::Lines, items.iter().map(|&(text, label)| ("", text, label))).unwrap();
    let options =
        TrainOptions { hidden: Some(16), steps: Some(30), holdout: Some(0.0), compute: F32, ..Default::default() };
    inkloom::train(&corpus, &options).unwrap()
}

/// The probability of every item of up to [`LONGEST`] characters. The first token cannot be the end.
fn items_of(model: &Model, label: Option<&str>, temperature: f64) -> BTreeMap<String, f64> {
    let options =
        NextOptions { temperature: vec![temperature], top: Some(99), label: label.map(Into::into), compute: F32 };
    let (mut items, mut open) = (BTreeMap::new(), vec![(String::new(), 1.0)]);
    while let Some((text, probability)) = open.pop() {
        let mut next = model.next(&text, &options).unwrap().remove(0).next;
        next.retain(|next| next.token.is_some() || !text.is_empty());
        let total: f64 = next.iter().map(|next| next.probability).sum();
        for next in next {
            let probability = probability * next.probability / total;
            match next.token {
                None => drop(items.insert(text.clone(), probability)),
                Some(token) if text.len() < LONGEST => open.push((text.clone() + &token, probability)),
                Some(_) => {}
            }
        }
    }
    items
}

/// The total variation distance between `samples` and `items` given that they match `condition`.
fn distance(samples: &[String], items: &BTreeMap<String, f64>, condition: &str) -> f64 {
    let condition = Regex::new(&format!("^(?:{condition})$")).unwrap();
    assert!(samples.iter().all(|sample| condition.is_match(sample)));
    let matching = || items.iter().filter(|(item, _)| condition.is_match(item));
    let total: f64 = matching().map(|(_, probability)| probability).sum();
    let share = |item| samples.iter().filter(|&sample| sample == item).count() as f64 / samples.len() as f64;
    matching().map(|(item, probability)| (share(item) - probability / total).abs()).sum::<f64>() / 2.0
}

fn write(model: &Model, temperature: f64, options: GenerateOptions) -> Vec<String> {
    let options =
        GenerateOptions { n: Some(DRAWS), temperature: vec![temperature], seed: Some(1), compute: F32, ..options };
    model.generate("", &options).unwrap().into_iter().map(|sample| sample.text).collect()
}

fn pattern(pattern: &str) -> GenerateOptions {
    GenerateOptions { pattern: Some(pattern.into()), ..Default::default() }
}

#[test]
fn constrained_items_follow_the_conditional_distribution() {
    let items = ["aaa", "aab", "aaaa", "ab", "aab", "bcc", "cbac", "aa"].map(|text| (text, None));
    let model = model(&items);
    let cases = [
        (pattern("[abc]{2}c"), "[abc]{2}c"),
        (pattern("a{1,3}c|b.|cba?"), "a{1,3}c|b.|cba?"),
        (GenerateOptions { contains: vec!["ac".into()], ..pattern(".{2,4}") }, "ac|.ac|ac.|..ac|.ac.|ac.."),
        (
            GenerateOptions { exclude: vec!["aa".into(), "b".into()], ..pattern(".{1,3}") },
            "a|c|ac|ca|cc|aca|acc|cac|cca|ccc",
        ),
    ];
    for temperature in [0.7, 1.0] {
        let items = items_of(&model, None, temperature);
        for (options, condition) in &cases {
            let distance = distance(&write(&model, temperature, options.clone()), &items, condition);
            assert!(distance < 0.05, "{condition} at {temperature}: {distance}");
        }
    }
}

/// The texts take three or four tokens, of which the first character takes two. The fixture merges none of these, so a trace is exact.
#[test]
fn constrained_bytes_follow_the_conditional_distribution() {
    let model = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/llama")).unwrap();
    let long = ('à'..='ã').flat_map(|a| ('A'..='H').flat_map(move |b| ('S'..='Z').map(move |c| format!("{a}{b}{c}"))));
    let mut by_initial = BTreeMap::new();
    for text in long.chain(["ĀX", "ĀY", "āX", "āY"].map(String::from)) {
        let traced = model.trace(&text, None, &F32).unwrap();
        let probability: f64 = traced.iter().map(|token| token.probability.unwrap()).product();
        *by_initial.entry(text.chars().take(1).collect()).or_default() += probability;
    }
    let distance_with = |particles| {
        let options = GenerateOptions { particles: Some(particles), ..pattern("[à-ã][A-H][S-Z]|[Āā][XY]") };
        let initials: Vec<_> = write(&model, 1.0, options).iter().map(|text| text.chars().take(1).collect()).collect();
        distance(&initials, &by_initial, ".")
    };
    let (alone, together) = (distance_with(1), distance_with(128));
    assert!(together < 0.05 && alone > 0.15, "{together}, and {alone} with one particle");
}

#[test]
fn a_label_that_is_left_open_is_drawn_to_suit_the_constraints() {
    let items =
        [("aab", "x"), ("aaa", "x"), ("aba", "x"), ("cbc", "y"), ("ccc", "y")].map(|(text, label)| (text, Some(label)));
    let model = model(&items);
    let mut mixed = items_of(&model, Some("x"), 1.0);
    for (item, probability) in items_of(&model, Some("y"), 1.0) {
        mixed.entry(item).and_modify(|of_x| *of_x = 0.6 * *of_x + 0.4 * probability);
    }
    let distance = distance(&write(&model, 1.0, pattern("..c")), &mixed, "..c");
    assert!(distance < 0.05, "{distance}");
}
