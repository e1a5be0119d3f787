//! Gathering items into a corpus.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use unicode_normalization::UnicodeNormalization;

use super::extent::Extent;
use super::items::{Corpus, Items};
use super::limits;
use super::normalize::normalize;
use super::notes::Notes;
use super::options::Layout;
use super::refusal::refusal;
use super::turns::StoredTurn;
use crate::Result;

impl Corpus {
    /// Takes `(query, text, label)` triples. Queries are ignored unless the layout has them.
    ///
    /// In a chat, an item whose query is the text of the item before continues that conversation.
    pub fn from_items<'a>(
        layout: Layout,
        items: impl IntoIterator<Item = (&'a str, &'a str, Option<&'a str>)>,
    ) -> Result<Self> {
        const NAME: &str = "the items";
        let mut builder = Builder::default();
        let mut first_turn = 0;
        for (query, text, label) in items {
            let text = normalize(text);
            let text = if layout == Layout::Text { trim_document(&text) } else { text.trim() };
            let query = layout.has_queries().then(|| normalize(query.trim()));
            let label = label.map(|label| normalize(label.trim()));
            let (query, label) = (query.as_deref(), label.as_deref());
            if [query, Some(text), label].contains(&Some("")) {
                builder.notes.count("skipped # item(s) with an empty part", 1);
            } else if let (Layout::Chat, Some(query)) = (layout, query) {
                let Items { turns, buffer, .. } = &builder.items;
                if turns.last().is_none_or(|last| last.text.of(buffer) != query) {
                    first_turn = turns.len();
                    builder.add_alternating_turn(NAME, first_turn, query, None)?;
                }
                builder.add_alternating_turn(NAME, first_turn, text, label)?;
            } else {
                builder.add_item(NAME, query, text, label)?;
            }
        }
        builder.into_corpus(NAME, layout)
    }
}

/// Numbers names in the order of their first use.
#[derive(Default)]
pub struct Numbering(BTreeMap<String, u32>);

impl Numbering {
    pub fn number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.0.get(name) {
            return number;
        }
        let next = self.0.len() as u32;
        self.0.insert(name.to_owned(), next);
        next
    }

    /// Sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &String> {
        self.0.keys()
    }
}

#[derive(Default)]
pub struct Builder {
    pub items: Items,
    labels: Numbering,
    pub speakers: Numbering,
    pub files: Vec<PathBuf>,
    pub notes: Notes,
}

impl Builder {
    /// Adds nothing, and returns false, if a part is empty.
    pub fn add_item(&mut self, name: &str, query: Option<&str>, text: &str, label: Option<&str>) -> Result<bool> {
        if [query, Some(text), label].contains(&Some("")) {
            return Ok(false);
        }
        let query = query.map(|query| self.store(name, query)).transpose()?;
        let text = self.store(name, text)?;
        self.items.queries.extend(query);
        self.items.texts.push(text);
        self.add_label(label);
        Ok(true)
    }

    /// Adds to the conversation of two that starts at turn `first`, and learns any turn but that one.
    ///
    /// Adds nothing, and returns false, if a part is empty.
    pub fn add_alternating_turn(&mut self, name: &str, first: usize, text: &str, label: Option<&str>) -> Result<bool> {
        if text.is_empty() || label == Some("") {
            return Ok(false);
        }
        let (text, index) = (self.store(name, text)?, self.items.turns.len() - first);
        self.items.turns.push(StoredTurn::alternating(index, text));
        if index > 0 {
            self.learn_turn(label);
        }
        Ok(true)
    }

    /// Makes an item of the last turn.
    pub fn learn_turn(&mut self, label: Option<&str>) {
        self.items.replies.push(self.items.turns.len() as u32 - 1);
        self.add_label(label);
    }

    /// Adds a line to the last turn, which must be the last text that was stored.
    #[cfg(feature = "readers")]
    pub fn extend_turn(&mut self, name: &str, line: &str) -> Result<()> {
        self.store(name, "\n")?;
        let line = self.store(name, line)?;
        let turn = self.items.turns.last_mut().expect("there is a turn to extend");
        turn.text = turn.text.through(line);
        Ok(())
    }

    fn add_label(&mut self, label: Option<&str>) {
        self.items.labels.extend(label.map(|label| self.labels.number(label)));
    }

    pub fn store(&mut self, name: &str, text: &str) -> Result<Extent> {
        let range = self.items.buffer.len()..self.items.buffer.len() + text.len();
        limits::TEXT.check(name, range.end as u64)?;
        self.items.buffer.push_str(text);
        Ok(Extent::new(range))
    }

    pub fn into_corpus(self, name: &str, layout: Layout) -> Result<Corpus> {
        let Self { mut items, labels, speakers, files, mut notes } = self;
        if items.len() == 0 {
            let reasons: String = notes.counts().map(|count| format!("; {count}")).collect();
            let needed = match layout {
                Layout::Text | Layout::Lines => "some text",
                Layout::Pairs => "a query, a tab and an answer on each line",
                Layout::Chat => "at least two lines",
            };
            return Err(refusal(name, format!("there is no text to read{reasons}; give a file with {needed}")));
        }
        if !items.labels.is_empty() && items.labels.len() != items.len() {
            return Err(refusal(name, "only some have a label; give one to all of them, or to none"));
        }
        if let Some((one, other)) = lookalikes(labels.names()) {
            notes.choice(format!("kept the labels {one:?} and {other:?} apart; if they are one, spell them alike"));
        }
        let mut sorted_position = vec![0; labels.0.len()];
        for (position, &number) in labels.0.values().enumerate() {
            sorted_position[number as usize] = position as u32;
        }
        items.labels.iter_mut().for_each(|label| *label = sorted_position[*label as usize]);
        items.buffer.shrink_to_fit();
        let [labels, speakers] = [labels, speakers].map(|numbering| numbering.names().cloned().collect());
        Ok(Corpus { layout, items, labels, speakers, files, notes: notes.lines().collect() })
    }
}

/// Prose keeps its white space, apart from final line breaks, unless it has nothing else.
pub fn trim_document(text: &str) -> &str {
    if text.trim_start().is_empty() { "" } else { text.trim_end_matches('\n') }
}

/// Two labels that differ only in case, punctuation or the width of their letters.
fn lookalikes<'a>(mut labels: impl Iterator<Item = &'a String>) -> Option<(&'a String, &'a String)> {
    let mut seen = HashMap::new();
    labels.find_map(|label| {
        let letters: String = label.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        if letters.is_empty() { None } else { Some((seen.insert(letters, label)?, label)) }
    })
}
