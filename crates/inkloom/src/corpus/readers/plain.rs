//! Plain text to items, which point into it so that it is not copied.

use super::reader::{EMPTY_FILES, Reader, header_note};
use super::{gutenberg, layout};
use crate::Result;
use crate::corpus::builder::trim_document;
use crate::corpus::extent::Extent;
use crate::corpus::items::Items;
use crate::corpus::limits;
use crate::corpus::options::Layout;
use crate::corpus::turns::StoredTurn;

impl Reader<'_> {
    pub(super) fn add_document(&mut self, name: &str, text: String) -> Result<()> {
        let books = gutenberg::books(&text, &mut self.builder.notes);
        let documents: Vec<&str> = books.into_iter().map(trim_document).filter(|book| !book.is_empty()).collect();
        if documents.is_empty() {
            self.builder.notes.count(EMPTY_FILES, 1);
        } else if self.builder.items.buffer.is_empty() {
            limits::TEXT.check(name, text.len() as u64)?;
            self.documents.extend(documents.into_iter().map(|document| extent_of(document, &text)));
            self.builder.items.buffer = text;
        } else {
            for document in documents {
                let extent = self.builder.store(name, document)?;
                self.documents.push(extent);
            }
        }
        Ok(())
    }

    pub(super) fn divide(&mut self, document: Extent, layout: Layout) {
        let Items { buffer, queries, texts, turns, replies, .. } = &mut self.builder.items;
        if layout == Layout::Text {
            return texts.push(document);
        }
        let locate = |part| extent_of(part, buffer);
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
                _ => texts.push(locate(line)),
            }
        }
        self.builder.notes.count("dropped # blank line(s)", blank);
        self.builder.notes.count("skipped # line(s) without exactly one tab between two texts", unpaired);
    }
}

/// Where `part`, a slice of `buffer`, lies in it.
fn extent_of(part: &str, buffer: &str) -> Extent {
    let start = part.as_ptr().addr() - buffer.as_ptr().addr();
    Extent::new(start..start + part.len())
}
