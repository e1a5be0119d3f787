//! Plain text to items, which point into it so that it is not copied.

use super::{EMPTY_FILES, HEADER_NOTE, Reader, trim_document};
use crate::Result;
use crate::corpus::header::is_usual_name;
use crate::corpus::{Items, Layout, Span, gutenberg, layout, limits};

impl Reader<'_> {
    pub(super) fn add_document(&mut self, name: &str, text: String) -> Result<()> {
        let document = trim_document(gutenberg::strip_licence(&text, &mut self.notes));
        if document.is_empty() {
            self.notes.count(EMPTY_FILES, 1);
        } else if self.items.buffer.is_empty() {
            limits::TEXT.check(name, text.len() as u64)?;
            self.documents.push(Span::locate(document, &text));
            self.items.buffer = text;
        } else {
            let span = self.store(name, document)?;
            self.documents.push(span);
        }
        Ok(())
    }

    pub(super) fn divide(&mut self, document: Span, layout: Layout) {
        let Items { buffer, queries, texts, .. } = &mut self.items;
        if layout == Layout::Text {
            return texts.push(document);
        }
        let locate = |part| Span::locate(part, buffer);
        let (mut blank, mut unpaired) = (0, 0);
        let trimmed = document.of(buffer).split('\n').map(str::trim);
        let mut lines =
            trimmed.inspect(|line| blank += usize::from(line.is_empty())).filter(|line| !line.is_empty()).peekable();
        let names_pair = |line| {
            layout::split_pair(line).is_some_and(|(query, answer)| is_usual_name(query) && is_usual_name(answer))
        };
        if lines.next_if(|line| self.options.header.unwrap_or_else(|| names_pair(line))).is_some() {
            self.notes.choice(HEADER_NOTE.into());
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
