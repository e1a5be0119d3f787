//! The fields that scripts rely on.

use serde_json::{Value, json};

use crate::samples::{NAME_MODEL, PAIR_MODEL, STORY, STORY_MODEL, names};
use crate::support::{Folder, TINY, number};

#[track_caller]
fn assert_holds(object: &Value, values: Value, positive: &[&str]) {
    for (name, value) in values.as_object().unwrap() {
        assert_eq!(object.get(name), Some(value), "{name} in {object}");
    }
    for name in positive {
        assert!(object[name].as_f64().is_some_and(|value| value > 0.0), "{name} in {object}");
    }
}

#[test]
fn train_reports_as_it_goes_and_sums_up() {
    let folder = Folder::with("names.txt", names(200));
    let reports = folder.run(&format!("train names.txt {TINY} --steps 120 --holdout 0.05 --json")).json();
    assert!(reports.len() > 1 && reports.is_sorted_by_key(|report| report["steps"].as_u64()));
    assert_holds(
        reports.last().unwrap(),
        json!({"model": "names.safetensors", "as": "lines", "items": 200, "steps": 120}),
        &["vocabulary", "parameters", "tokens", "seconds", "train_loss", "valid_loss"],
    );
    assert_holds(&folder.train("names.txt --holdout 0").last(), json!({"valid_loss": null}), &[]);
}

#[test]
fn generate_reply_and_fill_give_samples() {
    let sample = STORY_MODEL.folder().run("generate model The --length 9 --seed 5 --temperature 0.5 --json").last();
    let expected = json!({"tokens": 9, "finish": "length", "temperature": 0.5, "seed": 5, "copied": 0.0});
    assert_holds(&sample, expected, &["loss"]);
    let answer = PAIR_MODEL.folder().run("reply model bye --temperature 0 --json").last();
    assert_holds(&answer, json!({"text": "so long", "finish": "end", "copied": 1.0}), &["loss", "tokens"]);
    let filled = STORY_MODEL.folder().run("fill model 'The la_p in' --json").last();
    assert_holds(&filled, json!({"text": "The lamp in", "finish": "end"}), &["loss", "tokens"]);
}

#[test]
fn next_gives_a_distribution_for_each_temperature() {
    let distributions = PAIR_MODEL.folder().run("next model 'bye\tso long' --temperature 0,2 --top 999 --json").json();
    assert_eq!(distributions.len(), 2);
    assert_eq!(distributions[0]["next"][0], json!({"token": null, "probability": 1.0}));
    assert_eq!(distributions[1]["temperature"], 2.0);
    let sum: f64 = distributions[1]["next"].as_array().unwrap().iter().map(|next| number(&next["probability"])).sum();
    assert!((sum - 1.0).abs() < 1e-4, "{sum}");
}

#[test]
fn score_counts_ends_and_unknown_characters() {
    let folder = NAME_MODEL.folder();
    let whole = folder.pipe("bababa\nkaé\n", "score model - --json").last();
    assert_holds(&whole, json!({"characters": 11, "tokens": 11, "unknown": 1}), &["loss", "perplexity"]);
    let each = folder.pipe("bababa\nkaé\n", "score model - --each --json").json();
    assert_holds(&each[1], json!({"text": "kaé", "characters": 4, "unknown": 1}), &["loss"]);
    let mean = (7.0 * number(&each[0]["loss"]) + 4.0 * number(&each[1]["loss"])) / 11.0;
    assert!((mean - number(&whole["loss"])).abs() < 1e-6);
}

#[test]
fn a_short_context_scores_worse() {
    let loss =
        |flags| number(&STORY_MODEL.folder().pipe(STORY, &format!("score model - --json {flags}")).last()["loss"]);
    assert!(loss("--context 1") > 2.0 * loss(""));
}

#[test]
fn info_describes_the_model() {
    let folder = STORY_MODEL.folder();
    let info = folder.info("model");
    assert_holds(
        &info,
        json!({"model": "lstm", "as": "text", "layers": 1, "hidden": 64, "labels": []}),
        &["parameters"],
    );
    assert_eq!(info["history"].as_array().unwrap().last().unwrap()["step"], 300);
    assert!(folder.run("info model").output().contains(info["command"].as_str().unwrap()));
}
