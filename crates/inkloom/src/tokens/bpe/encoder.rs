//! Plain text to ids, as a `tokenizer.json` lays down.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use tokenizers::EncodeOptions;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::Special;
use super::table::Table;
use crate::tokens::Token;

#[derive(Deserialize)]
struct AddedToken {
    id: Token,
    content: String,
    special: bool,
}

pub(super) struct Encoder {
    tokenizer: tokenizers::Tokenizer,
    options: EncodeOptions,
    composes: bool,
}

impl fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Encoder").finish_non_exhaustive()
    }
}

fn malformed(detail: impl fmt::Display) -> String {
    format!("its tokenizer cannot be read: {detail}")
}

/// The byte that a letter stands for in a vocabulary. The printable ones stand for themselves, and the others take the
/// code points from 256 on, in order.
fn byte_of(letter: char) -> Option<u8> {
    match u32::from(letter) {
        code @ (0x21..=0x7e | 0xa1..=0xac | 0xae..=0xff) => Some(code as u8),
        code @ 0x100..=0x120 => Some((code - 0x100) as u8),
        code @ 0x121..=0x142 => Some((code - 0x121 + 0x7f) as u8),
        0x143 => Some(0xad),
        _ => None,
    }
}

/// The vocabulary's entry for each of `size` ids, or an empty one.
fn entries_by_id(document: &Value, size: usize) -> Result<Vec<&str>, String> {
    let mut entries = vec![""; size];
    for (entry, id) in document["model"]["vocab"].as_object().ok_or_else(|| malformed("it has no vocabulary"))? {
        match id.as_u64().and_then(|id| entries.get_mut(usize::try_from(id).ok()?)) {
            Some(place) if place.is_empty() && !entry.is_empty() => *place = entry,
            _ => return Err(malformed(format_args!("id {id} is taken twice, or is not among the model's {size}"))),
        }
    }
    Ok(entries)
}

impl Encoder {
    /// The encoder, the bytes of each of `size` ids, and the special tokens.
    pub fn new(json: &str, size: usize) -> Result<(Self, Table, Vec<Special>), String> {
        let mut document: Value = serde_json::from_str(json).map_err(malformed)?;
        tokenizers::canonicalize_value(&mut document).map_err(malformed)?;
        if document["model"]["type"] != "BPE" || document["model"]["byte_level"] != true {
            return Err("its tokenizer is not a byte-level BPE, the only kind that inkloom reads".into());
        }
        let entries = entries_by_id(&document, size)?;
        let added = Option::<Vec<AddedToken>>::deserialize(&document["added_tokens"]).map_err(malformed)?;
        let encoder = Self::build(&document)?;

        let (mut specials, mut added_bytes) = (Vec::new(), vec![None; size]);
        for AddedToken { id, content, special } in added.into_iter().flatten() {
            if id as usize >= size || content.is_empty() || encoder.tokenizer.token_to_id(&content) != Some(id) {
                return Err(malformed(format_args!("the added token {id} is out of place")));
            }
            // Some checkpoints name an ordinary token, such as `!`, as their padding.
            let mut spelled = Vec::new();
            encoder.encode(&content, &mut spelled);
            if special && spelled != [id] {
                added_bytes[id as usize] = Some(Vec::new());
                specials.push(Special { token: id, name: content });
            } else {
                added_bytes[id as usize] = Some(content.into_bytes());
            }
        }
        let mut table = Table::new();
        for (entry, added) in entries.into_iter().zip(added_bytes) {
            match added {
                Some(bytes) => table.push(bytes),
                None => table.push(entry.chars().filter_map(byte_of)),
            }
        }
        encoder.check_lossless(&table)?;
        Ok((encoder, table, specials))
    }

    fn build(document: &Value) -> Result<Self, String> {
        // NFC is applied here, which spares the library a second copy of Unicode's tables.
        let composes = document["normalizer"]["type"] == "NFC";
        let is_needed = |key: &str| match key {
            "normalizer" => !composes,
            "post_processor" | "decoder" | "padding" | "truncation" => false,
            _ => true,
        };
        let fields = document.as_object().into_iter().flatten().filter(|(key, _)| is_needed(key));
        let json = serde_json::to_string(&std::collections::BTreeMap::from_iter(fields)).map_err(malformed)?;
        let tokenizer = tokenizers::from_json(&json).map_err(malformed)?;
        Ok(Self { tokenizer, options: EncodeOptions::no_specials().with_encode_special_tokens(true), composes })
    }

    /// Constraints and scores rest on a text's tokens spelling that very text.
    fn check_lossless(&self, table: &Table) -> Result<(), String> {
        const PROBE: &str = "Ab,  1\n";
        let mut ids = Vec::new();
        self.encode(PROBE, &mut ids);
        let is_lossless = ids.iter().flat_map(|&id| table.bytes(id)).eq(PROBE.as_bytes());
        if is_lossless { Ok(()) } else { Err("its tokenizer alters the text that it reads".into()) }
    }

    /// Appends the ids of `text`, which are never special ones.
    pub fn encode(&self, text: &str, ids: &mut Vec<Token>) {
        let text: Cow<str> = if self.composes && !is_nfc(text) { text.nfc().collect() } else { text.into() };
        let mut tokens = Vec::new();
        self.tokenizer.encode_into(&text, &self.options, &mut tokens).expect("a byte-level BPE takes any text");
        ids.extend(tokens.into_iter().map(|token| token.id()));
    }
}
