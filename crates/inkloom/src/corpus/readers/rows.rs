//! Tables to items.

use super::columns::Survey;
use super::header::Header;
use super::reader::{EMPTY_FILES, Reader, header_note};
use super::table::{Row, Table, is_numeric};
use crate::corpus::options::Layout;
use crate::corpus::refusal::refusal;
use crate::corpus::turns::StoredTurn;
use crate::{Result, message};

impl Reader<'_> {
    pub(super) fn add_table(&mut self, name: &str, table: &Table) -> Result<()> {
        if table.len() == 0 {
            let all_nested =
                "skipped # JSON file(s) whose fields are all empty or nested; move the text to a field of its own";
            self.builder.notes.count(if table.names.is_some() { all_nested } else { EMPTY_FILES }, 1);
            return Ok(());
        }
        let header = Header::find(table, self.options);
        if header.first_data_row == table.len() {
            self.builder.notes.count("skipped # table(s) with a header and no rows", 1);
            return Ok(());
        }
        let sample = || table.sample_from(header.first_data_row);
        if sample().filter(|&row| header.is_split(row)).count() * 2 > sample().count() {
            let advice = "put quotes around text that holds the separator, or name every column in the first row";
            return Err(refusal(name, format!("most rows have too many cells; {advice}")));
        }
        let survey = Survey::new(name, table, &header);
        let columns = survey.choose(self.options)?;
        self.agree_on(name, columns.layout)?;
        if table.names.is_none() {
            let no_header = message!("took the first row for data (", header, " true reads it as column names)");
            self.builder.notes.choice(if header.names.is_empty() { no_header } else { header_note() });
        }
        survey.describe(&columns).into_iter().for_each(|note| self.builder.notes.choice(note));
        self.builder.notes.count("skipped # title row(s)", header.title_rows);
        self.builder.notes.count("skipped # empty row(s)", table.empty_rows);

        let has_totals = is_totals_row(table.row(table.len() - 1));
        self.builder.notes.count("skipped # row(s) of totals", has_totals.into());
        let first_turn = self.builder.items.turns.len();
        for row in (header.first_data_row..table.len() - usize::from(has_totals)).map(|index| table.row(index)) {
            if header.is_split(row) {
                self.builder
                    .notes
                    .count("skipped # row(s) with too many cells; put quotes around text that holds the separator", 1);
                continue;
            }
            let text = row.cell(columns.text);
            let [query, label] = [columns.query, columns.label].map(|column| column.map(|column| row.cell(column)));
            let is_added = match columns.layout {
                Layout::Chat => self.add_alternating_turn(name, first_turn, text, label)?,
                _ => self.builder.add_item(name, query, text, label)?,
            };
            if !is_added {
                self.builder.notes.count("skipped # row(s) with an empty cell", 1);
            }
        }
        Ok(())
    }

    /// Adds nothing, and returns false, if a part is empty.
    fn add_alternating_turn(&mut self, name: &str, first: usize, text: &str, label: Option<&str>) -> Result<bool> {
        if text.is_empty() || label == Some("") {
            return Ok(false);
        }
        let text = self.builder.store(name, text)?;
        let index = self.builder.items.turns.len();
        self.builder.items.turns.push(StoredTurn::alternating(index - first, text));
        if index > first {
            self.builder.items.replies.push(index as u32);
            self.builder.add_label(label);
        }
        Ok(true)
    }
}

fn is_totals_row(row: Row) -> bool {
    let (numbers, words): (Vec<_>, Vec<_>) = row.cells().map(|(_, cell)| cell).partition(|cell| is_numeric(cell));
    !numbers.is_empty()
        && matches!(words[..], [word] if ["total", "totals", "合计"].contains(&word.to_lowercase().as_str()))
}
