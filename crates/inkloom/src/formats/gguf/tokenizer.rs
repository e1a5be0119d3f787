//! A BPE as GGUF's metadata.

use serde_json::Value;

use super::header::Header;
use crate::formats::merged::Merged;
use crate::tokens::Turn;
use crate::tokens::bpe::document::{Document, Merge};
use crate::{Error, Result};

/// llama.cpp's kinds of token.
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const ADDED: i32 = 4;
const UNUSED: i32 = 5;

/// The pattern by which Llama 3 and Qwen find words, around its part for digits.
const BEFORE_DIGITS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|";
const AFTER_DIGITS: &str = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

/// GGUF has no way to describe a pre-tokenizer, only to name one that llama.cpp has built in.
fn pre_tokenizer_name(pre_tokenizer: &Value) -> Option<&'static str> {
    let steps = if pre_tokenizer["type"] == "Sequence" {
        pre_tokenizer["pretokenizers"].as_array()?
    } else {
        std::slice::from_ref(pre_tokenizer)
    };
    let (last, before) = steps.split_last().filter(|(last, _)| last["type"] == "ByteLevel")?;
    match (before, last["use_regex"] != false) {
        ([], true) => Some("gpt-2"),
        ([digits], true) if digits["type"] == "Digits" && digits["individual_digits"] == true => Some("smollm"),
        ([split], false) => {
            match split["pattern"]["Regex"].as_str()?.strip_prefix(BEFORE_DIGITS)?.strip_suffix(AFTER_DIGITS)? {
                r"\p{N}{1,3}" => Some("llama-bpe"),
                r"\p{N}" => Some("qwen2"),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The name and the kind of each id.
fn tokens(merged: &Merged, document: &Document) -> (Vec<String>, Vec<i32>) {
    let size = merged.bpe.source.size;
    let (mut names, mut kinds) = (Vec::from_iter((0..size).map(|id| format!("[PAD{id}]"))), vec![UNUSED; size]);
    let entries = document.model.vocab.iter().map(|(name, &id)| (name, id, NORMAL));
    let added = document.added_tokens.iter().map(|token| (&token.content, token.id, ADDED));
    for (name, id, kind) in entries.chain(added) {
        names[id as usize].clone_from(name);
        kinds[id as usize] = if merged.card.tokenizer.bytes(id).is_empty() { CONTROL } else { kind };
    }
    (names, kinds)
}

/// Whether llama.cpp is to put the start token before each prompt, which it then does in conversations too.
fn begins_with_start(merged: &Merged) -> bool {
    let learnt_prose = !merged.card.is_import() && !merged.card.text.layout.has_queries();
    let mut opening = Vec::new();
    merged.bpe.encode_opening(None, &[Turn::user("")], &mut opening);
    learnt_prose || opening.first() == Some(&merged.bpe.source.start)
}

pub(super) fn describe(merged: &Merged, header: &mut Header) -> Result<()> {
    let source = &merged.bpe.source;
    let document: Document = serde_json::from_str(&source.tokenizer_json).expect("it was read before");
    let pre_tokenizer = pre_tokenizer_name(&document.pre_tokenizer).ok_or_else(|| {
        Error::Usage(
            "GGUF cannot describe how this model's tokenizer splits words; export a Hugging Face folder".into(),
        )
    })?;
    let (names, kinds) = tokens(merged, &document);
    let merges: Vec<String> =
        document.model.merges.iter().map(|Merge(left, right)| format!("{left} {right}")).collect();

    header.set("tokenizer.ggml.model", "gpt2");
    header.set("tokenizer.ggml.pre", pre_tokenizer);
    header.set("tokenizer.ggml.tokens", Vec::from_iter(names.iter().map(String::as_str)));
    header.set("tokenizer.ggml.token_type", kinds);
    header.set("tokenizer.ggml.merges", Vec::from_iter(merges.iter().map(String::as_str)));
    header.set("tokenizer.ggml.bos_token_id", source.start);
    header.set("tokenizer.ggml.eos_token_id", source.ends[0]);
    header.set("tokenizer.ggml.add_bos_token", begins_with_start(merged));
    if let Some(template) = merged.chat_template() {
        header.set("tokenizer.chat_template", template);
    }
    Ok(())
}
