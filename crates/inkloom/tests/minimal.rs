//! The library with none of its features: `cargo test -p inkloom --no-default-features --test minimal`.

#![cfg(not(any(feature = "jieba", feature = "readers")))]

use inkloom::tokens::TokenKind;
use inkloom::{Corpus, GenerateOptions, Layout, Model, Result, TrainOptions};

fn learn(text: &str, tokens: TokenKind) -> Result<Model> {
    let corpus = Corpus::from_items(Layout::Lines, [("", text, None)])?;
    inkloom::train(&corpus, &TrainOptions { tokens: Some(tokens), steps: Some(200), ..Default::default() })
}

#[test]
fn models_load_and_write() -> Result<()> {
    let greedy = GenerateOptions { temperature: vec![0.0], ..Default::default() };
    for (text, tokens) in [("row row row your boat", TokenKind::Word), ("床前明月光", TokenKind::Char)] {
        let model = Model::from_bytes(&learn(text, tokens)?.to_bytes())?;
        assert_eq!(model.generate("", &greedy)?[0].text, text);
    }
    Ok(())
}

#[test]
fn chinese_words_are_refused_in_training_and_in_a_file() -> Result<()> {
    let refusal = |outcome: Result<Model>| outcome.err().expect("a refusal").to_string();
    assert!(refusal(learn("床前明月光", TokenKind::Word)).contains("`jieba` feature"));

    // This build cannot make such a file, so one of characters is relabelled. Its checksum is verified last.
    let mut bytes = learn("床前明月光", TokenKind::Char)?.to_bytes();
    let kind = br#"\"kind\":\"char"#;
    let end = bytes.windows(kind.len()).position(|window| window == kind).expect("the header has it") + kind.len();
    bytes[end - 4..end].copy_from_slice(b"word");
    assert!(refusal(Model::from_bytes(&bytes)).contains("`jieba` feature"));
    Ok(())
}

#[test]
fn an_option_that_names_a_file_is_refused() -> Result<()> {
    let options = GenerateOptions { exclude_file: Some("Cargo.toml".into()), ..Default::default() };
    let refusal = learn("boat", TokenKind::Char)?.generate("", &options).unwrap_err();
    assert!(refusal.to_string().contains("`readers` feature"));
    Ok(())
}
