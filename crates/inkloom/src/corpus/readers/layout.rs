//! Telling prose from lists and pairs.
//!
//! The lines of a list stand alone. Those of prose are whole paragraphs, or carry a sentence on to the next line.
//! Songs, tunes and code show by their stanzas or their indents.

use super::cells::{are_ids_or_dates, is_numeric};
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
const OPENING_QUOTES: &[char] = &['"', '“', '„', '«', '‘', '「', '『', '—'];
const CLOSERS: &[char] = &['"', '\'', ')', ']', '”', '’', '»', '«', '」', '』', '）'];

struct Line<'a> {
    text: &'a str,
    width: usize,
    /// In bytes, or four for each tab.
    indent: usize,
    follows_blank: bool,
}

/// One side of the tab in a line.
#[derive(Clone, Copy)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub fn of<'a>(self, (left, right): (&'a str, &'a str)) -> &'a str {
        match self {
            Self::Left => left,
            Self::Right => right,
        }
    }
}

pub fn of_documents(documents: &[&str]) -> Layout {
    let lines_each = SAMPLE_LINES.div_ceil(documents.len().max(1)).max(20);
    let lines: Vec<Line> = documents.iter().flat_map(|document| lines(document).take(lines_each)).collect();
    if are_pairs(&lines) {
        if side_beside_ids(&lines).is_some() { Layout::Lines } else { Layout::Pairs }
    } else if are_paragraphs(&lines)
        || run_on(&lines)
        || are_stanzas(&lines)
        || are_indented(&lines)
        || is_story(&lines)
    {
        Layout::Text
    } else {
        Layout::Lines
    }
}

/// The side that holds the items, in a list that has an id or a date across a tab from each.
pub fn listed_side(document: &str) -> Option<Side> {
    let lines: Vec<Line> = lines(document).take(SAMPLE_LINES).collect();
    are_pairs(&lines).then(|| side_beside_ids(&lines)).flatten()
}

/// Whether a fifth of the lines hold the end of a sentence.
pub fn has_sentences(document: &str) -> bool {
    let lines: Vec<Line> = lines(document).take(SAMPLE_LINES).collect();
    count(&lines, |line| holds_sentence_end(line.text)) * 5 >= lines.len()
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
        let indent =
            line[..line.len() - line.trim_start().len()].bytes().map(|byte| if byte == b'\t' { 4 } else { 1 }).sum();
        (!text.is_empty()).then(|| Line { text, width: width(text), indent, follows_blank })
    })
}

fn width(text: &str) -> usize {
    text.chars().take(MAX_MEASURED_CHARS).map(|c| if c >= '\u{2e80}' { 2 } else { 1 }).sum()
}

fn count(lines: &[Line], test: impl Fn(&Line) -> bool) -> usize {
    lines.iter().filter(|line| test(line)).count()
}

fn are_pairs(lines: &[Line]) -> bool {
    count(lines, |line| split_pair(line.text).is_some()) * 4 >= lines.len() * 3
}

/// Where both sides are figures, as in sums or dates to reword, they are pairs after all.
fn side_beside_ids(lines: &[Line]) -> Option<Side> {
    let (left, right): (Vec<&str>, Vec<&str>) = lines.iter().filter_map(|line| split_pair(line.text)).unzip();
    let is_text = |cells: &[&str]| !are_ids_or_dates(cells) && !cells.iter().all(|cell| is_numeric(cell));
    if are_ids_or_dates(&right) && is_text(&left) {
        Some(Side::Left)
    } else {
        (are_ids_or_dates(&left) && is_text(&right)).then_some(Side::Right)
    }
}

/// Whether blank lines recur throughout, and gather phrases into groups. A list of names in sections has no phrases.
fn are_stanzas(lines: &[Line]) -> bool {
    const STANZA_LINES: std::ops::RangeInclusive<usize> = 2..=100;
    const PHRASE_WIDTH: usize = 20;
    let stanzas = || lines.chunk_by(|_, next| !next.follows_blank).filter(|group| STANZA_LINES.contains(&group.len()));
    let is_phrase = |line: &Line| {
        let is_chinese_phrase = line.width >= 10 && line.width > line.text.chars().count();
        line.width >= PHRASE_WIDTH || line.text.split_whitespace().nth(2).is_some() || is_chinese_phrase
    };
    // ABC tunes open with short fields, such as `X:1`.
    let is_field = |line: &Line| line.text.as_bytes().get(1) == Some(&b':');
    let (groups, grouped) = (stanzas().count(), stanzas().map(<[Line]>::len).sum::<usize>());
    // The longer the groups, the more of them it takes to rule out stray blank lines in a list.
    let recur = groups >= 3 && groups * 3 >= grouped / groups;
    recur && grouped * 3 >= lines.len() * 2 && count(lines, |line| is_phrase(line) || is_field(line)) * 2 >= lines.len()
}

/// Whether indents give the text its form, as in code, or open its paragraphs. A list may be indented as a whole.
fn are_indented(lines: &[Line]) -> bool {
    let indented = count(lines, |line| line.indent > 1);
    let is_even = lines.iter().all(|line| line.indent == lines[0].indent);
    indented >= 3 && indented * 4 >= lines.len() && (!is_even || has_dialogue(lines))
}

/// Whether short paragraphs with blank lines between them mix speech and narration, as no list does.
fn is_story(lines: &[Line]) -> bool {
    count(lines, |line| line.follows_blank) * 4 >= lines.len() * 3 && has_dialogue(lines)
}

fn has_dialogue(lines: &[Line]) -> bool {
    let spoken = count(lines, |line| line.text.starts_with(OPENING_QUOTES));
    let with_sentences = count(lines, |line| holds_sentence_end(line.text));
    spoken >= 2 && (lines.len()..=lines.len() * 8).contains(&(spoken * 10)) && with_sentences * 2 >= lines.len()
}

/// Whether a third of the text lies in lines as long as paragraphs.
fn are_paragraphs(lines: &[Line]) -> bool {
    let is_paragraph = |line: &&Line| {
        line.width > if line.indent > 0 || line.follows_blank { MARKED_PARAGRAPH_WIDTH } else { PARAGRAPH_WIDTH }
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
