//! The records that well-known programs export, and how each is read.

use std::borrow::Cow;

use super::header::Header;
use super::notices;
use super::reader::Reader;
use super::stamp::{DateOrder, Stamp, unix_time};
use super::table::{Row, Table};
use super::transcript::{Cast, NOTICES, Transcript, role};
use crate::corpus::options::Layout;
use crate::{Result, message};

const OTHERS_WORDS: &str = "skipped # forwarded message(s) or retweet(s)";

/// Names of fields, in lower case, of which the first that a record fills is taken.
type Field = &'static [&'static str];

const SYSTEM_PROMPT: Field = &["system"];
/// Telegram's field, which is null if the source is hidden or gone.
pub const FORWARDED_FROM: &str = "forwarded_from";

pub struct Shape {
    description: &'static str,
    /// `None` for posts, which answer nobody.
    cast: Option<Cast>,
    text: Field,
    speaker: Field,
    time: Field,
    /// Tells the shape from an ordinary table with columns like those above.
    mark: Field,
    /// The values of `type` in records that a person wrote, if there are others.
    types: &'static [&'static str],
    notices: &'static [&'static str],
    /// Undoes what the program did to every string.
    pub repair: fn(&str) -> Cow<'_, str>,
}

const PLAIN: Shape = Shape {
    description: "",
    cast: Some(Cast::People),
    text: &[],
    speaker: &[],
    time: &[],
    mark: &[],
    types: &[],
    notices: &[],
    repair: |text| text.into(),
};

static SHAPES: [Shape; 9] = [
    Shape {
        description: "a Telegram chat",
        text: &["text"],
        speaker: &["from", "from_id"],
        time: &["date_unixtime", "date"],
        mark: &["type"],
        types: &["message"],
        ..PLAIN
    },
    Shape {
        description: "a Messenger or Instagram chat",
        text: &["content"],
        speaker: &["sender_name"],
        time: &["timestamp_ms", "timestamp"],
        types: &["Generic", "Share"],
        notices: notices::MESSENGER,
        repair: undo_mojibake,
        ..PLAIN
    },
    // A thread of nothing but pictures has no field of text.
    Shape {
        description: "a Messenger or Instagram chat",
        speaker: &["sender_name"],
        time: &["timestamp_ms"],
        repair: undo_mojibake,
        ..PLAIN
    },
    Shape {
        description: "an end-to-end encrypted Messenger chat",
        text: &["text"],
        speaker: &["sendername"],
        time: &["timestamp"],
        types: &["text", "link", "media"],
        notices: notices::MESSENGER,
        ..PLAIN
    },
    Shape {
        description: "a Discord chat",
        text: &["content"],
        speaker: &["author.name", "author.username"],
        time: &["timestamp"],
        mark: &["ispinned", "pinned", "author.isbot", "type"],
        types: &["Default", "Reply", "0", "19"],
        ..PLAIN
    },
    Shape {
        description: "a Discord chat",
        text: &["content"],
        speaker: &["author"],
        time: &["date"],
        mark: &["attachments"],
        notices: notices::DISCORD,
        ..PLAIN
    },
    Shape {
        description: "OpenAI-style conversations",
        cast: Some(Cast::Roles),
        text: &["content"],
        speaker: &["role"],
        ..PLAIN
    },
    Shape {
        description: "ShareGPT-style conversations",
        cast: Some(Cast::Roles),
        text: &["value"],
        speaker: &["from"],
        ..PLAIN
    },
    Shape {
        description: "tweets",
        cast: None,
        text: &["tweet.full_text", "full_text"],
        mark: &["tweet.id_str", "tweet.id", "tweet.created_at", "id_str", "retweeted"],
        repair: unescape,
        ..PLAIN
    },
];

/// Whether the first bytes of a file are those of exported messages, and not of what is exported beside them.
pub fn is_export(head: &str) -> bool {
    const SIGNS: &[&[&str]] = &[
        &["\"from_id\"", "\"messages\""],
        &["\"about\": \"Here is the data you requested"],
        &["\"participants\"", "\"sender_name\""],
        &["\"participants\"", "\"senderName\""],
        &["\"guild\"", "\"channel\"", "\"author\""],
        &["AuthorID,Author,Date,Content"],
        &["window.YTD.tweets.part"],
        &["window.YTD.tweet.part"],
    ];
    let opening = head.trim_start_matches('\u{feff}').trim_start();
    ["{", "AuthorID,", "window.YTD."].iter().any(|start| opening.starts_with(start))
        && SIGNS.iter().any(|sign| sign.iter().all(|part| head.contains(part)))
}

/// Meta writes each byte of UTF-8 as a character of its own, so that `café` becomes `cafÃ©`.
fn undo_mojibake(text: &str) -> Cow<'_, str> {
    let bytes: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map_or(text.into(), Cow::Owned)
}

/// Decodes `&amp;` and the like. Text with a bare `&` was never escaped.
pub fn unescape(text: &str) -> Cow<'_, str> {
    quick_xml::escape::unescape(text).unwrap_or(text.into())
}

impl Shape {
    /// The fields to take from the object around each list of records.
    pub fn outer_fields(&self) -> Field {
        if self.cast == Some(Cast::Roles) { SYSTEM_PROMPT } else { &[] }
    }

    /// The shape of records that have these fields.
    pub fn of(has: impl Fn(&str) -> bool) -> Option<&'static Self> {
        let is_there = |field: &Field| field.is_empty() || field.iter().any(|name| has(name));
        SHAPES.iter().find(|shape| [shape.text, shape.speaker, shape.time, shape.mark].iter().all(is_there))
    }
}

/// A field, as the columns of one table.
struct Columns(Vec<usize>);

impl Columns {
    fn new(header: &Header, field: Field) -> Self {
        Self(field.iter().filter_map(|name| header.column(name)).collect())
    }

    fn cell<'a>(&self, row: Row<'a>) -> &'a str {
        self.0.iter().map(|&column| row.cell(column)).find(|cell| !cell.is_empty()).unwrap_or("")
    }
}

impl Reader<'_> {
    /// Adds nothing, and returns false, unless the table has a known shape.
    pub(super) fn add_shaped(&mut self, name: &str, table: &Table, header: &Header) -> Result<bool> {
        let Some(shape) = Shape::of(|field| header.column(field).is_some()) else { return Ok(false) };
        let speaker = Columns::new(header, shape.speaker);
        let mut sample = table.sample_from(header.first_data_row);
        match shape.cast {
            Some(Cast::Roles) if !sample.any(|row| role(speaker.cell(row)).is_some()) => return Ok(false),
            Some(cast) => self.add_messages(name, table, header, shape, cast)?,
            None => self.add_posts(name, table, header, shape)?,
        }
        Ok(true)
    }

    fn add_messages(&mut self, name: &str, table: &Table, header: &Header, shape: &Shape, cast: Cast) -> Result<()> {
        let [text, speaker, time] = [shape.text, shape.speaker, shape.time].map(|field| Columns::new(header, field));
        let [kind, forwarded, call] =
            [&["type"], &[FORWARDED_FROM], &["call_duration"]].map(|field| Columns::new(header, field));
        let system_prompt = Columns::new(header, shape.outer_fields());
        let order =
            DateOrder::of(table.rows_from(header.first_data_row).filter_map(|row| Stamp::parse(time.cell(row))));
        let millisecond = |row| unix_time(time.cell(row)).or_else(|| Stamp::parse(time.cell(row))?.time(order));
        let is_notice = |row| {
            let is_other_type =
                !shape.types.is_empty() && !kind.cell(row).is_empty() && !shape.types.contains(&kind.cell(row));
            is_other_type
                || !call.cell(row).is_empty()
                || notices::is_notice(shape.notices, speaker.cell(row), text.cell(row))
        };
        let mut transcript = Transcript::new(self, name, shape.description, cast)?;
        for list in table.lists_from(header.first_data_row) {
            let [first, last] = [list.start, list.end - 1].map(|index| millisecond(table.row(index)));
            let is_newest_first = first.zip(last).is_some_and(|(first, last)| first > last);
            let prompt = system_prompt.cell(table.row(list.start));
            if !prompt.is_empty() {
                transcript.add("system", prompt, None)?;
            }
            for step in 0..list.len() {
                let row = table.row(if is_newest_first { list.end - 1 - step } else { list.start + step });
                let speaker = if cast == Cast::Roles { role(speaker.cell(row)) } else { Some(speaker.cell(row)) };
                match speaker {
                    None => transcript.skip("skipped # message(s) of a tool or another role"),
                    _ if is_notice(row) => transcript.skip(NOTICES),
                    _ if !forwarded.cell(row).is_empty() => transcript.skip(OTHERS_WORDS),
                    Some(speaker) => transcript.add(speaker, text.cell(row), millisecond(row))?,
                }
            }
            transcript.end_conversation();
        }
        Ok(())
    }

    fn add_posts(&mut self, name: &str, table: &Table, header: &Header, shape: &Shape) -> Result<()> {
        self.agree_on(name, self.options.layout.filter(|layout| !layout.has_queries()).unwrap_or(Layout::Lines))?;
        self.builder.notes.choice(message!("read ", (shape.description), " (", column, " reads another field)"));
        let text = Columns::new(header, shape.text);
        for post in table.rows_from(header.first_data_row).map(|row| text.cell(row)) {
            if post.starts_with("RT @") {
                self.builder.notes.count(OTHERS_WORDS, 1);
            } else if !self.builder.add_item(name, None, post, None)? {
                self.builder.notes.count(NOTICES, 1);
            }
        }
        Ok(())
    }
}
