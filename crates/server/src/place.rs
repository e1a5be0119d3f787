//! The room that a request takes up.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

/// Each part is free again once every clone has let go of it.
#[derive(Clone)]
pub struct Place {
    pub in_queue: Arc<OwnedSemaphorePermit>,
    #[allow(dead_code, reason = "holding it is its use")]
    pub for_constraints: Option<Arc<OwnedSemaphorePermit>>,
}
