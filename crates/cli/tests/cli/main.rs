//! Tests of the real binary.

mod copies;
mod exports;
mod files;
mod generating;
mod hub;
mod imports;
#[cfg(unix)]
mod interrupts;
mod json;
mod model_files;
mod outputs;
#[cfg(all(unix, feature = "mpi"))]
mod ranks;
mod reading;
mod samples;
mod sharing;
mod steering;
mod stored;
mod support;
#[cfg(unix)]
mod terminal;
mod training;
mod usage;
