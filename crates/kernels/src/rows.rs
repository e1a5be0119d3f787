//! Moving rows by index: table lookups and their gradients.

use crate::isa::vectorized;
use crate::{Cpu, View, ViewMut, Write};

impl Cpu {
    /// `y[n] (+)= table[index(n)]`.
    pub fn gather(&self, table: View, index: impl Fn(usize) -> usize + Send + Sync, y: ViewMut, write: Write) {
        assert_eq!(table.lines, y.lines);
        self.for_rows([y], |rows, [mut y]| {
            vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                let (values, mut y) = (table.row(index(row)), y.row_mut(local));
                for line in 0..table.lines {
                    match write {
                        Write::Set => y.store(line, values.load(simd, line)),
                        Write::Add => y.add(line, values.load(simd, line)),
                    }
                }
            });
        });
    }

    /// `d_table[index(n)] += d_y[n]`, in the order of `n`.
    pub fn scatter(&self, d_y: View, index: impl Fn(usize) -> usize + Send + Sync, d_table: ViewMut) {
        assert_eq!(d_y.lines, d_table.lines);
        self.for_columns(d_y.rows, d_table, |columns, mut d_table| {
            let d_y = d_y.columns(columns);
            vectorized!(self.isa, simd => for row in 0..d_y.rows {
                let (values, mut sums) = (d_y.row(row), d_table.row_mut(index(row)));
                for line in 0..d_y.lines {
                    sums.add(line, values.load(simd, line));
                }
            });
        });
    }
}
