//! Messages to turns and conversations.

use super::header::canonical;
use super::notices::without_direction_marks;
use super::reader::Reader;
use crate::corpus::normalize::normalize;
use crate::corpus::options::Layout;
use crate::corpus::refusal::refusal;
use crate::corpus::turns::StoredTurn;
use crate::{Error, Result, message};

pub const NOTICES: &str = "skipped # notice(s) or message(s) without text, such as media";

/// What follows a longer silence is not taken for an answer.
const LONGEST_SILENCE_MS: u64 = 6 * 60 * 60_000;
const LISTED_SPEAKERS: usize = 30;

const ASSISTANT: &str = "assistant";
const SYSTEM: &str = "system";

/// Who the speakers are, which decides whose turns are learnt unless one is named.
#[derive(Clone, Copy, PartialEq)]
pub enum Cast {
    /// All are learnt, each under a label.
    People,
    /// Only the assistant is learnt.
    Roles,
}

/// The usual name of a role, or `None` for a tool and anything else.
pub fn role(name: &str) -> Option<&'static str> {
    match name.to_lowercase().as_str() {
        "assistant" | "gpt" | "chatgpt" | "model" | "bot" | "ai" | "bard" | "bing" => Some(ASSISTANT),
        "user" | "human" => Some("user"),
        "system" | "developer" => Some(SYSTEM),
        _ => None,
    }
}

/// Takes the messages of one file, oldest first.
pub struct Transcript<'a, 'options> {
    reader: &'a mut Reader<'options>,
    name: &'a str,
    cast: Cast,
    /// The only speaker to learn, in canonical form.
    learnt: Option<String>,
    is_list: bool,
    last_time: Option<i64>,
    is_open: bool,
    /// Whether the open conversation has a turn to answer.
    has_query: bool,
}

impl<'a, 'options> Transcript<'a, 'options> {
    pub fn new(reader: &'a mut Reader<'options>, name: &'a str, description: &str, cast: Cast) -> Result<Self> {
        let layout = reader.options.layout.unwrap_or(Layout::Chat);
        reader.agree_on(name, layout)?;
        let (learnt, choice) = match (&reader.options.speaker, cast) {
            (Some(speaker), _) => (Some(speaker.as_str()), message!("learning only {speaker:?}")),
            (None, Cast::Roles) => (Some(ASSISTANT), message!("learning the assistant (", speaker, " learns another)")),
            (None, Cast::People) => (None, message!("with each speaker as a label (", speaker, " learns only one)")),
        };
        reader.builder.notes.choice(message!("read {description}, ", [choice]));
        let (learnt, is_list) = (learnt.map(canonical), !layout.has_queries());
        Ok(Self { reader, name, cast, learnt, is_list, last_time: None, is_open: false, has_query: false })
    }

    pub fn skip(&mut self, template: &'static str) {
        self.reader.builder.notes.count(template, 1);
    }

    pub fn end_conversation(&mut self) {
        (self.is_open, self.has_query, self.last_time) = (false, false, None);
    }

    /// `time` is in milliseconds.
    pub fn add(&mut self, speaker: &str, text: &str, time: Option<i64>) -> Result<()> {
        let speaker = without_direction_marks(speaker);
        let speaker = normalize(without_discriminator(speaker.trim()));
        if speaker.is_empty() || text.is_empty() {
            self.skip(NOTICES);
            return Ok(());
        }
        if time.zip(self.last_time).is_some_and(|(now, last)| now.abs_diff(last) > LONGEST_SILENCE_MS) {
            self.end_conversation();
        }
        self.last_time = time.or(self.last_time);
        let is_system = self.cast == Cast::Roles && speaker == SYSTEM;
        let is_learnt = !is_system && self.learnt.as_ref().is_none_or(|learnt| *learnt == canonical(&speaker));
        let label = self.learnt.is_none().then_some(&*speaker);
        let builder = &mut self.reader.builder;
        let speaker = (!is_system).then(|| builder.speakers.number(&speaker));
        if self.is_list {
            return if is_learnt { builder.add_item(self.name, None, text, label).map(drop) } else { Ok(()) };
        }
        if self.is_open && builder.items.turns.last().is_some_and(|turn| turn.speaker == speaker) {
            return builder.extend_turn(self.name, text);
        }
        let text = builder.store(self.name, text)?;
        builder.items.turns.push(StoredTurn { text, speaker, opens_conversation: !self.is_open });
        if is_learnt && self.has_query {
            builder.learn_turn(label);
        } else if is_learnt {
            builder.notes.count("kept # opening turn(s) only as what others answer", 1);
        }
        self.is_open = true;
        self.has_query |= !is_system;
        Ok(())
    }
}

/// Discord's older exports write `mira#0001` in some formats and `mira` in others.
fn without_discriminator(name: &str) -> &str {
    let is_discriminator = |tag: &str| tag.len() == 4 && tag.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once('#').filter(|(bare, tag)| !bare.is_empty() && is_discriminator(tag)).map_or(name, |(bare, _)| bare)
}

impl Reader<'_> {
    /// Once all is read: whether the speaker that was asked for is there, and anyone answered.
    pub(super) fn check_speakers(&self, name: &str) -> Result<()> {
        let speakers = || self.builder.speakers.names();
        let wanted = self.options.speaker.as_deref();
        if speakers().len() == 0 {
            let advice = message!("for a table, give its column of names as ", label_column);
            let error = Error::Usage(message!(speaker, " needs a chat that names its speakers; ", [advice]));
            return if wanted.is_some() { Err(error) } else { Ok(()) };
        }
        if let Some(wanted) = wanted.filter(|wanted| speakers().all(|found| canonical(found) != canonical(wanted))) {
            let listed: Vec<String> = speakers().take(LISTED_SPEAKERS).map(|found| format!("{found:?}")).collect();
            let more = if speakers().len() > LISTED_SPEAKERS { ", and more" } else { "" };
            return Err(refusal(
                name,
                format!("{wanted:?} never speaks; the speakers are {}{more}", listed.join(", ")),
            ));
        }
        if self.builder.items.len() == 0 && !self.builder.items.turns.is_empty() {
            return Err(refusal(
                name,
                message!("there are no answers to learn; ", layout, " lines learns each message"),
            ));
        }
        Ok(())
    }
}
