//! Splitting text into words that join back into the same text.

use unicode_segmentation::UnicodeSegmentation;

fn is_han(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

#[cfg(feature = "jieba")]
fn split_chinese(run: &str, mut emit: impl FnMut(&str)) {
    /// Loaded at the first Chinese word, and never changed.
    static DICTIONARY: std::sync::LazyLock<jieba_rs::Jieba> = std::sync::LazyLock::new(jieba_rs::Jieba::new);
    DICTIONARY.cut(run, true).iter().for_each(|token| emit(token.word));
}

/// No vocabulary of words knows Chinese in this build, so every character is unknown however the run is split.
#[cfg(not(feature = "jieba"))]
fn split_chinese(run: &str, emit: impl FnMut(&str)) {
    run.split_inclusive(is_han).for_each(emit);
}

/// Whether this build finds the words of `text` as every other build does.
pub(super) fn can_split(text: &str) -> bool {
    cfg!(feature = "jieba") || !text.contains(is_han)
}

/// Calls `emit` with each word: by jieba for Chinese, and by Unicode's word bounds elsewhere. One space belongs to
/// the word after it.
pub fn split_words<'a>(text: &'a str, mut emit: impl FnMut(&'a str)) {
    let (mut emitted, mut seen) = (0, 0);
    let mut advance = |piece: &str| {
        seen += piece.len();
        let joins_next = piece.ends_with(' ') && text[seen..].starts_with(|next: char| !next.is_whitespace());
        let end = seen - usize::from(joins_next);
        if end > emitted {
            emit(&text[emitted..end]);
            emitted = end;
        }
    };
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let (run, after) = rest.split_at(rest.find(|next| is_han(next) != is_han(first)).unwrap_or(rest.len()));
        if is_han(first) {
            split_chinese(run, &mut advance);
        } else {
            run.split_word_bounds().for_each(&mut advance);
        }
        rest = after;
    }
}
