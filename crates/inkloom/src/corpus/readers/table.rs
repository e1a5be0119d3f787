//! The rows of a CSV, JSON or xlsx file.

use std::ops::Range;

use crate::Result;
use crate::corpus::extent::Extent;
use crate::corpus::limits;
use crate::corpus::normalize::normalize;
use crate::corpus::refusal::refusal;

/// Only filled cells are stored, so that far-flung cells and rare JSON keys cost nothing.
#[derive(Default)]
pub struct Table {
    /// Column names, where the format keeps them apart from the rows.
    pub names: Option<Vec<String>>,
    pub empty_rows: usize,
    buffer: String,
    cells: Vec<(u32, Extent)>,
    row_ends: Vec<u32>,
    /// The rows after which a list of JSON records ends.
    list_ends: Vec<u32>,
    /// One for each row of a delimited file, and otherwise empty.
    written: Vec<Written>,
}

/// How a row of a delimited file was written, which can show that text was split at a stray separator.
#[derive(Clone, Copy)]
pub struct Written {
    /// Empty ones included.
    pub cells: u16,
    /// Whether a space follows a separator, as it does in a sentence.
    pub is_spaced: bool,
    /// Where it starts, from 1.
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    buffer: &'a str,
    cells: &'a [(u32, Extent)],
    pub written: Option<Written>,
}

impl Table {
    pub fn push_cell(&mut self, name: &str, column: usize, text: &str) -> Result<()> {
        let text = normalize(text.trim());
        let range = self.buffer.len()..self.buffer.len() + text.len();
        limits::TEXT.check(name, range.end as u64)?;
        if column >= limits::COLUMNS {
            let limit = limits::COLUMNS;
            return Err(refusal(
                name,
                format!("too wide: the limit is {limit} columns; put each item in a row of its own"),
            ));
        }
        if !text.is_empty() {
            self.buffer.push_str(&text);
            self.cells.push((column as u32, Extent::new(range)));
        }
        Ok(())
    }

    pub fn end_row(&mut self) {
        if self.cells.len() == self.row_start(self.len()) {
            self.empty_rows += 1;
        } else {
            self.row_ends.push(self.cells.len() as u32);
        }
    }

    pub fn end_written_row(&mut self, written: Written) {
        self.end_row();
        self.written.resize(self.len(), written);
    }

    pub fn end_list(&mut self) {
        self.list_ends.push(self.len() as u32);
    }

    /// The rows of each list that has any. Other tables are one list.
    pub fn lists_from(&self, first: usize) -> impl Iterator<Item = Range<usize>> {
        let ends = self.list_ends.iter().map(|&end| end as usize).chain([self.len()]);
        ends.scan(first, |start, end| Some(std::mem::replace(start, end)..end)).filter(|list| !list.is_empty())
    }

    pub fn len(&self) -> usize {
        self.row_ends.len()
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let cells = &self.cells[self.row_start(index)..self.row_ends[index] as usize];
        Row { buffer: &self.buffer, cells, written: self.written.get(index).copied() }
    }

    pub fn rows_from(&self, first: usize) -> impl Iterator<Item = Row<'_>> {
        (first..self.len()).map(|index| self.row(index))
    }

    /// A few thousand rows, spread evenly because tables are often sorted.
    pub fn sample_from(&self, first: usize) -> impl Iterator<Item = Row<'_>> {
        (first..self.len()).step_by(self.len() / 5000 + 1).map(|index| self.row(index))
    }

    fn row_start(&self, index: usize) -> usize {
        self.row_ends[..index].last().map_or(0, |&end| end as usize)
    }
}

impl<'a> Row<'a> {
    pub fn cells(self) -> impl Iterator<Item = (usize, &'a str)> {
        self.cells.iter().map(move |&(column, extent)| (column as usize, extent.of(self.buffer)))
    }

    pub fn cell(self, column: usize) -> &'a str {
        self.cells().find(|&(filled, _)| filled == column).map_or("", |(_, text)| text)
    }

    /// The number of columns up to the last filled one.
    pub fn width(self) -> usize {
        self.cells.iter().map(|&(column, _)| column as usize + 1).max().unwrap_or(0)
    }
}

/// The commonest value, and the largest of those that tie.
pub fn commonest(values: impl Iterator<Item = usize>) -> Option<usize> {
    let mut sorted: Vec<usize> = values.collect();
    sorted.sort_unstable();
    sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map(|run| run[0])
}
