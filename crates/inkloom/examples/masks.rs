//! Times the compiling of some constraints for a model, and one mask over its tokens.
//!
//! `cargo run --release --example masks -- hf:HuggingFaceTB/SmolLM2-135M`

use std::hint::black_box;
use std::time::{Duration, Instant};

use inkloom::generate::Request;
use inkloom::{GenerateOptions, Model};

const CASES: [&str; 6] = [
    r#"{"exclude": ["the", "and"]}"#,
    r#"{"contains": "elephant"}"#,
    r#"{"contains": "elephant", "max_tokens": 100}"#,
    r#"{"contains": ["lighthouse", "storm"], "ends_with": "the end."}"#,
    r#"{"pattern": "[A-Z][a-z]+( [a-z]+){5,12}\\."}"#,
    r#"{"acrostic": "MOON"}"#,
];

fn median<T>(runs: usize, work: impl Fn() -> T) -> Duration {
    let time = |_| {
        let began = Instant::now();
        black_box(work());
        began.elapsed()
    };
    let mut times: Vec<_> = (0..runs).map(time).collect();
    times.sort();
    times[runs / 2]
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("name a model")?)?;
    println!("{:>10} {:>10}", "compile", "mask");
    for case in CASES {
        let options: GenerateOptions = serde_json::from_str(case)?;
        let request = Request::new(&model, "", &options)?;
        let (compile, mask) =
            (median(9, || Request::new(&model, "", &options)), median(501, || request.first_choices()));
        println!("{compile:>10.1?} {mask:>10.1?}  {case}");
    }
    Ok(())
}
