//! Does one job, given as JSON, and prints the seconds spent in the library. `bench/interfaces.py` runs it.

use std::path::{Path, PathBuf};
use std::time::Instant;

use inkloom::{Corpus, FillOptions, GenerateOptions, Model, ReadOptions, ScoreOptions, TrainOptions};
use serde::Deserialize;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize)]
#[serde(tag = "verb", rename_all = "lowercase")]
enum Job {
    Train { model: PathBuf, argument: PathBuf, options: Box<Training> },
    Generate { model: PathBuf, argument: String, options: GenerateOptions },
    Reply { model: PathBuf, argument: String, options: GenerateOptions },
    Fill { model: PathBuf, argument: String, options: FillOptions },
    Score { model: PathBuf, argument: PathBuf, options: ScoreOptions },
    Load { model: PathBuf },
    Export { model: PathBuf, argument: PathBuf },
}

#[derive(Deserialize)]
struct Training {
    #[serde(flatten)]
    reading: ReadOptions,
    #[serde(flatten)]
    learning: TrainOptions,
}

fn seconds<T>(call: impl FnOnce() -> inkloom::Result<T>) -> Outcome<f64> {
    let started = Instant::now();
    let _result = call()?;
    Ok(started.elapsed().as_secs_f64())
}

fn seconds_once_loaded<T>(model: &Path, call: impl FnOnce(&Model) -> inkloom::Result<T>) -> Outcome<f64> {
    let model = Model::load(model)?;
    seconds(|| call(&model))
}

fn main() -> Outcome<()> {
    let job = std::env::args().nth(1).ok_or(r#"give a job, such as {"verb": "load", "model": "a.safetensors"}"#)?;
    let seconds = match serde_json::from_str(&job)? {
        Job::Train { model, argument, options } => {
            seconds(|| inkloom::train(&Corpus::read(&[argument], &options.reading)?, &options.learning)?.save(model))
        }
        Job::Generate { model, argument, options } => {
            seconds_once_loaded(&model, |model| model.generate(&argument, &options))
        }
        Job::Reply { model, argument, options } => {
            seconds_once_loaded(&model, |model| model.reply(&argument, &options))
        }
        Job::Fill { model, argument, options } => seconds_once_loaded(&model, |model| model.fill(&argument, &options)),
        Job::Score { model, argument, options } => seconds_once_loaded(&model, |model| {
            let reading = ReadOptions { layout: Some(model.card().text.layout), ..Default::default() };
            model.score(&Corpus::read(&[argument], &reading)?, &options)
        }),
        Job::Load { model } => seconds(|| Model::load(model)),
        Job::Export { model, argument } => {
            seconds_once_loaded(&model, |model| inkloom::formats::export(model, &argument, None, [], true))
        }
    }?;
    println!("{}", serde_json::json!({ "seconds": seconds }));
    Ok(())
}
