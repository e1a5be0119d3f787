//! Files to documents, items, pairs or conversations. `docs/inputs.md` states the rules.

mod builder;
mod extent;
mod items;
mod limits;
mod normalize;
mod notes;
mod options;
#[cfg(feature = "readers")]
mod readers;
mod refusal;
mod turns;
#[cfg(not(feature = "readers"))]
mod without_readers;

pub use items::{Corpus, Item};
pub use normalize::normalize;
pub use options::{Layout, ReadOptions};
pub use turns::{Turn, Voice};
