//! The characters or words of a model's own text.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Token;
use super::text::only_character;
use super::words::split_words;
use crate::limits;

/// Padding, and the input from which every text starts.
pub(crate) const EMPTY: Token = 0;
pub(crate) const END: Token = 1;
/// Stands between a query and its response.
pub(crate) const SEPARATOR: Token = 2;
pub(crate) const UNKNOWN: Token = 3;
/// The ids above have no spelling, so no text can be mistaken for them.
pub(crate) const RESERVED: usize = 4;

/// What a model that learns from scratch reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum TokenKind {
    /// Characters
    #[default]
    Char,
    /// Words, with rare ones spelled out in characters
    Word,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stored {
    kind: TokenKind,
    /// By id, and empty for the reserved ones.
    spellings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(crate) struct Vocabulary {
    pub(super) kind: TokenKind,
    spellings: Vec<String>,
    /// By code point.
    characters: Vec<Token>,
    pub(super) words: FxHashMap<String, Token>,
}

impl From<Vocabulary> for Stored {
    fn from(Vocabulary { kind, spellings, .. }: Vocabulary) -> Self {
        Self { kind, spellings }
    }
}

impl TryFrom<Stored> for Vocabulary {
    type Error = &'static str;

    fn try_from(Stored { kind, spellings }: Stored) -> Result<Self, Self::Error> {
        let spelled_as_due = spellings.iter().enumerate().all(|(id, text)| text.is_empty() == (id < RESERVED));
        if !spelled_as_due || !(RESERVED + 1..=RESERVED + limits::VOCABULARY).contains(&spellings.len()) {
            return Err("the vocabulary is malformed");
        }
        let mut vocabulary = Self::new(kind);
        spellings.into_iter().skip(RESERVED).for_each(|spelling| vocabulary.push(spelling));
        Ok(vocabulary)
    }
}

impl Vocabulary {
    pub(crate) fn new(kind: TokenKind) -> Self {
        Self { kind, spellings: vec![String::new(); RESERVED], characters: Vec::new(), words: FxHashMap::default() }
    }

    pub(super) fn push(&mut self, spelling: String) {
        let id = self.spellings.len() as Token;
        match only_character(&spelling) {
            Some(character) => {
                self.characters.resize(self.characters.len().max(character as usize + 1), UNKNOWN);
                self.characters[character as usize] = id;
            }
            None => drop(self.words.insert(spelling.clone(), id)),
        }
        self.spellings.push(spelling);
    }

    /// Refuses words that this build would split wrongly. The complaint goes on from the name of their source.
    pub(crate) fn check_splittable(&self) -> Result<(), &'static str> {
        if self.kind == TokenKind::Word && !self.spellings.iter().all(|spelling| super::words::can_split(spelling)) {
            return Err("has Chinese words, which need the `jieba` feature that this build of inkloom lacks");
        }
        Ok(())
    }

    pub fn kind(&self) -> TokenKind {
        self.kind
    }

    /// The number of ids, the reserved ones included.
    pub fn size(&self) -> usize {
        self.spellings.len()
    }

    /// The text of each id; empty for the reserved ones.
    pub fn spellings(&self) -> &[String] {
        &self.spellings
    }

    pub fn spelling(&self, token: Token) -> &str {
        &self.spellings[token as usize]
    }

    /// The id of a character, or [`UNKNOWN`].
    pub fn character(&self, character: char) -> Token {
        self.characters.get(character as usize).copied().unwrap_or(UNKNOWN)
    }

    /// Appends the ids of `text`.
    pub fn encode(&self, text: &str, ids: &mut Vec<Token>) {
        let spell = |text: &str, ids: &mut Vec<Token>| ids.extend(text.chars().map(|c| self.character(c)));
        match self.kind {
            TokenKind::Char => spell(text, ids),
            TokenKind::Word => split_words(text, |word| match self.words.get(word) {
                Some(&id) => ids.push(id),
                None => spell(word, ids),
            }),
        }
    }

    /// The character itself if it is known, or else a known form of it: the other case, or the other width.
    pub(crate) fn nearest(&self, character: char) -> Option<char> {
        const FULL_WIDTH: u32 = 0xfee0;
        let other_width = match character {
            '.' => Some('。'),
            '。' => Some('.'),
            '\'' => Some('’'),
            '’' | '‘' => Some('\''),
            '"' => Some('“'),
            '“' | '”' => Some('"'),
            '!'..='~' => char::from_u32(character as u32 + FULL_WIDTH),
            '！'..='～' => char::from_u32(character as u32 - FULL_WIDTH),
            _ => None,
        };
        let mut forms =
            [character].into_iter().chain(character.to_lowercase()).chain(character.to_uppercase()).chain(other_width);
        forms.find(|&form| self.character(form) != UNKNOWN)
    }
}
