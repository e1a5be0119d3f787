//! Choosing threads and precision.

use inkloom_kernels::{Cpu, Isa};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, limits, message};

/// The numbers that products use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// 16-bit or 8-bit numbers wherever they are faster and cost no quality
    #[default]
    Auto,
    /// 32-bit floats throughout
    F32,
}

/// How to use the processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[cfg_attr(feature = "clap", command(next_help_heading = "Computing"))]
pub struct ComputeOptions {
    /// Threads to use [default: the physical cores]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub threads: Option<usize>,
    /// The numbers that products use
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub precision: Precision,
}

impl ComputeOptions {
    /// The processor, on the calling thread.
    pub(crate) fn serial(&self) -> Result<Cpu> {
        limits::check(message!(threads), self.threads, 1..=limits::THREADS)?;
        let isa = match std::env::var("INKLOOM_ISA") {
            Ok(name) if !name.is_empty() => Isa::capped(&name).ok_or_else(|| {
                Error::Usage(message!("INKLOOM_ISA is {name:?}, but must be one of ", (Isa::NAMES.join(", "))))
            })?,
            _ => Isa::best(),
        };
        Ok(Cpu::new(isa, self.precision == Precision::Auto))
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| num_cpus::get().min(num_cpus::get_physical()))
    }

    /// The processor, with threads of its own.
    pub(crate) fn pooled(&self) -> Result<Cpu> {
        let refused = |cause| Error::Usage(message!("cannot start the threads ({cause}); lower ", threads));
        self.serial()?.with_threads(self.thread_count()).map_err(refused)
    }
}
