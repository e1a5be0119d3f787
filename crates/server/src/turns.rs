//! Computing beside the connections and the pools, with long work taking turns.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::error::{ApiError, ApiResult};
use crate::place::Place;

/// Runs `work` on a thread of its own, and holds `held` until it ends, even if the client leaves first.
pub async fn aside<T: Send + 'static>(
    held: impl Send + 'static,
    work: impl FnOnce() -> T + Send + 'static,
) -> ApiResult<T> {
    let outcome = tokio::task::spawn_blocking(move || {
        let _held = held;
        work()
    });
    outcome.await.map_err(|_| ApiError::internal())
}

/// Turns at computing, given out in the order in which they were asked for.
pub struct Turns(Arc<Semaphore>);

impl Turns {
    /// One at a time for each of `threads`, or else for each core.
    pub fn new(threads: Option<usize>) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Self(Arc::new(Semaphore::new(threads.unwrap_or_else(cores))))
    }

    /// Calls `step` on what `start` gives until there is a result. Dropping the future ends the work after its step.
    ///
    /// The first step needs no turn, so short work never waits for long work.
    pub async fn finish<Work: Send + 'static, T: Send + 'static>(
        &self,
        place: Place,
        start: impl FnOnce() -> inkloom::Result<Work> + Send + 'static,
        step: fn(&mut Work) -> Option<T>,
    ) -> ApiResult<T> {
        let take_step = move |mut work| (step(&mut work), work);
        let (mut result, mut work) = aside(place.clone(), move || start().map(take_step)).await??;
        loop {
            if let Some(result) = result {
                return Ok(result);
            }
            let turn = self.0.clone().acquire_owned().await;
            (result, work) = aside((place.clone(), turn), move || take_step(work)).await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::{Either, select, select_all};

    use super::*;

    /// Work of `steps` steps, or work without end.
    async fn count_down(turns: &Turns, places: &Arc<Semaphore>, steps: Option<u32>) {
        let place = Place::new(places.clone().try_acquire_owned().unwrap());
        let step = |left: &mut Option<u32>| {
            *left = left.map(|left| left - 1);
            (*left == Some(0)).then_some(())
        };
        turns.finish(place, move || Ok(steps), step).await.unwrap();
    }

    #[test]
    fn endless_work_lets_other_work_through_and_ends_when_dropped() {
        let (turns, places) = (Turns::new(Some(1)), Arc::new(Semaphore::new(5)));
        let scenario = async {
            let endless = select_all((0..4).map(|_| Box::pin(count_down(&turns, &places, None))));
            let first = select(endless, Box::pin(count_down(&turns, &places, Some(50)))).await;
            assert!(matches!(first, Either::Right(_)));
            drop(first);
            let _every_place = places.acquire_many(5).await.unwrap();
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async { tokio::time::timeout(crate::caps::PATIENCE, scenario).await }).unwrap();
    }

    #[test]
    fn one_step_needs_no_turn() {
        let (turns, places) = (Turns::new(Some(0)), Arc::new(Semaphore::new(1)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let short = async { tokio::time::timeout(crate::caps::PATIENCE, count_down(&turns, &places, Some(1))).await };
        runtime.block_on(short).unwrap();
    }
}
