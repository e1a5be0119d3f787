//! Matrix products and fused loops: all of inkloom's arithmetic, and its only unsafe code.
//!
//! Every kernel is a method of [`Cpu`] that works on whole matrices. Three rules keep them short:
//!
//! - Widths are multiples of [`LANES`], so no loop has a tail. Callers pad with zeros.
//! - A matrix holds f32 or bf16, and any kernel takes either. Sums are f32, or exact.
//! - Threads own disjoint parts of the output, so results do not depend on their number.

mod cells;
mod cpu;
mod elementwise;
mod isa;
mod math;
mod matrix;
mod optimizer;
mod parallel;
mod pool;
mod product;
mod recurrence;
mod rows;
mod softmax;
mod view;

pub use cells::Cell;
pub use cpu::Cpu;
pub use isa::Isa;
pub use matrix::{Buffer, Matrix, Region};
pub use optimizer::{AdamW, RmsProp};
pub use product::{Format, Packed};
pub use recurrence::{Lookup, Sequence, Tape};
pub use softmax::{Classifier, Normalizer};
pub use view::{Element, View, ViewMut};

/// Values in a line: the unit in which every kernel loads, computes and stores.
pub const LANES: usize = 16;

/// The width that holds `count` values.
pub const fn padded(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

/// Whether a kernel replaces its output or adds to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Set,
    Add,
}
