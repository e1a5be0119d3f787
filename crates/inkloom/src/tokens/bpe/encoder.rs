//! Plain text to ids, as a `tokenizer.json` lays down.

use std::borrow::Cow;
use std::fmt;

use serde_json::json;
use tokenizers::models::bpe::{BPE, BpeConfig, Vocab};
use tokenizers::pipeline::{Model, NormalizerChain, PreTokenizer};
use tokenizers::vocab::{AddedToken, AddedVocabulary};
use tokenizers::{EncodeOptions, Tokenizer};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::Special;
use super::document::{self, Document, Merge};
use super::table::Table;
use crate::tokens::Token;

const OTHER_KIND: &str = "its tokenizer is not a plain byte-level BPE, the only kind that inkloom reads";

pub(super) struct Encoder {
    tokenizer: Tokenizer,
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

/// The bytes of each of `size` ids. An added token is plain text, and the vocabulary's are in [`byte_of`]'s letters.
fn bytes_by_id(vocabulary: &Vocab, added: &[document::AddedToken], size: usize) -> Result<Vec<Vec<u8>>, String> {
    let misplaced = |id| malformed(format_args!("token {id} is empty, has a twin, or is not among the model's {size}"));
    let mut bytes = vec![Vec::new(); size];
    for (entry, &id) in vocabulary {
        let place = bytes.get_mut(id as usize).filter(|place| place.is_empty() && !entry.is_empty());
        let spelled = entry.chars().map(byte_of).collect::<Option<_>>();
        *place.ok_or_else(|| misplaced(id))? = spelled.unwrap_or_else(|| entry.clone().into_bytes());
    }
    for token in added {
        let place = bytes.get_mut(token.id as usize).filter(|_| !token.content.is_empty());
        *place.ok_or_else(|| misplaced(token.id))? = token.content.clone().into_bytes();
    }
    Ok(bytes)
}

/// How it splits a text into words. The library reads that from a file of one token, which spares it the real vocabulary.
fn pre_tokenizer(document: &Document) -> Result<PreTokenizer, String> {
    let mut stand_in = json!({
        "version": document.version.as_deref().unwrap_or("1.0"),
        "pre_tokenizer": document.pre_tokenizer,
        "model": { "type": "BPE", "vocab": { "a": 0 }, "merges": [] },
    });
    if let Some(byte_level) = document.model.byte_level {
        stand_in["model"]["byte_level"] = byte_level.into();
    }
    let stand_in = tokenizers::from_str(&stand_in.to_string()).map_err(malformed)?;
    let is_byte_level = matches!(stand_in.get_model(), Model::BPE(model) if model.is_byte_level());
    let is_plain = stand_in.get_normalizers().is_empty() && stand_in.get_piece_normalizer().is_none();
    if is_byte_level && is_plain { Ok(stand_in.get_pre_tokenizer().clone()) } else { Err(OTHER_KIND.into()) }
}

fn added_vocabulary(added: &[document::AddedToken], vocabulary: &Vocab) -> Result<AddedVocabulary, String> {
    let tokens =
        added.iter().map(|token| AddedToken::from(&token.content, token.special).single_word(token.single_word));
    let mut all = AddedVocabulary::new();
    all.add_tokens(tokens, vocabulary.len(), |text| vocabulary.get(text).copied(), None::<&NormalizerChain>)
        .map_err(malformed)?;
    Ok(all)
}

impl Encoder {
    /// The encoder, the bytes of each of `size` ids, and the special tokens.
    pub fn new(json: &str, size: usize) -> Result<(Self, Table, Vec<Special>), String> {
        let mut document: Document = serde_json::from_str(json)
            .map_err(|fault| if fault.is_data() { format!("{OTHER_KIND} ({fault:.100})") } else { malformed(fault) })?;
        let added = std::mem::take(&mut document.added_tokens);
        let mut bytes = bytes_by_id(&document.model.vocab, &added, size)?;
        let encoder = Self::build(document, &added)?;

        let mut specials = Vec::new();
        for document::AddedToken { id, content, special, .. } in added {
            if encoder.tokenizer.token_to_id(&content) != Some(id) {
                return Err(malformed(format_args!("the added token {id} is out of place")));
            }
            // Some checkpoints name an ordinary token, such as `!`, as their padding.
            let mut spelled = Vec::new();
            encoder.encode(&content, &mut spelled);
            if special && spelled != [id] {
                bytes[id as usize].clear();
                specials.push(Special { token: id, name: content });
            }
        }
        let table = Table::new(&bytes);
        encoder.check_lossless(&table)?;
        Ok((encoder, table, specials))
    }

    fn build(document: Document, added: &[document::AddedToken]) -> Result<Self, String> {
        let pre_tokenizer = pre_tokenizer(&document)?;
        let Document { normalizer, model, .. } = document;
        // NFC is applied here, which spares the library a second copy of Unicode's tables.
        let composes = normalizer["type"] == "NFC";
        let normalizes = !normalizer.is_null() && normalizer["normalizers"] != json!([]);
        let affixes = [&model.continuing_subword_prefix, &model.end_of_word_suffix];
        if normalizes && !composes || affixes.into_iter().flatten().any(|affix| !affix.is_empty()) {
            return Err(OTHER_KIND.into());
        }
        let added = added_vocabulary(added, &model.vocab)?;
        let mut config = BpeConfig::default();
        config.vocab = model.vocab;
        config.merges = model.merges.into_iter().map(|Merge(left, right)| (left, right)).collect();
        config.byte_level = true;
        config.ignore_merges = model.ignore_merges;
        let model = Model::BPE(BPE::from_config(config).map_err(malformed)?);
        let (post_processor, roles) = Default::default();
        let tokenizer = Tokenizer::from_parts(
            added,
            Vec::new(),
            None,
            pre_tokenizer,
            model,
            post_processor,
            None,
            roles,
            None,
            None,
        );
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
