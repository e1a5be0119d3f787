//! CSV and TSV.

use std::borrow::Cow;
use std::cmp::Reverse;

use csv::{ReaderBuilder, StringRecord, Terminator};

use super::header::{is_flagged, is_usual_name};
use super::table::{Table, Written, commonest};
use crate::Result;
use crate::corpus::options::ReadOptions;
use crate::corpus::refusal::refusal;

/// Normalized text holds no carriage return, so this separator leaves every line whole.
const NO_SEPARATOR: u8 = b'\r';

/// Reads normalized text. Where the file name `promises_tabs`, a single tab settles the separator.
pub fn read(name: &str, text: &str, promises_tabs: bool, options: &ReadOptions) -> Result<Table> {
    let separator = if promises_tabs && text.contains('\t') { b'\t' } else { choose_separator(text, options) };
    // Commas and semicolons occur in text, so files that use them need their quotes. Others are often written raw.
    let needs_quoting = matches!(separator, b',' | b';');
    let text = if needs_quoting { unpad_quotes(text, separator) } else { text.into() };
    let stray_quote = line_of_stray_quote(&text, separator);
    if let Some(line) = stray_quote.filter(|_| needs_quoting) {
        let advice = "put quotes around the whole cell, and double those inside it";
        return Err(refusal(
            name,
            format!("line {line} has a quote that does not close at the end of its cell; {advice}"),
        ));
    }
    let mut table = Table::default();
    let (mut reader, mut record) = (reader(&text, separator, stray_quote.is_none()), StringRecord::new());
    while reader.read_record(&mut record).map_err(|error| refusal(name, error.to_string()))? {
        // The parser passes over blank lines, and gives the position before them.
        let start = record.position().expect("a record that was read has a position");
        let blank_lines = text.as_bytes()[start.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        let line = (start.line() as usize + blank_lines) as u32;
        table.empty_rows += blank_lines;
        record.iter().enumerate().try_for_each(|(column, cell)| table.push_cell(name, column, cell))?;
        table.end_written_row(Written { cells: record.len() as u16, is_spaced: is_spaced(&record), line });
    }
    Ok(table)
}

fn is_spaced(record: &StringRecord) -> bool {
    record.iter().skip(1).any(|cell| cell.starts_with(' ') && !cell.trim().is_empty())
}

fn reader(text: &str, separator: u8, quoting: bool) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .terminator(Terminator::Any(b'\n'))
        .delimiter(separator)
        .quoting(quoting)
        .from_reader(text.as_bytes())
}

/// The separator that gives the most rows one number of cells, unless rows of one cell are commoner.
fn choose_separator(text: &str, options: &ReadOptions) -> u8 {
    let is_name = |cell: &str| is_usual_name(cell) || is_flagged(cell, options);
    if text.lines().find(|line| !line.trim().is_empty()).is_some_and(is_name) {
        return NO_SEPARATOR;
    }
    let fitness = |separator| {
        let records: Vec<_> = reader(text, separator, separator != b'\t').into_records().take(1000).flatten().collect();
        let width = commonest(records.iter().map(StringRecord::len)).filter(|&width| width > 1)?;
        let divided: Vec<_> = records.iter().filter(|record| record.len() > 1).collect();
        // Punctuation is followed by a space, and some rows do without it.
        let is_punctuation = divided.len() < records.len()
            && divided.iter().filter(|record| is_spaced(record)).count() * 2 > divided.len();
        // `1,Hello, world` has a true separator as well.
        if is_punctuation && divided[0][1].starts_with(' ') && !divided[0].iter().any(is_name) {
            return None;
        }
        let even_share = records.iter().filter(|record| record.len() == width).count() * 1000 / records.len();
        // Quotes stay in the cells when those are cut in the wrong places.
        let quotes_left: usize = records.iter().map(|record| record.as_slice().matches('"').count()).sum();
        Some(((even_share, Reverse(quotes_left)), separator))
    };
    // The last wins a tie, being the least likely to be part of the text.
    b",;\t".iter().copied().filter_map(fitness).max_by_key(|&(fit, _)| fit).map_or(NO_SEPARATOR, |(_, best)| best)
}

/// Drops the space in `a, "b"`, after which the parser would take the quote for text. Quotes within a quoted cell
/// are doubled, and so are left alone.
fn unpad_quotes(text: &str, separator: u8) -> Cow<'_, str> {
    let padded = format!("{} \"", separator as char);
    if !text.contains(&padded) {
        return text.into();
    }
    let mut pieces = text.split(&padded);
    let mut unpadded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        unpadded.extend([&padded[..1], if piece.starts_with('"') { " \"" } else { "\"" }, piece]);
    }
    unpadded.into()
}

/// The parser accepts any quoting, and would let a stray quote swallow the rows after it.
fn line_of_stray_quote(text: &str, separator: u8) -> Option<usize> {
    let is_boundary = |byte: u8| byte == separator || byte == b'\n';
    let bytes = text.as_bytes();
    let mut quotes = text.match_indices('"').map(|(position, _)| position).peekable();
    while let Some(opening) = quotes.next() {
        if opening > 0 && !is_boundary(bytes[opening - 1]) {
            continue;
        }
        let closing = loop {
            let quote = quotes.next();
            if quotes.next_if(|&next| Some(next - 1) == quote).is_none() {
                break quote;
            }
        };
        let is_sound = closing.is_some_and(|closing| {
            let cell = &text[opening..closing];
            let spans_rows = separator == b'\t' && cell.contains('\t') && cell.contains('\n');
            !spans_rows && text[closing + 1..].bytes().find(|&byte| byte != b' ').is_none_or(is_boundary)
        });
        if !is_sound {
            return Some(text[..opening].matches('\n').count() + 1);
        }
    }
    None
}
