use inkloom_kernels::{Element, Write};

use crate::elementwise::SHAPES;
use crate::plain::{Plain, unwritten};
use crate::{EXACT, ROUNDING, check};

const TABLE_ROWS: usize = 11;

/// Repeats some rows of the table, and never names others.
fn index(row: usize) -> usize {
    (row * row + 3) % TABLE_ROWS
}

#[test]
fn gathering_sets_or_adds_rows() {
    for (rows, width) in SHAPES {
        let (table, old) = (Plain::coarse(1, TABLE_ROWS, width), Plain::coarse(2, rows, width));
        let gathered = Plain::from_fn(rows, width, |row, column| table[index(row)][column]);
        check("gather", EXACT, [gathered.zip(&old, |a, b| a + b), gathered], |cpu| {
            let outputs =
                [(Write::Add, old.stored(cpu.element())), (Write::Set, unwritten(rows, width, cpu.element()))];
            outputs.map(|(write, mut y)| {
                cpu.gather(table.stored(Element::F32).view(), index, y.view_mut(), write);
                Plain::read(y.view())
            })
        });
    }
}

#[test]
fn scattering_sums_rows_that_share_an_index() {
    for (rows, width) in SHAPES {
        let (d_y, old) = (Plain::random(1, rows, width), Plain::random(2, TABLE_ROWS, width));
        let expected = Plain::from_fn(TABLE_ROWS, width, |own, column| {
            old[own][column] + (0..rows).filter(|&row| index(row) == own).map(|row| d_y[row][column]).sum::<f64>()
        });
        check("scatter", ROUNDING, [expected], |cpu| {
            let mut d_table = old.stored(Element::F32);
            cpu.scatter(d_y.stored(cpu.element()).view(), index, d_table.view_mut());
            [Plain::read(d_table.view())]
        });
    }
}

#[test]
fn each_part_of_a_wide_table_has_its_own_index() {
    let (rows, width, parts) = (401, 48, 5);
    let place = |row: usize, part: usize| index(row + 2 * part);
    let (table, d_y) = (Plain::coarse(1, TABLE_ROWS, parts * width), Plain::coarse(2, rows, width));
    let gathered = Plain::from_fn(rows, width, |row, column| {
        (0..parts).map(|part| table[place(row, part)][part * width + column]).sum()
    });
    let scattered = Plain::from_fn(TABLE_ROWS, parts * width, |own, column| {
        let sources = (0..rows).filter(|&row| place(row, column / width) == own);
        table[own][column] + sources.map(|row| d_y[row][column % width]).sum::<f64>()
    });
    check("parts", EXACT, [gathered, scattered], |cpu| {
        let (mut y, mut d_table) = (unwritten(rows, width, Element::F32), table.stored(Element::F32));
        cpu.gather_parts(d_table.view(), place, y.view_mut(), Write::Set);
        cpu.scatter_parts(d_y.stored(cpu.element()).view(), place, d_table.view_mut());
        [y.view(), d_table.view()].map(Plain::read)
    });
}
