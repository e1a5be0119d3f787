//! Forms of a text in which small differences do not count.

pub(crate) fn only_character(text: &str) -> Option<char> {
    let mut characters = text.chars();
    characters.next().filter(|_| characters.next().is_none())
}

/// The characters of `text`, with each run of white space as one space.
pub(crate) fn collapse_spaces(text: &str) -> impl Iterator<Item = char> + '_ {
    let mut after_space = false;
    text.chars().filter_map(move |character| {
        let repeated = std::mem::replace(&mut after_space, character.is_whitespace()) && after_space;
        (!repeated).then_some(if after_space { ' ' } else { character })
    })
}

/// The same for two items that differ only in case or spacing.
pub(crate) fn item_hash(item: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(collapse_spaces(item.trim()).flat_map(char::to_lowercase).collect::<String>().as_bytes())
}
