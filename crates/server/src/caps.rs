//! The most that clients can make the server take on. `docs/server.md` states them for users.

use std::time::Duration;

pub const BODY_BYTES: usize = 256 << 10;
pub const HEADER_BYTES: usize = 64 << 10;
/// Characters in a prompt or a query, and in what one sample adds to it.
pub const LENGTH: usize = 20_000;
/// Samples in one request, at all temperatures together.
pub const SAMPLES: usize = 1000;
/// Characters in all the samples of one request. No more than this can pile up behind a slow reader.
pub const CHARACTERS: usize = 200_000;
/// Tokens in one answer of `/v1/next`, at all temperatures together.
pub const NEXT_TOKENS: usize = 1000;
/// Requests in progress, unless `--queue` says otherwise.
pub const QUEUE: usize = 128;
pub const CONNECTIONS: usize = 512;
/// Requests with compiled constraints, whose tables can be large. Further ones wait in the queue.
pub const CONSTRAINED: usize = 8;
/// Requests that compile constraints or trace text at the same moment.
pub const SIDE_JOBS: usize = 4;
/// How long a client may take over its headers, take over its body, or leave an answer unread.
pub const PATIENCE: Duration = Duration::from_secs(15);
