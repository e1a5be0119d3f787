//! Excel workbooks.

use std::fmt::Display;
use std::io::{self, Cursor, Read};

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::table::Table;
use crate::corpus::limits;
use crate::corpus::notes::Notes;
use crate::corpus::refusal::refusal;
use crate::{Error, Result};

/// Reads the first visible sheet with over half as many rows as the longest, which passes over a cover sheet.
pub fn read(name: &str, bytes: &[u8], notes: &mut Notes) -> Result<Table> {
    limits::STREAM.check(name, unpacked_size(bytes).map_err(|error| damaged(name, error))?)?;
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

/// Unpacks and counts until the limit is passed, since the sizes that an archive states can be wrong.
fn unpacked_size(bytes: &[u8]) -> io::Result<u64> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    (0..archive.len()).try_fold(0, |total, index| {
        Ok(total + io::copy(&mut archive.by_index(index)?.take(limits::STREAM.bytes + 1 - total), &mut io::sink())?)
    })
}

fn damaged(name: &str, error: impl Display) -> Error {
    refusal(name, format!("this is not a sound xlsx workbook ({error}); save it again, as .xlsx or .csv"))
}
