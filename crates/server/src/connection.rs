//! Accepting connections: a bounded number, none of which can stall for ever.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::caps;

const LINGER: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

pub async fn accept_all(listener: TcpListener, router: Router) -> Infallible {
    let places = Arc::new(Semaphore::new(caps::CONNECTIONS));
    loop {
        let place = places.clone().acquire_owned().await;
        // Running out of file descriptors passes once other connections end.
        let Ok((socket, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let router = router.clone();
        tokio::spawn(async move {
            converse(socket, router).await;
            drop(place);
        });
    }
}

/// A connection that fails concerns its own client only, so errors are dropped.
async fn converse(mut socket: TcpStream, router: Router) {
    let _ = socket.set_nodelay(true);
    {
        let mut impatient = TimeoutWriter::new(&mut socket);
        impatient.set_timeout(Some(caps::PATIENCE));
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(caps::PATIENCE)
            .max_buf_size(caps::HEADER_BYTES)
            .serve_connection(TokioIo::new(pin!(impatient)), TowerToHyperService::new(router))
            .await;
    }
    // Closing on an unread body resets the connection, and the client would never see why it was refused.
    let _ = timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
}
