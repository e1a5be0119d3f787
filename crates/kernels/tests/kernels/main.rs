//! Every kernel against a plain f64 loop, on each instruction set and number format of this machine.

mod attention;
mod blocks;
mod denormals;
mod elementwise;
mod guards;
mod max_pool;
mod norm;
mod optimizer;
mod plain;
mod product;
mod recurrence;
mod rows;
mod softmax;
mod team;

use inkloom_kernels::{Cpu, Element, Format, Isa};

use plain::Plain;

/// The error allowed, as a share of the largest expected value.
#[derive(Clone, Copy)]
struct Tolerance {
    f32: f64,
    bf16: f64,
}

const EXACT: Tolerance = Tolerance { f32: 0.0, bf16: 0.0 };
const ROUNDING: Tolerance = Tolerance { f32: 3e-6, bf16: 1e-2 };

/// Checks that `kernel` gives `expected` on every processor, and the same bits on one thread as on three.
#[track_caller]
fn check<const N: usize>(case: &str, tolerance: Tolerance, expected: [Plain; N], kernel: impl Fn(&Cpu) -> [Plain; N]) {
    let in_f32 = Isa::available().into_iter().map(|isa| Cpu::new(isa, false));
    let fast =
        Isa::available().into_iter().filter(|isa| isa.fast_format() != Format::F32).map(|isa| Cpu::new(isa, true));
    for cpu in in_f32.chain(fast) {
        let place = format!("{case} on {} in {:?}", cpu.isa().name(), cpu.format());
        let [alone, shared] = [1, 3].map(|threads| kernel(&cpu.clone().with_threads(threads).unwrap()));
        let allowed = if cpu.element() == Element::F32 { tolerance.f32 } else { tolerance.bf16 };
        for (output, (actual, expected)) in alone.iter().zip(&expected).enumerate() {
            let error = actual.error_from(expected);
            assert!(error <= allowed, "{place}: output {output} is off by {error:e}");
        }
        assert!(alone == shared, "{place}: threads change the result");
    }
}
