//! Telling prose from lists and pairs.
//!
//! The lines of a list stand alone. Those of prose are whole paragraphs, or carry a sentence on to the next line.

use crate::corpus::options::Layout;

const SAMPLE_LINES: usize = 20_000;
/// Widths are in columns, of which a Chinese, Japanese or Korean character takes two.
const PARAGRAPH_WIDTH: usize = 280;
/// An indent or a blank line marks a paragraph, so less length is needed to show one.
const MARKED_PARAGRAPH_WIDTH: usize = 150;
const NARROWEST_MARGIN: usize = 30;
/// Rows are separate already, so only cells of about a page are read as documents.
const DOCUMENT_WIDTH: usize = 2000;
/// Keeps one huge line from taking long to measure.
const MAX_MEASURED_CHARS: usize = 10_000;

const SENTENCE_ENDS: &[char] = &['.', '!', '?', '…', '。', '！', '？', '।', '؟'];
const CLAUSE_ENDS: &[char] = &[',', ';', ':', '，', '；', '：', '、', '،'];
const CLOSERS: &[char] = &['"', '\'', ')', ']', '”', '’', '»', '«', '」', '』', '）'];

struct Line<'a> {
    text: &'a str,
    width: usize,
    is_indented: bool,
    follows_blank: bool,
}

pub fn of_documents(documents: &[&str]) -> Layout {
    let lines_each = SAMPLE_LINES.div_ceil(documents.len().max(1)).max(20);
    let lines: Vec<Line> = documents.iter().flat_map(|document| lines(document).take(lines_each)).collect();
    let pairs = lines.iter().filter(|line| split_pair(line.text).is_some()).count();
    if pairs * 4 >= lines.len() * 3 {
        Layout::Pairs
    } else if are_paragraphs(&lines) || run_on(&lines) {
        Layout::Text
    } else {
        Layout::Lines
    }
}

pub fn of_cells(cells: &[&str]) -> Layout {
    let total_width: usize = cells.iter().map(|cell| width(cell)).sum();
    if total_width > DOCUMENT_WIDTH * cells.len() { Layout::Text } else { Layout::Lines }
}

/// The two sides of a trimmed line's only tab.
pub fn split_pair(line: &str) -> Option<(&str, &str)> {
    let (query, answer) = line.split_once('\t')?;
    (!answer.contains('\t')).then(|| (query.trim_end(), answer.trim_start()))
}

fn lines(document: &str) -> impl Iterator<Item = Line<'_>> {
    let mut was_blank = false;
    document.lines().filter_map(move |line| {
        let text = line.trim();
        let follows_blank = std::mem::replace(&mut was_blank, text.is_empty());
        let is_indented = line.starts_with(char::is_whitespace);
        (!text.is_empty()).then(|| Line { text, width: width(text), is_indented, follows_blank })
    })
}

fn width(text: &str) -> usize {
    text.chars().take(MAX_MEASURED_CHARS).map(|c| if c >= '\u{2e80}' { 2 } else { 1 }).sum()
}

/// Whether a third of the text lies in lines as long as paragraphs.
fn are_paragraphs(lines: &[Line]) -> bool {
    let is_paragraph = |line: &&Line| {
        line.width > if line.is_indented || line.follows_blank { MARKED_PARAGRAPH_WIDTH } else { PARAGRAPH_WIDTH }
    };
    let in_paragraphs: usize = lines.iter().filter(is_paragraph).map(|line| line.width).sum();
    in_paragraphs * 3 >= lines.iter().map(|line| line.width).sum()
}

/// Whether there are sentences, and a third of the lines break off in one: at the margin, after a clause as verse
/// does, or after the name that opens a speech.
fn run_on(lines: &[Line]) -> bool {
    let mut widths: Vec<usize> = lines.iter().map(|line| line.width).collect();
    let margin = *widths.select_nth_unstable(lines.len() * 9 / 10).1;
    let breaks_off = |line: &Line| {
        let at_margin = margin >= NARROWEST_MARGIN && line.width * 5 >= margin * 4;
        let text = line.text.trim_end_matches(CLOSERS);
        !text.ends_with(SENTENCE_ENDS) && (at_margin || text.ends_with(CLAUSE_ENDS) || line.follows_blank)
    };
    let broken = lines.windows(2).filter(|pair| breaks_off(&pair[0]) && !pair[1].follows_blank).count();
    let with_sentences = lines.iter().filter(|line| holds_sentence_end(line.text)).count();
    with_sentences * 10 >= lines.len() && broken * 3 >= lines.len()
}

/// A stop after a capitalized word or a number is as likely to be part of an item, such as "St. Ives" or "2. Oban".
fn holds_sentence_end(line: &str) -> bool {
    let is_last_word = |word: &str| {
        let word = word.trim_end_matches(CLOSERS);
        word.contains(['。', '！', '？'])
            || word.ends_with(SENTENCE_ENDS) && !word.starts_with(|c: char| c.is_uppercase() || c.is_numeric())
    };
    line.split_whitespace().take(MAX_MEASURED_CHARS).any(is_last_word)
}
