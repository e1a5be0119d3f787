//! Text to ids and back.

mod count;
mod utf8;
mod words;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(crate) use count::Cutoff;
pub(crate) use utf8::Partial;
pub use words::split_words;

use crate::limits;

pub type Token = u16;

/// Padding, and the input from which every text starts.
pub const EMPTY: Token = 0;
pub const END: Token = 1;
/// Stands between a query and its response.
pub const SEPARATOR: Token = 2;
pub const UNKNOWN: Token = 3;
/// The ids above have no spelling, so no text can be mistaken for them.
pub const RESERVED: usize = 4;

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
pub struct Vocabulary {
    kind: TokenKind,
    spellings: Vec<String>,
    /// By code point.
    characters: Vec<Token>,
    words: FxHashMap<String, Token>,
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

    fn push(&mut self, spelling: String) {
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
        if self.kind == TokenKind::Word && !self.spellings.iter().all(|spelling| words::can_split(spelling)) {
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
        &self.spellings[usize::from(token)]
    }

    /// What a token adds to a text: nothing for a special one.
    pub fn bytes(&self, token: Token) -> &[u8] {
        self.spelling(token).as_bytes()
    }

    /// Every id, with its bytes.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (Token, &[u8])> {
        (0..).zip(self.spellings.iter().map(String::as_bytes))
    }

    /// The token that ends a text.
    pub fn end(&self) -> Token {
        END
    }

    /// Rules out the tokens that cannot be written next: the special ones but the end, those that do not begin with
    /// `healed`, and within a character those that do not go on with it.
    pub(crate) fn restrict(&self, logits: &mut [f32], healed: &str, partial: Partial) {
        for token in [EMPTY, SEPARATOR, UNKNOWN] {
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

    /// Whether it spells any text, in tokens that need not be whole characters.
    pub fn is_byte_level(&self) -> bool {
        false
    }

    /// The id of a character, or [`UNKNOWN`].
    pub fn character(&self, character: char) -> Token {
        self.characters.get(character as usize).copied().unwrap_or(UNKNOWN)
    }

    /// Whether it can spell a character.
    pub(crate) fn knows(&self, character: char) -> bool {
        self.character(character) != UNKNOWN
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

    /// The characters that a token stands for; the end and an unknown character count one each.
    pub(crate) fn characters_in(&self, token: Token) -> usize {
        match self.kind {
            TokenKind::Char => 1,
            TokenKind::Word => self.spelling(token).chars().count().max(1),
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

pub(crate) fn only_character(text: &str) -> Option<char> {
    let mut characters = text.chars();
    characters.next().filter(|_| characters.next().is_none())
}

/// The characters of `text`, with each run of white space as one space.
pub(crate) fn collapse_spaces(text: &str) -> impl Iterator<Item = char> + '_ {
    let mut after_space = false;
    text.chars().filter_map(move |character| {
        let repeated = std::mem::replace(&mut after_space, character.is_whitespace()) && after_space;
        (!repeated).then_some(if after_space { ' ' } else { character })
    })
}

/// The same for two items that differ only in case or spacing.
pub(crate) fn item_hash(item: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(collapse_spaces(item.trim()).flat_map(char::to_lowercase).collect::<String>().as_bytes())
}
