//! The bytes of every token, end to end.

use crate::tokens::Token;

#[derive(Debug)]
pub(crate) struct Table {
    bytes: Vec<u8>,
    /// Where each token begins, and then where the last ends.
    starts: Vec<u32>,
}

impl Table {
    pub fn new(tokens: &[Vec<u8>]) -> Self {
        let mut table = Self { bytes: Vec::new(), starts: vec![0] };
        for token in tokens {
            table.bytes.extend_from_slice(token);
            table.starts.push(table.bytes.len() as u32);
        }
        table
    }

    pub fn bytes(&self, token: Token) -> &[u8] {
        &self.bytes[self.starts[token as usize] as usize..self.starts[token as usize + 1] as usize]
    }
}
