//! Sharing a kernel's outputs among threads, by rows or by columns.

use std::ops::Range;

use crate::{Cpu, LANES, ViewMut};

/// The lines below which waking another thread costs more than it saves.
const LINES_WORTH_A_THREAD: usize = 4096;
/// The same for a thread that is spinning.
const LINES_WORTH_A_HELPER: usize = 512;

/// Part `index` of `0..len` cut into `count` parts whose lengths differ by at most one.
pub(crate) fn part(len: usize, count: usize, index: usize) -> Range<usize> {
    len * index / count..len * (index + 1) / count
}

/// One task's rows of a time-major matrix: the same few batch rows at every step.
pub(crate) struct Band<'a> {
    whole: &'a ViewMut<'a>,
    batch: usize,
    rows: Range<usize>,
}

impl Band<'_> {
    pub fn step(&mut self, step: usize) -> ViewMut<'_> {
        let first = step * self.batch;
        // SAFETY: the bands of one matrix hold disjoint batch rows, and this one is borrowed exclusively.
        unsafe { self.whole.claim(first + self.rows.start..first + self.rows.end, 0..self.whole.lines) }
    }
}

impl Cpu {
    fn lines_worth_a_thread(&self) -> usize {
        if self.is_spinning() { LINES_WORTH_A_HELPER } else { LINES_WORTH_A_THREAD }
    }

    /// How many tasks to cut `len` units into, so that none exceeds `most` and threads get equal shares.
    pub(crate) fn task_count(&self, len: usize, most: usize) -> usize {
        len.div_ceil(most).next_multiple_of(self.threads()).min(len)
    }

    /// Cuts the `batch` rows of each time step into tasks of at most `most` rows.
    pub(crate) fn for_bands<const N: usize>(
        &self,
        batch: usize,
        most: usize,
        outputs: [ViewMut; N],
        task: impl Fn(Range<usize>, [Band; N]) + Send + Sync,
    ) {
        let count = self.task_count(batch, most);
        self.for_each(count, |index| {
            let rows = part(batch, count, index);
            task(rows.clone(), outputs.each_ref().map(|whole| Band { whole, batch, rows: rows.clone() }));
        });
    }

    /// Cuts matrices of equal height into tasks of at most `most` rows.
    pub(crate) fn for_blocks<const N: usize>(
        &self,
        most: usize,
        outputs: [ViewMut; N],
        task: impl Fn(Range<usize>, [ViewMut; N]) + Send + Sync,
    ) {
        self.for_bands(outputs[0].rows, most, outputs, |rows, mut bands| {
            task(rows, bands.each_mut().map(|band| band.step(0)));
        });
    }

    /// Like `for_blocks`, for loops that do little for each line.
    pub(crate) fn for_rows<const N: usize>(
        &self,
        outputs: [ViewMut; N],
        task: impl Fn(Range<usize>, [ViewMut; N]) + Send + Sync,
    ) {
        let (rows, lines) = (outputs[0].rows, outputs[0].lines);
        if rows * lines < self.lines_worth_a_thread() {
            self.run_task(|| task(0..rows, outputs))
        } else {
            self.for_blocks(rows, outputs, task)
        }
    }

    /// Cuts a matrix into ranges of columns, for a loop that reads `source_rows` rows as wide as it.
    pub(crate) fn for_columns(
        &self,
        source_rows: usize,
        output: ViewMut,
        task: impl Fn(Range<usize>, ViewMut) + Send + Sync,
    ) {
        let lines = output.lines;
        let count = if source_rows * lines < self.lines_worth_a_thread() { 1 } else { self.task_count(lines, lines) };
        self.for_each(count, |index| {
            let mine = part(lines, count, index);
            // SAFETY: the parts are disjoint, and each task takes its own.
            task(mine.start * LANES..mine.end * LANES, unsafe { output.claim(0..output.rows, mine) });
        });
    }
}
