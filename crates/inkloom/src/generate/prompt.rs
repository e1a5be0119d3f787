//! A user's text as a model's tokens.

use std::borrow::Cow;

use crate::batch::Label;
use crate::corpus::normalize;
use crate::model::Card;
use crate::tokens::{Partial, Role, Token, Turn};
use crate::{Layout, Model, Result, limits};

/// What a model reads before the prompt, kept as text: a pretrained model reads its label within it.
#[derive(Default)]
pub(super) struct Opening(Vec<(Role, String)>);

impl Opening {
    pub fn is_conversation(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn tokens(&self, card: &Card, label: Label) -> Vec<Token> {
        let turns: Vec<_> = self.0.iter().map(|(role, content)| Turn { role: *role, content }).collect();
        let mut tokens = Vec::new();
        card.tokenizer.encode_opening(label_name(card, label), &turns, &mut tokens);
        tokens
    }
}

pub(super) fn label_name(card: &Card, label: Label) -> Option<&str> {
    label.checked_sub(1).map(|index| &*card.text.labels[usize::from(index)].name)
}

/// A text in the form in which the model's training text was read. A pretrained tokenizer has rules of its own for that.
pub(super) fn as_read<'t>(card: &Card, text: &'t str) -> Cow<'t, str> {
    if card.tokenizer.is_byte_level() { text.into() } else { normalize(text) }
}

/// Encodes text for a model, and remembers the characters that it had to leave out.
pub(super) struct Encoder<'a> {
    pub card: &'a Card,
    pub unknown: Vec<char>,
}

impl<'a> Encoder<'a> {
    pub fn new(card: &'a Card) -> Self {
        Self { card, unknown: Vec::new() }
    }

    /// The form of `character` that the model knows.
    pub fn known(&mut self, character: char) -> Option<char> {
        let known = self.card.tokenizer.nearest(character);
        if known.is_none() && !self.unknown.contains(&character) && self.unknown.len() < 100 {
            self.unknown.push(character);
        }
        known
    }

    fn known_text(&mut self, text: &str) -> Result<String> {
        limits::check("the length of a prompt", Some(text.chars().count()), 0..=limits::LENGTH)?;
        Ok(as_read(self.card, text).chars().filter_map(|character| self.known(character)).collect())
    }

    pub fn tokens(&mut self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        self.card.tokenizer.encode(&self.known_text(text)?, &mut tokens);
        Ok(tokens)
    }

    /// What a model reads before it answers `conversation`, or before any text if that is empty.
    pub fn opening(&mut self, conversation: &[Turn]) -> Result<Opening> {
        // A model that learnt from scratch reads only the last query.
        let last_query = conversation.iter().rposition(|turn| turn.role == Role::User).unwrap_or(0);
        let read = if self.card.tokenizer.is_byte_level() { conversation } else { &conversation[last_query..] };
        let known = read.iter().map(|turn| Ok((turn.role, self.known_text(turn.content.trim())?)));
        Ok(Opening(known.collect::<Result<_>>()?))
    }

    /// For a model of pairs, `text` may hold a query before a tab. Returns the opening, with the `earlier` turns,
    /// and the text after the query.
    pub fn opening_of<'t>(&mut self, earlier: &[Turn], text: &'t str, label: Label) -> Result<(Vec<Token>, &'t str)> {
        if !self.card.text.layout.has_queries() {
            return Ok((Opening::default().tokens(self.card, label), text));
        }
        let (query, rest) = text.split_once('\t').unwrap_or(("", text));
        Ok((self.opening(&[earlier, &[Turn::user(query)]].concat())?.tokens(self.card, label), rest))
    }

    /// The tokens of a prompt, less a last word that a longer one may complete, which is returned as text.
    pub fn prompt(&mut self, text: &str) -> Result<(Vec<Token>, String)> {
        let text = self.known_text(text)?;
        let (tokenizer, mut last) = (&self.card.tokenizer, self.card.tokenizer.unfinished_end(&text));
        // A list's prompt is mostly the first letters of a name, whose last token the name may not have.
        if tokenizer.is_byte_level() && self.card.text.layout == Layout::Lines && text.ends_with(char::is_alphabetic) {
            let bytes = self.tokens(&text)?.last().map_or(0, |&token| tokenizer.bytes(token).len());
            last = text.get(text.len().saturating_sub(bytes)..).unwrap_or("");
        }
        Ok((self.tokens(&text[..text.len() - last.len()])?, last.to_owned()))
    }
}

impl Model {
    /// Whether it can answer a query: it learnt pairs, or has a chat template.
    pub fn can_reply(&self) -> bool {
        self.card().text.layout.has_queries() || self.card().tokenizer.has_chat_template()
    }

    /// The most bytes that it keeps of a text of `tokens` that it has read: a transformer's KV cache, and otherwise none.
    pub fn cache_bytes(&self, tokens: usize) -> usize {
        self.card().architecture.transformer().map_or(0, |config| {
            let values_each = 2 * config.layers * config.key_heads * config.head_size;
            tokens.min(config.usable_context()) * values_each * size_of::<f32>()
        })
    }

    /// The ids of the tokens of `text`.
    pub fn encode(&self, text: &str) -> Vec<Token> {
        let mut tokens = Vec::new();
        self.card().tokenizer.encode(&as_read(self.card(), text), &mut tokens);
        tokens
    }

    /// The text of each of those. A character that the model never saw is a token by itself, and one that takes several
    /// tokens goes to the last of them.
    pub fn tokenize(&self, text: &str) -> Vec<String> {
        let (tokenizer, read) = (&self.card().tokenizer, as_read(self.card(), text));
        let (mut characters, mut partial) = (read.chars(), Partial::default());
        let spell = |token| {
            let mut piece = String::new();
            partial = partial.push(tokenizer.bytes(token), &mut piece).unwrap_or_default();
            match tokenizer.is_byte_level() {
                true => piece,
                false => characters.by_ref().take(tokenizer.characters_in(token)).collect(),
            }
        };
        self.encode(text).into_iter().map(spell).collect()
    }

    /// The characters of `text` that the model never saw in any form, and so cannot read.
    pub fn unknown_characters(&self, text: &str) -> Vec<char> {
        let mut encoder = Encoder::new(self.card());
        as_read(self.card(), text).chars().for_each(|character| _ = encoder.known(character));
        encoder.unknown
    }
}
