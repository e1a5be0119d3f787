//! Chats that are exported as text, in which a time stamp opens each message: WhatsApp's and DiscordChatExporter's.

use super::notices::{self, LEFT_TO_RIGHT, is_direction_mark};
use super::reader::Reader;
use super::stamp::{DateOrder, Stamp};
use super::transcript::{Cast, NOTICES, Transcript};
use crate::Result;

const SAMPLE_LINES: usize = 2000;
const LONGEST_NAME_BYTES: usize = 120;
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

/// A stamp, and all the text up to the next one.
struct Entry<'a> {
    stamp: Stamp,
    is_bracketed: bool,
    text: &'a str,
}

pub fn detect(text: &str) -> Option<Program> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with("==========") && text.lines().nth(1).is_some_and(|line| line.starts_with("Guild: ")) {
        return Some(Program::Discord);
    }
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    lines().take(10).find_map(split_stamp)?;
    let stamped: Vec<Entry> = lines().take(SAMPLE_LINES).filter_map(split_stamp).collect();
    let is_level = |name: &str| name.split(|c: char| !c.is_alphabetic()).any(|word| LOG_LEVELS.contains(&word));
    let spoken =
        stamped.iter().filter_map(|entry| split_sender(entry.text)).filter(|(name, _)| !is_level(name)).count();
    let is_chat =
        spoken >= 2 && spoken * 3 >= stamped.len() && stamped.len() * 20 >= lines().take(SAMPLE_LINES).count();
    is_chat.then_some(Program::WhatsApp)
}

impl Reader<'_> {
    pub(super) fn add_chat_log(&mut self, name: &str, text: &str, program: Program) -> Result<()> {
        let order = DateOrder::of(entries(text, program).map(|entry| entry.stamp));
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
        for entry in entries(text, program) {
            let message = match program {
                Program::WhatsApp => whatsapp_message(&entry),
                Program::Discord => discord_message(entry.text),
            };
            match message {
                Some((speaker, words)) => transcript.add(speaker, words, entry.stamp.time(order))?,
                None => transcript.skip(NOTICES),
            }
        }
        Ok(())
    }
}

fn entries(text: &str, program: Program) -> impl Iterator<Item = Entry<'_>> {
    let mut line_end = 0;
    let mut openings = (text.split('\n'))
        .filter_map(move |line| {
            let line_start = line_end;
            line_end += line.len() + 1;
            let entry = split_stamp(line).filter(|entry| entry.is_bracketed || program == Program::WhatsApp)?;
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
    let line = line.trim_start_matches(|c| is_direction_mark(c) || c == ' ');
    let is_bracketed = line.starts_with('[');
    let (line, closers) = if is_bracketed { (&line[1..], &["]"][..]) } else { (line, &[" - ", " – ", ": "][..]) };
    if !is_bracketed && !line.starts_with(char::is_numeric) {
        return None;
    }
    let ends = closers.iter().filter_map(|closer| Some((line.find(closer)?, closer.len())));
    let (end, closer_length) = ends.min()?;
    let text = line[end + closer_length..].trim_start_matches(' ');
    Some(Entry { stamp: Stamp::parse(&line[..end])?, is_bracketed, text })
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
    let is_notice = entry.is_bracketed && message.starts_with(LEFT_TO_RIGHT);
    // A tilde and a narrow space mark someone who is not a contact.
    (!is_notice).then(|| (speaker.trim_start_matches(['~', '\u{202f}', '\u{a0}']), notices::own_words(message)))
}

fn discord_message(text: &str) -> Option<(&str, &str)> {
    let (speaker, message) = text.split_once('\n')?;
    let end = DISCORD_SECTIONS.iter().filter_map(|section| message.find(section)).min().unwrap_or(message.len());
    let words = message[..end].trim();
    (!notices::is_among(notices::DISCORD, words)).then(|| (speaker.trim_end().trim_end_matches(" (pinned)"), words))
}
