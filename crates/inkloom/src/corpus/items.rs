//! Text that has been read, divided into items.

use std::path::PathBuf;

use super::extent::Extent;
use super::options::Layout;
use super::turns::{self, StoredTurn, Turn, Voice};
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
    pub(super) speakers: Vec<String>,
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
        self.items.len()
    }

    /// Never true, since reading refuses input without text.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One item. Panics unless `index < self.len()`.
    pub fn item(&self, index: usize) -> Item<'_> {
        let Items { buffer, texts, turns, labels, .. } = &self.items;
        let text = self.items.turn_of(index).map_or_else(|| texts[index], |turn| turns[turn].text);
        let query = self.earlier_turns(index).find(|turn| turn.by != Voice::System);
        Item { query: query.map_or("", |turn| turn.text), text: text.of(buffer), label: labels.get(index).copied() }
    }

    /// What was said before an item in its conversation, latest first. Each step takes constant time.
    ///
    /// The first turn that is not a system message is the item's query. A pair has only that one, and other items none.
    ///
    /// ```
    /// use inkloom::corpus::{Corpus, Layout, ReadOptions, Voice};
    ///
    /// let options = ReadOptions { layout: Some(Layout::Chat), ..Default::default() };
    /// let corpus = Corpus::from_text("I am Ada.\nHello!\nWho am I?\nAda.", &options)?;
    /// let earlier: Vec<_> = corpus.earlier_turns(2).map(|turn| (turn.text, turn.by)).collect();
    /// assert_eq!(earlier, [("Who am I?", Voice::Other), ("Hello!", Voice::Same), ("I am Ada.", Voice::Other)]);
    /// # Ok::<(), inkloom::Error>(())
    /// ```
    pub fn earlier_turns(&self, index: usize) -> impl Iterator<Item = Turn<'_>> + Clone {
        let Items { buffer, queries, turns, .. } = &self.items;
        let query = queries.get(index).map(|query| Turn { text: query.of(buffer), by: Voice::Other });
        let conversation = self.items.turn_of(index).map(|turn| turns::before(turns, turn, buffer));
        query.into_iter().chain(conversation.into_iter().flatten())
    }

    /// In the order of the input.
    pub fn items(&self) -> impl ExactSizeIterator<Item = Item<'_>> + Clone {
        (0..self.len()).map(|index| self.item(index))
    }

    /// The distinct labels, sorted. If there are any, every item has one.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The names of all who speak in the conversations, sorted, whether or not their turns are learnt.
    pub fn speakers(&self) -> &[String] {
        &self.speakers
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

/// The items are `texts` and then `replies`. `queries` is empty or as long as `texts`, and `labels` is empty or has one
/// for each item.
#[derive(Clone, Debug, Default)]
pub(super) struct Items {
    pub(super) buffer: String,
    pub(super) queries: Vec<Extent>,
    pub(super) texts: Vec<Extent>,
    pub(super) turns: Vec<StoredTurn>,
    /// The indices of the turns that are learnt.
    pub(super) replies: Vec<u32>,
    pub(super) labels: Vec<u32>,
}

impl Items {
    pub(super) fn len(&self) -> usize {
        self.texts.len() + self.replies.len()
    }

    /// Which turn an item is, if it is part of a conversation.
    fn turn_of(&self, item: usize) -> Option<usize> {
        item.checked_sub(self.texts.len()).map(|reply| self.replies[reply] as usize)
    }
}
