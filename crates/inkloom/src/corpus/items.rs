//! Text that has been read, divided into items.

use std::path::PathBuf;

use super::extent::Extent;
use super::options::Layout;
use crate::Message;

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
    pub(super) layout: Layout,
    pub(super) items: Items,
    pub(super) labels: Vec<String>,
    pub(super) files: Vec<PathBuf>,
    pub(super) notes: Vec<Message>,
}

impl Corpus {
    /// How the input was divided.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of items; for [`Layout::Text`], of documents.
    pub fn len(&self) -> usize {
        self.items.texts.len()
    }

    /// Never true, since reading refuses input without text.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One item. Panics unless `index < self.len()`.
    pub fn item(&self, index: usize) -> Item<'_> {
        let Items { buffer, queries, texts, labels } = &self.items;
        Item {
            query: queries.get(index).map_or("", |query| query.of(buffer)),
            text: texts[index].of(buffer),
            label: labels.get(index).copied(),
        }
    }

    /// In the order of the input.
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
pub(super) struct Items {
    pub(super) buffer: String,
    pub(super) queries: Vec<Extent>,
    pub(super) texts: Vec<Extent>,
    pub(super) labels: Vec<u32>,
}
