//! The library's errors as Python's own exceptions.

use std::io;

use inkloom::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Io { cause, .. } => io::Error::new(cause.kind(), message).into(),
        Error::Training(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
