//! Cutting prose into passages, which are then shuffled and held out like the items of a list.
//!
//! Each starts from the empty token at the start of a paragraph, which is how a model learns to begin with no prompt.

/// What separates paragraphs in `texts`: a blank line if they have a fair number of those, or else a line break.
pub(crate) fn paragraph_break<'a>(texts: impl Iterator<Item = &'a str>) -> &'static str {
    let (mut lines, mut blank) = (0, 0);
    for line in texts.flat_map(str::lines).take(100_000) {
        lines += 1;
        blank += usize::from(line.is_empty());
    }
    if blank * 25 >= lines { "\n\n" } else { "\n" }
}

/// Cuts `text` into parts of at least `bytes` bytes, at paragraphs if they come soon enough.
pub(crate) fn passages<'a>(
    mut text: &'a str,
    bytes: usize,
    paragraph_break: &'a str,
) -> impl Iterator<Item = &'a str> + Clone {
    std::iter::from_fn(move || {
        let mut end = text.len();
        if text.len() / 2 >= bytes {
            let least = text.floor_char_boundary(bytes);
            let ahead = &text[least..text.floor_char_boundary(4 * bytes)];
            let after =
                |mark: &str| Some(ahead.len() - ahead[ahead.find(mark)? + mark.len()..].trim_start_matches('\n').len());
            end = least + [paragraph_break, "\n", "。", ". ", " "].into_iter().find_map(after).unwrap_or(0);
        }
        let passage;
        (passage, text) = text.split_at(end);
        (!passage.is_empty()).then_some(passage)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_start_at_paragraphs_and_lose_nothing() {
        let text = "One line,\nwrapped.\n\n\nAnother,\nwrapped too.\n\n第三段。\n";
        assert_eq!(paragraph_break([text].into_iter()), "\n\n");
        let parts: Vec<_> = passages(text, 8, "\n\n").collect();
        assert_eq!(parts[..2], ["One line,\nwrapped.\n\n\n", "Another,\nwrapped too.\n\n"]);
        assert_eq!(parts.concat(), text);
        assert_eq!(passages(&"字".repeat(100), 10, "\n").collect::<String>(), "字".repeat(100));
    }
}
