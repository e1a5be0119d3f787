//! Hugging Face folders and GGUF files. `bench/export_parity.py` checks them with the programs that they are for.

use crate::support::{FAMILIES, Folder, number};

fn fine_tuned(family: &str, flags: &str) -> Folder {
    let folder = Folder::with_base(family);
    folder.write("text", "The rain in the garden is over.\n");
    folder.run(&format!("train text --as text --from base --steps 20 --threads 1 -o model {flags}")).succeeds();
    folder
}

#[test]
fn an_exported_fine_tune_imports_with_the_same_loss() {
    for (family, flags) in FAMILIES.map(|family| (family, "")).into_iter().chain([("llama", "--tune full")]) {
        let folder = fine_tuned(family, flags);
        folder.run("export model -o out").succeeds();
        let loss = |model| number(&folder.run(&format!("score {model} text --precision f32 --json")).last()["loss"]);
        let [base, tuned, exported] = ["base", "model", "out"].map(loss);
        assert!((exported - tuned).abs() < 1e-3 * (base - tuned), "{family}: {base} {tuned} {exported}");
    }
}

#[test]
fn a_model_of_pairs_takes_its_framing_along() {
    let folder = Folder::with_base("llama");
    folder.write("talk.tsv", "hello\thi there\nbye\tsee you\n");
    folder.run("train talk.tsv --from base --tune full --steps 5 --threads 1 -o model").succeeds();
    folder.run("export model -o out").succeeds();
    let reply = |model| {
        folder.run(&format!("reply {model} hello --temperature 0 --max-tokens 4 --precision f32 --json")).texts()
    };
    assert_eq!(reply("out"), reply("model"));
}

#[test]
fn the_extension_picks_gguf() {
    let folder = Folder::with_base("qwen3");
    folder.run("export base -o out.gguf").succeeds();
    folder.run("export base -o other --format gguf").succeeds();
    assert!(folder.read("out.gguf").starts_with(b"GGUF\x03") && folder.read("other").starts_with(b"GGUF\x03"));
}

#[test]
fn an_export_replaces_only_by_force_and_never_its_source() {
    let folder = fine_tuned("qwen3", "");
    folder.run("export model -o out").succeeds();
    folder.run("export model -o out").refuses(1, &["exists", "--force"]);
    folder.write("out/notes.txt", "mine");
    folder.run("export model -o out --force").succeeds();
    assert_eq!(folder.text("out/notes.txt"), "mine");
    folder.run("export base -o base --force").refuses(1, &["is also an input"]);
    folder.run("export model -o text --force").refuses(1, &["is not a folder"]);
    folder.write("out/model.safetensors", folder.read("model"));
    folder.run("export model -o out --force").refuses(1, &["holds an inkloom model"]);
}

#[test]
fn a_format_that_cannot_hold_a_model_names_one_that_can() {
    let folder = Folder::with_base("gpt2");
    folder.run("export base -o out.onnx").refuses(2, &["--format gguf or huggingface"]);
    folder.write("text", "The rain in the garden is over.\n");
    folder.train("text").succeeds();
    folder.run("export model -o out.gguf").refuses(2, &["--format onnx"]);
    folder.run("export model -o out --format huggingface").refuses(2, &["--format onnx"]);
    assert!(!folder.names().iter().any(|name| name.starts_with("out")));
}
