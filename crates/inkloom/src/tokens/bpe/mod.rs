//! The byte-level BPE of a pretrained model.

#[cfg(feature = "pretrained")]
mod chat;
#[cfg(feature = "pretrained")]
pub(crate) mod document;
#[cfg(feature = "pretrained")]
mod encoder;
mod table;
#[cfg(not(feature = "pretrained"))]
mod without_pretrained;

use serde::{Deserialize, Serialize};

#[cfg(feature = "pretrained")]
pub(crate) use self::chat::PLAIN_TEMPLATE;
use self::table::Table;
#[cfg(not(feature = "pretrained"))]
use self::without_pretrained::{Chat, Encoder};
#[cfg(feature = "pretrained")]
use self::{chat::Chat, encoder::Encoder};
use super::Token;
use super::opening::{Role, Turn};
use crate::limits;

/// All that defines it, as a model's file holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BpeSource {
    /// The checkpoint's `tokenizer.json`, as it is.
    pub tokenizer_json: String,
    /// The rows of the model's embedding, of which the last may have no token.
    pub size: usize,
    pub start: Token,
    /// The first is the one that training teaches. The model may end a text with any.
    pub ends: Vec<Token>,
    /// In Jinja.
    pub chat_template: Option<String>,
}

/// A token that no text spells, and that a chat template writes by its name.
#[derive(Clone, Debug)]
pub(crate) struct Special {
    pub token: Token,
    pub name: String,
}

fn name_among(specials: &[Special], token: Token) -> Option<&str> {
    specials.iter().find(|special| special.token == token).map(|special| special.name.as_str())
}

#[derive(Debug)]
pub(crate) struct Bpe {
    pub source: BpeSource,
    pub table: Table,
    /// The ids without bytes, but for the first end.
    pub unwritable: Vec<Token>,
    /// Whether each byte has a token of its own.
    has_byte: [bool; 256],
    specials: Vec<Special>,
    encoder: Encoder,
    chat: Chat,
}

impl Bpe {
    pub fn new(source: BpeSource) -> Result<Self, String> {
        if source.size > limits::PRETRAINED_VOCABULARY {
            return Err(format!("it has {} tokens, past the limit of {}", source.size, limits::PRETRAINED_VOCABULARY));
        }
        let (encoder, table, specials) = Encoder::new(&source.tokenizer_json, source.size)?;
        let name = |token: Token| {
            name_among(&specials, token)
                .ok_or_else(|| format!("token {token} starts or ends its texts, but is not a special token"))
        };
        let ends: Vec<&str> = source.ends.iter().map(|&end| name(end)).collect::<Result<_, _>>()?;
        let end = ends.first().ok_or("it has no token that ends a text")?;
        let chat = Chat::new(source.chat_template.as_deref(), &specials, name(source.start)?, end)?;

        let (mut has_byte, mut unwritable) = ([false; 256], Vec::new());
        for token in 0..source.size as Token {
            match table.bytes(token) {
                [] if token != source.ends[0] => unwritable.push(token),
                &[byte] => has_byte[usize::from(byte)] = true,
                _ => {}
            }
        }
        Ok(Self { source, table, unwritable, has_byte, specials, encoder, chat })
    }

    pub fn special_name(&self, token: Token) -> Option<&str> {
        name_among(&self.specials, token)
    }

    pub fn knows(&self, character: char) -> bool {
        character.encode_utf8(&mut [0; 4]).bytes().all(|byte| self.has_byte[usize::from(byte)])
    }

    pub fn has_chat_template(&self) -> bool {
        self.chat.has_own_template()
    }

    pub fn encode(&self, text: &str, ids: &mut Vec<Token>) {
        self.encoder.encode(text, ids);
    }

    /// A label is plain text: a line of its own, or the first word of the last query.
    pub fn encode_opening(&self, label: Option<&str>, conversation: &[Turn], ids: &mut Vec<Token>) {
        if conversation.is_empty() {
            ids.push(self.source.start);
            if let Some(label) = label {
                self.encode(&format!("[{label}]\n"), ids);
            }
            return;
        }
        let mut conversation = conversation.to_vec();
        let labelled;
        if let (Some(label), Some(query)) = (label, conversation.iter_mut().rfind(|turn| turn.role == Role::User)) {
            labelled = format!("[{label}] {}", query.content);
            query.content = &labelled;
        }
        self.chat.encode(&conversation, &self.encoder, ids);
    }
}
