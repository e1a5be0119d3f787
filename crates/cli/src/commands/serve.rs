use std::path::PathBuf;

use inkloom::formats::short_name;
use inkloom_server::{ServeOptions, Server};

use crate::Outcome;
use crate::loading::load_model;
use crate::terminal::note;

/// Serve a playground for the browser, and an API for OpenAI clients
#[derive(clap::Args)]
#[command(after_help = "Examples:
  inkloom serve novel.safetensors
  inkloom serve names.safetensors chat.safetensors --port 8080")]
pub struct Args {
    /// Each is served under its file's name less the extension, its folder's, or the NAME of hf:OWNER/NAME
    #[arg(value_name = "MODEL", required = true)]
    models: Vec<PathBuf>,
    #[command(flatten)]
    options: ServeOptions,
}

impl Args {
    pub fn run(mut self) -> Outcome {
        self.options.api_key = self.options.api_key.or_else(|| std::env::var("INKLOOM_API_KEY").ok());
        self.options.check()?;
        let load = |path: &PathBuf| Ok((short_name(path), load_model(path)?));
        let server = Server::bind(self.models.iter().map(load).collect::<inkloom::Result<_>>()?, &self.options)?;
        note(format_args!("playground  http://{0}/\nAPI         http://{0}/v1\nCtrl-C stops it", server.address()));
        server.run()
    }
}
