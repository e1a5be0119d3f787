//! Ctrl-C and SIGTERM. They end the process at once, unless a command has work to save first.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static DEFERRED: AtomicBool = AtomicBool::new(false);
static RECEIVED: AtomicBool = AtomicBool::new(false);

pub fn install() {
    // Without a handler the signal still ends the process, and every file is written atomically.
    let _ = ctrlc::set_handler(|| {
        RECEIVED.store(true, SeqCst);
        if !DEFERRED.load(SeqCst) {
            std::process::exit(crate::INTERRUPTED.into());
        }
    });
}

/// From now on the command looks at [`received`] itself.
pub fn defer() {
    DEFERRED.store(true, SeqCst);
}

pub fn received() -> bool {
    RECEIVED.load(SeqCst)
}
