//! The one tokenizer that the rest of the library knows.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::Token;
use super::bpe::{Bpe, BpeSource};
use super::opening::{Role, Turn};
use super::utf8::{Partial, is_continuation};
use super::vocabulary::{EMPTY, END, SEPARATOR, TokenKind, UNKNOWN, Vocabulary};
use super::words::split_words;

/// A model's tokens: their bytes, which of them are special, and how a text is cut into them.
///
/// Special tokens have no bytes, so no text can be mistaken for one.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Tokenizer(Scheme);

#[derive(Clone, Debug)]
enum Scheme {
    Own(Vocabulary),
    Bpe(Arc<Bpe>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "the vocabulary is malformed")]
enum Stored {
    Own(Vocabulary),
    Bpe(BpeSource),
}

impl TryFrom<Stored> for Tokenizer {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        match stored {
            Stored::Own(vocabulary) => Ok(vocabulary.into()),
            Stored::Bpe(source) => Self::from_bpe(source),
        }
    }
}

impl Serialize for Tokenizer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Scheme::Own(vocabulary) => vocabulary.serialize(serializer),
            Scheme::Bpe(bpe) => bpe.source.serialize(serializer),
        }
    }
}

impl From<Vocabulary> for Tokenizer {
    fn from(vocabulary: Vocabulary) -> Self {
        Self(Scheme::Own(vocabulary))
    }
}

impl Tokenizer {
    pub(crate) fn from_bpe(source: BpeSource) -> Result<Self, String> {
        Ok(Self(Scheme::Bpe(Arc::new(Bpe::new(source)?))))
    }

    /// What defines a pretrained model's tokens.
    pub(crate) fn bpe(&self) -> Option<&Bpe> {
        match &self.0 {
            Scheme::Own(_) => None,
            Scheme::Bpe(bpe) => Some(bpe),
        }
    }

    /// The characters or words, unless the tokens are a pretrained model's.
    pub(crate) fn vocabulary(&self) -> Option<&Vocabulary> {
        match &self.0 {
            Scheme::Own(vocabulary) => Some(vocabulary),
            Scheme::Bpe(_) => None,
        }
    }

    /// `char`, `word` or `bpe`.
    pub fn name(&self) -> &'static str {
        match &self.0 {
            Scheme::Own(vocabulary) if vocabulary.kind() == TokenKind::Char => "char",
            Scheme::Own(_) => "word",
            Scheme::Bpe(_) => "bpe",
        }
    }

    /// Whether it spells any text, in tokens that need not be whole characters.
    pub fn is_byte_level(&self) -> bool {
        self.vocabulary().is_none()
    }

    /// The number of ids, the special ones included.
    pub fn size(&self) -> usize {
        match &self.0 {
            Scheme::Own(vocabulary) => vocabulary.size(),
            Scheme::Bpe(bpe) => bpe.source.size,
        }
    }

    /// What a token adds to a text.
    pub fn bytes(&self, token: Token) -> &[u8] {
        match &self.0 {
            Scheme::Own(vocabulary) => vocabulary.spelling(token).as_bytes(),
            Scheme::Bpe(bpe) => bpe.table.bytes(token),
        }
    }

    /// A token for display. Bytes that are only part of a character are shown as `\xe6`.
    pub fn spelling(&self, token: Token) -> Cow<'_, str> {
        let bytes = self.bytes(token);
        let shown = |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
        str::from_utf8(bytes).map_or_else(|_| bytes.utf8_chunks().map(shown).collect(), Cow::Borrowed)
    }

    /// Every id, with its bytes.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (Token, &[u8])> + Clone {
        (0..self.size() as Token).map(|token| (token, self.bytes(token)))
    }

    /// The token that ends a text.
    pub fn end(&self) -> Token {
        match &self.0 {
            Scheme::Own(_) => END,
            Scheme::Bpe(bpe) => bpe.source.ends[0],
        }
    }

    /// The token of characters that it cannot spell, if there are any such.
    pub fn unknown(&self) -> Option<Token> {
        self.vocabulary().map(|_| UNKNOWN)
    }

    /// The special tokens but the end.
    fn unwritable(&self) -> &[Token] {
        match &self.0 {
            Scheme::Own(_) => &[EMPTY, SEPARATOR, UNKNOWN],
            Scheme::Bpe(bpe) => &bpe.unwritable,
        }
    }

    /// Appends the ids of `text`.
    pub fn encode(&self, text: &str, ids: &mut Vec<Token>) {
        match &self.0 {
            Scheme::Own(vocabulary) => vocabulary.encode(text, ids),
            Scheme::Bpe(bpe) => bpe.encode(text, ids),
        }
    }

    /// The token from which a network starts every text by itself. A pretrained model's is part of its opening instead.
    pub(crate) fn implied_start(&self) -> Option<Token> {
        self.vocabulary().map(|_| EMPTY)
    }

    /// Whether it knows how its model lays out a conversation.
    pub fn has_chat_template(&self) -> bool {
        self.bpe().is_some_and(Bpe::has_chat_template)
    }

    /// Appends what a model reads before its text: before an answer, unless `conversation` is empty.
    ///
    /// A model with a vocabulary of its own takes its label by id, and reads only the last query.
    pub(crate) fn encode_opening(&self, label: Option<&str>, conversation: &[Turn], ids: &mut Vec<Token>) {
        match &self.0 {
            Scheme::Own(vocabulary) => {
                if let Some(query) = conversation.iter().rfind(|turn| turn.role == Role::User) {
                    vocabulary.encode(query.content, ids);
                    ids.push(SEPARATOR);
                }
            }
            Scheme::Bpe(bpe) => bpe.encode_opening(label, conversation, ids),
        }
    }

    /// The characters that begin in a token. A special one counts as one.
    pub(crate) fn characters_in(&self, token: Token) -> usize {
        match self.bytes(token) {
            [] => 1,
            bytes => bytes.iter().filter(|&&byte| !is_continuation(byte)).count(),
        }
    }

    /// Whether it can spell a character.
    pub(crate) fn knows(&self, character: char) -> bool {
        match &self.0 {
            Scheme::Own(vocabulary) => vocabulary.character(character) != UNKNOWN,
            Scheme::Bpe(bpe) => bpe.knows(character),
        }
    }

    /// The character itself if it is known, or else a known form of it: the other case, or the other width.
    pub(crate) fn nearest(&self, character: char) -> Option<char> {
        match &self.0 {
            Scheme::Own(vocabulary) => vocabulary.nearest(character),
            Scheme::Bpe(bpe) => bpe.knows(character).then_some(character),
        }
    }

    /// The end of a prompt that should be left for the next token to repeat, since a longer token may complete it.
    pub(crate) fn unfinished_end<'a>(&self, prompt: &'a str) -> &'a str {
        let mut last = "";
        match &self.0 {
            Scheme::Own(vocabulary) if vocabulary.kind() == TokenKind::Word => split_words(prompt, |word| last = word),
            Scheme::Bpe(_) if prompt.ends_with(' ') => last = " ",
            Scheme::Own(_) | Scheme::Bpe(_) => {}
        }
        let completes = |(_, bytes): (_, &[u8])| bytes.len() > last.len() && bytes.starts_with(last.as_bytes());
        if !last.is_empty() && self.pieces().any(completes) { last } else { "" }
    }

    /// Rules out the tokens that cannot be written next: the special ones but the end, those that do not begin with
    /// `healed`, and within a character those that do not go on with it.
    ///
    /// The chance of any other token that ends a text goes to [`Self::end`], unless that is ruled out already.
    pub(crate) fn restrict(&self, logits: &mut [f32], healed: &str, partial: Partial) {
        let end = self.end() as usize;
        if logits[end].is_finite() {
            for &other in self.bpe().map_or(&[][..], |bpe| &bpe.source.ends[1..]) {
                logits[end] = log_add_exp(logits[end], logits[other as usize]);
            }
        }
        for &token in self.unwritable() {
            logits[token as usize] = f32::NEG_INFINITY;
        }
        if !healed.is_empty() || !partial.is_empty() {
            for (logit, (_, bytes)) in logits.iter_mut().zip(self.pieces()) {
                if !(partial.may_go_on_with(bytes) && bytes.starts_with(healed.as_bytes())) {
                    *logit = f32::NEG_INFINITY;
                }
            }
        }
    }
}

fn log_add_exp(a: f32, b: f32) -> f32 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}
