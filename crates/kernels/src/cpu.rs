//! The instruction set, number format and threads that kernels run on.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::denormals::flushed;
use crate::team::Team;
use crate::{Element, Format, Isa};

/// Runs kernels. Clones share their threads.
#[derive(Clone, Debug)]
pub struct Cpu {
    pub(crate) isa: Isa,
    format: Format,
    is_fast: bool,
    pool: Option<Arc<ThreadPool>>,
    /// The pool's threads, while they spin.
    team: Option<Arc<Team>>,
    /// Whether the tasks of kernels take denormals as zero.
    flushes: bool,
}

impl Cpu {
    /// Computes on the calling thread, in [`Isa::fast_format`] if `fast` is set and else in f32.
    pub fn new(isa: Isa, fast: bool) -> Self {
        Self {
            isa,
            format: if fast { isa.fast_format() } else { Format::F32 },
            is_fast: fast,
            pool: None,
            team: None,
            flushes: true,
        }
    }

    /// The same, on a pool of its own.
    pub fn with_threads(self, threads: usize) -> Result<Self, ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("inkloom-{index}"));
        Ok(Self { pool: Some(Arc::new(builder.build()?)), ..self })
    }

    /// The same, on the calling thread alone.
    pub fn serial(&self) -> Self {
        Self { pool: None, team: None, ..*self }
    }

    /// The same, on the threads of `other`.
    pub fn on_threads_of(&self, other: &Self) -> Self {
        Self { pool: other.pool.clone(), team: other.team.clone(), ..*self }
    }

    /// The same, with f32 products and activations.
    pub fn in_f32(&self) -> Self {
        Self { format: Format::F32, ..self.clone() }
    }

    /// The same, in the default floating-point state: for a kernel whose tasks call a closure from its caller.
    pub(crate) fn keeping_denormals(&self) -> Self {
        Self { flushes: false, ..self.clone() }
    }

    /// The instruction set.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Whether it was allowed numbers narrower than f32, even if it has no fast ones to train with.
    pub fn is_fast(&self) -> bool {
        self.is_fast
    }

    /// The threads that share a kernel.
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
    ///
    /// Like every closure given to this crate, it runs in the default floating-point state.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// As [`Cpu::run`], but the other threads spin meanwhile, and join each kernel of the lent `Cpu` at once.
    pub fn spin<T: Send>(&self, work: impl FnOnce(&Self) -> T + Send) -> T {
        let Some(pool) = self.pool.as_ref().filter(|_| self.threads() > 1 && self.team.is_none()) else {
            return work(self);
        };
        let team = &Arc::new(Team::new(self.threads()));
        pool.scope(|scope| {
            (1..self.threads()).for_each(|seat| scope.spawn(move |_| team.help(seat)));
            team.lead(|| work(&Self { team: Some(team.clone()), ..self.clone() }))
        })
    }

    /// Whether the threads are awake, so that even a small kernel is worth sharing.
    pub fn is_spinning(&self) -> bool {
        self.team.is_some()
    }

    /// The result of `task` for each item, spread over the threads.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], task: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
        match &self.pool {
            Some(pool) if items.len() > 1 => pool.install(|| items.par_iter().with_max_len(1).map(task).collect()),
            _ => items.iter().map(task).collect(),
        }
    }

    /// Calls `task(0)` to `task(count - 1)`, spread over the threads. A task must not start further tasks on them.
    pub(crate) fn for_each(&self, count: usize, task: impl Fn(usize) + Send + Sync) {
        let task = |index| self.run_task(|| task(index));
        self.share(count, task);
    }

    /// Calls `task` on each item, spread over the threads.
    pub fn for_each_mut<T: Send>(&self, items: &mut [T], task: impl Fn(&mut T) + Send + Sync) {
        let items: Vec<_> = items.iter_mut().map(Mutex::new).collect();
        self.share(items.len(), |index| task(&mut items[index].lock().expect("each item is taken once")));
    }

    fn share(&self, count: usize, task: impl Fn(usize) + Send + Sync) {
        match (&self.team, &self.pool) {
            (Some(team), _) if count > 1 => team.for_each(count, &task),
            (None, Some(pool)) if count > 1 => {
                pool.install(|| (0..count).into_par_iter().with_max_len(1).for_each(task))
            }
            _ => (0..count).for_each(task),
        }
    }

    /// Runs one task of a kernel on this thread.
    pub(crate) fn run_task(&self, task: impl FnOnce()) {
        if self.flushes { flushed(task) } else { task() }
    }
}
