//! `inkloom._native`: the library's calls, made without the interpreter's lock. `python/inkloom` is the public API.

mod error;
mod interrupt;
mod keywords;
mod loading;
mod model;
mod reading;
mod sample;
mod source;
mod training;
mod writing;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{model::Model, reading::read, training::Training, writing::Writing};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| inkloom_cli::run(arguments))
    }
}
