//! Training as several processes, under Open MPI.

use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::samples::STORY;
use crate::support::{Folder, Ran, TINY, number};

/// Each rank leaves its process id in `pid-RANK`, then runs `setup`.
fn ranks(folder: &Folder, count: usize, setup: &str, line: &str) -> Command {
    let script = format!(r#"rank=$OMPI_COMM_WORLD_RANK; echo $$ > pid-$rank; {setup} exec "$0" "$@""#);
    let mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost", "-n"];
    folder.command_under(&[&mpirun[..], &[&count.to_string(), "sh", "-c", &script]].concat(), line)
}

#[test]
fn ranks_follow_one_process_with_the_same_batch() {
    let folder = Folder::with("a.txt", STORY.repeat(20));
    let cases = [
        (2, "--layers 2 --batch 8 --tie true --embed 16"),
        (3, "--model gru --batch 7 --optimizer adamw"),
        (2, "--model bigru --tokens char --window 6 --batch 601 --embed 16"),
    ];
    for (count, flags) in cases {
        let line = format!(
            "train a.txt {flags} --hidden 24 --dropout 0.2 --holdout 0.1 --steps 50 --precision f32 --threads 1 --json"
        );
        let (alone, shared) = (folder.run(&line).json(), Ran::of(&mut ranks(&folder, count, "", &line)).json());
        assert_eq!(alone.len(), shared.len(), "{flags}");
        for (alone, shared) in alone.iter().zip(&shared) {
            assert_eq!(alone["tokens"], shared["tokens"], "{flags}");
            for loss in ["train_loss", "valid_loss"] {
                assert!((number(&alone[loss]) - number(&shared[loss])).abs() < 1e-4, "{flags}: {alone}, {shared}");
            }
        }
    }
}

#[test]
fn ranks_fine_tune_as_one_process_does() {
    let folder = Folder::with("a.txt", STORY.repeat(20));
    let base = concat!(env!("CARGO_MANIFEST_DIR"), "/../inkloom/tests/fixtures/llama");
    let line = format!("train a.txt --from {base} --batch 5 --window 32 --steps 20 --precision f32 --threads 1 --json");
    let (alone, shared) = (folder.run(&line).last(), Ran::of(&mut ranks(&folder, 2, "", &line)).last());
    assert_eq!(alone["tokens"], shared["tokens"]);
    assert!((number(&alone["train_loss"]) - number(&shared["train_loss"])).abs() < 1e-4, "{alone}, {shared}");
}

#[test]
fn a_killed_rank_ends_the_job_and_resuming_gives_the_same_weights() {
    let folder = Folder::with("a.txt", STORY);
    let line = format!("train a.txt {TINY} --steps 6000 --dropout 0.1 --checkpoint-every 0.01");
    Ran::of(&mut ranks(&folder, 2, "", &format!("{line} -o whole"))).succeeds();

    let mut job = ranks(&folder, 2, "", &format!("{line} -o cut")).spawn().unwrap();
    while !folder.path("cut.checkpoint").exists() {
        assert!(job.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(1));
    }
    kill(Pid::from_raw(folder.text("pid-1").trim().parse().unwrap()), Signal::SIGKILL).unwrap();
    let killed = Ran::after(job).notes("rank 1");
    assert!(killed.status != Some(0) && !folder.path("cut").exists(), "{killed:?}");

    folder.write("alone.checkpoint", folder.read("cut.checkpoint"));
    Ran::of(&mut ranks(&folder, 2, "", &format!("{line} -o cut --resume"))).succeeds().notes("resuming");
    assert!(folder.weights("cut") == folder.weights("whole"));
    assert_eq!(folder.run(&format!("{line} -o alone --resume --json")).last()["steps"], 6000);
}

#[test]
fn a_timed_run_ends_on_all_ranks_and_leaves_one_model() {
    let folder = Folder::with("a.txt", STORY);
    Ran::of(&mut ranks(&folder, 2, "", "train a.txt --time 1 --threads 1")).succeeds().notes("2 ranks");
    assert_eq!(folder.names(), ["a.safetensors", "a.safetensors.fingerprints", "a.txt", "pid-0", "pid-1"]);
}

#[test]
fn ranks_that_differ_end_the_job_with_the_cause() {
    let folder = Folder::with("0/a.txt", STORY);
    folder.write("1/a.txt", STORY.to_uppercase());
    let line = format!("train a.txt {TINY} --steps 5");
    let cases = [
        ("cd $rank;", "differ in their text"),
        (r#"cd 0; set -- "$@" --seed $rank;"#, "differ in their flags"),
        ("cd 0; [ $rank = 0 ] || cd ..;", "rank 1: "),
    ];
    for (setup, cause) in cases {
        assert_eq!(Ran::of(&mut ranks(&folder, 2, setup, &line)).notes(cause).status, Some(1));
    }
}

#[test]
fn only_the_leader_needs_the_folder_of_the_output() {
    let folder = Folder::with("0/a.txt", STORY);
    folder.write("1/a.txt", STORY);
    folder.write("0/out/other", "");
    let line = format!("train a.txt {TINY} --steps 5 -o out/model --plot out/loss.svg");
    Ran::of(&mut ranks(&folder, 2, "cd $rank;", &line)).succeeds();
    assert_eq!(folder.info("0/out/model")["finished"], true);
}

#[test]
fn a_rank_that_would_work_alone_is_refused() {
    let folder = Folder::with("a.txt", STORY);
    Ran::of(folder.command("train a.txt").env("PMI_SIZE", "4")).fails(2, &["cannot find each other"]);
    assert_ne!(Ran::of(&mut ranks(&folder, 2, "", "train -")).notes("cannot share standard input").status, Some(0));
}
