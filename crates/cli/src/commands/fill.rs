use std::path::PathBuf;

use inkloom::FillOptions;
use inkloom::escape::{escaped, unescaped_with_tabs};

use crate::Outcome;
use crate::loading::{MODEL_HELP, load_model};
use crate::terminal::{Output, note_unknown};

/// Replace each blank with a character that suits both sides
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  inkloom fill novel.safetensors 'the qu__n of hearts'
  inkloom fill poems.safetensors '床前明_光，疑是地上_。' -n 5"
)]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// With _ for each missing character
    text: String,
    /// Print each filling as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: FillOptions,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (model, text, mut output) = (load_model(&self.model)?, unescaped_with_tabs(&self.text), Output::new());
        let samples = model.fill(&text, &self.options)?;
        note_unknown(&model.unknown_characters(&text.replace([self.options.blank(), '\t'], "")));
        for sample in samples {
            if self.json { output.json(&sample)? } else { output.line(escaped(&sample.text))? }
        }
        Ok(output.flush()?)
    }
}
