//! Pipes that close, and text that a terminal or a browser would obey.

use std::fs::File;
use std::io::Read;

use crate::samples::{NAME_MODEL, PAIR_MODEL, STORY, STORY_MODEL, names};
use crate::support::{BY_HEART, Folder, Ran, TINY};

const UNRULY: &str = "<script>a&b</script>\x1b[2J\x07\u{9b}z";

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

fn on_terminal(folder: &Folder, line: &str) -> String {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut child =
        folder.command(line).stdout(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).spawn().unwrap();
    let mut shown = Vec::new();
    // Linux reports the end of a terminal's output as an error.
    let _ = File::from(terminal.master).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    for (model, line) in [
        (&STORY_MODEL, "generate model --length 1e7 --seed 1"),
        (&NAME_MODEL, "generate model -n 1e7 --seed 1 --json"),
        (&PAIR_MODEL, "reply model hello --seed 1"),
        (&STORY_MODEL, "fill model la_p"),
        (&STORY_MODEL, "next model"),
        (&STORY_MODEL, "info model"),
        (&STORY_MODEL, "--help"),
    ] {
        assert_eq!(Ran::of(model.folder().command(line).stdout(closed_pipe())).succeeds().stderr, "", "{line}");
    }
}

#[test]
fn closed_pipes_do_not_cost_a_run() {
    let folder = Folder::with("a.txt", names(50));
    let mut command = folder.command(&format!("train a.txt {TINY} --steps 200 --json -o model"));
    Ran::of(command.stdout(closed_pipe()).stderr(closed_pipe())).succeeds();
    assert_eq!(folder.info("model")["finished"], true);
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_lost_is_a_failure() {
    let folder = STORY_MODEL.folder();
    folder.write("a.txt", STORY);
    for line in ["generate model", "score model a.txt", "info model"] {
        Ran::of(folder.command(line).stdout(File::create("/dev/full").unwrap())).fails(1, &["cannot write the output"]);
    }
}

#[test]
fn escape_codes_and_markup_stay_text() {
    let folder = Folder::with("a.txt", UNRULY);
    folder.run(&format!("train a.txt {BY_HEART} -o model")).succeeds();
    assert_eq!(folder.run("generate model --temperature 0").lines(), [UNRULY]);
    assert_eq!(folder.run("generate model --temperature 0 --json").texts(), [UNRULY]);
    for line in [
        "generate model --temperature 0",
        "generate model --temperature 0 --json",
        "generate model '\x1b]0;title\x07'",
        "fill model '\x1b[2_'",
        "next model --top 99",
        "score model a.txt --each",
        "info '\x1b[2J'",
    ] {
        let shown = on_terminal(&folder, line);
        assert!(shown.contains("1b") && !shown.contains(['\x1b', '\x07', '\u{9b}']), "{line:?}: {shown:?}");
    }
    let sample: serde_json::Value =
        serde_json::from_str(&on_terminal(&folder, "generate model --temperature 0 --json")).unwrap();
    assert_eq!(sample["text"], UNRULY);

    folder.run("next model '<script>' --top 99 --plot next.svg").succeeds();
    let plot = folder.text("next.svg");
    assert!(plot.contains("&lt;") && plot.contains("&amp;"), "{plot}");
    assert!(!plot.contains("<script") && !plot.contains(['\x1b', '\x07']), "{plot}");
}
