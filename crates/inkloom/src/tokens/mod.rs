//! Text to ids and back.

pub(crate) mod bpe;
mod count;
mod opening;
#[cfg(all(test, feature = "jieba", feature = "readers"))]
mod tests;
mod text;
mod token;
mod tokenizer;
mod utf8;
pub(crate) mod vocabulary;
mod words;

pub(crate) use count::Cutoff;
pub use opening::{Role, Turn};
pub(crate) use text::{collapse_spaces, item_hash};
pub use token::Token;
pub use tokenizer::Tokenizer;
pub(crate) use utf8::Partial;
pub use vocabulary::TokenKind;
pub(crate) use vocabulary::Vocabulary;
pub use words::split_words;
