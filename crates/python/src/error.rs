//! The library's errors as Python's own exceptions.

use std::io;

use inkloom::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Io { cause, .. } => io::Error::new(cause.kind(), message).into(),
        Error::Training(_) => PyRuntimeError::new_err(with_keywords(&message)),
        _ => PyValueError::new_err(with_keywords(&message)),
    }
}

/// Rewrites the flags in a message as keywords, except inside a quoted command.
pub fn with_keywords(message: &str) -> String {
    let mut is_quoted = false;
    let rewrite = |word: &str| {
        let rewritten = keyword_for(word).filter(|_| !is_quoted);
        is_quoted ^= word.matches('`').count() % 2 == 1;
        rewritten.unwrap_or_else(|| word.into())
    };
    message.split(' ').map(rewrite).collect::<Vec<_>>().join(" ")
}

/// `--top-k,` as `` `top_k`, ``.
fn keyword_for(word: &str) -> Option<String> {
    let flag = word.trim_end_matches([',', ';', ':', '.', ')']);
    let keyword = match flag {
        "-n" => "n",
        "--as" => "layout",
        "--from" => "from_model",
        _ => flag.strip_prefix("--").filter(|name| name.starts_with(|first: char| first.is_ascii_lowercase()))?,
    };
    Some(format!("`{}`{}", keyword.replace('-', "_"), &word[flag.len()..]))
}
