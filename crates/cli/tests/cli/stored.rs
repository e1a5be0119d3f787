//! Files written by released versions, which every later one must open. Add a folder for each new format; change none.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::Folder;

fn copy_of(format: &str) -> Folder {
    let folder = Folder::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(format)).unwrap() {
        let entry = entry.unwrap();
        folder.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    folder
}

#[test]
fn models_of_format_1_write_and_score_as_they_did() {
    let folder = copy_of("1");
    let cases: Vec<Value> = serde_json::from_slice(&folder.read("expected.json")).unwrap();
    assert_eq!(cases.len(), 5);
    for case in cases {
        let [model, input] = ["model", "input"].map(|key| case[key].as_str().unwrap());
        let run = |command: &str, rest: &str| {
            folder.run(&format!("{command} {model}.safetensors {rest} --precision f32 --json")).last()
        };
        let sample = run("generate", "--temperature 0 --length 40");
        assert_eq!((&sample["text"], &sample["copied"]), (&case["text"], &case["copied"]), "{model}");
        let info = folder.info(&format!("{model}.safetensors"));
        assert!(info["format_version"] == 1 && info["embeds_fingerprints"] == true, "{model}");
        run("generate", "--novel --length 40 --seed 1");
        let loss = run("score", input)["loss"].as_f64().unwrap();
        assert!((loss - case["loss"].as_f64().unwrap()).abs() < 1e-4, "{model}: {loss}");
    }
}

#[test]
fn models_of_format_2_write_and_score_as_they_did() {
    let folder = copy_of("2");
    let cases: Vec<Value> = serde_json::from_slice(&folder.read("expected.json")).unwrap();
    assert_eq!(cases.len(), 3);
    for case in cases {
        let model = case["model"].as_str().unwrap();
        let run = |command: &str, rest: &str| {
            folder.run(&format!("{command} {model}.safetensors {rest} --precision f32 --json")).last()
        };
        let info = folder.info(&format!("{model}.safetensors"));
        assert!(info["format_version"] == 2 && info["fingerprints"] == true, "{model}");
        let sample = run("generate", "--temperature 0 --length 30");
        assert_eq!((&sample["text"], &sample["copied"]), (&case["text"], &case["copied"]), "{model}");
        let loss = run("score", "tide.txt")["loss"].as_f64().unwrap();
        assert!((loss - case["loss"].as_f64().unwrap()).abs() < 1e-4, "{model}: {loss}");
    }
}

#[test]
fn a_checkpoint_of_format_1_resumes() {
    let folder = copy_of("1");
    let flags = "--hidden 16 --embed 8 --steps 12000 --threads 1";
    let ran = folder.run(&format!("train tide.txt {flags} -o resumed.safetensors --resume --json")).notes("resuming");
    assert_eq!(ran.last()["steps"], 12000);
    let sample = folder.run("generate resumed.safetensors --temperature 0 --json").last();
    assert_eq!(sample["text"], folder.text("tide.txt").trim_end());
}
