//! Plain text to items, which point into it so that it is not copied.

use super::reader::{Document, EMPTY_FILES, Reader, header_note};
use super::{gutenberg, layout};
use crate::corpus::builder::trim_document;
use crate::corpus::extent::Extent;
use crate::corpus::items::Items;
use crate::corpus::limits;
use crate::corpus::options::Layout;
use crate::corpus::turns::StoredTurn;
use crate::{Result, message};

/// What gpt-2-simple and tools like it put around each document.
const MARKERS: [&str; 2] = ["<|startoftext|>", "<|endoftext|>"];

impl Reader<'_> {
    pub(super) fn add_document(&mut self, name: &str, text: String, mut layout: Option<Layout>) -> Result<()> {
        let books = gutenberg::books(&text, &mut self.builder.notes);
        let is_marked = has_markers(&text);
        let parts = if is_marked { books.into_iter().flat_map(between_markers).collect() } else { books };
        let documents: Vec<&str> = parts.into_iter().map(trim_document).filter(|part| !part.is_empty()).collect();
        if is_marked {
            self.builder.notes.choice(format!("divided the text at {}, and dropped the markers", MARKERS[1]));
            layout = layout.or(documents.iter().any(|document| document.contains('\n')).then_some(Layout::Text));
        }
        if documents.is_empty() {
            self.builder.notes.count(EMPTY_FILES, 1);
        } else if self.builder.items.buffer.is_empty() {
            limits::TEXT.check(name, text.len() as u64)?;
            self.documents
                .extend(documents.into_iter().map(|document| Document { text: extent_of(document, &text), layout }));
            self.builder.items.buffer = text;
        } else {
            for document in documents {
                let text = self.builder.store(name, document)?;
                self.documents.push(Document { text, layout });
            }
        }
        Ok(())
    }

    /// The layout that the formats imply for most of the text, or else the one that the text itself shows.
    pub(super) fn layout_of_documents(&self) -> Layout {
        let text = |document: &Document| document.text.of(&self.builder.items.buffer);
        let with = |layout| self.documents.iter().filter(move |document| document.layout == layout).map(text);
        let bytes = |layout: &Option<Layout>| with(*layout).map(str::len).sum::<usize>();
        let implied = [Some(Layout::Lines), Some(Layout::Text), None].into_iter().max_by_key(bytes).flatten();
        implied.unwrap_or_else(|| layout::of_documents(&with(None).collect::<Vec<_>>()))
    }

    pub(super) fn divide(&mut self, document: Extent, layout: Layout) {
        let Items { buffer, queries, texts, turns, replies, .. } = &mut self.builder.items;
        if layout == Layout::Text {
            return texts.push(document);
        }
        let locate = |part| extent_of(part, buffer);
        let listed_side = if layout == Layout::Lines { layout::listed_side(document.of(buffer)) } else { None };
        if listed_side.is_some() {
            self.builder.notes.choice(message!("left out a column of ids or dates (", layout, " pairs learns it)"));
        }
        let (mut blank, mut unpaired) = (0, 0);
        let trimmed = document.of(buffer).split('\n').map(str::trim);
        let mut lines = trimmed.inspect(|line| blank += usize::from(line.is_empty())).filter(|line| !line.is_empty());
        if self.options.header == Some(true) && lines.next().is_some() {
            self.builder.notes.choice(header_note());
        }
        for (index, line) in lines.enumerate() {
            match layout {
                Layout::Chat => {
                    replies.extend((index > 0).then_some(turns.len() as u32));
                    turns.push(StoredTurn::alternating(index, locate(line)));
                }
                Layout::Pairs => match layout::split_pair(line) {
                    Some((query, answer)) => {
                        queries.push(locate(query));
                        texts.push(locate(answer));
                    }
                    None => unpaired += 1,
                },
                _ => {
                    let side = listed_side.and_then(|side| Some(side.of(layout::split_pair(line)?)));
                    texts.push(locate(side.unwrap_or(line)));
                }
            }
        }
        self.builder.notes.count("dropped # blank line(s)", blank);
        self.builder.notes.count("skipped # line(s) without exactly one tab between two texts", unpaired);
    }
}

/// A lone marker in the middle of a line is more likely being talked about.
fn has_markers(text: &str) -> bool {
    let mut places = MARKERS.iter().flat_map(|marker| text.match_indices(marker));
    let Some((start, marker)) = places.next() else { return false };
    let (before, after) = (&text[..start], &text[start + marker.len()..]);
    places.next().is_some() || !before.ends_with(' ') || !after.starts_with(' ')
}

fn between_markers(text: &str) -> impl Iterator<Item = &str> {
    text.split(MARKERS[0]).flat_map(|part| part.split(MARKERS[1])).map(|part| part.trim_start_matches('\n'))
}

/// Where `part`, a slice of `buffer`, lies in it.
fn extent_of(part: &str, buffer: &str) -> Extent {
    let start = part.as_ptr().addr() - buffer.as_ptr().addr();
    Extent::new(start..start + part.len())
}
