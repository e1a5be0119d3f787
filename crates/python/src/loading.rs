//! Loading a model, which may take a download.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use inkloom::formats::Download;
use pyo3::prelude::*;

use crate::error::exception;
use crate::interrupt::SLICE;

/// Keeps a line on `sys.stderr` up to date. Ctrl-C stops the download, and the next call goes on with it.
///
/// Also tells how long it spent downloading.
pub fn load(py: Python, path: &Path) -> PyResult<(inkloom::Model, Duration)> {
    let started = Instant::now();
    let (mut raised, mut looked, mut shown) = (Ok(()), started, None);
    let on_download = |download: Download| {
        let is_done = download.total == Some(download.done);
        if looked.elapsed() >= SLICE || is_done {
            looked = Instant::now();
            raised = Python::attach(|py| {
                show(py, path, download, &mut shown);
                py.check_signals()
            });
        }
        if raised.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let loaded = py.detach(|| inkloom::Model::load_with(path, on_download));
    raised?;
    Ok((loaded.map_err(exception)?, looked - started))
}

/// `shown` is the percentage on the line so far.
fn show(py: Python, path: &Path, download: Download, shown: &mut Option<u64>) {
    let Some(total) = download.total.filter(|_| download.is_large()) else { return };
    let percent = download.done.saturating_mul(100) / total;
    if shown.replace(percent) != Some(percent) {
        let end = if percent == 100 { "\n" } else { "" };
        let line = format!("\rdownloading {} of {}: {percent}%{end}", download.file, path.display());
        // Nobody reading it is no reason to fail.
        let _ = py.import("sys").and_then(|sys| {
            let stderr = sys.getattr("stderr")?;
            stderr.call_method1("write", (line,))?;
            stderr.call_method0("flush")
        });
    }
}
