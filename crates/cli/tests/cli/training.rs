//! What a run learns and keeps.

use crate::samples::{FOX, POEMS, STORY, STORY_MODEL, names};
use crate::support::{BY_HEART, Folder, Ran, TINY, number};

#[test]
fn the_printed_command_repeats_the_run() {
    let folder = Folder::with("a list.txt", names(200));
    let report = folder.run("train 'a list.txt' --hidden 16 --epochs 2 --threads 1 -o first --json").last();
    folder
        .run(&format!("{} -o second", report["command"].as_str().unwrap().strip_prefix("inkloom").unwrap()))
        .succeeds();
    assert!(folder.weights("first") == folder.weights("second"));
}

#[test]
fn reading_that_takes_all_the_time_saves_nothing() {
    let folder = Folder::with("a.txt", STORY.repeat(20_000));
    folder.run(&format!("train a.txt {TINY} --time 1ms")).refuses(1, &["all of --time"]);
    assert_eq!(folder.names(), ["a.txt"]);
}

#[test]
fn a_run_that_diverges_backs_off_and_then_learns() {
    for flags in ["--optimizer muon --lr 8", "--optimizer adamw --lr 8", "--optimizer rmsprop --lr 4"] {
        let folder = Folder::with("a.txt", STORY);
        let line = format!("train a.txt {TINY} {flags} --steps 600 -o model");
        folder.run(&line).succeeds().notes("going back to the last good weights");
        // Guessing each character by its frequency gives 2.9.
        let loss = number(&folder.run("score model a.txt --json").last()["loss"]);
        assert!(loss < 2.0, "{flags}: {loss}");
    }
}

#[test]
fn a_wild_rate_stops_with_the_cause() {
    for optimizer in ["muon", "adamw", "rmsprop"] {
        for flags in ["--lr 1e6 --steps 1", "--lr 1e6 --steps 40", "--lr 1e40 --steps 3"] {
            let folder = Folder::with("a.txt", STORY);
            folder.run(&format!("train a.txt {TINY} --optimizer {optimizer} {flags}")).fails(1, &["diverged", "--lr"]);
            assert_eq!(folder.names(), ["a.txt"]);
        }
    }
}

#[test]
fn a_long_curve_is_thinned_evenly() {
    let folder = Folder::with("a.txt", "abc");
    let flags = "--recipe classic --model window-lstm --hidden 4 --window 2 --steps 3000 --threads 1";
    folder.run(&format!("train a.txt {flags} -o model")).succeeds();
    let info = folder.info("model");
    let steps: Vec<_> = info["history"].as_array().unwrap().iter().map(|point| number(&point["step"])).collect();
    assert!(steps.len() <= 512 && steps[steps.len() - 1] == 3000.0, "{steps:?}");
    assert!(steps[0] <= 16.0 && steps.windows(2).all(|pair| pair[1] - pair[0] <= 16.0), "{steps:?}");
}

#[test]
fn unknown_characters_in_the_valid_text_are_counted() {
    let folder = Folder::with("a.txt", STORY);
    folder.write("b.txt", "the 春眠不觉晓");
    let ran = folder.train("a.txt --valid b.txt").notes("5 of the 9 held-out characters are unknown");
    assert_eq!(ran.last()["valid_unknown"], 5);
}

#[test]
fn fine_tuning_starts_from_what_the_parent_did_without_a_label() {
    for flags in ["", "--tie true"] {
        let folder = Folder::with("a.csv", POEMS);
        folder.write("plain.txt", "Ash\nElm\n");
        folder.write("new.csv", "text,form\nAsh,tree\nElm,tree\n");
        let columns = "--column text --label-column form";
        folder.run(&format!("train a.csv {columns} {BY_HEART} {flags} -o model")).succeeds();
        let score = |line: &str| number(&folder.run(&format!("score {line} --precision f32 --json")).last()["loss"]);
        let before = score("model plain.txt");
        for (input, label) in [("plain.txt".into(), ""), (format!("new.csv {columns}"), "--label tree")] {
            folder.run(&format!("train {input} --from model --steps 1 --lr 1e-9 -o tuned --force")).succeeds();
            let after = score(&format!("tuned plain.txt {label}"));
            assert!((before - after).abs() < 1e-4, "{flags} {input}: {before} and {after}");
        }
    }
}

#[test]
fn tasks_that_srun_joins_do_not_train_alone() {
    let folder = Folder::with("a.txt", STORY);
    let mut task = folder.command(&format!("train a.txt {TINY} --steps 2"));
    Ran::of(task.env("SLURM_STEP_NUM_TASKS", "4")).succeeds();
    if cfg!(not(feature = "mpi")) {
        Ran::of(task.env("PMIX_RANK", "0")).refuses(2, &["no MPI"]);
    }
}

#[test]
fn the_best_model_on_held_out_text_is_kept() {
    let folder = Folder::with("a.txt", names(20));
    folder.write("b.txt", &names(30)[names(20).len()..]);
    let ran = folder.run(&format!("train a.txt {BY_HEART} --valid b.txt --dropout 0 -o model --json"));
    let kept = number(&ran.notes("% of what it writes is copied").last()["valid_loss"]);
    let curve: Vec<_> =
        folder.info("model")["history"].as_array().unwrap().iter().map(|point| number(&point["valid_loss"])).collect();
    assert!(curve.iter().all(|&loss| kept <= loss) && kept < curve[curve.len() - 1] - 0.05, "{kept} in {curve:?}");
    assert!((number(&folder.run("score model b.txt --json").last()["loss"]) - kept).abs() < 0.01);
}

#[test]
fn fine_tuning_adds_new_characters_and_writes_in_them() {
    let folder = STORY_MODEL.folder();
    folder.write("a.txt", "春眠山水，花落天明。".repeat(20));
    let ran = folder.run("train a.txt --as text --from model --steps 80 --batch 4 --threads 1 -o tuned --json");
    let grown = number(&ran.notes("(10 new)").last()["vocabulary"]);
    assert_eq!(grown, number(&folder.info("model")["vocabulary"]) + 10.0);
    let text = folder.run("generate tuned --length 40 --temperature 0.3 --seed 1").output();
    assert!(!text.trim_end().contains(|character: char| character.is_ascii()), "{text}");
    folder.run("train a.txt --from model --hidden 8 --steps 1").refuses(2, &["keeps the model", "--hidden"]);
}

#[test]
fn fine_tuning_keeps_the_ids_of_old_tokens() {
    let folder = STORY_MODEL.folder();
    folder.write("a.txt", "yyyy wwww vvv uu t");
    folder.run("train a.txt --as text --from model --steps 1 --lr 1e-9 -o tuned").succeeds().notes("(0 new)");
    let [before, after] =
        ["model", "tuned"].map(|name| number(&folder.pipe(STORY, &format!("score {name} - --json")).last()["loss"]));
    assert!((before - after).abs() < 1e-3, "{before} and {after}");
}

#[test]
fn a_window_longer_than_the_text_just_works() {
    for model in ["lstm", "gru", "window-lstm", "bigru", "gru-conv"] {
        let folder = Folder::with("a.txt", FOX);
        folder.run(&format!("train a.txt --model {model} --window 200 --hidden 8 --steps 2 --threads 1")).succeeds();
        assert!(folder.run("generate a.safetensors The --length 5").output().starts_with("The"));
    }
}
