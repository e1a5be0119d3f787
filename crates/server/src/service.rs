//! What all requests share: the models, and the limited room to work in.

use std::sync::Arc;
use std::time::SystemTime;

use axum::http::StatusCode;
use inkloom::{ComputeOptions, Error, Model, Result, message};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::engine::Engine;
use crate::error::{ApiError, ApiResult};
use crate::{ServeOptions, caps};

/// The room that a request takes up. Each part is free again once every clone has let go of it.
#[derive(Clone)]
pub struct Place {
    #[allow(dead_code, reason = "holding it is its use")]
    pub in_queue: Arc<OwnedSemaphorePermit>,
    pub for_constraints: Option<Arc<OwnedSemaphorePermit>>,
}

pub struct Served {
    pub name: String,
    pub model: Model,
    pub engine: Engine,
}

pub struct Service {
    pub models: Vec<Served>,
    pub compute: ComputeOptions,
    pub started: SystemTime,
    places: Arc<Semaphore>,
    constrained: Arc<Semaphore>,
    side_jobs: Arc<Semaphore>,
}

impl Service {
    pub fn start(named: Vec<(String, Model)>, options: &ServeOptions) -> Result<Self> {
        let mut models = Vec::<Served>::new();
        for (name, model) in named {
            if models.iter().any(|served| served.name == name) {
                return Err(Error::Usage(message!("two models are named {name:?}; rename one of the files")));
            }
            models.push(Served { name, engine: Engine::start(&model, &options.compute)?, model });
        }
        let [places, constrained, side_jobs] =
            [options.queue, caps::CONSTRAINED, caps::SIDE_JOBS].map(|count| Arc::new(Semaphore::new(count)));
        Ok(Self { models, compute: options.compute, started: SystemTime::now(), places, constrained, side_jobs })
    }

    /// An only model needs no name.
    pub fn find(&self, name: Option<&str>) -> ApiResult<&Served> {
        let names = || self.models.iter().map(|served| served.name.as_str()).collect::<Vec<_>>().join(", ");
        match (name, &*self.models) {
            (None, [only]) => Ok(only),
            (None, _) => Err(ApiError::field("model", "missing_parameter", format!("must be one of: {}", names()))),
            (Some(name), models) => models.iter().find(|served| served.name == name).ok_or_else(|| {
                let message = format!("no model {name:?}; this server has: {}", names());
                ApiError::new(StatusCode::NOT_FOUND, "model_not_found", message)
            }),
        }
    }

    pub fn admit(&self) -> ApiResult<Place> {
        let full = |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", "the server is busy; try again soon");
        Ok(Place { in_queue: self.places.clone().try_acquire_owned().map_err(full)?.into(), for_constraints: None })
    }

    pub async fn make_room_for_constraints(&self, place: &mut Place) {
        place.for_constraints = self.constrained.clone().acquire_owned().await.ok().map(Arc::new);
    }

    /// Runs `work` where it holds up neither connections nor pools. If the client leaves first, it never starts.
    pub async fn aside<T: Send + 'static>(
        &self,
        place: Place,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> ApiResult<T> {
        let turn = self.side_jobs.clone().acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || {
            let _held = (place, turn);
            work()
        });
        Ok(outcome.await.map_err(|_| ApiError::internal())??)
    }
}
