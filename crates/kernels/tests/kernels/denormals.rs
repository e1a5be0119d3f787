//! Kernels take denormals as zero, and nothing else does.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use inkloom_kernels::{Cpu, Element, Isa, Matrix, Write};

use crate::plain::Plain;

/// Enough for threads to share.
const ROWS: usize = 5000;

fn processors() -> [Cpu; 2] {
    let serial = Cpu::new(Isa::best(), false);
    [serial.clone().with_threads(3).unwrap(), serial]
}

#[track_caller]
fn assert_default_state() {
    assert_ne!(black_box(black_box(f32::MIN_POSITIVE) / 2.0).to_bits(), 0, "this thread flushes denormals");
}

/// Half of the smallest normal number, by a kernel.
fn halves(cpu: &Cpu, rows: usize) -> Matrix {
    let smallest = Plain::from_fn(rows, 16, |_, _| f32::MIN_POSITIVE.into()).stored(Element::F32);
    let mut halves = smallest.clone();
    cpu.blend(0.0, halves.view_mut(), 0.5, smallest.view());
    halves
}

#[test]
fn kernels_flush_on_any_number_of_threads() {
    for cpu in processors() {
        for rows in [1, ROWS] {
            let halves = halves(&cpu, rows);
            assert!((0..rows).flat_map(|row| halves.view().values(row)).all(|value| value.to_bits() == 0));
            assert_default_state();
        }
    }
}

#[test]
fn no_closure_of_a_caller_runs_flushed() {
    for cpu in processors() {
        let around_a_kernel = || {
            assert_default_state();
            halves(&cpu, ROWS);
            assert_default_state();
        };
        cpu.run(around_a_kernel);
        cpu.map(&[(); 8], |()| around_a_kernel());

        let index = |row| {
            assert_default_state();
            row
        };
        let (x, mut y) = (Matrix::zeros(ROWS, 48, Element::F32), Matrix::zeros(ROWS, 48, Element::F32));
        cpu.gather(x.view(), index, y.view_mut(), Write::Set);
        cpu.scatter(x.view(), index, y.view_mut());
        cpu.dropout(y.view_mut(), 0.5, |row| index(row) as u64);
    }
}

#[test]
fn a_panic_in_a_kernel_restores_the_state() {
    let (x, mut y) = (Matrix::zeros(1, 16, Element::F32), Matrix::zeros(1, 32, Element::F32));
    let mismatch = || Cpu::new(Isa::best(), false).copy(x.view(), y.view_mut());
    assert!(catch_unwind(AssertUnwindSafe(mismatch)).is_err());
    assert_default_state();
}
