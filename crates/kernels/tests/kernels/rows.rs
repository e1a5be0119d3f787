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
