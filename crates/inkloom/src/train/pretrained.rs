//! The base that `--pretrained` picks.

use whatlang::{Lang, Script};

use crate::corpus::Corpus;

const ENGLISH: &str = "hf:HuggingFaceTB/SmolLM2-135M";
const LARGER_ENGLISH: &str = "hf:HuggingFaceTB/SmolLM2-360M";
const OTHER_LANGUAGES: &str = "hf:Qwen/Qwen2.5-0.5B";
/// From this long a run, the larger base reads enough of the text to make up for its pace.
const SECONDS_FOR_LARGER: f64 = 300.0;
/// The language is told from this many pieces of the text, each of at most this many bytes.
const PIECES: usize = 64;
const PIECE_BYTES: usize = 400;

pub(super) fn base_for(corpus: &Corpus, seconds: Option<f64>) -> &'static str {
    match is_english(corpus) {
        false => OTHER_LANGUAGES,
        true if seconds.is_some_and(|seconds| seconds >= SECONDS_FOR_LARGER) => LARGER_ENGLISH,
        true => ENGLISH,
    }
}

/// Evenly spaced, so that a preface in another language does not decide.
fn excerpt(corpus: &Corpus) -> Vec<&str> {
    let items = corpus.items().step_by(corpus.len().div_ceil(PIECES));
    let pieces_each = PIECES / items.len();
    let mut pieces = Vec::new();
    for text in items.map(|item| item.text) {
        for start in (0..text.len()).step_by((text.len() / pieces_each).max(PIECE_BYTES)) {
            pieces.push(&text[text.floor_char_boundary(start)..text.floor_char_boundary(start + PIECE_BYTES)]);
        }
    }
    pieces
}

/// Names and codes in Latin letters count as English, since they have no language to tell.
fn is_english(corpus: &Corpus) -> bool {
    let pieces = excerpt(corpus);
    let has_sentences = pieces.iter().map(|piece| piece.matches(' ').count()).sum::<usize>() >= 2 * pieces.len();
    whatlang::detect(&pieces.join("\n")).is_none_or(|found| {
        found.script() == Script::Latin && (found.lang() == Lang::Eng || !found.is_reliable() || !has_sentences)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;

    #[test]
    fn the_base_follows_the_language_and_the_time() {
        let base = |layout, texts: &[&str], seconds| {
            base_for(&Corpus::from_items(layout, texts.iter().map(|&text| ("", text, None))).unwrap(), seconds)
        };
        let english =
            "The tide came in over the sands, and the boats that had lain there all day began to lift. ".repeat(9);
        let german = "Die Flut kam über den Sand, und die Boote, die den ganzen Tag dort gelegen hatten, hoben sich. ";
        assert_eq!(base(Layout::Text, &[&english], None), ENGLISH);
        assert_eq!(base(Layout::Text, &[&english], Some(600.0)), LARGER_ENGLISH);
        assert_eq!(base(Layout::Text, &[&german.repeat(9)], Some(600.0)), OTHER_LANGUAGES);
        assert_eq!(base(Layout::Lines, &["潮水漫过沙滩", "小船浮了起来"], None), OTHER_LANGUAGES);
        assert_eq!(base(Layout::Lines, &["Oberhausen", "Zweibrücken", "Schweinfurt"], None), ENGLISH);
    }
}
