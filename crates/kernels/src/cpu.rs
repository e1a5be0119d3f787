//! The instruction set, number format and threads that kernels run on.

use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::{Element, Format, Isa};

/// Runs kernels. Clones share their threads.
#[derive(Clone, Debug)]
pub struct Cpu {
    pub(crate) isa: Isa,
    format: Format,
    pool: Option<Arc<ThreadPool>>,
}

impl Cpu {
    /// Computes on the calling thread, in [`Isa::narrow_format`] if `narrow` is set.
    pub fn new(isa: Isa, narrow: bool) -> Self {
        Self { isa, format: if narrow { isa.narrow_format() } else { Format::F32 }, pool: None }
    }

    /// The same, on a pool of its own.
    pub fn with_threads(self, threads: usize) -> Result<Self, ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("inkloom-{index}"));
        Ok(Self { pool: Some(Arc::new(builder.start_handler(|_| flush_denormals()).build()?)), ..self })
    }

    /// The same, on the calling thread alone.
    pub fn serial(&self) -> Self {
        Self { pool: None, ..*self }
    }

    /// The same, on the threads of `other`.
    pub fn on_threads_of(&self, other: &Self) -> Self {
        Self { pool: other.pool.clone(), ..*self }
    }

    /// The same, with f32 products and activations.
    pub fn wide(&self) -> Self {
        Self { format: Format::F32, ..self.clone() }
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    pub fn threads(&self) -> usize {
        self.pool.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// What activations are stored as.
    pub fn element(&self) -> Element {
        if self.format == Format::F32 { Element::F32 } else { Element::Bf16 }
    }

    /// What products multiply.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Runs `work` on one of the pool's threads, from where kernels start the others soonest.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// The result of `task` for each item, spread over the threads.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], task: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
        match &self.pool {
            Some(pool) if items.len() > 1 => pool.install(|| items.par_iter().with_max_len(1).map(task).collect()),
            _ => items.iter().map(task).collect(),
        }
    }

    /// Calls `task(0)` to `task(count - 1)`, spread over the threads.
    pub(crate) fn for_each(&self, count: usize, task: impl Fn(usize) + Send + Sync) {
        match &self.pool {
            Some(pool) if count > 1 => pool.install(|| (0..count).into_par_iter().with_max_len(1).for_each(task)),
            _ => (0..count).for_each(task),
        }
    }
}

/// Denormals arise late in training and slow it several times over.
fn flush_denormals() {
    #[cfg(target_arch = "x86_64")]
    {
        const DEFAULT_WITH_FLUSH: u32 = 0x1f80 | 1 << 15 | 1 << 6;
        // SAFETY: this sets only how the pool's own thread treats denormals, and no code that runs there needs them.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &DEFAULT_WITH_FLUSH, options(nostack, readonly)) };
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as on x86-64; bit 24 of FPCR is flush-to-zero.
    unsafe {
        std::arch::asm!("mrs {0}, fpcr", "orr {0}, {0}, #0x1000000", "msr fpcr, {0}", out(reg) _, options(nostack));
    }
}
