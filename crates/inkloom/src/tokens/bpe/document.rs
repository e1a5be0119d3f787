//! The parts of `tokenizer.json` that decide a text's ids.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokenizers::models::bpe::Vocab;

use crate::tokens::Token;

#[derive(Deserialize)]
pub(crate) struct Document {
    pub version: Option<String>,
    #[serde(default)]
    pub added_tokens: Vec<AddedToken>,
    #[serde(default)]
    pub normalizer: Value,
    #[serde(default)]
    pub pre_tokenizer: Value,
    pub model: Model,
}

#[derive(Deserialize)]
pub(crate) struct AddedToken {
    pub id: Token,
    pub content: String,
    #[serde(default)]
    pub special: bool,
    #[serde(default)]
    pub single_word: bool,
}

#[derive(Deserialize)]
pub(crate) struct Model {
    pub vocab: Vocab,
    pub merges: Vec<Merge>,
    #[serde(default)]
    pub ignore_merges: bool,
    pub byte_level: Option<bool>,
    pub continuing_subword_prefix: Option<String>,
    pub end_of_word_suffix: Option<String>,
}

/// Two tokens, which a file has as a list or with a space between them.
pub(crate) struct Merge(pub String, pub String);

impl<'de> Deserialize<'de> for Merge {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        if json.starts_with('[') {
            return serde_json::from_str(json).map(|(left, right)| Self(left, right)).map_err(D::Error::custom);
        }
        let mut left: String = serde_json::from_str(json).map_err(D::Error::custom)?;
        let space = left.find(' ').ok_or_else(|| D::Error::custom("a merge is not of two tokens"))?;
        let right = left[space + 1..].to_owned();
        left.truncate(space);
        Ok(Self(left, right))
    }
}
