//! The f64 matrix that references compute with.

use std::ops::{Index, IndexMut};

use inkloom_kernels::{Cpu, Element, Isa, Matrix, View};

#[derive(Clone, Debug, PartialEq)]
pub struct Plain {
    pub rows: usize,
    pub width: usize,
    pub values: Vec<f64>,
}

impl Plain {
    pub fn from_fn(rows: usize, width: usize, mut value: impl FnMut(usize, usize) -> f64) -> Self {
        Self { rows, width, values: (0..rows * width).map(|index| value(index / width, index % width)).collect() }
    }

    pub fn zeros(rows: usize, width: usize) -> Self {
        Self::from_fn(rows, width, |_, _| 0.0)
    }

    /// Uniform between -1 and 1, and exact in f32.
    pub fn random(seed: u64, rows: usize, width: usize) -> Self {
        let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self::from_fn(rows, width, |_, _| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 40) as f64 / f64::from(1 << 23) - 1.0
        })
    }

    /// Sixteenths between -1 and 1: exact in bf16, and often equal.
    pub fn coarse(seed: u64, rows: usize, width: usize) -> Self {
        Self::random(seed, rows, width).map(|value| (value * 16.0).round() / 16.0)
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(self.rows, self.width, |row, column| change(self[row][column]))
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(self.rows, self.width, |row, column| combine(self[row][column], other[row][column]))
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.width, self.rows, |row, column| self[column][row])
    }

    pub fn times(&self, right: &Self) -> Self {
        Self::from_fn(self.rows, right.width, |row, column| {
            (0..self.width).map(|inner| self[row][inner] * right[inner][column]).sum()
        })
    }

    pub fn plus_row(&self, bias: &Self) -> Self {
        Self::from_fn(self.rows, self.width, |row, column| self[row][column] + bias[0][column])
    }

    /// The largest difference, as a share of the largest expected value. NaN counts as the largest of all.
    pub fn error_from(&self, expected: &Self) -> f64 {
        assert_eq!((self.rows, self.width), (expected.rows, expected.width));
        let largest = |plain: &Self| plain.values.iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap();
        largest(&self.zip(expected, |a, b| a - b)) / largest(expected).max(f64::MIN_POSITIVE)
    }

    pub fn stored(&self, element: Element) -> Matrix {
        let mut in_f32 = Matrix::zeros(self.rows, self.width, Element::F32);
        for row in 0..self.rows {
            in_f32.view_mut().values_mut(row).iter_mut().zip(&self[row]).for_each(|(to, &from)| *to = from as f32);
        }
        converted(in_f32.view(), element)
    }

    pub fn read(view: View) -> Self {
        let in_f32 = converted(view, Element::F32);
        Self::from_fn(view.rows(), view.width(), |row, column| in_f32.view().values(row)[column].into())
    }
}

/// An output that shows any value which a kernel fails to write, or reads first.
pub fn unwritten(rows: usize, width: usize, element: Element) -> Matrix {
    Plain::from_fn(rows, width, |_, _| f64::NAN).stored(element)
}

fn converted(view: View, element: Element) -> Matrix {
    let mut matrix = Matrix::zeros(view.rows(), view.width(), element);
    Cpu::new(Isa::available()[0], false).copy(view, matrix.view_mut());
    matrix
}

impl Index<usize> for Plain {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }
}

impl IndexMut<usize> for Plain {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.width..][..self.width]
    }
}
