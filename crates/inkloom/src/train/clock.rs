//! A run's time.

use std::time::Instant;

pub(super) struct Clock {
    started: Instant,
    /// What earlier sittings add.
    offset: f64,
    /// The seconds that went on reading the text.
    pub reading: f64,
}

impl Clock {
    /// For a command that began at `started`, and has just read its text.
    pub fn new(started: Instant) -> Self {
        Self { started, offset: 0.0, reading: started.elapsed().as_secs_f64() }
    }

    /// Goes on from `seconds`, so that reading the text again is not charged to the run.
    pub fn resume_at(&mut self, seconds: f64) {
        self.offset = seconds - self.started.elapsed().as_secs_f64();
    }

    pub fn elapsed(&self) -> f64 {
        self.offset + self.started.elapsed().as_secs_f64()
    }

    /// The share that is spent of the time between reading and `deadline`.
    pub fn share_spent(&self, deadline: f64) -> f64 {
        (self.elapsed() - self.reading).max(0.0) / (deadline - self.reading).max(1e-9)
    }
}
