//! Owned, aligned storage.

use std::cell::RefCell;

use bytemuck::{Pod, Zeroable};

use crate::{Element, LANES, View, ViewMut};

/// One cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u32; LANES]);

/// A matrix that keeps its memory when resized, so that only the first step of a run allocates.
#[derive(Clone, Debug)]
pub struct Matrix {
    lines: Vec<Line>,
    rows: usize,
    width: usize,
    element: Element,
}

impl Default for Matrix {
    fn default() -> Self {
        Self::zeros(0, 0, Element::F32)
    }
}

impl Matrix {
    /// `width` is a multiple of [`LANES`].
    pub fn zeros(rows: usize, width: usize, element: Element) -> Self {
        let mut matrix = Self { lines: Vec::new(), rows, width, element };
        matrix.resize(rows, width, element);
        matrix
    }

    /// Takes a new shape, after which the values are arbitrary unless width and element are unchanged.
    pub fn resize(&mut self, rows: usize, width: usize, element: Element) -> ViewMut<'_> {
        (self.rows, self.width, self.element) = (rows, width, element);
        let lines = rows * self.stride() / LANES;
        if lines > self.lines.len() {
            self.lines.resize(lines, Line::zeroed());
        }
        self.view_mut()
    }

    /// An odd number of cache lines, so that the rows of a tile fall in different cache sets.
    fn stride(&self) -> usize {
        ((self.width / LANES * self.element.words_per_line()).div_ceil(LANES) | 1) * LANES
    }

    /// All of it, to read.
    pub fn view(&self) -> View<'_> {
        View::new(bytemuck::cast_slice(&self.lines), self.rows, self.width, self.stride(), self.element)
    }

    /// All of it, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        let stride = self.stride();
        ViewMut::new(bytemuck::cast_slice_mut(&mut self.lines), self.rows, self.width, stride, self.element)
    }
}

/// Lends a matrix of arbitrary values from this thread's stack of spares.
pub(crate) fn with_scratch<T>(rows: usize, width: usize, element: Element, work: impl FnOnce(ViewMut) -> T) -> T {
    thread_local!(static SPARES: RefCell<Vec<Matrix>> = const { RefCell::new(Vec::new()) });
    let mut scratch = SPARES.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(scratch.resize(rows, width, element));
    SPARES.with_borrow_mut(|spares| spares.push(scratch));
    result
}

/// A matrix's place in a [`Buffer`]: `rows * width` values from `offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The index of its first value.
    pub offset: usize,
    /// The number of rows, which follow each other without gaps.
    pub rows: usize,
    /// A multiple of [`LANES`].
    pub width: usize,
}

impl Region {
    /// The indices of its values.
    pub fn range(self) -> std::ops::Range<usize> {
        self.offset..self.offset + self.rows * self.width
    }
}

/// Flat f32 storage for many matrices: parameters, gradients or optimizer state.
#[derive(Clone, Debug, Default)]
pub struct Buffer(Vec<Line>);

impl Buffer {
    /// Room for `len` values, rounded up to whole lines.
    pub fn zeros(len: usize) -> Self {
        Self(vec![Line::zeroed(); len.div_ceil(LANES)])
    }

    /// Every value, padding included.
    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }

    /// Every value, to write.
    pub fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    /// The whole buffer, one line a row.
    pub fn all(&self) -> Region {
        Region { offset: 0, rows: self.0.len(), width: LANES }
    }

    /// One matrix, to read.
    pub fn view(&self, region: Region) -> View<'_> {
        let words = bytemuck::cast_slice(&self.values()[region.range()]);
        View::new(words, region.rows, region.width, region.width, Element::F32)
    }

    /// One matrix, to write.
    pub fn view_mut(&mut self, region: Region) -> ViewMut<'_> {
        Self::view_of(&mut self.values_mut()[region.range()], region)
    }

    /// A matrix and, optionally, another that does not overlap it.
    pub fn pair_mut(&mut self, first: Region, second: Option<Region>) -> (ViewMut<'_>, Option<ViewMut<'_>>) {
        let Some(second) = second else { return (self.view_mut(first), None) };
        let [a, b] = self.values_mut().get_disjoint_mut([first.range(), second.range()]).expect("disjoint regions");
        (Self::view_of(a, first), Some(Self::view_of(b, second)))
    }

    fn view_of(values: &mut [f32], region: Region) -> ViewMut<'_> {
        ViewMut::new(bytemuck::cast_slice_mut(values), region.rows, region.width, region.width, Element::F32)
    }
}
