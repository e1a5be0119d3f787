//! Signals, checkpoints and resuming. `INKLOOM_KILLS` sets how often each kind of run is killed.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::samples::{STORY, STORY_MODEL, names};
use crate::support::{Folder, Ran, TINY};

fn endless(flags: &str) -> String {
    format!("train {TINY} --steps 1e9 {flags}")
}

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// Returns once it has begun to train.
fn start(folder: &Folder, line: &str) -> Child {
    start_command(folder.command(line))
}

fn start_command(mut command: Command) -> Child {
    let mut child = command.spawn().unwrap();
    let mut notes = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(notes.any(|note| note.starts_with("running ") || note.starts_with("resuming ")), "{command:?}");
    child
}

fn interrupt(folder: &Folder, line: &str, signal: Signal) -> Ran {
    let child = start(folder, line);
    send(&child, signal);
    let ran = Ran::after(child);
    assert_eq!(ran.status, Some(130), "{ran:?}");
    ran
}

fn resuming_command(ran: &Ran) -> &str {
    ran.stderr.lines().last().unwrap().trim().strip_prefix("inkloom ").unwrap()
}

#[test]
fn a_signal_leaves_a_model_a_checkpoint_and_the_command_that_resumes() {
    for (signal, input) in [(Signal::SIGINT, "'a b.txt'"), (Signal::SIGTERM, "-- 'a b.txt'")] {
        let folder = Folder::with("a b.txt", STORY);
        let first = interrupt(&folder, &endless(input), signal);
        assert_eq!(folder.run("generate 'a b.safetensors' --length 9").output().len(), 10);
        let second = interrupt(&folder, resuming_command(&first), signal);
        assert_eq!(resuming_command(&second), resuming_command(&first));
        assert_eq!(
            folder.names(),
            ["a b.safetensors", "a b.safetensors.checkpoint", "a b.safetensors.fingerprints", "a b.txt"]
        );
        assert_eq!(folder.mode("a b.safetensors.checkpoint"), 0o600);
        folder.run("generate 'a b.safetensors.checkpoint'").refuses(1, &["is a checkpoint", "--resume"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hang_up_saves_the_run_unless_it_is_ignored() {
    let folder = Folder::with("a.txt", STORY);
    let line = format!("train a.txt {TINY} --steps 3000");
    for (launcher, status) in [(&["nohup"][..], 0), (&["env", "--default-signal=HUP"], 130)] {
        let child = start_command(folder.command_under(launcher, &line));
        send(&child, Signal::SIGHUP);
        assert_eq!(Ran::after(child).notes("saved a").status, Some(status));
    }
}

#[test]
fn runs_side_by_side_keep_their_own_models_and_checkpoints() {
    let folder = Folder::with("a/data.txt", STORY);
    folder.write("b/data.txt", STORY.to_uppercase());
    let runs = ["a/data.txt", "b/data.txt"].map(|input| start(&folder, &endless(input)));
    let short = |flags| folder.run(&format!("train a/data.txt {TINY} --steps 2 --json {flags}"));
    let (unnamed, named) = (short(""), short("-o data.safetensors --force"));
    runs.iter().for_each(|child| send(child, Signal::SIGINT));
    assert_eq!(unnamed.last()["model"], "data-3.safetensors");
    named.refuses(1, &["another run"]);
    for (ran, name) in runs.map(Ran::after).into_iter().zip(["data.safetensors", "data-2.safetensors"]) {
        let saved = format!("saved {name}");
        interrupt(&folder, resuming_command(&ran.notes(&saved)), Signal::SIGINT).notes(&saved);
    }
}

#[test]
fn a_signal_ends_generation() {
    let folder = STORY_MODEL.folder();
    let mut child = folder.command("generate model --length 1e7").spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).fill_buf().unwrap();
    send(&child, Signal::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_finished_model_stays_until_its_replacement_is_finished() {
    let folder = STORY_MODEL.folder();
    let finished = folder.read("model");
    folder.write("a.txt", STORY);
    let line = format!("train a.txt {TINY} --steps 3000 -o model --force");
    interrupt(&folder, &line, Signal::SIGINT).notes("model.partial.safetensors");
    assert!(folder.read("model") == finished);
    assert_eq!(folder.info("model.partial.safetensors")["finished"], false);
    folder.run(&line.replace("--force", "--resume")).succeeds();
    assert_eq!(folder.info("model")["hidden"], 16);
    assert_eq!(folder.names(), ["a.txt", "model", "model.fingerprints"]);
}

#[test]
fn the_partial_model_of_another_run_is_kept() {
    let folder = STORY_MODEL.folder();
    folder.write("a.txt", STORY);
    interrupt(&folder, &endless("a.txt -o model --force"), Signal::SIGINT);
    let parent = folder.read("model.partial.safetensors");
    std::fs::remove_file(folder.path("model.checkpoint")).unwrap();
    let line = endless("a.txt -o model --force --from model.partial.safetensors");
    interrupt(&folder, &line, Signal::SIGINT).notes("model.partial-2.safetensors");
    assert!(folder.read("model.partial.safetensors") == parent);
}

#[test]
fn a_file_that_takes_the_outputs_name_meanwhile_is_kept() {
    let folder = Folder::with("a.txt", STORY);
    let child = start(&folder, &format!("train a.txt {TINY} --steps 3000 --json"));
    folder.write("a.safetensors", "precious");
    assert_eq!(Ran::after(child).last()["model"], "a-2.safetensors");
    assert_eq!(folder.text("a.safetensors"), "precious");
}

#[test]
fn a_checkpoint_survives_every_command_but_its_own_resumption() {
    let folder = Folder::with("a.txt", STORY);
    let (line, resume) = (endless("a.txt -o model"), endless("a.txt -o model --resume"));
    interrupt(&folder, &line, Signal::SIGINT);
    let checkpoint = folder.read("model.checkpoint");
    folder.run(&line).refuses(1, &["model.checkpoint", "--resume"]);
    folder.run(&format!("{line} --force")).refuses(1, &["model.checkpoint", "--resume"]);
    folder.run(&format!("{resume} --seed 9")).refuses(2, &["flags that the run began with"]);
    let full_disk = ["sh", "-c", r#"trap '' XFSZ && ulimit -f 4 && exec "$0" "$@""#];
    let child = start_command(folder.command_under(&full_disk, &resume));
    send(&child, Signal::SIGINT);
    Ran::after(child).fails(1, &["too large"]);
    folder.write("a.txt", STORY.replace("soup", "stew"));
    folder.run(&resume).refuses(1, &["text has changed"]);
    assert!(folder.read("model.checkpoint") == checkpoint);
    folder.write("model.checkpoint", &checkpoint[..checkpoint.len() / 2]);
    folder.run(&resume).refuses(1, &["model.checkpoint", "truncated"]);
}

#[test]
fn each_command_finds_its_own_checkpoint() {
    let folder = Folder::with("a.txt", STORY);
    let runs = ["a.txt --seed 1", "a.txt --seed 2"].map(|flags| interrupt(&folder, &endless(flags), Signal::SIGINT));
    for (ran, name) in runs.iter().zip(["a.safetensors", "a-2.safetensors"]) {
        interrupt(&folder, resuming_command(ran), Signal::SIGINT).notes(&format!("saved {name}"));
    }
}

#[test]
fn a_run_killed_at_any_moment_resumes_to_the_same_model() {
    let kills = std::env::var("INKLOOM_KILLS").map_or(3, |kills| kills.parse().unwrap());
    for (text, flags) in [
        (STORY.repeat(8), "--layers 2 --threads 2"),
        (names(200), "--model gru --optimizer adamw --threads 1"),
        (names(200), "--model gru-conv --optimizer rmsprop --threads 1"),
        (STORY.repeat(8), "--model bigru --threads 1"),
    ] {
        let folder = Folder::with("a.txt", text);
        let line = format!("train a.txt --hidden 16 --embed 16 --window 16 --batch 4 --steps 250 {flags}");
        let line = format!("{line} --dropout 0.1 --holdout 0.1 -o model");
        folder.run(&line).succeeds();
        let left_alone = folder.read("model");
        let is_resumable = || folder.path("model.checkpoint").exists();
        let going_on = || format!("{line} {}", if is_resumable() { "--resume" } else { "--force" });
        let mut killed = 0;
        while killed < kills {
            let child = &mut start(&folder, &format!("{} --checkpoint-every 0", going_on()));
            while !is_resumable() && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_micros((killed + 1) * 17_389 % 40_000));
            child.kill().unwrap();
            let status = child.wait().unwrap();
            assert!(status.success() || status.signal() == Some(Signal::SIGKILL as i32), "{flags}: {status}");
            killed += u64::from(!status.success());
            assert!(folder.read("model") == left_alone, "{flags}");
        }
        std::fs::remove_file(folder.path("model")).unwrap();
        folder.write("..model.checkpoint.inkloom-tmp-0badf00d.x7Kq2Z", "left by a kill");
        folder.run(&going_on()).succeeds();
        assert!(folder.read("model") == left_alone, "{flags}");
        assert_eq!(folder.names(), ["a.txt", "model", "model.fingerprints"]);
    }
}

#[test]
fn resuming_replaces_a_finished_model_only_if_the_run_was_forced() {
    for (force, is_kept) in [("", true), ("--force", false)] {
        let folder = STORY_MODEL.folder();
        folder.write("story.txt", STORY);
        let line = format!("train story.txt {TINY} --steps 3000 -o out.safetensors");
        interrupt(&folder, &format!("{line} {force}"), Signal::SIGINT);
        folder.write("out.safetensors", folder.read("model"));
        folder.run(&format!("{line} --resume")).succeeds();
        assert_eq!(folder.read("out.safetensors") == folder.read("model"), is_kept);
    }
}

#[test]
fn a_run_that_only_diverges_leaves_nothing() {
    for steps in [2, 4, 6, 40] {
        let folder = Folder::with("story.txt", STORY);
        folder
            .run(&format!("train story.txt {TINY} --steps {steps} --lr 1e9 --checkpoint-every 0"))
            .fails(1, &["--lr"]);
        assert_eq!(folder.names(), ["story.txt"], "{steps} steps");
    }
}
