//! Letting Python see Ctrl-C while the library computes.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;

use crate::error::exception;

/// The time between two looks for a signal. Each takes the interpreter's lock, which a busy thread is slow to give up.
pub const SLICE: Duration = Duration::from_millis(100);

/// For a library call that cannot pause. After an interrupt it runs to its end unseen, so it must write no file.
pub fn interruptibly<T: Send + 'static>(
    py: Python,
    call: impl FnOnce() -> inkloom::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    let worker = std::thread::Builder::new().spawn(move || drop(sender.send(call())))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(SLICE) {
                Ok(outcome) => return outcome.map_err(exception),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().expect_err("only a panic sends nothing"))
                }
            }
        }
    })
}
