//! Project Gutenberg's wrapping around a book.

use super::notes::Notes;

/// What lies between the START and END markers, or all of `text` if it has none.
pub fn strip_licence<'a>(text: &'a str, notes: &mut Notes) -> &'a str {
    const PREAMBLE_LINES: usize = 1000;
    let Some((_, start)) = find_marker(text, "START OF", PREAMBLE_LINES) else { return text };
    let rest = &text[start..];
    let book = find_marker(rest, "END OF", usize::MAX).map_or(rest, |(end, _)| &rest[..end]);
    let dropped = text[..start].chars().count() + rest[book.len()..].chars().count();
    notes.count("dropped # character(s) of Project Gutenberg licence text", dropped);
    book.trim_start_matches('\n')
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
