//! Where files go, and that none is lost.

use std::fs::File;

use crate::samples::{STORY, STORY_MODEL};
use crate::support::{Folder, Ran, TINY};

fn train(flags: &str) -> String {
    format!("train a.txt {TINY} --steps 2 {flags}")
}

#[test]
fn default_names_are_numbered() {
    let folder = Folder::with("texts/a.v1.txt", STORY);
    for _ in 0..3 {
        assert_eq!(folder.run(&format!("train texts/a.v1.txt {TINY} --steps 2")).output(), "");
    }
    let models: Vec<_> = folder.names().into_iter().filter(|name| !name.ends_with(".fingerprints")).collect();
    assert_eq!(models, ["a.v1-2.safetensors", "a.v1-3.safetensors", "a.v1.safetensors", "texts"]);
}

#[test]
fn an_existing_output_is_replaced_only_by_force() {
    let folder = Folder::with("a.txt", STORY);
    folder.write("model", "precious");
    folder.run(&train("-o model")).refuses(1, &["model exists", "--force"]);
    folder.run(&train("-o model --resume")).refuses(1, &["model.checkpoint"]);
    assert_eq!(folder.text("model"), "precious");
    folder.run(&train("-o model --force")).succeeds();
    assert_eq!(folder.info("model")["finished"], true);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_training() {
    let folder = Folder::with("a.txt", STORY);
    for flags in ["-o missing/model", "-o a.txt/model", "--plot missing/loss.svg"] {
        folder.run(&train(flags)).refuses(1, &["cannot write"]);
    }
    folder.run(&train("-o . --force")).refuses(1, &["not a file"]);
    folder.run(&train("-o a.svg --plot ./a.svg")).refuses(2, &["same file"]);
    assert_eq!(folder.names(), ["a.txt"]);
}

#[test]
fn no_input_is_written_over() {
    let folder = STORY_MODEL.folder();
    let model = folder.read("model");
    folder.write("a.txt", STORY);
    folder.write("more/b.txt", STORY);
    folder.write("model.svg", &model);
    std::fs::hard_link(folder.path("a.txt"), folder.path("alias")).unwrap();
    for flags in
        ["-o ./a.txt", "-o alias", "more -o more/b.txt", "--valid more/b.txt -o more/b.txt", "--from model -o model"]
    {
        folder.run(&train(&format!("{flags} --force"))).refuses(1, &["also an input"]);
    }
    let mut redirected = folder.command("train - --steps 1 -o a.txt --force");
    Ran::of(redirected.stdin(File::open(folder.path("a.txt")).unwrap())).refuses(1, &["also an input"]);
    folder.run("next model.svg --plot model.svg --force").refuses(1, &["also an input"]);
    assert!(folder.text("a.txt") == STORY && folder.text("more/b.txt") == STORY && folder.read("model") == model);
}

#[test]
fn a_plot_replaces_an_earlier_plot_but_no_other_drawing() {
    let folder = Folder::with("a.txt", STORY);
    folder.run(&train("--plot loss.svg")).succeeds();
    assert!(!folder.text("loss.svg").contains("held out"));
    folder.run(&train("--plot loss.svg --valid a.txt")).succeeds();
    assert!(folder.text("loss.svg").contains("held out"));
    folder.write("art.svg", "<svg/>");
    folder.run(&train("--plot art.svg")).refuses(1, &["art.svg exists"]);
}

#[cfg(unix)]
#[test]
fn a_full_disk_keeps_the_previous_files() {
    let folder = STORY_MODEL.folder();
    let model = folder.read("model");
    folder.write("a.txt", STORY);
    for flags in ["", "--checkpoint-every 0"] {
        let line = train(&format!("-o model --force {flags}"));
        folder.run_after("trap '' XFSZ && ulimit -f 4", &line).fails(1, &["model:", "too large"]);
        assert!(folder.read("model") == model);
        assert_eq!(folder.names(), ["a.txt", "model"]);
    }
}

#[cfg(unix)]
#[test]
fn room_for_the_model_but_not_a_checkpoint_gives_a_warning_and_the_model() {
    let folder = Folder::with("a.txt", STORY);
    let line = format!("train a.txt {TINY} --steps 9 -o model --checkpoint-every 0");
    // In blocks of 512 or 1,024 bytes, by the shell. The model has 15 KB, and the checkpoint 80.
    let ran = folder.run_after("trap '' XFSZ && ulimit -f 50", &line).succeeds();
    assert_eq!(ran.stderr.matches("warning: cannot write a checkpoint").count(), 1, "{ran:?}");
    assert_eq!(folder.info("model")["finished"], true);
}

#[test]
fn a_run_clears_what_kills_left_of_its_own_files_and_nothing_else() {
    let folder = Folder::with("a.txt", STORY);
    let kept = [".m.backup", ".m.checkpoint.backup", ".m.v2.inkloom-tmp-0badf00d", ".other.inkloom-tmp-0badf00d"];
    kept.iter().for_each(|name| folder.write(name, "precious"));
    for name in ["m", "m.checkpoint", "m.fingerprints", "m.partial.safetensors"] {
        folder.write(&format!(".{name}.inkloom-tmp-0badf00d"), "left by a kill");
        folder.write(&format!("..{name}.inkloom-tmp-0badf00d.aB3dE9"), "left by a kill");
    }
    folder.run(&train("-o m")).succeeds();
    assert_eq!(folder.names(), [&kept[..], &["a.txt", "m", "m.fingerprints"]].concat());
}
