//! The room that a request takes up.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each part is free again once every clone has let go of it.
#[derive(Clone)]
pub struct Place {
    _permits: Vec<Arc<OwnedSemaphorePermit>>,
}

impl Place {
    pub fn new(in_queue: OwnedSemaphorePermit) -> Self {
        Self { _permits: vec![in_queue.into()] }
    }

    /// The same place, once it also has `amount` of `room`.
    pub async fn with(&self, room: &Arc<Semaphore>, amount: usize) -> Self {
        let more = room.clone().acquire_many_owned(amount as u32).await.ok().map(Arc::new);
        Self { _permits: self._permits.iter().cloned().chain(more).collect() }
    }
}
