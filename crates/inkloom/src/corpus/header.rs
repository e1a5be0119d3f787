//! Finding a table's column names, and where its data starts.

use std::collections::BTreeMap;

use super::table::{Row, Table, is_numeric};
use super::{ReadOptions, commonest, normalize};

pub const QUERY_NAMES: &[&str] =
    &["question", "query", "prompt", "input", "instruction", "request", "q", "问题", "問題", "问", "上联"];
pub const ANSWER_NAMES: &[&str] =
    &["answer", "response", "reply", "completion", "output", "a", "回答", "答案", "回复", "答", "下联"];
/// Columns that describe a row and are not worth learning.
pub const BOOKKEEPING_NAMES: &[&str] =
    &["id", "uuid", "index", "url", "link", "date", "time", "timestamp", "编号", "序号"];
const OTHER_NAMES: &[&str] = &[
    "text",
    "content",
    "body",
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
    "内容",
    "文本",
    "正文",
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
    /// The number of columns that a sound row can fill.
    width: usize,
}

/// The form in which column names are compared.
pub fn canonical(name: &str) -> String {
    normalize(name.trim()).to_lowercase()
}

pub fn is_usual_name(cell: &str) -> bool {
    // A lone `q` or `a` tells which column is which, but is too likely as data to show a header.
    let lists = [QUERY_NAMES, ANSWER_NAMES, BOOKKEEPING_NAMES, OTHER_NAMES];
    (2..LONGEST_NAME_CHARS).contains(&cell.len()) && lists.concat().contains(&canonical(cell).as_str())
}

impl Header {
    /// `table` must have a row.
    pub fn find(table: &Table, options: &ReadOptions) -> Self {
        if let Some(names) = &table.names {
            let names: BTreeMap<_, _> = names.iter().cloned().enumerate().collect();
            return Self { title_rows: 0, first_data_row: 0, width: names.len(), names };
        }
        let width = commonest(table.sample_from(0).map(Row::width)).unwrap_or(0);
        let top: Vec<Row> = table.rows_from(0).take(SEARCHED_ROWS).collect();
        let below_title = top.iter().position(|row| row.width() >= width).unwrap_or(0);
        let header = match options.header {
            Some(false) => None,
            forced => named_by_flags(&top, options)
                .or_else(|| with_usual_names(&top, below_title, width))
                .or_else(|| (forced.is_some() || differs_in_type(table, below_title)).then_some(below_title)),
        };
        match header {
            Some(index) => Self {
                names: top[index].cells().map(|(column, name)| (column, name.to_owned())).collect(),
                title_rows: index,
                first_data_row: index + 1,
                width: width.max(top[index].width()),
            },
            None => {
                let title_rows = if options.header.is_none() { below_title } else { 0 };
                Self { names: BTreeMap::new(), title_rows, first_data_row: title_rows, width }
            }
        }
    }

    /// Whether a stray separator has pushed some of the row's text beyond the last column.
    pub fn is_split(&self, table: &Table, row: Row) -> bool {
        table.is_delimited && row.width() > self.width
    }
}

fn named_by_flags(top: &[Row], options: &ReadOptions) -> Option<usize> {
    let wanted: Vec<String> =
        options.column_flags().filter(|flag| flag.parse::<usize>().is_err()).map(canonical).collect();
    top.iter().position(|row| row.cells().any(|(_, cell)| wanted.contains(&canonical(cell))))
}

/// One usual name is enough in the first full row. Further down, where data is likelier, it takes more.
fn with_usual_names(top: &[Row], below_title: usize, width: usize) -> Option<usize> {
    let usual_names = |row: &Row| row.cells().filter(|(_, cell)| is_usual_name(cell)).count();
    let could_be_name = |cell: &str| {
        cell.chars().count() < LONGEST_NAME_CHARS && !cell.ends_with(['.', '!', '。', '！']) && !is_numeric(cell)
    };
    let is_first_header = |row: &Row| {
        let is_q_and_a = row.cells().map(|(_, cell)| canonical(cell)).eq(["q", "a"]);
        is_q_and_a || usual_names(row) > 0 && row.cells().all(|(_, cell)| could_be_name(cell))
    };
    // In one column a title is as wide as the data, so only its wording tells.
    let is_preamble = |rows: &[Row]| rows.iter().skip(1).all(|row| row.cell(0).contains(['#', ':']));
    (top.iter().position(|row| row.width() >= width && usual_names(row) > 1))
        .or_else(|| is_first_header(&top[below_title]).then_some(below_title))
        .or_else(|| top.iter().position(is_first_header).filter(|&index| width == 1 && is_preamble(&top[..index])))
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
