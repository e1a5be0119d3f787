//! Borrowed rectangles of a matrix, and their rows.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::LANES;

/// How a matrix stores its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// Single precision.
    F32,
    /// The upper half of an f32.
    Bf16,
}

impl Element {
    /// The size of one value.
    pub const fn bytes(self) -> usize {
        self.words_per_line() * size_of::<u32>() / LANES
    }

    /// The 32-bit words that hold one line.
    pub(crate) const fn words_per_line(self) -> usize {
        match self {
            Self::F32 => LANES,
            Self::Bf16 => LANES / 2,
        }
    }
}

/// Where a rectangle lies, as a [`View`] and a [`ViewMut`] both tell it. Every row of it is inside one live allocation.
#[derive(Clone, Copy, Debug)]
pub struct RawView {
    pub(crate) start: *mut u32,
    pub(crate) rows: usize,
    pub(crate) lines: usize,
    /// Words from one row to the next.
    pub(crate) stride: usize,
    pub(crate) element: Element,
}

// SAFETY: a raw view only describes memory; the views around it carry the borrow.
unsafe impl Send for RawView {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawView {}

impl RawView {
    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The values in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.lines * LANES
    }

    #[inline(always)]
    pub(crate) fn block(self, rows: Range<usize>, lines: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "the rows lie outside the view");
        assert!(lines.start <= lines.end && lines.end <= self.lines, "the columns lie outside the view");
        let start = self.start.wrapping_add(rows.start * self.stride + lines.start * self.element.words_per_line());
        Self { start, rows: rows.len(), lines: lines.len(), ..self }
    }

    /// Asks for some lines of a row ahead of their use, as they may lie in another core's cache.
    #[inline(always)]
    pub(crate) fn prefetch(&self, row: usize, lines: Range<usize>) {
        for word in
            (lines.start * self.element.words_per_line()..lines.end * self.element.words_per_line()).step_by(LANES)
        {
            prefetch(self.start.wrapping_add(row * self.stride + word));
        }
    }

    #[inline(always)]
    fn row_words(&self, row: usize) -> *mut [u32] {
        assert!(row < self.rows, "the row lies outside the view");
        let words = self.lines * self.element.words_per_line();
        std::ptr::slice_from_raw_parts_mut(self.start.wrapping_add(row * self.stride), words)
    }
}

/// Asks for a cache line ahead of its use.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch(word: *const u32) {
    // SAFETY: x86-64 includes SSE, and a prefetch takes any address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(word.cast());
    }
}

fn lines_of(columns: Range<usize>) -> Range<usize> {
    assert!(columns.start.is_multiple_of(LANES) && columns.end.is_multiple_of(LANES), "columns come in whole lines");
    columns.start / LANES..columns.end / LANES
}

/// A rectangle to read.
#[derive(Clone, Copy, Debug)]
pub struct View<'a>(RawView, PhantomData<&'a [u32]>);

/// A rectangle to read and write.
#[derive(Debug)]
pub struct ViewMut<'a>(RawView, PhantomData<&'a mut [u32]>);

impl Deref for View<'_> {
    type Target = RawView;
    #[inline(always)]
    fn deref(&self) -> &RawView {
        &self.0
    }
}

impl Deref for ViewMut<'_> {
    type Target = RawView;
    #[inline(always)]
    fn deref(&self) -> &RawView {
        &self.0
    }
}

/// Checks that the rows lie inside `len` words and do not overlap.
fn raw_view(start: *mut u32, len: usize, rows: usize, width: usize, stride: usize, element: Element) -> RawView {
    let lines = lines_of(0..width).end;
    assert!(lines * element.words_per_line() <= stride, "the rows overlap");
    assert!(rows.checked_mul(stride).is_some_and(|words| words <= len), "the rows lie outside the memory");
    RawView { start, rows, lines, stride, element }
}

impl<'a> View<'a> {
    pub(crate) fn new(words: &'a [u32], rows: usize, width: usize, stride: usize, element: Element) -> Self {
        Self(raw_view(words.as_ptr().cast_mut(), words.len(), rows, width, stride, element), PhantomData)
    }

    /// Only these rows.
    pub fn row_range(self, rows: Range<usize>) -> Self {
        Self(self.0.block(rows, 0..self.lines), PhantomData)
    }

    /// Only these columns, which begin and end at multiples of [`LANES`].
    pub fn columns(self, columns: Range<usize>) -> Self {
        Self(self.0.block(0..self.rows, lines_of(columns)), PhantomData)
    }

    /// One row of an f32 matrix.
    pub fn values(self, row: usize) -> &'a [f32] {
        assert_eq!(self.element, Element::F32, "only f32 rows are slices of values");
        bytemuck::cast_slice(self.row(row).words)
    }

    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> Row<&'a [u32]> {
        // SAFETY: the row is inside the memory that this view borrows.
        Row { words: unsafe { &*self.row_words(row) }, element: self.element }
    }
}

impl<'a> ViewMut<'a> {
    pub(crate) fn new(words: &'a mut [u32], rows: usize, width: usize, stride: usize, element: Element) -> Self {
        Self(raw_view(words.as_mut_ptr(), words.len(), rows, width, stride, element), PhantomData)
    }

    /// A part of this view that one thread may write while others write other parts.
    ///
    /// # Safety
    /// While the part lives, nothing else may read or write any of it.
    #[inline(always)]
    pub(crate) unsafe fn claim(&self, rows: Range<usize>, lines: Range<usize>) -> ViewMut<'_> {
        ViewMut(self.0.block(rows, lines), PhantomData)
    }

    /// The same rectangle, to read.
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View(self.0, PhantomData)
    }

    /// The same rectangle, lent for a shorter time.
    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut(self.0, PhantomData)
    }

    /// Only these rows.
    pub fn row_range(self, rows: Range<usize>) -> Self {
        Self(self.0.block(rows, 0..self.lines), PhantomData)
    }

    /// Only these columns, which begin and end at multiples of [`LANES`].
    pub fn columns(self, columns: Range<usize>) -> Self {
        Self(self.0.block(0..self.rows, lines_of(columns)), PhantomData)
    }

    /// The columns before `column`, and the rest.
    pub fn split_columns(self, column: usize) -> (Self, Self) {
        let part = |columns| Self(self.0.block(0..self.rows, lines_of(columns)), PhantomData);
        (part(0..column), part(column..self.width()))
    }

    /// The rows before `row`, and the rest.
    pub fn split_rows(self, row: usize) -> (Self, Self) {
        let part = |rows| Self(self.0.block(rows, 0..self.lines), PhantomData);
        (part(0..row), part(row..self.rows))
    }

    /// One row of an f32 matrix.
    pub fn values_mut(&mut self, row: usize) -> &mut [f32] {
        assert_eq!(self.element, Element::F32, "only f32 rows are slices of values");
        bytemuck::cast_slice_mut(self.row_mut(row).words)
    }

    /// Sets every value to zero, on this thread.
    pub fn clear(&mut self) {
        (0..self.rows).for_each(|row| self.row_mut(row).words.fill(0));
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> Row<&mut [u32]> {
        // SAFETY: the row is inside the memory that this view borrows exclusively.
        Row { words: unsafe { &mut *self.row_words(row) }, element: self.element }
    }
}

/// One row, as lines of f32 whatever it stores. The branch on the element costs less than the loads it guards.
#[derive(Clone, Copy)]
pub(crate) struct Row<Words> {
    pub words: Words,
    element: Element,
}

/// Adding this to an f32's bits rounds its upper half, the bf16, to nearest.
pub(crate) const BF16_ROUNDING: u32 = 0x8000;

impl<Words: AsRef<[u32]>> Row<Words> {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, line: usize) -> f32x16<S> {
        let words = self.words.as_ref();
        match self.element {
            Element::F32 => f32x16::load_array(simd, bytemuck::cast(words.as_chunks::<LANES>().0[line])),
            Element::Bf16 => {
                let halves: [u16; LANES] = bytemuck::cast(words.as_chunks::<{ LANES / 2 }>().0[line]);
                let (low, high) = fearless_simd::u16x16::load_array(simd, halves).widen();
                (low.combine(high) << 16).bitcast()
            }
        }
    }
}

impl Row<&mut [u32]> {
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, line: usize, values: f32x16<S>) {
        match self.element {
            Element::F32 => self.words.as_chunks_mut::<LANES>().0[line] = values.to_bits().to_array(),
            Element::Bf16 => {
                let (low, high) = ((values.to_bits() + BF16_ROUNDING) >> 16).split();
                self.words.as_chunks_mut::<{ LANES / 2 }>().0[line] = bytemuck::cast(low.narrow(high).to_array());
            }
        }
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, line: usize, values: f32x16<S>) {
        self.store(line, self.load(values.simd, line) + values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "the rows overlap"]
    fn rows_may_not_overlap() {
        ViewMut::new(&mut [0; 64], 2, 32, 31, Element::F32);
    }

    #[test]
    #[should_panic = "the rows lie outside the memory"]
    fn rows_may_not_pass_the_end_of_their_memory() {
        View::new(&[0; 63], 2, 32, 32, Element::F32);
    }
}
