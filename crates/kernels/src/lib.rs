//! Matrix products and fused loops: all of inkloom's arithmetic, and its only unsafe code.
//!
//! Every kernel is a method of [`Cpu`] that works on whole matrices. Three rules keep them short:
//!
//! - Widths are multiples of [`LANES`], so no loop has a tail. Callers pad with zeros.
//! - A matrix holds f32 or bf16, and any kernel takes either. Sums are f32, or exact.
//! - Threads own disjoint parts of the output, so results do not depend on their number.
//!
//! A kernel panics if the sizes of its arguments do not agree. Each of these terms has one meaning here:
//!
//! | Term | Is |
//! |---|---|
//! | row, width | One row of a matrix, and the values in it |
//! | line | [`LANES`] consecutive values of a row |
//! | word | 32 bits of a matrix: one f32, two bf16 or int16, or four int8 |
//! | panel | The words of a product's right operand for one line of outputs |
//! | cell | The equations of a recurrent layer: a [`Cell`] |
//! | pool | The threads of a [`Cpu`] |
//!
//! ```
//! use inkloom_kernels::{Cpu, Element, Isa, Matrix, Packed, Write};
//!
//! let cpu = Cpu::new(Isa::best(), false);
//! let [mut x, mut weights, mut y] = [1, 16, 1].map(|rows| Matrix::zeros(rows, 16, Element::F32));
//! x.view_mut().values_mut(0).fill(2.0);
//! cpu.add_to_diagonal(weights.view_mut(), 3.0);
//!
//! let mut packed = Packed::default();
//! cpu.pack(weights.view(), cpu.format(), &mut packed);
//! cpu.product(x.view(), &packed, None, y.view_mut(), Write::Set);
//! assert_eq!(y.view().values(0), [6.0; 16]);
//! ```

mod activation;
mod arena;
mod attention;
mod bytes;
mod cells;
mod cpu;
mod denormals;
mod elementwise;
mod isa;
mod math;
mod matrix;
mod max_pool;
mod norm;
mod optimizer;
mod parallel;
mod product;
mod recurrence;
mod rotary;
mod rows;
mod softmax;
mod team;
mod view;

pub use activation::Activation;
pub use attention::{Heads, KvCache, Projections, Segment};
pub use bytes::SharedBytes;
pub use cells::Cell;
pub use cpu::Cpu;
pub use isa::Isa;
pub use matrix::{Buffer, Matrix, Region};
pub use norm::Norm;
pub use optimizer::{AdamW, RmsProp};
pub use product::{Direction, Format, Packed};
pub use recurrence::{Lookup, Sequence, Tape};
pub use softmax::{Classifier, Normalizer};
pub use view::{Element, RawView, View, ViewMut};

/// Values in a line: the unit in which every kernel loads, computes and stores.
pub const LANES: usize = 16;

/// The width that holds `count` values.
pub const fn padded(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

/// Whether a kernel replaces its output or adds to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// `y = result`.
    Set,
    /// `y += result`.
    Add,
}
