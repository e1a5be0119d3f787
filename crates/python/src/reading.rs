//! Showing what would be learnt.

use inkloom::ReadOptions;
use pyo3::prelude::*;

use crate::interrupt::interruptibly;
use crate::keywords::Keywords;
use crate::source::Source;

/// `(text, query, label)`.
type ItemFields = (String, Option<String>, Option<String>);

#[pyfunction]
pub fn read(py: Python, source: Source, keywords: Keywords) -> PyResult<Vec<ItemFields>> {
    let reading: ReadOptions = keywords.finish()?;
    interruptibly(py, move || {
        let corpus = source.read(&reading)?;
        let items = corpus.items().map(|item| {
            let query = corpus.layout().has_queries().then(|| item.query.to_owned());
            (item.text.to_owned(), query, item.label.map(|label| corpus.labels()[label as usize].clone()))
        });
        Ok(items.collect())
    })
}
