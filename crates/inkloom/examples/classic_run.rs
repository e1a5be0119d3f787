//! Trains, and writes out what another program needs to repeat the run. `bench/keras_parity.py` reads it.

use std::path::PathBuf;

use clap::Parser;
use inkloom::train::{Task, Trainer};
use inkloom::{Corpus, Layout, ReadOptions, TrainOptions};
use serde_json::json;

#[derive(Parser)]
struct Arguments {
    text: PathBuf,
    /// Receives start.safetensors and run.json
    folder: PathBuf,
    #[command(flatten)]
    options: TrainOptions,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Arguments { text, folder, options } = Arguments::parse();
    let reading = ReadOptions { layout: Some(Layout::Text), ..Default::default() };
    let corpus = Corpus::read(&[text], &reading)?;
    let task = Task::new(&corpus, &reading, &options);

    let mut trainer = Trainer::new(task)?;
    trainer.preview(|model| model.save(folder.join("start.safetensors")))?;
    let mut curve = Vec::new();
    while !trainer.progress().finished {
        curve.extend(trainer.step()?);
    }

    let mut passes = Vec::new();
    Trainer::new(task)?.into_batches(trainer.progress().steps, |step, batch| {
        let [window, following] = [&batch.inputs, &batch.following].map(|inputs| {
            let tokens: Vec<_> = inputs.iter().map(|input| input.token).collect();
            json!(Vec::from_iter(tokens.chunks(batch.rows)))
        });
        passes.push(json!({ "step": step, "window": window, "following": following, "targets": batch.targets }));
    });
    let tokenizer = &trainer.card().tokenizer;
    let spellings: Vec<_> = (0..tokenizer.size() as u32).map(|token| tokenizer.spelling(token)).collect();
    let run = json!({ "spellings": spellings, "curve": curve, "passes": passes });
    Ok(std::fs::write(folder.join("run.json"), run.to_string())?)
}
