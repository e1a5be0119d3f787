use std::path::PathBuf;

use inkloom::escape::unescaped_with_tabs;
use inkloom::files::write_atomically;
use inkloom::generate::Distribution;
use inkloom::{NextOptions, plot};
use unicode_width::UnicodeWidthStr;

use crate::Outcome;
use crate::loading::{MODEL_HELP, load_model};
use crate::terminal::{Output, note_unknown};

const BAR_CELLS: usize = 9;

/// Show the likeliest next tokens, at several temperatures
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  inkloom next novel.safetensors 'Once upon a '
  inkloom next novel.safetensors --temperature 0.5,1 --top 5 --plot next.svg"
)]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// The text so far
    #[arg(default_value = "", hide_default_value = true)]
    prompt: String,
    /// Draw the bars
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Let the plot replace a file that is not an earlier plot
    #[arg(long)]
    force: bool,
    /// Print a line of JSON for each temperature
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: NextOptions,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (model, prompt, mut output) = (load_model(&self.model)?, unescaped_with_tabs(&self.prompt), Output::new());
        let distributions = model.next(&prompt, &self.options)?;
        if let Some(path) = &self.plot {
            plot::check_path(path, [&self.model], self.force)?;
            write_atomically(path, plot::next_tokens(&distributions).as_bytes())?;
        }
        note_unknown(&model.unknown_characters(&prompt.replace('\t', "")));
        if self.json {
            distributions.iter().try_for_each(|distribution| output.json(distribution))?;
        } else {
            table(&distributions).iter().try_for_each(|line| output.line(line.trim_end()))?;
        }
        Ok(output.flush()?)
    }
}

fn table(distributions: &[Distribution]) -> Vec<String> {
    let labels: Vec<_> =
        std::iter::once(String::new()).chain(distributions[0].next.iter().map(|next| next.label())).collect();
    let width = labels.iter().map(|label| label.width()).max().unwrap_or(0);
    let mut lines: Vec<_> =
        labels.iter().map(|label| format!("{label}{}", " ".repeat(width - label.width()))).collect();
    for Distribution { temperature, next } in distributions {
        let cells = next.iter().map(|next| format!("{:5.1}% {}", 100.0 * next.probability, bar(next.probability)));
        for (line, cell) in lines.iter_mut().zip(std::iter::once(format!(" T = {temperature}")).chain(cells)) {
            *line += &format!("  {cell:<0$}", BAR_CELLS + 7);
        }
    }
    lines
}

fn bar(share: f64) -> String {
    let eighths = (share * 8.0 * BAR_CELLS as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
