//! Wrong usage and limits: status 2, and one line that says what to do.

use crate::samples::{NAME_MODEL, STORY, STORY_MODEL};
use crate::support::{Folder, Ran};

#[test]
fn help_goes_to_standard_output_only_when_asked_for() {
    let folder = Folder::new();
    for command in ["train", "read", "generate", "reply", "fill", "next", "score", "info"] {
        assert!(folder.run(&format!("{command} --help")).output().contains(&format!("  inkloom {command} ")));
    }
    assert_eq!(folder.run("--version").lines(), [concat!("inkloom ", env!("CARGO_PKG_VERSION"))]);
    let bare = folder.run("").notes("Usage:");
    assert_eq!((bare.status, &*bare.stdout), (Some(2), ""));
}

#[test]
fn senseless_training_flags_are_refused_before_anything_is_written() {
    let folder = Folder::with("a.txt", STORY);
    for (flags, phrase) in [
        ("--hidden 100000", "4096"),
        ("--hidden 4096 --layers 16", "parameters would be trained, past the limit"),
        ("--hidden 512 --batch 60000 --window 4000", "lower --batch or --window"),
        ("--batch 0", "--batch"),
        ("--window 1e9", "4096"),
        ("--lr nan", "--lr"),
        ("--lr -1", "--lr"),
        ("--time soon", "90s"),
        ("--epochs 0", "--epochs"),
        ("--dropout 1", "--dropout"),
        ("--holdout 0.1 --valid a.txt", "--valid"),
        ("--threads 0", "--threads"),
        ("--checkpoint-every -1", "--checkpoint-every"),
        ("--model mamba", "gru-conv"),
        ("--model gru-conv --window 5", "--window 16"),
        ("--recipe classic", "--model"),
        ("--encoding klingon", "gbk"),
        ("--plot loss.png", ".svg"),
        ("--hiden 5", "--hidden"),
    ] {
        folder.run(&format!("train a.txt --steps 1 {flags}")).refuses(2, &[phrase]);
    }
    Ran::of(folder.command("train a.txt").env("INKLOOM_ISA", "mmx")).refuses(2, &["INKLOOM_ISA", "avx2"]);
    assert_eq!(folder.names(), ["a.txt"]);
}

#[test]
fn senseless_flags_of_the_other_commands_are_refused() {
    let folder = STORY_MODEL.folder();
    folder.write("a.txt", STORY);
    for (line, phrase) in [
        ("generate", "<MODEL>"),
        ("generate model -n 1e12", "10000000"),
        ("generate model -n 0", "-n"),
        ("generate model --length 1e12", "10000000"),
        ("generate model --temperature -1", "--temperature"),
        ("generate model --temperature 1,NaN", "--temperature"),
        ("generate model --top-p 2", "--top-p"),
        ("generate model --threads 0", "--threads"),
        ("generate model --acrostic ' '", "--acrostic"),
        ("generate model --stop ''", "--stop"),
        ("generate model --pattern '(a'", "regular expression"),
        ("generate model --pattern '.*a.{40}'", "too large"),
        ("generate model --label poem", "--label-column"),
        ("generate model --after end", "gru-conv"),
        ("reply model hello", "--as pairs"),
        ("reply model", "--as pairs"),
        ("fill model 'the mill'", "--blank"),
        ("next model --top 0", "--top"),
        ("score model a.txt --context 99999", "--context"),
    ] {
        folder.run(line).refuses(2, &[phrase]);
    }
    NAME_MODEL.folder().run("generate model --paragraph").refuses(2, &["prose"]);
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_does_not_train_as_a_rank() {
    let folder = Folder::with("a.txt", "text");
    crate::support::Ran::of(folder.command("train a.txt").env("OMPI_COMM_WORLD_SIZE", "2"))
        .refuses(2, &["--features mpi"]);
}
