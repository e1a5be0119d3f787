//! Causal attention with grouped heads, over a paged KV cache.
//!
//! A task takes the queries of a few tokens that share one key head, as the rows of two products with each page.

mod backward;
mod cache;
mod forward;
mod heads;

pub use cache::KvCache;
pub use forward::Segment;
pub use heads::{Heads, Projections};
