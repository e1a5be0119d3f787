//! Telling text from numbers, ids and dates.

use std::collections::HashSet;

/// In English, German, French, Spanish, Portuguese and Italian.
const MONTHS: [&[&str]; 12] = [
    &["jan", "january", "januar", "janvier", "enero", "janeiro", "gennaio"],
    &["feb", "february", "februar", "février", "febrero", "fevereiro", "febbraio"],
    &["mar", "march", "märz", "mars", "marzo", "março"],
    &["apr", "april", "avril", "abril", "aprile"],
    &["may", "mai", "mayo", "maio", "maggio"],
    &["jun", "june", "juni", "juin", "junio", "junho", "giugno"],
    &["jul", "july", "juli", "juillet", "julio", "julho", "luglio"],
    &["aug", "august", "août", "agosto"],
    &["sep", "sept", "september", "septembre", "septiembre", "setembro", "settembre"],
    &["oct", "okt", "october", "oktober", "octobre", "octubre", "outubro", "ottobre"],
    &["nov", "november", "novembre", "noviembre", "novembro"],
    &["dec", "dez", "december", "dezember", "décembre", "diciembre", "dezembro", "dicembre"],
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DATE_WORDS: &[&str] = &["am", "pm", "t", "z", "utc", "gmt", "st", "nd", "rd", "th", "of", "at", "de", "日"];

/// Numbers, dates, prices and the like.
pub fn is_numeric(cell: &str) -> bool {
    cell.contains(char::is_numeric) && (!cell.contains(char::is_alphabetic) || cell.parse::<f64>().is_ok())
}

/// From 1.
pub fn month_number(word: &str) -> Option<u32> {
    let word = (word.len() >= 3).then(|| word.to_lowercase())?;
    MONTHS.iter().position(|names| names.contains(&word.as_str())).map(|index| index as u32 + 1)
}

/// Whether nine in ten of a column's cells are dates, or are ids.
pub fn are_ids_or_dates(cells: &[&str]) -> bool {
    let is_most = |count: usize| count * 10 >= cells.len() * 9;
    let most_are = |test: &dyn Fn(&str) -> bool| is_most(cells.iter().filter(|cell| test(cell)).count());
    let [_, sample, ..] = cells else { return false };
    let is_like_sample = |cell: &str| id_prefix(cell).is_some() && id_prefix(cell) == id_prefix(sample);
    let are_ids = most_are(&is_like_sample) || most_are(&is_hash);
    most_are(&is_date) || are_ids && is_most(cells.iter().collect::<HashSet<_>>().len())
}

/// What precedes the number of an id such as `MOL1001`. A bare number must be longer than a year.
fn id_prefix(cell: &str) -> Option<&str> {
    let prefix = cell.trim_end_matches(|c: char| c.is_ascii_digit());
    let fewest_digits = if prefix.len() < 2 { 5 } else { 1 };
    let is_plain = prefix.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_:#".contains(&byte));
    (is_plain && cell.len() - prefix.len() >= fewest_digits).then_some(prefix)
}

fn is_hash(cell: &str) -> bool {
    cell.len() >= 16 && cell.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn is_date(cell: &str) -> bool {
    let is_number = |part: &str| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let day = cell.split([' ', 'T', ',', '日']).next().unwrap_or(cell);
    let parts: Vec<&str> = day.split(['-', '/', '.', '年', '月']).take(4).collect();
    let is_in_figures = parts.len() == 3 && parts.iter().all(|part| is_number(part));
    let is_date_word = |word: &str| {
        let word = word.to_lowercase();
        DATE_WORDS.contains(&word.as_str()) || WEEKDAYS.iter().any(|day| word == *day || word == day[..3])
    };
    let words = || cell.split(|c: char| !c.is_alphabetic() || matches!(c, '年' | '月')).filter(|word| !word.is_empty());
    words().all(|word| month_number(word).is_some() || is_date_word(word))
        && (is_in_figures || words().any(|word| month_number(word).is_some()))
}
