use std::path::PathBuf;

use inkloom::escape::escaped;
use inkloom::{Corpus, Layout, ReadOptions, Score, ScoreOptions};
use serde::Serialize;

use crate::Outcome;
use crate::loading::{MODEL_HELP, load_model};
use crate::terminal::{Output, grouped, note_message};

/// Measure how likely a text is, in nats per character: lower is likelier
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  inkloom score novel.safetensors sequel.txt
  inkloom score names.safetensors candidates.txt --each | sort -n"
)]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Score every line by itself
    #[arg(long)]
    each: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ScoreOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

#[derive(Serialize)]
struct ItemScore<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    query: &'a str,
    text: &'a str,
    #[serde(flatten)]
    score: Score,
}

impl Args {
    pub fn run(mut self) -> Outcome {
        let (model, mut output) = (load_model(&self.model)?, Output::new());
        let own = model.card().text.layout;
        self.reading.layout.get_or_insert(if self.each && own == Layout::Text { Layout::Lines } else { own });
        let corpus = Corpus::read(&self.inputs, &self.reading)?;
        if self.each {
            for (item, score) in corpus.items().zip(model.score_each(&corpus, &self.options)?) {
                let query = if item.query.is_empty() { String::new() } else { escaped(item.query) + "\t" };
                match self.json {
                    true => output.json(&ItemScore { query: item.query, text: item.text, score })?,
                    false => output.line(format_args!("{:.4}\t{query}{}", score.loss, escaped(item.text)))?,
                }
            }
        } else {
            let score @ Score { loss, characters, tokens, perplexity, unknown, .. } =
                model.score(&corpus, &self.options)?;
            let [characters, tokens, unknown] = [characters, tokens, unknown].map(grouped);
            match self.json {
                true => output.json(&score)?,
                false => output.line(format_args!(
                    "{loss:.4} nats per character over {characters} characters ({unknown} unknown); perplexity {perplexity:.2} over {tokens} tokens"
                ))?,
            }
        }
        corpus.notes().iter().for_each(note_message);
        Ok(output.flush()?)
    }
}
