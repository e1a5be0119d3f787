//! Train a small neural text generator on your own text, and write more of it.

pub mod corpus;
mod error;

pub use error::{Error, Result};
