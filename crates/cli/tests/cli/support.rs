//! Running the binary in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_inkloom");
/// With these sizes, no result depends on the clock or on the automatic settings.
pub const TINY: &str = "--layers 1 --hidden 16 --embed 16 --window 16 --batch 4 --threads 1";
/// Enough to learn a few sentences by heart.
pub const BY_HEART: &str = "--layers 1 --hidden 64 --embed 16 --window 32 --batch 4 --threads 1 --steps 300 --lr 0.02";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, bytes);
        folder
    }

    /// With the tiny checkpoint of a family as `base`.
    pub fn with_base(family: &str) -> Self {
        let folder = Self::new();
        checkpoint(family).into_iter().for_each(|(name, bytes)| folder.write(&format!("base/{name}"), bytes));
        folder
    }

    /// Replaces the first `old` in a text file, which must have one.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.text(name);
        assert!(text.contains(old), "no {old:?} in {name}");
        self.write(name, text.replacen(old, new, 1));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    #[cfg(unix)]
    pub fn mode(&self, name: &str) -> u32 {
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(self.path(name)).unwrap()) & 0o777
    }

    /// Sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is split into words as a shell would.
    pub fn command(&self, line: &str) -> Command {
        self.prepared(Command::new(BINARY), line)
    }

    /// Runs it after `setup`, a shell command such as `ulimit`.
    #[cfg(unix)]
    pub fn run_after(&self, setup: &str, line: &str) -> Ran {
        Ran::of(&mut self.command_under(&["sh", "-c", &format!(r#"{setup} && exec "$0" "$@""#)], line))
    }

    /// The command as the last arguments of a `launcher`.
    #[cfg(unix)]
    pub fn command_under(&self, launcher: &[&str], line: &str) -> Command {
        let mut command = Command::new(launcher[0]);
        command.args(&launcher[1..]).arg(BINARY);
        self.prepared(command, line)
    }

    fn prepared(&self, mut command: Command, line: &str) -> Command {
        command.args(shell_words::split(line).unwrap()).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// `input` must fit in a pipe.
    pub fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Ran {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        Ran::after(child)
    }

    /// Trains a tiny model for two steps, as `model`.
    pub fn train(&self, line: &str) -> Ran {
        self.run(&format!("train {line} {TINY} --steps 2 -o model --force --json"))
    }

    /// The weights of a model file, without its header, which names the command.
    pub fn weights(&self, name: &str) -> Vec<u8> {
        split_model(&self.read(name)).1.to_vec()
    }

    pub fn info(&self, name: &str) -> Value {
        self.run(&format!("info {name} --json")).last()
    }
}

pub const FAMILIES: [&str; 4] = ["gpt2", "llama", "qwen2", "qwen3"];

/// The files of a family's tiny checkpoint, by name.
pub fn checkpoint(family: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(format!("{}/../inkloom/tests/fixtures/{family}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let file = |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    entries.map(Result::unwrap).map(file).collect()
}

/// A safetensors file as its header and its tensors.
pub fn split_model(bytes: &[u8]) -> (&str, &[u8]) {
    let (length, rest) = bytes.split_first_chunk().unwrap();
    let (header, tensors) = rest.split_at(u64::from_le_bytes(*length) as usize);
    (str::from_utf8(header).unwrap(), tensors)
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self::after(command.spawn().unwrap())
    }

    pub fn after(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:?}");
        self
    }

    #[track_caller]
    pub fn notes(self, phrase: &str) -> Self {
        assert!(self.stderr.contains(phrase), "no {phrase:?} in {self:?}");
        self
    }

    /// It ended with `status` and an error that holds all of `phrases`, perhaps after some progress.
    #[track_caller]
    pub fn fails(self, status: i32, phrases: &[&str]) -> Self {
        let error = self.stderr.lines().last().unwrap_or("");
        let explains = error.starts_with("error: ") && phrases.iter().all(|phrase| error.contains(phrase));
        assert!(self.status == Some(status) && explains, "expected {status} and {phrases:?} in {self:?}");
        self
    }

    /// That error is all that it printed.
    #[track_caller]
    pub fn refuses(self, status: i32, phrases: &[&str]) {
        assert!(self.stdout.is_empty() && self.stderr.lines().count() == 1, "{self:?}");
        self.fails(status, phrases);
    }

    #[track_caller]
    pub fn output(self) -> String {
        self.succeeds().stdout
    }

    #[track_caller]
    pub fn lines(self) -> Vec<String> {
        self.output().lines().map(Into::into).collect()
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.lines().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn last(self) -> Value {
        self.json().pop().unwrap()
    }

    #[track_caller]
    pub fn texts(self) -> Vec<String> {
        self.json().iter().map(|sample| sample["text"].as_str().unwrap().into()).collect()
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
