use std::path::PathBuf;

use inkloom::escape::escaped;
use inkloom::{Corpus, Layout, ReadOptions};
use serde::Serialize;

use crate::Outcome;
use crate::terminal::{Output, grouped, note, note_message};

/// Print what `train` would learn from a text, and train nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  inkloom read chat.zip --speaker Mira | head
  inkloom read poems.json --column poem.text --json")]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Print each item or document as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadOptions,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<&'a str>,
    text: &'a str,
}

impl Args {
    pub fn run(self) -> Outcome {
        let corpus = Corpus::read(&self.inputs, &self.reading)?;
        // First, so that it is seen even if the reader of the output leaves early.
        summarize(&corpus);
        let mut output = Output::new();
        for (index, item) in corpus.items().enumerate() {
            let label = item.label.map(|label| corpus.labels()[label as usize].as_str());
            let query = corpus.layout().has_queries().then_some(item.query);
            if self.json {
                output.json(&Shown { label, query, text: item.text })?;
            } else if corpus.layout() == Layout::Text {
                output.text(if index == 0 { "" } else { "\n" })?;
                label.map_or(Ok(()), |label| output.line(format_args!("[{}]", escaped(label))))?;
                output.line(item.text)?;
            } else {
                let parts: Vec<String> = [label, query, Some(item.text)].into_iter().flatten().map(escaped).collect();
                output.line(parts.join("\t"))?;
            }
        }
        Ok(output.flush()?)
    }
}

fn summarize(corpus: &Corpus) {
    const LISTED_SPEAKERS: usize = 30;
    corpus.notes().iter().for_each(note_message);
    let speakers = corpus.speakers();
    if !speakers.is_empty() {
        let more = if speakers.len() > LISTED_SPEAKERS { ", and more" } else { "" };
        note(format_args!("speakers: {}{more}", speakers[..speakers.len().min(LISTED_SPEAKERS)].join(", ")));
    }
    let characters: usize = corpus.items().map(|item| item.text.chars().count()).sum();
    let unit = if corpus.layout() == Layout::Text { "document" } else { "item" };
    let plural = if corpus.len() == 1 { "" } else { "s" };
    note(format_args!("{} characters to learn, in {} {unit}{plural}", grouped(characters), grouped(corpus.len())));
}
