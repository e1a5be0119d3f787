//! Choosing which columns of a table to learn.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::cells::{are_ids_or_dates, is_numeric};
use super::header::{ANSWER_NAMES, BODY_NAMES, BOOKKEEPING_NAMES, Header, QUERY_NAMES, canonical};
use super::layout;
use super::table::Table;
use crate::corpus::options::{Layout, ReadOptions};
use crate::corpus::refusal::refusal;
use crate::{Error, Message, Result, message};

const LISTED_COLUMNS: usize = 30;
const TITLE_NAMES: &[&str] = &["title", "heading", "name", "section", "标题"];
const CHAPTER_NAMES: &[&str] = &["chapter", "chapter_title", "章节"];

pub struct Columns {
    pub layout: Layout,
    pub text: usize,
    pub query: Option<usize>,
    /// What an instruction is about, which follows it in the query.
    pub input: Option<usize>,
    pub label: Option<usize>,
    /// The other columns of text.
    left_out: Vec<usize>,
}

/// A table's columns, with a sample of each one's filled cells.
pub struct Survey<'a> {
    name: &'a str,
    header: &'a Header,
    /// Whether the names are dotted paths.
    has_paths: bool,
    samples: BTreeMap<usize, Vec<&'a str>>,
}

impl<'a> Survey<'a> {
    pub fn new(name: &'a str, table: &'a Table, header: &'a Header) -> Self {
        let mut samples: BTreeMap<_, _> = header.names.keys().map(|&column| (column, Vec::new())).collect();
        let sound_rows = table.sample_from(header.first_data_row).filter(|&row| !header.is_split(row));
        for (column, cell) in sound_rows.flat_map(|row| row.cells()) {
            samples.entry(column).or_default().push(cell);
        }
        Self { name, header, has_paths: table.names.is_some(), samples }
    }

    pub fn choose(&self, options: &ReadOptions) -> Result<Columns> {
        let resolve = |flag: &Option<String>| flag.as_deref().map(|flag| self.resolve(flag)).transpose();
        let (text, query, label) =
            (resolve(&options.column)?, resolve(&options.query_column)?, resolve(&options.label_column)?);
        if text.is_some() && (text == query || text == label) {
            return Err(Error::Usage(message!(column, " must differ from ", query_column, " and ", label_column)));
        }
        let of_text: Vec<usize> = (self.samples.keys().copied())
            .filter(|&column| ![text, query, label].contains(&Some(column)) && self.is_text(column))
            .collect();
        let must_pair = options.layout == Some(Layout::Pairs);
        let needed = if must_pair && text.or(query).is_none() { 2 } else { 1 };
        let of_text = self.without_ids_and_dates(of_text, needed);
        let free = self.outermost(&of_text);
        let named = |names: &[&str]| {
            let matching = free.iter().copied().filter(|&column| self.is_named(column, names));
            matching.min_by_key(|column| Reverse(self.samples[column].len()))
        };
        let sole_or_named = |names| if let [sole] = free[..] { Some(sole) } else { named(names) };
        let chapters = self.chapters(&free).filter(|_| !must_pair && text.or(query).is_none());
        let instruction = named(&["instruction"]).filter(|_| query.is_none());

        let chosen = match (query, text) {
            (Some(_), _) => text.or_else(|| sole_or_named(ANSWER_NAMES)).map(|text| (query, text)),
            (None, Some(text)) if must_pair => sole_or_named(QUERY_NAMES).map(|query| (Some(query), text)),
            (None, Some(text)) => Some((None, text)),
            (None, None) if chapters.is_some() => chapters.map(|text| (None, text)),
            (None, None) => match (&free[..], instruction.or_else(|| named(QUERY_NAMES)), named(ANSWER_NAMES)) {
                (&[sole], ..) if !must_pair => Some((None, sole)),
                _ if !must_pair && options.layout.is_some() => None,
                (_, Some(query), Some(answer)) => Some((Some(query), answer)),
                (&[left, right], ..) if must_pair || !self.either_is_label(left, right) => Some((Some(left), right)),
                _ => None,
            },
        };
        let (query, text) = chosen.ok_or_else(|| self.unclear(&free, must_pair))?;
        let input = named(&["input", "context"]).filter(|_| query.is_some() && query == instruction);
        let detected = || match (query, chapters) {
            (Some(_), _) => Layout::Pairs,
            (None, Some(_)) => Layout::Text,
            (None, None) => layout::of_cells(&self.samples[&text]),
        };
        let left_out =
            of_text.into_iter().filter(|&column| ![Some(text), query, input].contains(&Some(column))).collect();
        Ok(Columns { layout: options.layout.unwrap_or_else(detected), text, query, input, label, left_out })
    }

    /// Leaves at least `needed` columns, and any whose name gives it a part in a pair.
    fn without_ids_and_dates(&self, columns: Vec<usize>, needed: usize) -> Vec<usize> {
        let is_kept = |&column: &usize| {
            self.is_named(column, QUERY_NAMES)
                || self.is_named(column, ANSWER_NAMES)
                || !are_ids_or_dates(&self.samples[&column])
        };
        let kept: Vec<usize> = columns.iter().copied().filter(is_kept).collect();
        if kept.len() >= needed { kept } else { columns }
    }

    /// Nested fields describe a record, unless they hold nearly all its text and no outer field is named as text.
    fn outermost(&self, columns: &[usize]) -> Vec<usize> {
        let depth = |column| {
            self.header.names.get(&column).filter(|_| self.has_paths).map_or(0, |name| name.matches('.').count())
        };
        let least = columns.iter().map(|&column| depth(column)).min();
        let (outer, nested): (Vec<usize>, Vec<usize>) =
            columns.iter().partition(|&&column| Some(depth(column)) == least);
        let bytes = |columns: &[usize]| {
            columns.iter().flat_map(|column| &self.samples[column]).map(|cell| cell.len()).sum::<usize>()
        };
        let has_body =
            outer.iter().any(|&column| self.is_named(column, BODY_NAMES) || self.is_named(column, ANSWER_NAMES));
        if has_body || bytes(&outer) * 4 >= bytes(&nested) { outer } else { columns.to_vec() }
    }

    /// The column of text, in a table of chapters and their titles.
    fn chapters(&self, columns: &[usize]) -> Option<usize> {
        let &[left, right] = columns else { return None };
        let (title, body) = if self.is_named(left, BODY_NAMES) { (right, left) } else { (left, right) };
        let is_prose = self.is_named(body, &["paragraphs"]) || layout::of_cells(&self.samples[&body]) == Layout::Text;
        let is_title = self.is_named(title, CHAPTER_NAMES) || self.is_named(title, TITLE_NAMES) && is_prose;
        (is_title && self.is_named(body, BODY_NAMES)).then_some(body)
    }

    /// The choice, with the flags that change it. There is none to make in a table of one column.
    pub fn describe(&self, columns: &Columns) -> Option<Message> {
        let roles = [
            (columns.query, "queries", "query_column"),
            (Some(columns.text), "text", "column"),
            (columns.label, "labels", "label_column"),
        ];
        let describe = |(column, role, option): (Option<usize>, _, _)| {
            Some(message!("{role} from column ", (self.title(column?)), " (", [Message::option(option)], ")"))
        };
        let parts = Message::join(roles.into_iter().filter_map(describe), ", ");
        let input =
            columns.input.map_or(String::new(), |input| format!("; added column {} to each query", self.title(input)));
        let left_out = match &columns.left_out[..] {
            [] => String::new(),
            others => format!("; left out the text in {}", self.titles(others)),
        };
        (self.samples.len() > 1).then(|| message!("took ", [parts], "{input}{left_out}"))
    }

    fn resolve(&self, flag: &str) -> Result<usize> {
        let by_name = self.header.column(&canonical(flag));
        let by_number =
            || flag.trim().parse::<usize>().ok()?.checked_sub(1).filter(|column| self.samples.contains_key(column));
        by_name.or_else(by_number).ok_or_else(|| {
            refusal(
                self.name,
                format!("there is no column {flag:?}; give a name or a number from these: {}", self.listing()),
            )
        })
    }

    fn is_named(&self, column: usize, names: &[&str]) -> bool {
        self.header.names.get(&column).is_some_and(|name| {
            let key = name.rsplit_once('.').filter(|_| self.has_paths).map_or(name.as_str(), |(_, key)| key);
            names.contains(&canonical(key).as_str())
        })
    }

    fn is_text(&self, column: usize) -> bool {
        let cells = &self.samples[&column];
        let is_wordy = cells.iter().filter(|cell| !is_numeric(cell)).count() * 2 > cells.len();
        self.samples.len() == 1 || is_wordy && !self.is_named(column, BOOKKEEPING_NAMES)
    }

    /// Whether one column has few values beside the other: a third as many in a small table, a tenth in a large one.
    fn either_is_label(&self, left: usize, right: usize) -> bool {
        let [left, right] = [left, right].map(|column| self.distinct(column).len());
        let (fewer, more) = (left.min(right), left.max(right));
        more >= fewer * if fewer <= 100 { 3 } else { 10 }
    }

    fn distinct(&self, column: usize) -> HashSet<&str> {
        self.samples[&column].iter().copied().collect()
    }

    fn unclear(&self, free: &[usize], must_pair: bool) -> Error {
        let empty: Vec<usize> = self.samples.keys().copied().filter(|column| self.samples[column].is_empty()).collect();
        if free.len() < 2 && !empty.is_empty() {
            let advice = message!("fill it in, or choose from these with ", column);
            return refusal(
                self.name,
                message!("there is no text in ", (self.titles(&empty)), "; ", [advice], ": ", (self.listing())),
            );
        }
        let richest =
            free.iter().max_by_key(|&&column| self.distinct(column).iter().map(|cell| cell.len()).sum::<usize>());
        let example = richest.map_or("NAME".into(), |&column| self.title(column));
        let advice = if must_pair {
            message!("pairs need two, given by ", query_column, " NAME and ", column, " NAME")
        } else {
            message!(
                "try ",
                column,
                " {example}, and add ",
                label_column,
                " NAME for labels or ",
                query_column,
                " NAME for pairs"
            )
        };
        refusal(self.name, message!("it is unclear which of these columns to read: ", (self.listing()), "; ", [advice]))
    }

    fn title(&self, column: usize) -> String {
        self.header.names.get(&column).map_or_else(|| (column + 1).to_string(), |name| format!("{name:?}"))
    }

    fn titles(&self, columns: &[usize]) -> String {
        let titles: Vec<String> = columns.iter().take(LISTED_COLUMNS).map(|&column| self.title(column)).collect();
        format!("column{} {}", if columns.len() == 1 { "" } else { "s" }, titles.join(", "))
    }

    fn listing(&self) -> String {
        let entry = |(&column, cells): (&usize, &Vec<&str>)| match self.header.names.get(&column) {
            Some(name) => format!("{} {name:?}", column + 1),
            None => format!("{} (starting {:?})", column + 1, cells[0].chars().take(20).collect::<String>()),
        };
        let entries: Vec<String> = self.samples.iter().take(LISTED_COLUMNS).map(entry).collect();
        entries.join(", ") + if self.samples.len() > LISTED_COLUMNS { ", and more" } else { "" }
    }
}
