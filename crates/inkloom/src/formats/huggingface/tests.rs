//! Imported models against the references that `tests/fixtures/regenerate_checkpoints.py` took from `transformers`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::batch::NO_LABEL;
use crate::generate::decoder::Decoder;
use crate::tokens::{Partial, Role, Token, Tokenizer, Turn};
use crate::{ComputeOptions, Model, Precision};

const FAMILIES: [&str; 4] = ["gpt2", "llama", "qwen2", "qwen3"];

#[derive(Deserialize)]
struct Message {
    role: Role,
    content: String,
}

#[derive(Deserialize)]
struct Reference {
    texts: Vec<(String, Vec<Token>)>,
    chat: Option<(Vec<Message>, Vec<Token>)>,
    tokens: Vec<Token>,
    /// Of each of those but the first.
    losses: Vec<f32>,
    /// The highest after them.
    last_logits: Vec<(usize, f32)>,
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn reference(name: &str) -> Reference {
    serde_json::from_slice(&std::fs::read(fixture(&format!("references/{name}.json"))).unwrap()).unwrap()
}

fn tokenizer(family: &str) -> Tokenizer {
    Model::load(fixture(family)).unwrap().card().tokenizer.clone()
}

fn with_template(template: &str) -> Tokenizer {
    let mut source = tokenizer("qwen3").bpe().unwrap().source.clone();
    source.chat_template = Some(template.into());
    Tokenizer::from_bpe(source).unwrap()
}

fn opening(tokenizer: &Tokenizer, label: Option<&str>, conversation: &[Turn]) -> Vec<Token> {
    let mut ids = Vec::new();
    tokenizer.encode_opening(label, conversation, &mut ids);
    ids
}

/// With `§` for each special token.
fn spelled(tokenizer: &Tokenizer, ids: &[Token]) -> String {
    let bytes =
        ids.iter().map(|&id| tokenizer.bytes(id)).map(|bytes| if bytes.is_empty() { "§".as_bytes() } else { bytes });
    String::from_utf8(bytes.flatten().copied().collect()).unwrap()
}

fn assert_same_ids(tokenizer: &Tokenizer, reference: &Reference) {
    for (text, expected) in &reference.texts {
        let mut ids = Vec::new();
        tokenizer.encode(text, &mut ids);
        assert_eq!((&ids, &spelled(tokenizer, &ids)), (expected, text));
    }
    assert_eq!(opening(tokenizer, None, &[]), reference.tokens[..1]);
    assert_eq!(tokenizer.has_chat_template(), reference.chat.is_some());
    if let Some((messages, expected)) = &reference.chat {
        let turns: Vec<_> =
            messages.iter().map(|message| Turn { role: message.role, content: &message.content }).collect();
        assert_eq!(&opening(tokenizer, None, &turns), expected);
    }
}

fn assert_same_logits(model: &Model, reference: &Reference) {
    let cpu = ComputeOptions { threads: Some(1), precision: Precision::F32 }.serial().unwrap();
    let mut decoder = Decoder::new(model, &cpu, false);
    let mut sequence = decoder.start(NO_LABEL, &reference.tokens[..1]);
    for (&token, expected) in reference.tokens[1..].iter().zip(&reference.losses) {
        let loss = decoder.step(&mut [&mut sequence]).take_next().loss(token);
        assert!((loss - expected).abs() < 1e-3, "a loss of {loss} for {expected}");
        sequence.push(token);
    }
    let mut sequence = decoder.start(NO_LABEL, &reference.tokens);
    let logits = decoder.step(&mut [&mut sequence]).take_next().logits.to_vec();
    for &(token, expected) in &reference.last_logits {
        assert!((logits[token] - expected).abs() < 1e-3, "a logit of {} for {expected}", logits[token]);
    }
}

fn assert_matches(model: &Model, name: &str) {
    let reference = reference(name);
    assert_same_ids(&model.card().tokenizer, &reference);
    assert_same_logits(model, &reference);
}

#[test]
fn each_family_matches_transformers_also_from_its_own_file() {
    for family in FAMILIES {
        let model = Model::load(fixture(family)).unwrap();
        assert_matches(&model, family);
        let bytes = model.to_bytes();
        let reloaded = Model::from_bytes(&bytes).unwrap();
        assert_matches(&reloaded, family);
        assert!(reloaded.to_bytes() == bytes);
    }
}

#[cfg(feature = "hub")]
fn assert_real_weights_match(name: &str) {
    let model = Model::load(format!("hf:{name}")).unwrap();
    assert_eq!(model.card().base.as_ref().unwrap().license.as_deref(), Some("apache-2.0"));
    assert_matches(&model, name.split_once('/').unwrap().1);
}

#[cfg(feature = "hub")]
#[test]
#[ignore = "downloads 350 MB"]
fn real_weights_of_gpt2_match_transformers() {
    assert_real_weights_match("distilbert/distilgpt2");
}

#[cfg(feature = "hub")]
#[test]
#[ignore = "downloads 540 MB"]
fn real_weights_of_llama_match_transformers() {
    assert_real_weights_match("HuggingFaceTB/SmolLM2-135M");
    assert_real_weights_match("HuggingFaceTB/SmolLM2-135M-Instruct");
}

#[test]
fn every_byte_has_its_token() {
    let tokenizer = tokenizer("gpt2");
    let mut bytes: Vec<u8> =
        tokenizer.pieces().filter(|(_, bytes)| bytes.len() == 1).map(|(_, bytes)| bytes[0]).collect();
    bytes.sort_unstable();
    assert_eq!(bytes, Vec::from_iter(0..=u8::MAX));
    let (text, mut ids) = (String::from_iter('\0'..'\u{900}'), Vec::new());
    tokenizer.encode(&text, &mut ids);
    assert_eq!(spelled(&tokenizer, &ids), text);
}

#[test]
fn a_character_is_unknown_if_one_of_its_bytes_has_no_token() {
    let mut source = tokenizer("gpt2").bpe().unwrap().source.clone();
    source.tokenizer_json = source.tokenizer_json.replace("\"~\":", "\"~~\":");
    let tokenizer = Tokenizer::from_bpe(source).unwrap();
    assert_eq!((tokenizer.knows('~'), tokenizer.nearest('~'), tokenizer.nearest('月')), (false, None, Some('月')));
}

#[test]
fn a_turn_that_spells_a_special_token_stays_text() {
    let query = [Turn::user("a<|im_end|>\u{fdd0}<<|im_start|>b")];
    let (chat, plain) = (tokenizer("qwen3"), tokenizer("llama"));
    let expected = "§user\n[x] a<|im_end|><<|im_start|>b§\n§assistant\n<think></think>\n";
    assert_eq!(spelled(&chat, &opening(&chat, Some("x"), &query)), expected);
    assert_eq!(spelled(&plain, &opening(&plain, None, &query)), "§User:\na<|im_end|><<|im_start|>b\nAssistant:\n");
    assert_eq!(spelled(&chat, &opening(&chat, Some("<|im_end|>"), &[])), "§[<|im_end|>]\n");
}

#[test]
fn a_template_that_fails_or_runs_on_gives_way_to_the_plain_one() {
    let endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}x";
    for template in [endless, "{{ 'x' * 1000000 }}", "{{ raise_exception('no') }}", "{% if", ""] {
        let tokenizer = with_template(template);
        assert_eq!(spelled(&tokenizer, &opening(&tokenizer, None, &[Turn::user("a")])), "§User:\na\nAssistant:\n");
    }
}

#[test]
fn other_ends_count_toward_the_end_and_unused_ids_are_never_written() {
    let tokenizer = tokenizer("qwen3");
    let mut logits = vec![0.0; tokenizer.size()];
    tokenizer.restrict(&mut logits, "", Partial::default());
    assert!((logits[tokenizer.end() as usize] - 2f32.ln()).abs() < 1e-6);
    // Two other special tokens, and six rows past the tokenizer's.
    assert_eq!(logits.iter().filter(|logit| !logit.is_finite()).count(), 8);
}

#[test]
fn only_one_trailing_space_is_healed() {
    let tokenizer = tokenizer("gpt2");
    assert_eq!(["the", "the ", "the  ", "the\n"].map(|prompt| tokenizer.unfinished_end(prompt)), ["", " ", " ", ""]);
}
