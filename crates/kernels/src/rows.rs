//! Moving rows by index: table lookups and their gradients.
//!
//! A table may be several times as wide as the rows that it gives, as for the taps of a convolution. Each part then
//! has an index of its own.

use crate::isa::vectorized;
use crate::{Cpu, LANES, View, ViewMut, Write};

/// The rows by which prefetching runs ahead.
const AHEAD: usize = 6;

impl Cpu {
    /// `y[n] (+)= table[index(n)]`.
    pub fn gather(&self, table: View, index: impl Fn(usize) -> usize + Send + Sync, y: ViewMut, write: Write) {
        assert_eq!(table.lines, y.lines);
        self.gather_parts(table, |row, _| index(row), y, write);
    }

    /// `y[n] (+)= Σ table[index(n, part)][part]`.
    pub fn gather_parts(
        &self,
        table: View,
        index: impl Fn(usize, usize) -> usize + Send + Sync,
        y: ViewMut,
        write: Write,
    ) {
        let lines = y.lines;
        assert!(table.lines.is_multiple_of(lines));
        self.keeping_denormals().for_rows([y], |rows, [mut y]| {
            vectorized!(self.isa, simd => for (local, row) in rows.clone().enumerate() {
                for part in 0..table.lines / lines {
                    table.prefetch(index((row + AHEAD).min(rows.end - 1), part), part * lines..(part + 1) * lines);
                    let (values, mut y) = (table.row(index(row, part)), y.row_mut(local));
                    for line in 0..lines {
                        match write {
                            Write::Set if part == 0 => y.store(line, values.load(simd, line)),
                            _ => y.add(line, values.load(simd, part * lines + line)),
                        }
                    }
                }
            });
        });
    }

    /// `d_table[index(n)] += d_y[n]`, in the order of `n`.
    pub fn scatter(&self, d_y: View, index: impl Fn(usize) -> usize + Send + Sync, d_table: ViewMut) {
        assert_eq!(d_y.lines, d_table.lines);
        self.scatter_parts(d_y, |row, _| index(row), d_table);
    }

    /// `d_table[index(n, part)][part] += d_y[n]`, in the order of `n`.
    pub fn scatter_parts(&self, d_y: View, index: impl Fn(usize, usize) -> usize + Send + Sync, d_table: ViewMut) {
        assert!(d_table.lines.is_multiple_of(d_y.lines));
        self.keeping_denormals().for_columns(d_y.rows, d_table, |columns, mut d_table| {
            let (first, end) = (columns.start / LANES, columns.end / LANES);
            let parts = first / d_y.lines..end.div_ceil(d_y.lines);
            vectorized!(self.isa, simd => for row in 0..d_y.rows {
                for part in parts.clone() {
                    let (start, ahead) = (part * d_y.lines, (row + AHEAD).min(d_y.rows - 1));
                    let lines = first.max(start)..end.min(start + d_y.lines);
                    d_y.prefetch(ahead, lines.start - start..lines.end - start);
                    d_table.prefetch(index(ahead, part), lines.start - first..lines.end - first);
                    let (values, mut sums) = (d_y.row(row), d_table.row_mut(index(row, part)));
                    for line in lines {
                        sums.add(line - first, values.load(simd, line - start));
                    }
                }
            });
        });
    }
}
