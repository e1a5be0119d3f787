//! The OpenAI-style HTTP API and the playground of inkloom.
//!
//! A request passes through `connection`, `guard` and `routes`. There `body` and `fields` turn its JSON into the
//! library's options, the model's `engine` writes the samples, and `answer` gives them OpenAI's shape. Tracing and
//! predicting take `turns` beside the engines.

#![warn(missing_debug_implementations, missing_docs)]

mod answer;
mod body;
pub mod caps;
mod connection;
mod engine;
mod error;
mod fields;
mod foreign;
mod guard;
mod logprobs;
mod messages;
mod options;
mod place;
mod playground;
mod routes;
mod service;
mod turns;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use inkloom::{Error, Model, Result};
use tokio::net::TcpListener;
use tokio::runtime::{self, Runtime};

pub use options::ServeOptions;

/// A server that is listening already, and answers once it is [run](Server::run).
#[derive(Debug)]
pub struct Server {
    runtime: Runtime,
    listener: TcpListener,
    address: SocketAddr,
    router: Router,
}

impl Server {
    /// `models` come with the names that requests call them by.
    pub fn bind(models: Vec<(String, Model)>, options: &ServeOptions) -> Result<Self> {
        options.check()?;
        let service = Arc::new(service::Service::start(models, options)?);
        let router = guard::protect(routes::router(service).merge(playground::router()), options);
        let wanted = SocketAddr::new(options.host, options.port);
        let listen = || -> io::Result<Self> {
            // One thread moves all the bytes, which leaves the cores to the models.
            let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
            let listener = runtime.block_on(TcpListener::bind(wanted))?;
            Ok(Self { address: listener.local_addr()?, runtime, listener, router })
        };
        listen().map_err(Error::io(format!("cannot listen on {wanted} (see --host and --port)").as_ref()))
    }

    /// With the port that was chosen, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until the process ends.
    pub fn run(self) -> ! {
        match self.runtime.block_on(connection::accept_all(self.listener, self.router)) {}
    }
}
