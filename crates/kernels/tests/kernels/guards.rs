//! The checks on which the unsafe code rests: without each, safe calls could touch memory that is not theirs.
//!
//! A test names the message that it expects, so that it cannot pass on a later, accidental panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use inkloom_kernels::{
    Buffer, Cell, Classifier, Cpu, Element, Format, Isa, Matrix, Packed, Region, Sequence, Tape, Write,
};

const MISFIT: &str = "the operands do not fit each other";
const ROWS_OUTSIDE: &str = "the rows lie outside the view";
const COLUMNS_OUTSIDE: &str = "the columns lie outside the view";

#[track_caller]
fn refused<T>(expected: &str, call: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(call)).err().expect("the call is refused");
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    assert!(message.unwrap().contains(expected), "{message:?}");
}

fn cpu() -> Cpu {
    Cpu::new(Isa::best(), false)
}

fn matrix(rows: usize, width: usize) -> Matrix {
    Matrix::zeros(rows, width, Element::F32)
}

fn packed(inputs: usize, outputs: usize, format: Format) -> Packed {
    let mut packed = Packed::default();
    cpu().pack_transposed(matrix(outputs, inputs).view(), format, &mut packed);
    packed
}

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "they are what is refused")]
fn a_part_lies_inside_its_view() {
    let mut whole = matrix(4, 32);
    for rows in [0..5, 5..5, 3..2] {
        refused(ROWS_OUTSIDE, || whole.view().row_range(rows.clone()));
        refused(ROWS_OUTSIDE, || whole.view_mut().row_range(rows).rows());
    }
    for (columns, expected) in [(0..48, COLUMNS_OUTSIDE), (32..16, COLUMNS_OUTSIDE), (8..16, "whole lines")] {
        refused(expected, || whole.view().columns(columns.clone()));
        refused(expected, || whole.view_mut().columns(columns).rows());
    }
    refused("the row lies outside", || whole.view().row_range(0..2).values(2));
    refused("the row lies outside", || whole.view_mut().values_mut(4).len());
    refused("only f32 rows", || Matrix::zeros(1, 32, Element::Bf16).view().values(0).len());
}

#[test]
fn a_view_lies_inside_its_memory() {
    let mut buffer = Buffer::zeros(64);
    // The sizes of these wrap around to none.
    let rows = 1 << (usize::BITS - 4);
    refused("the rows lie outside the memory", || buffer.view(Region { offset: 0, rows, width: 16 }));
    refused("the rows lie outside the memory", || matrix(rows, 16));
    refused("whole lines", || matrix(1, 20));
    let at = |offset| Region { offset, rows: 2, width: 16 };
    refused("out of range", || buffer.view(at(48)));
    refused("disjoint regions", || buffer.pair_mut(at(0), Some(at(16))).0.rows());
}

#[test]
fn a_product_takes_only_operands_that_fit() {
    for format in [Format::F32, Format::Int8] {
        let weights = packed(32, 32, format);
        // One row takes a path of its own.
        for rows in [1, 4] {
            let product = |x: Matrix, mut y: Matrix| cpu().product(x.view(), &weights, None, y.view_mut(), Write::Set);
            product(matrix(rows, 32), matrix(rows, 32));
            refused(MISFIT, || product(matrix(rows, 16), matrix(rows, 32)));
            refused("the output does not fit", || product(matrix(rows, 32), matrix(rows, 48)));
            refused("the output does not fit", || product(matrix(rows, 32), matrix(rows + 1, 32)));
        }
    }
    refused("outputs come in whole lines", || packed(16, 20, Format::F32));
}

#[test]
fn a_product_takes_only_formats_that_the_processor_has() {
    let baseline = Cpu::new(Isa::available()[0], false);
    for format in [Format::Bf16, Format::Int16] {
        let (x, weights, mut y) = (matrix(2, 16), packed(16, 16, format), matrix(2, 16));
        refused("has no", || baseline.product(x.view(), &weights, None, y.view_mut(), Write::Set));
    }
}

#[test]
fn a_weight_gradient_takes_only_operands_that_fit() {
    let gradient = |x: Matrix, mut d_weights: Matrix, mut d_bias: Matrix| {
        cpu().weight_gradient(matrix(4, 32).view(), x.view(), d_weights.view_mut(), Some(d_bias.view_mut()));
    };
    gradient(matrix(4, 16), matrix(32, 16), matrix(1, 32));
    refused(MISFIT, || gradient(matrix(3, 16), matrix(32, 16), matrix(1, 32)));
    refused(MISFIT, || gradient(matrix(4, 16), matrix(16, 16), matrix(1, 32)));
    refused(MISFIT, || gradient(matrix(4, 32), matrix(32, 16), matrix(1, 32)));
    refused("sums are f32", || gradient(matrix(4, 16), Matrix::zeros(32, 16, Element::Bf16), matrix(1, 32)));
    refused(COLUMNS_OUTSIDE, || gradient(matrix(4, 16), matrix(32, 16), matrix(1, 16)));
}

#[test]
fn fused_kernels_check_their_products_and_the_rows_that_they_claim() {
    let bias = matrix(1, 64);
    let recur = |weights: Packed, positions, mut state: Matrix| {
        let sequence = Sequence { batch: 2, fresh: &[false; 6], reversed: false };
        let (mut tape, mut output) = (Tape::new(Cell::Lstm, 16), matrix(6, 16));
        tape.start(&cpu(), positions);
        cpu().recur(sequence, None, &weights, bias.view(), &mut tape, state.view_mut(), output.view_mut());
    };
    recur(packed(16, 64, Format::F32), 6, matrix(2, 32));
    refused(MISFIT, || recur(packed(16, 48, Format::F32), 6, matrix(2, 32)));
    refused(ROWS_OUTSIDE, || recur(packed(16, 64, Format::F32), 5, matrix(2, 32)));
    refused(ROWS_OUTSIDE, || recur(packed(16, 64, Format::F32), 6, matrix(1, 32)));

    let weights = packed(32, 64, Format::F32);
    let cross_entropy = |x: Matrix, mut d_logits: Matrix| {
        let layer = Classifier { weights: &weights, bias: Some(bias.view()), classes: 60 };
        cpu().cross_entropy(x.view(), layer, &[0; 2], matrix(2, 16).view_mut(), d_logits.view_mut(), 1.0);
    };
    cross_entropy(matrix(2, 32), matrix(2, 64));
    refused(MISFIT, || cross_entropy(matrix(2, 16), matrix(2, 64)));
    refused(ROWS_OUTSIDE, || cross_entropy(matrix(2, 32), matrix(1, 64)));
}

#[test]
fn an_index_lies_inside_its_table() {
    let (mut table, mut rows) = (matrix(3, 16), matrix(2, 16));
    refused("the row lies outside", || cpu().gather(table.view(), |_| 3, rows.view_mut(), Write::Set));
    refused("the row lies outside", || cpu().scatter(rows.view(), |_| 3, table.view_mut()));
}
