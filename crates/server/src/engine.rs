//! A model's own thread, on which all of its requests share one decoder scheduler.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use inkloom::generate::{Event, JobId, Request, Scheduler};
use inkloom::{ComputeOptions, Error, Model, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::place::Place;

/// Text comes faster than it is worth sending, so a client gets a batch about once a screen refresh.
const BATCH_INTERVAL: Duration = Duration::from_millis(16);

/// A request's events. Dropping this cancels the request.
///
/// The scheduler never waits for a reader, so only the size of the request bounds what can pile up here.
pub type Batches = UnboundedReceiver<Vec<Event>>;

pub struct Engine {
    arrivals: mpsc::Sender<(Request, Client)>,
}

impl Engine {
    pub fn start(model: &Model, compute: &ComputeOptions) -> Result<Self> {
        let (scheduler, (arrivals, inbox)) = (Scheduler::new(model, compute)?, mpsc::channel());
        let thread = thread::Builder::new().name("inkloom-engine".into());
        thread.spawn(move || decode(scheduler, &inbox)).map_err(Error::io("a model's thread".as_ref()))?;
        Ok(Self { arrivals })
    }

    /// `place` is held for as long as the request has rows in the scheduler.
    pub fn submit(&self, request: Request, place: Place) -> Batches {
        let (sender, batches) = unbounded_channel();
        // If the thread has failed, the batches end without `Event::Done`, which their reader reports.
        let _ =
            self.arrivals.send((request, Client { _place: place, sender, unsent: Vec::new(), due: Instant::now() }));
        batches
    }
}

struct Client {
    _place: Place,
    sender: UnboundedSender<Vec<Event>>,
    unsent: Vec<Event>,
    due: Instant,
}

impl Client {
    fn keep(&mut self, event: Event) {
        match (self.unsent.last_mut(), event) {
            (Some(Event::Text(text)), Event::Text(more)) => text.push_str(&more),
            (Some(Event::Tokens(tokens)), Event::Tokens(more)) => tokens.extend(more),
            (_, event) => self.unsent.push(event),
        }
    }

    fn is_finished(&self) -> bool {
        matches!(self.unsent.last(), Some(Event::Done | Event::Failed(_))) || self.sender.is_closed()
    }

    fn send_if_due(&mut self, now: Instant) {
        if now >= self.due && !self.unsent.is_empty() {
            let _ = self.sender.send(std::mem::take(&mut self.unsent));
            self.due = now + BATCH_INTERVAL;
        }
    }

    /// The place is given up first, so that whoever has read a whole answer finds it free.
    fn send_last(self) {
        drop(self._place);
        let _ = self.sender.send(self.unsent);
    }
}

fn decode(mut scheduler: Scheduler, inbox: &mpsc::Receiver<(Request, Client)>) {
    let mut clients = HashMap::<JobId, Client>::new();
    loop {
        let Ok(awaited) = scheduler.is_idle().then(|| inbox.recv()).transpose() else { return };
        for (request, client) in awaited.into_iter().chain(inbox.try_iter()) {
            clients.insert(scheduler.submit(request), client);
        }
        scheduler.advance(|job, event| clients.get_mut(&job).expect("every job has a client").keep(event));
        for (job, client) in clients.extract_if(|_, client| client.is_finished()) {
            scheduler.cancel(job);
            client.send_last();
        }
        let now = Instant::now();
        clients.values_mut().for_each(|client| client.send_if_due(now));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use inkloom::{Corpus, GenerateOptions, ReadOptions, TrainOptions, limits};
    use tokio::sync::Semaphore;

    use super::*;

    #[test]
    fn a_client_that_leaves_ends_a_request_that_would_never_finish() -> Result<()> {
        let corpus = Corpus::from_text("row, row, row your boat", &ReadOptions::default())?;
        let model = inkloom::train(&corpus, &TrainOptions { steps: Some(2), ..Default::default() })?;
        let endless = GenerateOptions { n: Some(limits::SAMPLES), ..Default::default() };
        let (engine, places) = (Engine::start(&model, &ComputeOptions::default())?, Arc::new(Semaphore::new(1)));

        let place = Place::new(places.clone().try_acquire_owned().unwrap());
        let mut batches = engine.submit(Request::new(&model, "", &endless)?, place);
        assert!(batches.blocking_recv().is_some());
        assert_eq!(places.available_permits(), 0);

        drop(batches);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let freed = runtime.block_on(async { tokio::time::timeout(crate::caps::PATIENCE, places.acquire()).await });
        assert!(freed.is_ok());
        Ok(())
    }
}
