//! What a host of other people's requests needs: their size before they run, and answers that are already begun.

use super::prompt::Reader;
use super::shape::Shape;
use super::{GenerateOptions, Request};
use crate::{Error, Model, Result};

impl GenerateOptions {
    /// Whether a request compiles its constraints, which can take a second and 120 MB.
    pub fn needs_automaton(&self) -> bool {
        Shape::is_needed(self)
    }
}

impl Request {
    /// Answers to `query` that begin with `prompt`.
    pub fn reply_from(model: &Model, query: &str, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        let card = model.card();
        if !card.layout.has_queries() {
            return Err(Error::Usage(format!("this model learnt {}, so it cannot answer a query", card.layout)));
        }
        let mut request = Self::new(model, prompt, options)?;
        request.prompt_tokens.splice(..0, Reader::new(card).tokens(query.trim())?);
        Ok(request)
    }

    /// The most characters that a sample can have after the prompt.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The tokens that the model reads before it writes.
    pub fn tokens_read(&self) -> usize {
        self.prompt_tokens.len()
    }
}
