//! The command line that repeats a run.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::options::TrainOptions;
use crate::Message;
use crate::corpus::{Corpus, ReadOptions};

const MOST_FILES_NAMED: usize = 8;

pub(super) fn command_line(corpus: &Corpus, reading: &ReadOptions, options: &TrainOptions) -> String {
    let files = corpus.files();
    let mut words = vec!["inkloom".to_owned(), "train".to_owned()];
    words.extend(files.iter().take(MOST_FILES_NAMED).map(|file| base_name(file)));
    if files.is_empty() {
        words.push("-".into());
    } else if files.len() > MOST_FILES_NAMED {
        words.push("...".into());
    }
    words.extend(flags(&ReadOptions { layout: Some(corpus.layout()), ..reading.clone() }));
    words.extend(flags(options));
    shell_words::join(words)
}

/// The options that are set, as command-line flags. Paths are cut to base names, since models get shared.
pub(super) fn flags(options: &impl Serialize) -> Vec<String> {
    let Ok(Value::Object(fields)) = serde_json::to_value(options) else { return Vec::new() };
    let mut words = Vec::new();
    for (name, value) in fields {
        let value = match value {
            Value::Null => continue,
            Value::Bool(is_set) if name == "pretrained" => {
                words.extend(is_set.then(|| Message::flag(&name)));
                continue;
            }
            Value::String(hub_name) if name == "from_model" && crate::formats::is_on_hub(hub_name.as_ref()) => hub_name,
            Value::String(text) if name == "precision" && text == "auto" => continue,
            Value::String(path) if name == "valid" || name == "from_model" => base_name(path.as_ref()),
            Value::String(text) => text,
            number => number.to_string().trim_end_matches(".0").to_owned() + if name == "time" { "s" } else { "" },
        };
        words.extend([Message::flag(&name), value]);
    }
    words
}

fn base_name(path: &Path) -> String {
    path.file_name().map_or_else(|| ".".into(), |name| name.to_string_lossy().into_owned())
}
