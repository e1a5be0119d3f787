//! Plain text to items, which point into it so that it is not copied.

use super::{EMPTY_FILES, Reader, header_note, trim_document};
use crate::Result;
use crate::corpus::{Extent, Items, Layout, gutenberg, layout, limits};

impl Reader<'_> {
    pub(super) fn add_document(&mut self, name: &str, text: String) -> Result<()> {
        let books = gutenberg::books(&text, &mut self.notes);
        let documents: Vec<&str> = books.into_iter().map(trim_document).filter(|book| !book.is_empty()).collect();
        if documents.is_empty() {
            self.notes.count(EMPTY_FILES, 1);
        } else if self.items.buffer.is_empty() {
            limits::TEXT.check(name, text.len() as u64)?;
            self.documents.extend(documents.into_iter().map(|document| Extent::locate(document, &text)));
            self.items.buffer = text;
        } else {
            for document in documents {
                let extent = self.store(name, document)?;
                self.documents.push(extent);
            }
        }
        Ok(())
    }

    pub(super) fn divide(&mut self, document: Extent, layout: Layout) {
        let Items { buffer, queries, texts, .. } = &mut self.items;
        if layout == Layout::Text {
            return texts.push(document);
        }
        let locate = |part| Extent::locate(part, buffer);
        let (mut blank, mut unpaired) = (0, 0);
        let trimmed = document.of(buffer).split('\n').map(str::trim);
        let mut lines = trimmed.inspect(|line| blank += usize::from(line.is_empty())).filter(|line| !line.is_empty());
        if self.options.header == Some(true) && lines.next().is_some() {
            self.notes.choice(header_note());
        }
        let mut previous = None;
        for line in lines {
            let (query, text) = match (layout, previous.replace(line)) {
                (Layout::Chat, None) => continue,
                (Layout::Chat, before) => (before, line),
                (Layout::Pairs, _) => {
                    let Some((query, answer)) = layout::split_pair(line) else {
                        unpaired += 1;
                        continue;
                    };
                    (Some(query), answer)
                }
                _ => (None, line),
            };
            queries.extend(query.map(locate));
            texts.push(locate(text));
        }
        self.notes.count("dropped # blank line(s)", blank);
        self.notes.count("skipped # line(s) without exactly one tab between two texts", unpaired);
    }
}
