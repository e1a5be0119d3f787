//! Splitting text into tokens and joining them gives back every byte.

use super::vocabulary::{RESERVED, TokenKind, UNKNOWN, Vocabulary};
use super::words::split_words;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Pieces at which splitting changes its mind: spaces, scripts, joiners and marks.
const PIECES: [&str; 20] = [
    " ",
    "  ",
    "\n",
    "\r\n",
    "\t",
    "\u{3000}",
    "\0",
    "the",
    "can't",
    "3.14",
    "-",
    "孙悟空",
    "说道",
    "，",
    "𠀀",
    "の",
    "\u{301}",
    "\u{200d}",
    "\u{fe0f}",
    "🇮🇪",
];

fn texts() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        3 => prop::sample::select(&PIECES[..]).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
        1 => prop::char::range('\u{3400}', '\u{9fff}').prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    split_words(text, |word| words.push(word));
    words
}

fn vocabulary(kind: TokenKind, spellings: impl Iterator<Item = String>) -> Vocabulary {
    let distinct: std::collections::BTreeSet<String> = spellings.collect();
    let spellings: Vec<String> = std::iter::repeat_n(String::new(), RESERVED).chain(distinct).collect();
    serde_json::from_value(serde_json::json!({ "kind": kind, "spellings": spellings })).unwrap()
}

fn spelled<'a>(vocabulary: &'a Vocabulary, text: &str) -> Vec<&'a str> {
    let mut tokens = Vec::new();
    vocabulary.encode(text, &mut tokens);
    tokens.into_iter().map(|token| vocabulary.spelling(token)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn words_join_into_the_text(text in texts()) {
        let words = words(&text);
        prop_assert!(!words.contains(&""));
        prop_assert_eq!(&words.concat(), &text);
    }

    #[test]
    fn characters_spell_the_text(text in texts()) {
        let vocabulary = vocabulary(TokenKind::Char, text.chars().chain(['a']).map(String::from));
        prop_assert_eq!(spelled(&vocabulary, &text), text.chars().map(String::from).collect::<Vec<_>>());
    }

    #[test]
    fn known_words_stay_whole_and_the_rest_are_spelled_out(text in texts()) {
        let known: Vec<&str> = words(&text).into_iter().step_by(2).collect();
        let characters = text.chars().chain(['a']).map(String::from);
        let vocabulary = vocabulary(TokenKind::Word, characters.chain(known.iter().map(|&word| word.into())));
        let tokens = spelled(&vocabulary, &text);
        prop_assert!(known.iter().all(|word| tokens.contains(word)));
        prop_assert_eq!(&tokens.concat(), &text);
    }
}

#[test]
fn one_space_belongs_to_the_word_after_it() {
    assert_eq!(words("I can't  go, 3.14 \n"), ["I", " can't", " ", " go", ",", " 3.14", " ", "\n"]);
    assert_eq!(words("我们 喜欢音乐。"), ["我们", " 喜欢", "音乐", "。"]);
}

#[test]
fn an_unseen_character_is_unknown_and_never_skipped() {
    for kind in [TokenKind::Char, TokenKind::Word] {
        let (vocabulary, mut tokens) = (vocabulary(kind, ["b".to_owned()].into_iter()), Vec::new());
        vocabulary.encode("ab\0🦊", &mut tokens);
        assert_eq!(tokens, [UNKNOWN, vocabulary.character('b'), UNKNOWN, UNKNOWN]);
    }
}
