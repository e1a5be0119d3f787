//! Tables to items.

use super::cells::is_numeric;
use super::columns::{Columns, Survey};
use super::header::Header;
use super::reader::{EMPTY_FILES, Reader, header_note};
use super::table::{Row, Table};
use super::transcript::{Cast, Transcript};
use crate::corpus::options::Layout;
use crate::corpus::refusal::refusal;
use crate::{Result, message};

impl Reader<'_> {
    pub(super) fn add_table(&mut self, name: &str, table: &Table) -> Result<()> {
        if table.len() == 0 {
            let all_empty = "skipped # JSON file(s) whose fields are all empty";
            self.builder.notes.count(if table.names.is_some() { all_empty } else { EMPTY_FILES }, 1);
            return Ok(());
        }
        let header = Header::find(table, self.options);
        if header.first_data_row == table.len() {
            self.builder.notes.count("skipped # table(s) with a header and no rows", 1);
            return Ok(());
        }
        if !self.options.asks_for_table() && self.add_shaped(name, table, &header)? {
            return Ok(());
        }
        let sample = || table.sample_from(header.first_data_row);
        if sample().filter(|&row| header.is_split(row)).count() * 2 > sample().count() {
            let advice = "put quotes around text that holds the separator, or name every column in the first row";
            return Err(refusal(name, format!("most rows have too many cells; {advice}")));
        }
        let survey = Survey::new(name, table, &header);
        let columns = survey.choose(self.options)?;
        if table.names.is_none() {
            let no_header = message!("took the first row for data (", header, " true reads it as column names)");
            self.builder.notes.choice(if header.names.is_empty() { no_header } else { header_note() });
        }
        survey.describe(&columns).into_iter().for_each(|note| self.builder.notes.choice(note));
        self.builder.notes.count("skipped # title row(s)", header.title_rows);
        self.builder.notes.count("skipped # empty row(s)", table.empty_rows);

        let has_totals = is_totals_row(table.row(table.len() - 1));
        self.builder.notes.count("skipped # row(s) of totals", has_totals.into());
        let rows = || (header.first_data_row..table.len() - usize::from(has_totals)).map(|index| table.row(index));
        let too_many = "skipped # row(s) with too many cells; put quotes around text that holds the separator";
        self.builder.notes.count(too_many, rows().filter(|&row| header.is_split(row)).count());
        let rows = rows().filter(|&row| !header.is_split(row));
        match columns.label.filter(|_| self.options.speaker.is_some() && columns.query.is_none()) {
            Some(speaker) => {
                let mut transcript = Transcript::new(self, name, "a table of messages", Cast::People)?;
                rows.into_iter().try_for_each(|row| transcript.add(row.cell(speaker), row.cell(columns.text), None))
            }
            None => self.add_rows(name, rows, &header, &columns),
        }
    }

    fn add_rows<'a>(
        &mut self,
        name: &str,
        rows: impl Iterator<Item = Row<'a>>,
        header: &Header,
        columns: &Columns,
    ) -> Result<()> {
        self.agree_on(name, columns.layout)?;
        let first_turn = self.builder.items.turns.len();
        for row in rows {
            let text = row.cell(columns.text);
            let [query, input, label] =
                [columns.query, columns.input, columns.label].map(|column| column.map(|column| row.cell(column)));
            let joined = query.zip(input).map(|(instruction, input)| format!("{instruction}\n{input}"));
            let is_added = match columns.layout {
                Layout::Chat => self.builder.add_alternating_turn(name, first_turn, text, label)?,
                _ => self.builder.add_item(name, joined.as_deref().map(str::trim).or(query), text, label)?,
            };
            match header.line_if_short(row) {
                _ if is_added => {}
                Some(line) => self.builder.notes.count_at("skipped # row(s) with too few cells", line),
                None => self.builder.notes.count("skipped # row(s) with an empty cell", 1),
            }
        }
        Ok(())
    }
}

fn is_totals_row(row: Row) -> bool {
    let (numbers, words): (Vec<_>, Vec<_>) = row.cells().map(|(_, cell)| cell).partition(|cell| is_numeric(cell));
    !numbers.is_empty()
        && matches!(words[..], [word] if ["total", "totals", "合计"].contains(&word.to_lowercase().as_str()))
}
