use std::path::PathBuf;

use inkloom::formats;

use crate::Outcome;
use crate::loading::{MODEL_HELP, load_model};
use crate::terminal::note;

/// Write a model as one ONNX file, with its vocabulary in the metadata
#[derive(clap::Args)]
#[command(after_help = "Example:\n  inkloom export names.safetensors -o names.onnx")]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// Where the file goes
    #[arg(short, long, value_name = "FILE.onnx")]
    output: PathBuf,
    /// Replace an existing output
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        formats::export(&load_model(&self.model)?, &self.output, [&self.model], self.force)?;
        note(format_args!("saved {}", self.output.display()));
        Ok(())
    }
}
