//! Where the text to learn or score comes from.

use std::path::PathBuf;

use inkloom::{Corpus, Error, Layout, ReadOptions};
use pyo3::prelude::*;

/// `(query, text, label)`.
type Item = (String, String, Option<String>);

pub enum Source {
    Files(Vec<PathBuf>),
    Text(String),
    Items(Vec<Item>),
}

/// From a dictionary with one key. A derived version would bury the cause of a failure among all three variants.
impl FromPyObject<'_, '_> for Source {
    type Error = PyErr;

    fn extract(source: Borrowed<PyAny>) -> PyResult<Self> {
        if let Ok(files) = source.get_item("files") {
            files.extract().map(Self::Files)
        } else if let Ok(text) = source.get_item("text") {
            text.extract().map(Self::Text)
        } else {
            source.get_item("items")?.extract().map(Self::Items)
        }
    }
}

impl Source {
    /// For items in memory, whether each has all its parts. Reading skips the others.
    pub fn filled_rows(&self, reading: &ReadOptions) -> Option<Vec<bool>> {
        let Self::Items(items) = self else { return None };
        let needs_query = reading.layout.is_some_and(Layout::has_queries);
        let is_blank = |text: &str| text.trim().is_empty();
        Some(items.iter().map(|(query, text, _)| !(is_blank(text) || needs_query && is_blank(query))).collect())
    }

    pub fn read(&self, reading: &ReadOptions) -> inkloom::Result<Corpus> {
        match self {
            Self::Files(files) => Corpus::read(files, reading),
            Self::Text(text) => Corpus::from_text(text, reading),
            Self::Items(_) if *reading != (ReadOptions { layout: reading.layout, ..Default::default() }) => {
                Err(Error::Usage(
                    "an encoding, a header, columns and a speaker belong to files, not to items in memory".into(),
                ))
            }
            Self::Items(items) => Corpus::from_items(
                reading.layout.unwrap_or(Layout::Lines),
                items.iter().map(|(query, text, label)| (query.as_str(), text.as_str(), label.as_deref())),
            ),
        }
    }
}
