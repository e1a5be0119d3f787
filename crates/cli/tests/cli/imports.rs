//! Folders in Hugging Face's layout, sound and not.

use std::fs;

use crate::support::{Folder, number};

#[test]
fn info_names_the_base_and_its_licence() {
    let folder = Folder::with_base("qwen3");
    folder.write("base/README.md", "---\ntags: [a]\nlicense: \"apache-2.0\"\n---\nlicense: other\n");
    let info = folder.info("./base/");
    assert!(info["base"] == "base" && info["license"] == "apache-2.0" && info["family"] == "qwen3", "{info}");
    assert!(info["tokens"] == "bpe" && info["vocabulary"] == 351 && info["chat_template"] == true, "{info}");
}

#[test]
fn a_config_that_cannot_run_or_that_lies_is_refused() {
    let cases = [
        ("\"llama\"", "\"mamba\"", "a mamba model"),
        ("\"silu\"", "\"relu\"", "the activation relu"),
        ("\"llama3\"", "\"yarn\"", "rotations of the type yarn"),
        ("\"use_cache\": true", "\"quantization_config\": {}", "quantized"),
        ("\"num_hidden_layers\": 2", "\"num_hidden_layers\": 1", "has no place"),
        ("\"num_hidden_layers\": 2", "\"num_hidden_layers\": 3", "no tensor layers.2"),
        ("\"num_hidden_layers\": 2", "\"num_hidden_layers\": 1000000000", "limit is 64"),
        ("\"num_attention_heads\": 3", "\"num_attention_heads\": 0", "at least 1"),
        ("\"intermediate_size\": 40", "\"intermediate_size\": 48", "has the shape [40, 24]"),
        ("\"vocab_size\": 343", "\"vocab_size\": 300", "among the model's 300"),
        ("\"vocab_size\": 343", "\"vocab_size\": 99999999999", "vocab_size"),
        ("{", "[", "config.json is damaged"),
    ];
    for (old, new, phrase) in cases {
        let folder = Folder::with_base("llama");
        folder.edit("base/config.json", old, new);
        folder.run("generate base").refuses(1, &["base cannot be used", phrase]);
    }
}

#[test]
fn a_tokenizer_of_another_kind_is_refused() {
    let cases = [
        ("\"normalizer\": null", "\"normalizer\": {\"type\": \"Lowercase\"}", "byte-level BPE"),
        ("\"add_prefix_space\": false", "\"add_prefix_space\": true", "byte-level BPE"),
        ("\"merges\"", "\"splits\"", "byte-level BPE"),
        ("\"!\": 0", "\"!\": 1", "has a twin"),
    ];
    for (old, new, phrase) in cases {
        let folder = Folder::with_base("gpt2");
        folder.edit("base/tokenizer.json", old, new);
        folder.run("generate base").refuses(1, &[phrase]);
    }
}

#[test]
fn weights_that_are_cut_missing_or_pickled_are_refused() {
    let folder = Folder::with_base("qwen2");
    let whole = folder.read("base/model.safetensors");
    for length in [0, 5, 100, whole.len() - 1] {
        folder.write("base/model.safetensors", &whole[..length]);
        folder.run("generate base").refuses(1, &["cut short"]);
    }
    folder.write("base/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    folder.run("generate base").refuses(1, &["git lfs pull"]);
    folder.write("base/model.safetensors", &whole);
    folder.run("generate base/model.safetensors").refuses(1, &["give its folder"]);
    fs::rename(folder.path("base/model.safetensors"), folder.path("base/pytorch_model.bin")).unwrap();
    folder.run("generate base").refuses(1, &["never opens pickles"]);
    folder.run("generate .").refuses(1, &["no config.json"]);

    let sharded = Folder::with_base("llama");
    fs::remove_file(sharded.path("base/model-00002-of-00002.safetensors")).unwrap();
    sharded.run("generate base").refuses(1, &["model-00002-of-00002.safetensors is missing"]);
    sharded.edit("base/model.safetensors.index.json", "\"model-00001", "\"../model-00001");
    sharded.run("generate base").refuses(1, &["no safetensors file beside it"]);
}

#[test]
fn a_weight_that_is_not_a_number_is_refused() {
    for family in ["gpt2", "qwen2", "qwen3"] {
        let folder = Folder::with_base(family);
        let mut bytes = folder.read("base/model.safetensors");
        *bytes.last_chunk_mut().unwrap() = [0xff; 2];
        folder.write("base/model.safetensors", bytes);
        folder.run("generate base").refuses(1, &["is not a number"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_model_too_large_for_memory_is_refused() {
    let folder = Folder::with_base("llama");
    folder.edit("base/config.json", "\"hidden_size\": 24", "\"hidden_size\": 4096");
    folder.edit("base/config.json", "\"intermediate_size\": 40", "\"intermediate_size\": 32768");
    folder.edit("base/config.json", "\"num_hidden_layers\": 2", "\"num_hidden_layers\": 8");
    folder.run_after("ulimit -v 2000000", "generate base").refuses(1, &["needs 4.0 GB of memory"]);
}

#[test]
fn a_fine_tune_holds_its_base_and_notices_damage_to_it() {
    let folder = Folder::with_base("gpt2");
    folder.write("text", "The rain in the garden is over.\n");
    folder.run("train text --from base --steps 20 --threads 1 -o model").succeeds();
    let loss = |model: &str| number(&folder.run(&format!("score {model} text --json")).last()["loss"]);
    let (before, after) = (loss("base"), loss("model"));
    fs::remove_dir_all(folder.path("base")).unwrap();
    assert!(after < before && loss("model") == after, "{before} {after}");
    assert!(folder.info("model")["base"] == "base");

    let mut bytes = folder.read("model");
    *bytes.last_mut().unwrap() ^= 1;
    folder.write("model", bytes);
    folder.run("generate model").refuses(1, &["checksum"]);
}
