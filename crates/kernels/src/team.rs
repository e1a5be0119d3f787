//! Threads that wait for the next kernel by spinning.
//!
//! One token of a transformer is some hundreds of kernels of a few microseconds each, which is less than it takes to wake
//! a thread. Nobody waits for a helper that has not joined a kernel, so one that the system has set aside costs nothing.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use crate::parallel::part;

/// The looks at an atomic after which a waiting thread lets others run between looks.
const EAGER_LOOKS: u32 = 4000;

/// On cache lines of its own.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Apart<T>(T);

struct Job<'a> {
    count: usize,
    task: &'a (dyn Fn(usize) + Sync),
}

#[derive(Debug, Default)]
struct Board {
    /// Rises with each job.
    posted: AtomicUsize,
    /// A [`Job`] on the leader's stack, or null.
    job: AtomicPtr<()>,
    /// The helpers that may be reading it.
    readers: AtomicUsize,
    is_dismissed: AtomicBool,
}

#[derive(Debug)]
pub(crate) struct Team {
    board: Apart<Board>,
    is_led: Apart<AtomicBool>,
    /// For each seat, the next task of its share. A seat gets the same rows from kernel to kernel, which keeps them in
    /// its cache, and helps the others once its own are done.
    next: Vec<Apart<AtomicUsize>>,
}

fn wait_until(is_ready: impl Fn() -> bool) {
    let mut looks = 0u32;
    while !is_ready() {
        looks = looks.saturating_add(1);
        if looks < EAGER_LOOKS { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

/// Calls its closure when dropped, so also in a panic.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Team {
    pub fn new(seats: usize) -> Self {
        let (board, is_led) = Default::default();
        Self { board, is_led, next: std::iter::repeat_with(Apart::default).take(seats).collect() }
    }

    /// Runs `work`, and then sends the helpers away.
    pub fn lead<T>(&self, work: impl FnOnce() -> T) -> T {
        let _dismiss = Finally(|| self.board.0.is_dismissed.store(true, Release));
        work()
    }

    /// Takes part in every job, from a seat above 0, until dismissed.
    pub fn help(&self, seat: usize) {
        let (board, mut seen) = (&self.board.0, 0);
        loop {
            wait_until(|| board.posted.load(Relaxed) != seen || board.is_dismissed.load(Relaxed));
            if board.is_dismissed.load(Relaxed) {
                return;
            }
            board.readers.fetch_add(1, SeqCst);
            let _leave = Finally(|| _ = board.readers.fetch_sub(1, Release));
            seen = board.posted.load(SeqCst);
            // SAFETY: the leader clears `job` and then waits for `readers` to be zero before the job goes away. Both sides
            // are sequentially consistent, so either it sees this reader, or this reader sees null or a later job.
            if let Some(job) = unsafe { board.job.load(SeqCst).cast::<Job>().as_ref() } {
                self.work_on(job, seat);
            }
        }
    }

    /// Calls `task(0)` to `task(count - 1)`, and returns when all are done.
    pub fn for_each(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        if self.is_led.0.swap(true, Acquire) {
            return (0..count).for_each(task);
        }
        let (board, job) = (&self.board.0, Job { count, task });
        let _withdraw = Finally(|| {
            board.job.store(ptr::null_mut(), SeqCst);
            wait_until(|| board.readers.load(SeqCst) == 0);
            self.is_led.0.store(false, Release);
        });
        for (seat, next) in self.next.iter().enumerate() {
            next.0.store(part(count, self.next.len(), seat).start, Relaxed);
        }
        board.job.store(ptr::from_ref(&job).cast_mut().cast(), SeqCst);
        board.posted.fetch_add(1, SeqCst);
        self.work_on(&job, 0);
    }

    fn work_on(&self, job: &Job, own: usize) {
        let seats = self.next.len();
        for seat in (own..seats).chain(0..own) {
            let (next, end) = (&self.next[seat].0, part(job.count, seats, seat).end);
            while next.load(Relaxed) < end {
                let index = next.fetch_add(1, Relaxed);
                if index < end {
                    (job.task)(index);
                }
            }
        }
    }
}
