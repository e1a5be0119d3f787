//! Writing text.
//!
//! A [`Request`] is a prompt, a constraint and a plan. The [`Scheduler`] runs a particle search for each of its samples,
//! and steps the sequences of all searches through one decoder.

pub(crate) mod decoder;
mod fill;
mod job;
mod logprobs;
mod next;
mod options;
mod particle;
mod penalties;
mod plan;
mod population;
mod prompt;
mod request;
mod sample;
mod sampler;
mod scheduler;
mod search;
mod stream;
mod template;
mod trace;

pub use fill::FillOptions;
pub use logprobs::{TokenLogprob, WrittenToken};
pub use next::{Distribution, NextOptions, NextToken, Predictor};
pub use options::{DEFAULT_TEMPERATURE, GenerateOptions};
pub use request::Request;
pub use sample::{Event, Sample};
pub use scheduler::{JobId, Scheduler};
pub use stream::Stream;
pub use trace::{TracedToken, Tracer};

pub use crate::constrain::{Finish, WordFilter};
