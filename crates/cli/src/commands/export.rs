use std::path::PathBuf;

use inkloom::formats::{self, ExportFormat};

use crate::Outcome;
use crate::loading::{MODEL_HELP, load_model};
use crate::terminal::note;

/// Write a model for other programs: as ONNX, as a Hugging Face folder, or as GGUF
#[derive(clap::Args)]
#[command(after_help = "Examples:
  inkloom export names.safetensors -o names.onnx
  inkloom export letters.safetensors -o letters.gguf
  inkloom export letters.safetensors -o letters --format huggingface")]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// Where the file or folder goes
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// What to write [default: by the output's extension, and without one a folder for a pretrained model]
    #[arg(long, value_enum)]
    format: Option<ExportFormat>,
    /// Replace an existing output
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        formats::export(&load_model(&self.model)?, &self.output, self.format, [&self.model], self.force)?;
        note(format_args!("saved {}", self.output.display()));
        Ok(())
    }
}
