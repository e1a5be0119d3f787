//! A user's text as a model's tokens.

use crate::corpus::normalize;
use crate::model::Card;
use crate::tokens::{Token, Turn};
use crate::{Model, Result, limits};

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
        Ok(normalize(text).chars().filter_map(|character| self.known(character)).collect())
    }

    pub fn tokens(&mut self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        self.card.tokenizer.encode(&self.known_text(text)?, &mut tokens);
        Ok(tokens)
    }

    /// What a model reads before it writes: for pairs the query and the separator, and otherwise nothing.
    pub fn opening(&mut self, query: &str) -> Result<Vec<Token>> {
        let (query, mut tokens) = (self.known_text(query.trim())?, Vec::new());
        if self.card.text.layout.has_queries() {
            self.card.tokenizer.encode_opening(None, &[Turn::user(&query)], &mut tokens);
        }
        Ok(tokens)
    }

    /// For a model of pairs, `text` may hold a query before a tab. Returns the opening, and the text after the query.
    pub fn opening_of<'t>(&mut self, text: &'t str) -> Result<(Vec<Token>, &'t str)> {
        let (query, rest) = text.split_once('\t').filter(|_| self.card.text.layout.has_queries()).unwrap_or(("", text));
        Ok((self.opening(query)?, rest))
    }

    /// The tokens of a prompt, less a last word that a longer one may complete, which is returned as text.
    pub fn prompt(&mut self, text: &str) -> Result<(Vec<Token>, String)> {
        let text = self.known_text(text)?;
        let last = self.card.tokenizer.unfinished_end(&text);
        Ok((self.tokens(&text[..text.len() - last.len()])?, last.to_owned()))
    }
}

impl Model {
    /// The characters of `text` that the model never saw in any form, and so cannot read.
    pub fn unknown_characters(&self, text: &str) -> Vec<char> {
        let mut encoder = Encoder::new(self.card());
        normalize(text).chars().for_each(|character| _ = encoder.known(character));
        encoder.unknown
    }
}
