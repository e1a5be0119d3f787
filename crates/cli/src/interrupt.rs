//! Ctrl-C, SIGTERM and a hang-up. They end the process at once, unless a command has work to save first.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::{consts, flag};

static EXITS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn install() {
    handle(consts::SIGINT);
    handle(consts::SIGTERM);
    #[cfg(target_os = "linux")]
    if is_ignored(consts::SIGHUP) == Some(false) {
        handle(consts::SIGHUP);
    }
}

fn handle(signal: i32) {
    // Without a handler the signal still ends the process, and every file is written atomically.
    let _ = flag::register_conditional_shutdown(signal, crate::INTERRUPTED.into(), EXITS_AT_ONCE.clone());
    let _ = flag::register(signal, RECEIVED.clone());
}

/// `nohup` works by ignoring SIGHUP, and a handler would undo that.
#[cfg(target_os = "linux")]
fn is_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? & (1 << (signal - 1)) != 0)
}

/// From now on the command looks at [`received`] itself.
pub fn defer() {
    EXITS_AT_ONCE.store(false, SeqCst);
}

pub fn received() -> bool {
    RECEIVED.load(SeqCst)
}
