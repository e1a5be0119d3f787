//! The examples that a window model is trained on.

use crate::tokens::vocabulary::{EMPTY, END};
use crate::tokens::{Token, TokenKind};
use crate::train::{Task, Trainer};
use crate::{Corpus, ModelKind, ReadOptions, TrainOptions};

#[test]
fn the_fox_sentence_gives_ten_examples() {
    let options = TrainOptions {
        tokens: Some(TokenKind::Word),
        window: Some(9),
        min_count: Some(1),
        model: Some(ModelKind::WindowLstm),
        hidden: Some(8),
        batch: Some(16),
        steps: Some(1),
        ..Default::default()
    };
    let reading = ReadOptions::default();
    let corpus = Corpus::from_text("The quick brown fox jumps over the lazy dog", &reading).unwrap();
    let trainer = Trainer::new(Task::new(&corpus, &reading, &options)).unwrap();
    let vocabulary = trainer.card().tokenizer.vocabulary().unwrap().clone();
    let name = |token: Token| match token {
        EMPTY => "0",
        END => "end",
        _ => vocabulary.spelling(token).trim_start(),
    };
    let mut examples = Vec::new();
    trainer.into_batches(1, |_, batch| {
        for (row, &target) in batch.targets.iter().enumerate() {
            let window: Vec<_> =
                batch.inputs[row..].iter().step_by(batch.rows).map(|input| name(input.token)).collect();
            examples.push(format!("{} -> {}", window.join(" "), name(target as Token)));
        }
    });
    examples.sort();
    let expected = [
        "0 0 0 0 0 0 0 0 0 -> The",
        "The 0 0 0 0 0 0 0 0 -> quick",
        "The quick 0 0 0 0 0 0 0 -> brown",
        "The quick brown 0 0 0 0 0 0 -> fox",
        "The quick brown fox 0 0 0 0 0 -> jumps",
        "The quick brown fox jumps 0 0 0 0 -> over",
        "The quick brown fox jumps over 0 0 0 -> the",
        "The quick brown fox jumps over the 0 0 -> lazy",
        "The quick brown fox jumps over the lazy 0 -> dog",
        "The quick brown fox jumps over the lazy dog -> end",
    ];
    assert_eq!(examples, expected);
}
