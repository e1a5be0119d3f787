//! The tokenizer, from the several files that have a say in it.

use serde::Deserialize;
use serde_json::Value;

use super::repository::Repository;
use crate::Result;
use crate::tokens::bpe::BpeSource;
use crate::tokens::bpe::document::AddedToken;
use crate::tokens::{Token, Tokenizer};

/// Chat models end a turn with these, whether or not their configs say so.
const USUAL_ENDS: [&str; 4] = ["<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<|end_of_text|>"];

const MOST_ENDS: usize = 64;

/// The part of `tokenizer.json` that names the special tokens.
#[derive(Default, Deserialize)]
struct AddedTokens {
    added_tokens: Vec<AddedToken>,
}

impl AddedTokens {
    fn special(&self, name: &str) -> Option<Token> {
        self.added_tokens.iter().find(|token| token.special && token.content == name).map(|token| token.id)
    }

    /// A token in `tokenizer_config.json` is its name, or an object with that as its content.
    fn named_by(&self, setting: &Value) -> Option<Token> {
        self.special(setting.as_str().or(setting["content"].as_str())?)
    }

    /// A token in the other configs is an id or a list of them. Some are stale, and name an ordinary token.
    fn numbered_by(&self, setting: &Value) -> Vec<Token> {
        let is_special = |&id: &Token| self.added_tokens.iter().any(|token| token.special && token.id == id);
        let ids = setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice);
        ids.iter().take(MOST_ENDS).filter_map(|id| Token::deserialize(id).ok()).filter(is_special).collect()
    }
}

/// One template, or a list of named ones.
fn template_in(setting: &Value) -> Option<String> {
    let default = || setting.as_array()?.iter().find(|entry| entry["name"] == "default")?["template"].as_str();
    setting.as_str().or_else(default).map(str::to_owned)
}

pub(super) fn read(repository: &mut dyn Repository, config: &Value, size: usize) -> Result<Tokenizer> {
    let Some(tokenizer_json) = repository.text("tokenizer.json")? else {
        return Err(repository.refusal("it has no tokenizer.json; saving its tokenizer with `transformers` writes one"));
    };
    let settings: Value = repository.json("tokenizer_config.json")?.unwrap_or_default();
    let generation: Value = repository.json("generation_config.json")?.unwrap_or_default();
    let chat_template = repository.text("chat_template.jinja")?.or_else(|| template_in(&settings["chat_template"]));
    // What is wrong with a file that does not parse is told below.
    let added: AddedTokens = serde_json::from_str(&tokenizer_json).unwrap_or_default();

    let mut named_ends = Vec::from_iter(added.named_by(&settings["eos_token"]));
    named_ends.extend(added.numbered_by(&config["eos_token_id"]));
    named_ends.extend(added.numbered_by(&generation["eos_token_id"]));
    if chat_template.is_some() || named_ends.is_empty() {
        named_ends.extend(USUAL_ENDS.iter().filter_map(|name| added.special(name)));
    }
    let mut ends = Vec::new();
    for end in named_ends {
        if !ends.contains(&end) {
            ends.push(end);
        }
    }
    let start = added.numbered_by(&config["bos_token_id"]).first().copied();
    let start = start.or(added.named_by(&settings["bos_token"])).or(ends.first().copied()).unwrap_or_default();
    let source = BpeSource { tokenizer_json, size, start, ends, chat_template };
    Tokenizer::from_bpe(source).map_err(|reason| repository.refusal(reason))
}
