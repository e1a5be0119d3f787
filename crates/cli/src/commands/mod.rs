//! One file for each command: its arguments, and how its results are printed.

pub mod completions;
pub mod export;
pub mod fill;
pub mod generate;
pub mod info;
pub mod next;
pub mod read;
pub mod score;
pub mod serve;
pub mod train;
