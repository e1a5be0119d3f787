//! How long a request's samples may be, and how they end.

use super::ending::Ending;
use crate::GenerateOptions;
use crate::corpus::Layout;
use crate::limits::{self, characters_for_tokens};
use crate::model::Card;

const PROSE_LENGTH: usize = 500;
/// The cap for prose that ends by itself.
const PASSAGE_LENGTH: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    /// Whether a sample is a stretch of a longer text, rather than a whole item or answer.
    pub is_prose: bool,
    pub ending: Ending,
    /// The characters of the longest sample that the model would write by itself.
    pub longest_item: usize,
    /// `--length`.
    pub length: Option<usize>,
    /// Without it, unless the rules need more.
    pub usual_length: usize,
    /// `--max-tokens`.
    pub tokens: Option<usize>,
}

impl Extent {
    /// `is_steered` says whether the rules have a say in where a sample ends.
    pub fn new(card: &Card, options: &GenerateOptions, is_reply: bool, is_steered: bool) -> Self {
        let learnt_prose = card.text.layout == Layout::Text;
        let is_prose = learnt_prose && !is_reply;
        let has_stops = options.paragraph || !options.stop.is_empty();
        // A pretrained model has read many documents to their end, and what it writes past one makes little sense.
        let knows_ends = card.tokenizer.is_byte_level();
        let ending = match is_prose {
            false => Ending::Token,
            true if has_stops && knows_ends && !options.ends_by_rule() => Ending::Token,
            true if has_stops => Ending::Stop,
            true if options.ends_by_rule() => Ending::Anywhere,
            true if options.length.is_none() && !is_steered => Ending::Token,
            true => Ending::Length,
        };
        let longest_item = if learnt_prose { PASSAGE_LENGTH } else { card.text.longest_item };
        let usual_length = match options.max_tokens {
            Some(tokens) => characters_for_tokens(tokens).min(limits::LENGTH),
            None if is_prose && has_stops => PASSAGE_LENGTH,
            None if is_prose => PROSE_LENGTH,
            None => longest_item.clamp(32, 50_000) * 2,
        };
        Self { is_prose, ending, longest_item, length: options.length, usual_length, tokens: options.max_tokens }
    }
}
