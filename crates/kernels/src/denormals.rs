//! Treating denormal numbers as zero. They arise late in training, and would slow it several times over.
//!
//! **This is outside Rust's rules.** The compiler assumes the default floating-point state everywhere, and running Rust
//! code in any other is undefined behaviour. No stable way around that exists, so the risk is taken, and kept small:
//!
//! - The state changes only for the length of one task of a kernel, and is restored even if that panics.
//! - Such a task runs this crate's arithmetic alone. It calls no caller's closure, and never waits for other tasks,
//!   since a thread that waits takes on other work.
//! - No address or length there depends on a float, so a value that the compiler folded by the default rules can
//!   change a result by a denormal, but not which memory is touched.

/// Calls `work` with denormal inputs and results taken as zero on this thread.
#[inline(never)]
pub(crate) fn flushed(work: impl FnOnce()) {
    let saved = Restore(control::get());
    control::set(saved.0 | control::FLUSH);
    work();
}

struct Restore(control::Bits);

impl Drop for Restore {
    fn drop(&mut self) {
        control::set(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub type Bits = u32;

    /// Flush-to-zero and denormals-are-zero, in MXCSR.
    pub const FLUSH: Bits = 1 << 15 | 1 << 6;

    pub fn get() -> Bits {
        let mut bits: Bits = 0;
        // SAFETY: this writes four bytes to `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits
    }

    pub fn set(bits: Bits) {
        // SAFETY: not by Rust's rules; see the top of this file. Only the bits of `FLUSH` differ from what `get` gave.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Bits = u64;

    /// Flush-to-zero, in FPCR.
    pub const FLUSH: Bits = 1 << 24;

    pub fn get() -> Bits {
        let bits;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits
    }

    pub fn set(bits: Bits) {
        // SAFETY: not by Rust's rules; see the top of this file. Only the bit of `FLUSH` differs from what `get` gave.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}
