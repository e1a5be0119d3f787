//! The most that inkloom takes on, checked before memory is taken. `docs/limits.md` states them for users.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::{Error, Message, Result, message};

/// Tokens of a model that learns from scratch.
pub const VOCABULARY: usize = 65_000;
/// Tokens of a pretrained model.
pub const PRETRAINED_VOCABULARY: usize = 1 << 19;
/// Distinct labels.
pub const LABELS: usize = 10_000;
/// Of `--layers`.
pub const LAYERS: usize = 16;
/// Of `--hidden` and `--embed`.
pub const WIDTH: usize = 4096;
/// Tokens in a window.
pub const WINDOW: usize = 4096;
/// Blocks of a transformer.
pub const BLOCKS: usize = 64;
/// Of `--heads`.
pub const HEADS: usize = 128;
/// Values in a head.
pub const HEAD_SIZE: usize = 512;
/// The tokens that a transformer keeps in view, however many positions it knows.
pub const CONTEXT: usize = 8192;
/// Of `--rank`.
pub const RANK: usize = 256;
/// Rows in a batch.
pub const BATCH: usize = 65_536;
/// Weights that are trained.
pub const PARAMETERS: usize = 200_000_000;
/// Bytes of activations in one training pass.
pub const ACTIVATIONS: usize = 8 << 30;
/// Of `--threads`.
pub const THREADS: usize = 1024;
/// Of `--time`.
pub const SECONDS: f64 = 30.0 * 86_400.0;
/// Samples at one temperature.
pub const SAMPLES: usize = 10_000_000;
/// Characters in a sample or a prompt.
pub const LENGTH: usize = 10_000_000;
/// Characters in a sample under constraints.
pub const SHAPED_LENGTH: usize = 100_000;
/// Of `--particles`.
pub const PARTICLES: usize = 256;
/// Temperatures in one call.
pub const TEMPERATURES: usize = 64;
/// Characters in a text to fill.
pub const FILL_LENGTH: usize = 100_000;
/// Fillings in one call.
pub const FILL_SAMPLES: usize = 1000;
/// States in the automaton of a set of constraints.
pub const CONSTRAINT_STATES: usize = 50_000;

/// The characters that `--max-tokens` leaves room for without `--length`: about twice what tokens of prose come to.
pub const fn characters_for_tokens(tokens: usize) -> usize {
    tokens.saturating_mul(8).saturating_add(100)
}

/// The most tokens for which [`characters_for_tokens`] stays within `characters`.
pub const fn tokens_for_characters(characters: usize) -> usize {
    characters.saturating_sub(100) / 8
}

/// Refuses a value outside `range`, NaN included.
pub(crate) fn check<T: PartialOrd + Display>(
    what: impl Into<Message>,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<()> {
    match value {
        Some(value) if !range.contains(&value) => {
            let (least, most) = range.into_inner();
            Err(Error::Usage(message!(
                [what.into()],
                " must be at least {least} and its limit is {most}, but it is {value}"
            )))
        }
        _ => Ok(()),
    }
}

/// Parses a count for the command line, where `1e6` is a million.
pub(crate) fn parse_count(text: &str) -> Result<usize, String> {
    let whole = text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    whole.map(|number| number as usize).ok_or_else(|| "expected a whole number".into())
}
