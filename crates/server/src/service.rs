//! What all requests share: the models, and the limited room to work in.

use std::sync::Arc;
use std::time::SystemTime;

use axum::http::StatusCode;
use inkloom::{ComputeOptions, Error, Model, Result, message};
use tokio::sync::Semaphore;

use crate::caps;
use crate::engine::Engine;
use crate::error::{ApiError, ApiResult};
use crate::fields::check_cap;
use crate::options::ServeOptions;
use crate::place::Place;
use crate::turns::Turns;

pub struct Served {
    pub name: String,
    pub model: Model,
    pub engine: Engine,
}

pub struct Service {
    pub models: Vec<Served>,
    pub compute: ComputeOptions,
    pub started: SystemTime,
    pub turns: Turns,
    pub large_bodies: Semaphore,
    places: Arc<Semaphore>,
    constrained: Arc<Semaphore>,
    /// In megabytes.
    caches: Arc<Semaphore>,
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
        Ok(Self {
            models,
            compute: options.compute,
            started: SystemTime::now(),
            turns: Turns::new(options.compute.threads),
            large_bodies: Semaphore::new(caps::LARGE_BODIES),
            places: Semaphore::new(options.queue).into(),
            constrained: Semaphore::new(caps::CONSTRAINED).into(),
            caches: Semaphore::new(caps::CACHE_MEGABYTES).into(),
        })
    }

    /// A model by its name, or as `NAME:LABEL` with one of its labels.
    pub fn find_with_label(&self, name: Option<&str>) -> ApiResult<(&Served, Option<&str>)> {
        self.find(name).map(|served| (served, None)).or_else(|unknown| {
            let labelled = self.models.iter().find_map(|served| {
                let asked = name?.strip_prefix(&served.name)?.strip_prefix(':')?;
                let label = served.model.card().text.labels.iter().find(|label| label.name == asked)?;
                Some((served, Some(&*label.name)))
            });
            labelled.ok_or(unknown)
        })
    }

    /// An only model needs no name.
    fn find(&self, name: Option<&str>) -> ApiResult<&Served> {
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
        self.places.clone().try_acquire_owned().map(Place::new).map_err(full)
    }

    /// The same place, with room for one set of compiled constraints.
    pub async fn with_room_for_constraints(&self, place: &Place) -> Place {
        place.with(&self.constrained, 1).await
    }

    /// The same place, with room for a KV cache. If that can never be, the error blames `field`.
    pub async fn with_room_for_cache(&self, place: &Place, bytes: usize, field: &str) -> ApiResult<Place> {
        let megabytes = bytes.div_ceil(1 << 20);
        check_cap(
            field,
            megabytes,
            caps::CACHE_MEGABYTES,
            "megabytes of KV cache, if every sample is as long as it may be",
        )?;
        Ok(place.with(&self.caches, megabytes).await)
    }
}
