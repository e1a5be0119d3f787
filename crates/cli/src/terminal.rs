//! Writing to standard output and error, where users' text must stay text.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use inkloom::Message;
use serde::Serialize;

/// Spells out what a terminal would obey, in a form that is also valid inside JSON strings.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_command = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_command) {
        return text.into();
    }
    text.chars()
        .map(|character| if is_command(character) { format!("\\u{:04x}", character as u32) } else { character.into() })
        .collect()
}

/// A line on standard error. Nobody reading it is no reason to fail.
pub fn note(message: impl Display) {
    // In one write, so that the lines of several ranks stay whole.
    let _ = io::stderr().write_all(harmless(&format!("{message}\n")).as_bytes());
}

pub fn note_message(message: &Message) {
    note(message.spelled(Message::flag));
}

pub fn note_unknown(characters: &[char]) {
    if !characters.is_empty() {
        let named: Vec<_> = characters.iter().map(|character| format!("{character:?}")).collect();
        note(format_args!("the model never saw {}, and reads on without them", named.join(", ")));
    }
}

/// `1234567` as `1,234,567`.
pub fn grouped(count: impl TryInto<u64>) -> indicatif::HumanCount {
    indicatif::HumanCount(count.try_into().unwrap_or(u64::MAX))
}

/// Standard output: byte for byte into a file or pipe, and [`harmless`] on a terminal.
pub struct Output {
    writer: BufWriter<StdoutLock<'static>>,
    is_terminal: bool,
}

impl Output {
    pub fn new() -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, io::stdout().lock()), is_terminal: io::stdout().is_terminal() }
    }

    pub fn text(&mut self, text: &str) -> io::Result<()> {
        self.writer.write_all(if self.is_terminal { harmless(text) } else { text.into() }.as_bytes())
    }

    pub fn line(&mut self, line: impl Display) -> io::Result<()> {
        self.text(&format!("{line}\n"))
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.line(serde_json::to_string(value)?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
