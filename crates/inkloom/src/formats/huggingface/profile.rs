//! What generating needs to know about a text that the checkpoint does not come with.

use crate::Layout;
use crate::model::TextProfile;
use crate::tokens::Tokenizer;

/// Zipf's law as Mandelbrot gave it: the token of rank `r` occurs `SCALE / (r + SHIFT)` times.
const SCALE: u64 = 100_000_000;
const SHIFT: u64 = 10;
const TOKENS_PER_END: u64 = 200;

/// A BPE merges the commonest pair first, and numbers its tokens in that order, so an id tells a frequency.
pub(super) fn of_prose(tokenizer: &Tokenizer) -> TextProfile {
    let mut merges = 0;
    let mut count = |bytes: &[u8]| {
        let rank = match bytes {
            [] => return 0,
            // These are seldom merged with anything.
            b"." | b"," | b"\n" => 0,
            [b' '..=b'~'] => 1000,
            [_] => 100_000,
            _ => {
                merges += 1;
                merges
            }
        };
        SCALE / (rank + SHIFT)
    };
    let mut counts: Vec<u64> = tokenizer.pieces().map(|(_, bytes)| count(bytes)).collect();
    counts[tokenizer.end() as usize] = counts.iter().sum::<u64>() / TOKENS_PER_END;
    TextProfile { layout: Layout::Text, counts, labels: Vec::new(), longest_item: 0, paragraph_break: "\n\n".into() }
}
