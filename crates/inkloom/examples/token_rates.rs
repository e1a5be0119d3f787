//! Prints how fast a loaded model reads and writes, in tokens a second with sampling included. `bench/transformer.py` runs it.

use std::time::Instant;

use inkloom::{GenerateOptions, Model, Result};

const SENTENCE: &str = "The tide came in over the sands, and the boats that had lain there all day began to lift. ";
const REPEATS: usize = 5;

/// The median, after a first call that packs the weights.
fn seconds(model: &Model, prompt: &str, samples: usize, tokens: usize) -> Result<f64> {
    // With a length, prose does not end by itself.
    let options = GenerateOptions {
        n: Some(samples),
        max_tokens: Some(tokens),
        length: Some(100 * tokens),
        seed: Some(1),
        ..Default::default()
    };
    let mut times = Vec::new();
    for _ in 0..=REPEATS {
        let began = Instant::now();
        let written = model.generate(prompt, &options)?;
        times.push(began.elapsed().as_secs_f64());
        assert!(written.iter().all(|sample| sample.tokens == tokens));
    }
    times[1..].sort_by(f64::total_cmp);
    Ok(times[1 + REPEATS / 2])
}

fn main() -> Result<()> {
    let model = Model::load(std::env::args().nth(1).expect("a model"))?;
    let (tokenizer, mut ids) = (&model.card().tokenizer, Vec::new());
    tokenizer.encode(&SENTENCE.repeat(100), &mut ids);
    // The start token is the 512th.
    let prompt: String = ids[..511].iter().map(|&token| tokenizer.spelling(token)).collect();
    let rates = serde_json::json!({
        "prompt": 512.0 / seconds(&model, &prompt, 1, 1)?,
        "write_1": 128.0 / seconds(&model, "", 1, 128)?,
        "write_32": 32.0 * 64.0 / seconds(&model, "", 32, 64)?,
    });
    println!("{rates}");
    Ok(())
}
