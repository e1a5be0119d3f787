use std::path::PathBuf;

use inkloom::Model;
use inkloom_server::{ServeOptions, Server};

use crate::Outcome;
use crate::terminal::note;

/// Serve a playground for the browser, and an API for OpenAI clients
#[derive(clap::Args)]
#[command(after_help = "Examples:
  inkloom serve novel.safetensors
  inkloom serve names.safetensors chat.safetensors --port 8080")]
pub struct Args {
    /// Each is served under its file name, less the extension
    #[arg(value_name = "MODEL", required = true)]
    models: Vec<PathBuf>,
    #[command(flatten)]
    options: ServeOptions,
}

impl Args {
    pub fn run(mut self) -> Outcome {
        self.options.api_key = self.options.api_key.or_else(|| std::env::var("INKLOOM_API_KEY").ok());
        self.options.check()?;
        let load =
            |path: &PathBuf| Ok((path.file_stem().unwrap_or_default().display().to_string(), Model::load(path)?));
        let server = Server::bind(self.models.iter().map(load).collect::<inkloom::Result<_>>()?, &self.options)?;
        note(format_args!("playground  http://{0}/\nAPI         http://{0}/v1\nCtrl-C stops it", server.address()));
        server.run()
    }
}
