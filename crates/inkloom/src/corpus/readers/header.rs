//! Finding a table's column names, and where its data starts.

use std::collections::BTreeMap;

use super::cells::is_numeric;
use super::table::{Row, Table, Written, commonest};
use crate::corpus::normalize::normalize;
use crate::corpus::options::ReadOptions;

pub const QUERY_NAMES: &[&str] =
    &["question", "query", "prompt", "input", "instruction", "request", "q", "问题", "問題", "问", "上联"];
pub const ANSWER_NAMES: &[&str] =
    &["answer", "response", "reply", "completion", "output", "a", "回答", "答案", "回复", "答", "下联"];
/// Columns that describe a row and are not worth learning.
pub const BOOKKEEPING_NAMES: &[&str] =
    &["id", "uuid", "index", "url", "link", "date", "time", "timestamp", "编号", "序号"];
pub const BODY_NAMES: &[&str] = &["text", "content", "body", "paragraphs", "内容", "文本", "正文"];
const OTHER_NAMES: &[&str] = &[
    "name",
    "title",
    "author",
    "label",
    "category",
    "class",
    "type",
    "tag",
    "line",
    "word",
    "sentence",
    "poem",
    "lyrics",
    "quote",
    "message",
    "comment",
    "review",
    "description",
    "headline",
    "source",
    "target",
    "city",
    "country",
    "place",
    "标题",
    "作者",
    "名称",
    "姓名",
    "类别",
    "标签",
];

/// How far down titles and export details may push the header.
const SEARCHED_ROWS: usize = 10;
const LONGEST_NAME_CHARS: usize = 60;

pub struct Header {
    /// Empty if there is no header.
    pub names: BTreeMap<usize, String>,
    pub title_rows: usize,
    pub first_data_row: usize,
    /// How a sound row of a delimited file is written.
    sound: Option<Written>,
}

/// The form in which column names are compared.
pub fn canonical(name: &str) -> String {
    normalize(name.trim()).to_lowercase()
}

pub fn is_usual_name(cell: &str) -> bool {
    // A lone `q` or `a` tells which column is which, but is too likely as data to show a header.
    let lists = [QUERY_NAMES, ANSWER_NAMES, BOOKKEEPING_NAMES, BODY_NAMES, OTHER_NAMES];
    (2..LONGEST_NAME_CHARS).contains(&cell.len()) && lists.concat().contains(&canonical(cell).as_str())
}

/// Whether a column flag gives this name.
pub fn is_flagged(cell: &str, options: &ReadOptions) -> bool {
    options.column_flags().any(|flag| flag.parse::<usize>().is_err() && canonical(flag) == canonical(cell))
}

/// Whether two cells are column names beyond doubt.
pub fn are_pair_names(left: &str, right: &str) -> bool {
    let is_q_and_a = || matches!([&*canonical(left), &*canonical(right)], ["q", "a"] | ["a", "q"]);
    is_usual_name(left) && is_usual_name(right) || left.len() == 1 && is_q_and_a()
}

impl Header {
    /// `table` must have a row.
    pub fn find(table: &Table, options: &ReadOptions) -> Self {
        if let Some(names) = &table.names {
            let names = names.iter().cloned().enumerate().collect();
            return Self { names, title_rows: 0, first_data_row: 0, sound: None };
        }
        match locate(table, options) {
            Some(index) => Self {
                names: table.row(index).cells().map(|(column, name)| (column, name.to_owned())).collect(),
                title_rows: index,
                first_data_row: index + 1,
                sound: table.row(index).written,
            },
            None => Self { names: BTreeMap::new(), title_rows: 0, first_data_row: 0, sound: usual_row(table) },
        }
    }

    /// The column with this canonical name.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.names.iter().find(|(_, known)| canonical(known) == name).map(|(&column, _)| column)
    }

    /// The line of a row that was written with fewer cells than the table has.
    pub fn line_if_short(&self, row: Row) -> Option<u32> {
        let (sound, written) = self.sound.zip(row.written)?;
        (written.cells < sound.cells).then_some(written.line)
    }

    /// Whether a stray separator has pushed some of the row beyond the last column.
    pub fn is_split(&self, row: Row) -> bool {
        self.sound.zip(row.written).is_some_and(|(sound, written)| {
            // Empty cells at the end are harmless, unless a comma in a sentence pushed them there.
            let cells = if written.is_spaced && !sound.is_spaced { written.cells.into() } else { row.width() };
            cells > sound.cells.into()
        })
    }
}

/// Rows without a space after a separator have the say, since the others may all be split.
fn usual_row(table: &Table) -> Option<Written> {
    let rows = || table.sample_from(0).filter_map(|row| row.written);
    let of_all = commonest(rows().map(|row| row.cells.into()))?;
    let of_unspaced = commonest(rows().filter(|row| !row.is_spaced && row.cells > 1).map(|row| row.cells.into()));
    Some(Written { cells: of_unspaced.unwrap_or(of_all).min(of_all) as u16, is_spaced: of_unspaced.is_none(), line: 0 })
}

/// The index of the header's row.
fn locate(table: &Table, options: &ReadOptions) -> Option<usize> {
    if options.header == Some(false) {
        return None;
    }
    let width = commonest(table.sample_from(0).map(Row::width))?;
    let top: Vec<Row> = table.rows_from(0).take(SEARCHED_ROWS).collect();
    let count = |index: usize, test: &dyn Fn(&str) -> bool| top[index].cells().filter(|(_, cell)| test(cell)).count();
    let is_named = |index| count(index, &|cell| is_flagged(cell, options)) > 0;
    let spans_table = |index: usize| top[index].width() >= width || top[index].cells().count() > 1;
    let mut candidates: Vec<usize> = (0..top.len())
        .filter(|&index| is_named(index) || spans_table(index))
        .filter(|&index| are_titles(&top[..index], top[index], width, is_named(index)))
        .collect();
    // A narrow row is more likely a title, but is the header if most rows below it are split.
    candidates.sort_by_key(|&index| top[index].width() < width);
    let find = |test: &dyn Fn(usize) -> bool| candidates.iter().copied().find(|&index| test(index));
    find(&is_named)
        .or_else(|| find(&|index| count(index, &is_usual_name) > 1))
        .or_else(|| find(&|index| holds_names(top[index]) || differs_in_type(table, index)))
        .or_else(|| options.header.and(candidates.iter().copied().min()))
}

/// Whether the rows above `header` look like titles and export details rather than data.
fn are_titles<'a>(above: &[Row<'a>], header: Row, width: usize, is_named: bool) -> bool {
    let opening = |row: &Row<'a>| row.cells().next().map_or("", |(_, cell)| cell);
    let is_remark = |row: &Row<'a>| opening(row).starts_with("# ") || opening(row).ends_with(':');
    if header.cells().count() > 1 {
        return above.iter().all(|row| row.cells().count() == 1 || row.width() < width || is_remark(row));
    }
    // In one column a title is as wide as the data, so only its wording tells.
    match above {
        [title] => is_named || is_remark(title) || title.width() < header.width(),
        _ => above.iter().skip(1).all(|row| opening(row).contains(['#', ':'])),
    }
}

/// One usual name is enough, if the other cells could be names too.
fn holds_names(row: Row) -> bool {
    let could_be_name = |cell: &&str| {
        cell.chars().count() < LONGEST_NAME_CHARS && !cell.ends_with(['.', '!', '。', '！']) && !is_numeric(cell)
    };
    let cells: Vec<&str> = row.cells().map(|(_, cell)| cell).collect();
    matches!(cells[..], [left, right] if are_pair_names(left, right))
        || cells.iter().any(|cell| is_usual_name(cell)) && cells.iter().all(could_be_name)
}

/// Whether the row has a word above a column of numbers.
fn differs_in_type(table: &Table, index: usize) -> bool {
    const COMPARED_COLUMNS: usize = 100;
    table.row(index).cells().take(COMPARED_COLUMNS).filter(|(_, cell)| !is_numeric(cell)).any(|(column, _)| {
        let below = table.rows_from(index + 1).take(100).map(|row| row.cell(column)).filter(|cell| !cell.is_empty());
        let (numbers, words): (Vec<_>, Vec<_>) = below.partition(|cell| is_numeric(cell));
        numbers.len() > words.len() * 2
    })
}
