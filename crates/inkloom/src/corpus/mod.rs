//! Files to documents, items or pairs. `docs/inputs.md` states the rules.

mod columns;
mod decode;
mod delimited;
mod gutenberg;
mod header;
mod json;
mod layout;
mod limits;
mod notes;
mod options;
mod reader;
mod source;
mod table;
mod workbook;

use std::ops::Range;
use std::path::PathBuf;

pub use decode::normalize;
pub use options::{Layout, ReadOptions};
use reader::Reader;

use crate::{Message, Result, message};

/// One document, one entry of a list, or one query with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    /// Empty unless the layout has queries.
    pub query: &'a str,
    /// Never empty.
    pub text: &'a str,
    /// An index into [`Corpus::labels`].
    pub label: Option<u32>,
}

/// Normalized text, divided into at least one item.
///
/// ```
/// use inkloom::corpus::{Corpus, Layout, ReadOptions};
///
/// let corpus = Corpus::from_text("Tenby\n\n  Sligo\n", &ReadOptions::default())?;
/// assert_eq!(corpus.layout(), Layout::Lines);
/// assert_eq!(corpus.item(1).text, "Sligo");
/// # Ok::<(), inkloom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Corpus {
    layout: Layout,
    items: Items,
    labels: Vec<String>,
    files: Vec<PathBuf>,
    notes: Vec<Message>,
}

impl Corpus {
    /// Reads files, folders and, for `-`, standard input.
    pub fn read(inputs: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        Reader::new(options)?.read(inputs)
    }

    /// Reads `text` as if it were a `.txt` file, except that it is never taken for JSON unless a column is given.
    pub fn from_text(text: &str, options: &ReadOptions) -> Result<Self> {
        Reader::new(options)?.read_text(text)
    }

    /// Takes `(query, text, label)` triples. Queries are ignored unless the layout has them.
    pub fn from_items<'a>(
        layout: Layout,
        items: impl IntoIterator<Item = (&'a str, &'a str, Option<&'a str>)>,
    ) -> Result<Self> {
        Reader::new(&ReadOptions::default())?.read_items(layout, items)
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of items; for [`Layout::Text`], of documents.
    pub fn len(&self) -> usize {
        self.items.texts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Panics unless `index < self.len()`.
    pub fn item(&self, index: usize) -> Item<'_> {
        let Items { buffer, queries, texts, labels } = &self.items;
        Item {
            query: queries.get(index).map_or("", |query| query.of(buffer)),
            text: texts[index].of(buffer),
            label: labels.get(index).copied(),
        }
    }

    pub fn items(&self) -> impl ExactSizeIterator<Item = Item<'_>> + Clone {
        (0..self.len()).map(|index| self.item(index))
    }

    /// The distinct labels, sorted. If there are any, every item has one.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// Every file that was read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What was chosen and how to change it, then counts of whatever was skipped, dropped or damaged.
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }
}

/// `queries` and `labels` are each empty, or as long as `texts`.
#[derive(Clone, Debug, Default)]
struct Items {
    buffer: String,
    queries: Vec<Extent>,
    texts: Vec<Extent>,
    labels: Vec<u32>,
}

/// A byte range of a buffer. The input limit keeps offsets within 32 bits.
#[derive(Clone, Copy, Debug)]
struct Extent {
    start: u32,
    end: u32,
}

impl Extent {
    fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// Where `part`, a slice of `buffer`, lies in it.
    fn locate(part: &str, buffer: &str) -> Self {
        let start = part.as_ptr().addr() - buffer.as_ptr().addr();
        Self::new(start..start + part.len())
    }

    fn of(self, buffer: &str) -> &str {
        &buffer[self.start as usize..self.end as usize]
    }
}

/// An input error that begins with the name of the input.
fn refusal(name: &str, cause: impl Into<Message>) -> crate::Error {
    crate::Error::Input(message!("{name}: ", [cause.into()]))
}

/// The commonest value, and the largest of those that tie.
fn commonest(values: impl Iterator<Item = usize>) -> Option<usize> {
    let mut sorted: Vec<usize> = values.collect();
    sorted.sort_unstable();
    sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map(|run| run[0])
}
