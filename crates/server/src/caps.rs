//! The most that clients can make the server take on. `docs/server.md` states them for users.

use std::time::Duration;

/// Bytes in a body, with a chat's whole history.
pub const BODY_BYTES: usize = 16 << 20;
/// Bytes in a body, less the tools and the messages that no model reads.
pub const FIELD_BYTES: usize = 256 << 10;
/// Bodies over [`FIELD_BYTES`] that are in memory at once. Further ones wait in the queue.
pub const LARGE_BODIES: usize = 4;
/// Bytes in the headers of a request.
pub const HEADER_BYTES: usize = 64 << 10;
/// Characters in a prompt or a query, and in what one sample adds to it.
pub const LENGTH: usize = 20_000;
/// Messages of a conversation that are read.
pub const TURNS: usize = 256;
/// Prompts in one request.
pub const PROMPTS: usize = 64;
/// Samples in one request, of all prompts and temperatures together.
pub const SAMPLES: usize = 1000;
/// Characters in all the samples of one request. No more than this can pile up behind a slow reader.
pub const CHARACTERS: usize = 200_000;
/// Particles for one sample.
pub const PARTICLES: usize = 64;
/// Alternatives to one token.
pub const TOP_LOGPROBS: usize = 20;
/// Log probabilities in all the samples of one request.
pub const LOGPROBS: usize = 200_000;
/// Megabytes that the KV caches of all requests could come to. Further requests wait in the queue.
pub const CACHE_MEGABYTES: usize = 4096;
/// Tokens in one answer of `/v1/next`, at all temperatures together.
pub const NEXT_TOKENS: usize = 1000;
/// Requests in progress, unless `--queue` says otherwise.
pub const QUEUE: usize = 128;
/// Open connections. Further ones wait to be accepted.
pub const CONNECTIONS: usize = 512;
/// Prompts with compiled constraints, whose tables can be large. Further ones wait in the queue.
pub const CONSTRAINED: usize = 8;
/// How long a client may take over its headers, take over its body, or leave an answer unread.
pub const PATIENCE: Duration = Duration::from_secs(15);
