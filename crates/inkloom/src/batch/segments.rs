//! Cutting a long span, so that it can be scored in parallel.

use super::{Objective, Span};

/// The tokens read before a segment of long text, which bring the state to where one pass would have it.
const WARM_UP: usize = 384;
const SHORTEST_SEGMENT: usize = 2048;
/// Long text is cut into this many segments, which are read side by side.
const SEGMENTS: usize = 48;

impl Span {
    /// Cuts it into parts that can be scored side by side, each after at most `context` tokens if that is given.
    pub fn segments(self, objective: Objective, window: usize, context: Option<usize>) -> impl Iterator<Item = Span> {
        let predicted = self.predicted();
        let (length, lead) = match context {
            Some(context) => (1, context),
            // Its batches cut it into windows that overlap.
            None if objective == Objective::Causal => (predicted.len(), 0),
            None => (predicted.len().div_ceil(SEGMENTS).max(SHORTEST_SEGMENT), WARM_UP.max(window)),
        };
        predicted.clone().step_by(length).map(move |first| {
            let whole_query = context.is_none() && first == predicted.start;
            let start = if whole_query { self.start } else { first.saturating_sub(lead).max(self.start) };
            Span {
                start,
                len: (predicted.end.min(first + length) - start) as u32,
                context: (first - start) as u32,
                ..self
            }
        })
    }
}
