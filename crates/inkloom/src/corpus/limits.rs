//! How much input is accepted.

use super::refusal::refusal;
use crate::Result;

pub struct Limit {
    pub bytes: u64,
    advice: &'static str,
}

/// All inputs together.
pub const TEXT: Limit = Limit { bytes: 2_000_000_000, advice: "for all input together; use a part of it" };

/// One input whose size shows only as it is read, so that passing the limit has cost this much time and memory.
pub const STREAM: Limit = Limit {
    bytes: 250_000_000,
    advice: "for a pipe, or a packed file once unpacked; save or unpack it as plain files, or use a part of it",
};

/// As many as a spreadsheet has.
pub const COLUMNS: usize = 16_384;

/// Of arrays and objects in JSON.
pub const NESTING: usize = 64;

impl Limit {
    pub fn check(&self, name: &str, bytes: u64) -> Result<()> {
        if bytes <= self.bytes {
            return Ok(());
        }
        Err(refusal(name, format!("too large: the limit is {} MB {}", self.bytes / 1_000_000, self.advice)))
    }
}
