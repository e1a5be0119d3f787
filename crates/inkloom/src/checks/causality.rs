//! Nothing but the infill objective, in training, ever sees text after its target.

use super::{F32, KINDS, model_with, prose, random_model, small, trainer};
use crate::batch::{Batch, FOLLOWING, Input};
use crate::tokens::vocabulary::{EMPTY, END, SEPARATOR};
use crate::train::Recipe;
use crate::{Corpus, GenerateOptions, Layout, ModelKind, ScoreOptions, TrainOptions};

/// Every character is later in Unicode than all before it, so a token tells where it stands.
fn ascending() -> String {
    ('一'..).take(700).collect()
}

/// For each target in some epochs of training: where it stands, what the row has read, and what it is told follows.
fn examples(options: &TrainOptions) -> Vec<(u32, Vec<u32>, Vec<u32>)> {
    let trainer = trainer(&prose(&ascending()), options);
    let (vocabulary, windowed) = (trainer.card().tokenizer.clone(), options.model.unwrap().is_classic());
    let place = |token| match token {
        END => u32::from('一') + 700,
        _ => vocabulary.spelling(token).chars().next().unwrap().into(),
    };
    let (mut read, mut examples) = (vec![Vec::new(); options.batch.unwrap()], Vec::new());
    trainer.into_batches(if windowed { 150 } else { 20 }, |_, batch: &Batch| {
        let shown = |input: &Input| (input.token != EMPTY).then(|| place(input.token));
        let first_output = if windowed { batch.inputs.len() - batch.rows } else { 0 };
        for (position, input) in batch.inputs.iter().enumerate() {
            let row = position % batch.rows;
            if batch.fresh[position] {
                read[row].clear();
            }
            read[row].extend(shown(input));
            if let Some(index) = batch.outputs.iter().position(|&output| first_output + output as usize == position) {
                let following = batch.following.iter().skip(row).step_by(batch.rows).filter_map(shown).collect();
                examples.push((place(batch.targets[index] as _), read[row].clone(), following));
            }
        }
    });
    assert!(examples.len() > 700);
    examples
}

#[test]
fn training_reads_the_text_just_before_each_target() {
    for kind in KINDS {
        for (target, read, following) in examples(&small(kind)) {
            assert_eq!(read, (target - read.len() as u32..target).collect::<Vec<_>>(), "{kind:?}");
            assert!(following.is_empty() || kind == ModelKind::GruConv, "{kind:?}");
        }
    }
}

#[test]
fn infill_shows_the_text_after_the_target_reversed_and_often_none() {
    for (recipe, shares_without) in [(None, 0.4..0.6), (Some(Recipe::Classic), 0.0..0.01)] {
        let examples = examples(&TrainOptions { recipe, ..small(ModelKind::GruConv) });
        for (target, _, following) in &examples {
            assert_eq!(*following, (target + 1..=target + following.len() as u32).rev().collect::<Vec<_>>());
        }
        let lengths = examples.iter().map(|(_, _, following)| following.len());
        assert_eq!(lengths.clone().max(), Some(FOLLOWING));
        let without = lengths.filter(|&length| length == 0).count() as f64 / examples.len() as f64;
        assert!(shares_without.contains(&without), "{recipe:?}: {without}");
    }
}

const ALPHABET: &str = "abcdefg";

/// If the loss of a start depended on what follows it, the odds of all its continuations would not add up to its own.
#[test]
fn scoring_a_text_is_blind_to_its_continuation() {
    let start = ALPHABET.repeat(3);
    let continued = "abcdefg?".chars().map(|next| format!("{start}{next}"));
    let texts: Vec<String> = std::iter::once(start.clone()).chain(continued).collect();
    let corpus = Corpus::from_items(Layout::Text, texts.iter().map(|text| ("", text.as_str(), None))).unwrap();
    for kind in KINDS {
        let random = random_model(&prose(ALPHABET), kind);
        // No text can continue with these ids, so they must have no odds.
        let model = model_with(random.card().clone(), |tensor| {
            let mut values = tensor.read(random.values());
            if tensor.name == "head.bias" {
                [EMPTY, END, SEPARATOR].into_iter().for_each(|id| values[id as usize] = -50.0);
            }
            values
        });
        let scores = model.score_each(&corpus, &ScoreOptions { compute: F32, ..Default::default() }).unwrap();
        let odds: Vec<f64> = scores.iter().map(|score| (-score.loss * score.characters as f64).exp()).collect();
        let share = odds[1..].iter().sum::<f64>() / odds[0];
        assert!((share - 1.0).abs() < 1e-5, "{kind:?}: {share}");
    }
}

#[test]
fn scoring_finds_the_loss_that_writing_found_before_the_rest_existed() {
    for kind in KINDS {
        let model = random_model(&prose(ALPHABET), kind);
        let options = GenerateOptions { length: Some(45), seed: Some(1), compute: F32, ..Default::default() };
        let sample = model.generate("", &options).unwrap().remove(0);
        let score = model.score(&prose(&sample.text), &ScoreOptions { compute: F32, ..Default::default() }).unwrap();
        assert_eq!(score.characters, 45);
        assert!((score.loss - sample.loss).abs() < 1e-5, "{kind:?}: {} and {}", score.loss, sample.loss);
    }
}
