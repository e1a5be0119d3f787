//! Excel workbooks.

use std::fmt::Display;
use std::io::Cursor;

use calamine::{Data, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::table::Table;
use crate::corpus::limits;
use crate::corpus::notes::Notes;
use crate::corpus::refusal::refusal;
use crate::{Error, Result};

/// Excel's calendar ends with the year 9999.
const LAST_DAY: f64 = 2_958_466.0;

/// Reads the first visible sheet with over half as many rows as the longest, which passes over a cover sheet.
pub fn read(name: &str, bytes: &[u8], notes: &mut Notes) -> Result<Table> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(|error| damaged(name, error))?;
    let sheets: Vec<String> = (workbook.sheets_metadata().iter())
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect();
    let mut text_bytes = 0;
    let tables = sheets.iter().map(|sheet| Ok((sheet, read_sheet(name, &mut workbook, sheet, &mut text_bytes)?)));
    let tables: Vec<_> = tables.collect::<Result<_>>()?;
    let most_rows = tables.iter().map(|(_, table)| table.len()).max().unwrap_or(0);
    let Some((sheet, table)) = tables.into_iter().find(|(_, table)| table.len() * 2 > most_rows) else {
        return Ok(Table::default());
    };
    if sheets.len() > 1 {
        notes.choice(format!("read only the sheet {sheet:?}; to read another, save it as a file of its own"));
    }
    Ok(table)
}

/// Goes cell by cell, because a whole range takes memory for every empty cell in it.
fn read_sheet(name: &str, workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str, text_bytes: &mut u64) -> Result<Table> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(|error| damaged(name, error))?;
    let mut table = Table::default();
    let mut current_row = None;
    while let Some(cell) = cells.next_cell().map_err(|error| damaged(name, error))? {
        let (row, column) = cell.get_position();
        if current_row.replace(row).is_some_and(|previous| previous != row) {
            table.end_row();
        }
        let text = match cell.get_value() {
            DataRef::Error(_) => continue,
            DataRef::DateTime(value) => date_or_time(value),
            value => Data::from(value.clone()).to_string(),
        };
        // Many cells can share one stored string.
        *text_bytes += text.len() as u64;
        limits::STREAM.check(name, *text_bytes)?;
        table.push_cell(name, column as usize, &text)?;
    }
    table.end_row();
    Ok(table)
}

/// Writes a date or a time as ISO 8601 does, since a cell holds it as a number of days.
fn date_or_time(value: &ExcelDateTime) -> String {
    let clock = |seconds: u64| match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (hours, minutes, 0) => format!("{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    let days = value.as_f64();
    if !(0.0..LAST_DAY).contains(&days) {
        return days.to_string();
    }
    if value.is_duration() || days < 1.0 {
        return clock((days * 86_400.0).round() as u64);
    }
    let (year, month, day, hours, minutes, seconds, _) = value.to_ymd_hms_milli();
    match u64::from(hours) * 3600 + u64::from(minutes) * 60 + u64::from(seconds) {
        0 => format!("{year}-{month:02}-{day:02}"),
        seconds => format!("{year}-{month:02}-{day:02} {}", clock(seconds)),
    }
}

fn damaged(name: &str, error: impl Display) -> Error {
    refusal(name, format!("this is not a sound xlsx workbook ({error}); save it again, as .xlsx or .csv"))
}
