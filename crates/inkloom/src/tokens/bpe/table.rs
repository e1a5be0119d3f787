//! The bytes of every token, end to end.

use crate::tokens::Token;

#[derive(Debug)]
pub(crate) struct Table {
    bytes: Vec<u8>,
    /// Where each token begins, and then where the last ends.
    starts: Vec<u32>,
}

impl Table {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), starts: vec![0] }
    }

    /// Adds the next token.
    pub fn push(&mut self, bytes: impl IntoIterator<Item = u8>) {
        self.bytes.extend(bytes);
        self.starts.push(self.bytes.len() as u32);
    }

    pub fn bytes(&self, token: Token) -> &[u8] {
        &self.bytes[self.starts[token as usize] as usize..self.starts[token as usize + 1] as usize]
    }
}
