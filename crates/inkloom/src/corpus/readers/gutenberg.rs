//! Project Gutenberg's wrapping around a book.

use crate::corpus::notes::Notes;

/// What lies between each START marker and its END, or all of `text` if it has none.
pub fn books<'a>(text: &'a str, notes: &mut Notes) -> Vec<&'a str> {
    const PREAMBLE_LINES: usize = 1000;
    let mut next_start = find_marker(text, "START OF", PREAMBLE_LINES);
    if next_start.is_none() {
        return vec![text];
    }
    let (mut books, mut rest, mut dropped) = (Vec::new(), text, text.chars().count());
    while let Some((_, start)) = next_start {
        rest = &rest[start..];
        next_start = find_marker(rest, "START OF", usize::MAX);
        let part = next_start.map_or(rest, |(end, _)| &rest[..end]);
        let book = find_marker(part, "END OF", usize::MAX).map_or(part, |(end, _)| &part[..end]);
        dropped -= book.chars().count();
        books.push(book.trim_start_matches('\n'));
    }
    notes.count("dropped # character(s) of Project Gutenberg licence text", dropped);
    books
}

/// The offsets at which a marker's line starts and ends.
fn find_marker(text: &str, opening: &str, max_lines: usize) -> Option<(usize, usize)> {
    let mut offset = 0;
    text.split_inclusive('\n').take(max_lines).find_map(|line| {
        offset += line.len();
        let words = line.trim_start().strip_prefix("***")?.trim_start().to_uppercase();
        (words.starts_with(opening) && words.contains("PROJECT GUTENBERG")).then_some((offset - line.len(), offset))
    })
}
