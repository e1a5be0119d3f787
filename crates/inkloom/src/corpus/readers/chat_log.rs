//! Chats that are exported as text, in which a time stamp opens each message: WhatsApp's and DiscordChatExporter's.

use std::collections::HashMap;

use super::notices::{self, LEFT_TO_RIGHT, is_direction_mark};
use super::reader::Reader;
use super::stamp::{DateOrder, Stamp};
use super::transcript::{Cast, NOTICES, Transcript};
use crate::Result;

const SAMPLE_LINES: usize = 2000;
const LONGEST_NAME_BYTES: usize = 120;
const AROUND_MENTIONS: [char; 2] = ['\u{2068}', '\u{2069}'];
/// A program's log has these where a chat has names.
const LOG_LEVELS: &[&str] = &["TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "FATAL", "CRITICAL"];
/// What the Discord exporter puts after a message's text.
const DISCORD_SECTIONS: &[&str] =
    &["{Attachments}\n", "{Embed}\n", "{Reactions}\n", "{Stickers}\n", "\n=============================="];

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    /// `3/1/24, 8:15 AM - Mira: text`, `[01.03.24, 08:15:00] Mira: text` or `1/3/14 8:15:00: Mira: text`.
    WhatsApp,
    /// `[01-Mar-24 08:15 AM] mira`, with the text on the lines below.
    Discord,
}

/// How a stamp is written, which tells an export's own from dates that people typed or pasted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Form {
    /// `]` for a stamp in brackets.
    closer: &'static str,
    /// The punctuation right after its numbers.
    separators: [char; 6],
}

impl Form {
    fn of(stamp: &str, closer: &'static str) -> Self {
        let pairs = stamp.chars().zip(stamp.chars().skip(1));
        let mut found = pairs.filter(|(digit, next)| digit.is_numeric() && next.is_ascii_punctuation());
        Self { closer, separators: std::array::from_fn(|_| found.next().map_or(' ', |(_, next)| next)) }
    }

    fn is_bracketed(self) -> bool {
        self.closer == "]"
    }
}

/// A stamp, and all the text up to the next one.
struct Entry<'a> {
    stamp: Stamp,
    form: Form,
    /// An iPhone marks the line of a message that has one.
    has_attachment: bool,
    text: &'a str,
}

pub fn detect(name: &str, text: &str) -> Option<Program> {
    program_of(name, text, 2)
}

/// The first bytes of a chat may hold a single long message.
pub fn detect_in_head(name: &str, head: &str) -> Option<Program> {
    program_of(name, head, 1)
}

pub fn is_named_by_whatsapp(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase();
    name == "_chat.txt" || name.contains("whatsapp")
}

fn program_of(name: &str, text: &str, fewest_messages: usize) -> Option<Program> {
    if name.to_lowercase().trim_end_matches(".gz").ends_with(".log") {
        return None;
    }
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with("==========") && text.lines().nth(1).is_some_and(|line| line.starts_with("Guild: ")) {
        return Some(Program::Discord);
    }
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    lines().take(10).find_map(split_stamp)?;
    let stamped: Vec<Entry> = lines().take(SAMPLE_LINES).filter_map(split_stamp).collect();
    let is_level = |name: &str| name.split(|c: char| !c.is_alphabetic()).any(|word| LOG_LEVELS.contains(&word));
    let is_spoken = |entry: &Entry| split_sender(entry.text).is_some_and(|(name, _)| !is_level(name));
    let spoken = stamped.iter().filter(|entry| is_spoken(entry)).count();
    // Only notices come before an export's first message, and its messages may be of any length.
    let opens_as_export = lines().take(SAMPLE_LINES).map_while(split_stamp).any(|entry| is_spoken(&entry));
    let is_dense = spoken >= 2 && stamped.len() * 20 >= lines().take(SAMPLE_LINES).count();
    let is_chat = spoken * 3 >= stamped.len() && (is_dense || opens_as_export && spoken >= fewest_messages);
    is_chat.then_some(Program::WhatsApp)
}

impl Reader<'_> {
    pub(super) fn add_chat_log(&mut self, name: &str, text: &str, program: Program) -> Result<()> {
        let forms = own_forms(text, program);
        let order = DateOrder::of(entries(text, &forms).map(|entry| entry.stamp));
        let description = match program {
            Program::WhatsApp => {
                let above = text.lines().take_while(|line| split_stamp(line).is_none());
                let lines = above.filter(|line| !line.trim().is_empty()).count();
                self.builder.notes.count("skipped # line(s) above the first message", lines);
                "a WhatsApp chat"
            }
            Program::Discord => "a Discord chat",
        };
        let mut transcript = Transcript::new(self, name, description, Cast::People)?;
        for entry in entries(text, &forms) {
            let message = match program {
                Program::WhatsApp => whatsapp_message(&entry),
                Program::Discord => discord_message(entry.text),
            };
            match message {
                Some((speaker, words)) => {
                    transcript.add(speaker, &words.replace(AROUND_MENTIONS, ""), entry.stamp.time(order))?
                }
                None => transcript.skip(NOTICES),
            }
        }
        Ok(())
    }
}

/// The form of the first stamp, and any that has a third of the stamps, as when two exports are joined.
fn own_forms(text: &str, program: Program) -> Vec<Form> {
    let forms = text.lines().filter_map(split_stamp).map(|entry| entry.form);
    let mut forms = forms.filter(|form| form.is_bracketed() || program == Program::WhatsApp).peekable();
    let first = forms.peek().copied();
    let mut counts = HashMap::<Form, usize>::new();
    for form in forms {
        *counts.entry(form).or_default() += 1;
    }
    let total: usize = counts.values().sum();
    counts.into_iter().filter(|(_, count)| count * 3 > total).map(|(form, _)| form).chain(first).collect()
}

fn entries<'a>(text: &'a str, forms: &[Form]) -> impl Iterator<Item = Entry<'a>> {
    let mut line_end = 0;
    let mut openings = (text.split('\n'))
        .filter_map(move |line| {
            let line_start = line_end;
            line_end += line.len() + 1;
            let entry = split_stamp(line).filter(|entry| forms.contains(&entry.form))?;
            Some((line_start, line_start + line.len() - entry.text.len(), entry))
        })
        .peekable();
    std::iter::from_fn(move || {
        let (_, start, entry) = openings.next()?;
        let end = openings.peek().map_or(text.len(), |&(next_line, ..)| next_line);
        Some(Entry { text: &text[start..end], ..entry })
    })
}

fn split_stamp(line: &str) -> Option<Entry<'_>> {
    let is_marked = line.starts_with(LEFT_TO_RIGHT);
    let line = line.trim_start_matches(|c| is_direction_mark(c) || c == ' ');
    let is_bracketed = line.starts_with('[');
    let (line, closers) = if is_bracketed { (&line[1..], &["]"][..]) } else { (line, &[" - ", " – ", ": "][..]) };
    if !is_bracketed && !line.starts_with(char::is_numeric) {
        return None;
    }
    let (end, closer) = closers.iter().filter_map(|&closer| Some((line.find(closer)?, closer))).min()?;
    let (stamp, text) = (&line[..end], line[end + closer.len()..].trim_start_matches(' '));
    Some(Entry {
        stamp: Stamp::parse(stamp)?,
        form: Form::of(stamp, closer),
        has_attachment: is_marked && is_bracketed,
        text,
    })
}

/// A notice has no colon, except within the quotes around a group's name.
fn split_sender(text: &str) -> Option<(&str, &str)> {
    let colon = text.match_indices(':').map(|(at, _)| at).find(|at| text[at + 1..].starts_with(char::is_whitespace))?;
    let name = &text[..colon];
    let is_in_quotes = name.matches(['"', '“', '”', '„', '«', '»']).count() % 2 == 1;
    let is_name = name.len() <= LONGEST_NAME_BYTES && !name.contains('\n') && !is_in_quotes;
    is_name.then(|| (name, text[colon + 1..].trim_start()))
}

fn whatsapp_message<'a>(entry: &Entry<'a>) -> Option<(&'a str, &'a str)> {
    let (speaker, message) = split_sender(entry.text)?;
    let is_notice = entry.form.is_bracketed() && message.starts_with(LEFT_TO_RIGHT);
    let words = notices::own_words(message, entry.has_attachment);
    // A tilde and a narrow space mark someone who is not a contact.
    (!is_notice).then(|| (speaker.trim_start_matches(['~', '\u{202f}', '\u{a0}']), words))
}

fn discord_message(text: &str) -> Option<(&str, &str)> {
    let (speaker, message) = text.split_once('\n')?;
    let end = DISCORD_SECTIONS.iter().filter_map(|section| message.find(section)).min().unwrap_or(message.len());
    let words = message[..end].trim();
    (!notices::is_among(notices::DISCORD, words)).then(|| (speaker.trim_end().trim_end_matches(" (pinned)"), words))
}
