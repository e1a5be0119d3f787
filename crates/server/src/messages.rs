//! A chat's `messages` as the conversation that a model reads.

use inkloom::tokens::{Role, Turn};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::caps;
use crate::error::{ApiError, ApiResult};
use crate::fields::check_cap;

/// Turns in order, of which the last is the user's.
pub type Conversation = Vec<(Role, String)>;

pub fn turns(conversation: &Conversation) -> Vec<Turn<'_>> {
    conversation.iter().map(|(role, content)| Turn { role: *role, content }).collect()
}

/// The latest of `exchanges`, each a query and its answer, as far as the caps leave room beside `text`.
pub fn history(exchanges: Vec<[String; 2]>, text: &str) -> Conversation {
    let (mut characters, mut kept) = (text.chars().count(), Vec::new());
    for [query, answer] in exchanges.into_iter().rev().take(caps::TURNS / 2 - 1) {
        characters += query.chars().count() + answer.chars().count();
        if characters > caps::LENGTH {
            break;
        }
        kept.extend([(Role::Assistant, answer), (Role::User, query)]);
    }
    kept.reverse();
    kept
}

#[derive(Deserialize)]
struct Message<'a> {
    role: Option<Speaker>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(other)]
    Tool,
}

impl Message<'_> {
    fn role(&self) -> Option<Role> {
        match self.role? {
            Speaker::System => Some(Role::System),
            Speaker::User => Some(Role::User),
            Speaker::Assistant => Some(Role::Assistant),
            Speaker::Tool => None,
        }
    }

    fn bytes(&self) -> usize {
        self.content.map_or(0, |content| content.get().len())
    }

    /// `None` unless it is text throughout, and small enough to build.
    fn text(&self) -> Option<String> {
        let content = self.content.filter(|_| self.bytes() <= caps::FIELD_BYTES)?;
        match serde_json::from_str(content.get()).ok()? {
            Value::String(text) => Some(text),
            Value::Array(parts) => parts.iter().map(|part| part["text"].as_str()).collect(),
            _ => None,
        }
    }
}

/// Front ends send their whole history, which is built only as far as a model may read it.
pub struct Messages<'a>(Vec<Message<'a>>);

impl<'a> Messages<'a> {
    pub fn parse(list: &'a RawValue) -> ApiResult<Self> {
        let mut messages: Vec<Message> = serde_json::from_str(list.get())
            .map_err(|cause| ApiError::field("messages", "invalid_type", format!("is wrong: {cause}")))?;
        let last_from_user = messages.iter().rposition(|message| message.role() == Some(Role::User));
        messages.truncate(last_from_user.map_or(0, |last| last + 1));
        Ok(Self(messages))
    }

    /// Of the user's last message.
    pub fn query_bytes(&self) -> usize {
        self.0.last().map_or(0, Message::bytes)
    }

    /// The user's last message, the instructions, and as many of the latest turns as the caps leave room for. It is
    /// empty unless that last message is text.
    pub fn conversation(&self) -> ApiResult<Conversation> {
        let Some((query, earlier)) = self.0.split_last().and_then(|(last, earlier)| Some((last.text()?, earlier)))
        else {
            return Ok(Vec::new());
        };
        check_cap("messages", query.chars().count(), caps::LENGTH, "characters")?;
        let mut room = caps::LENGTH - query.chars().count();
        let mut kept = vec![(earlier.len(), (Role::User, query))];
        for wants_instructions in [true, false] {
            for (index, message) in earlier.iter().enumerate().rev() {
                let Some(role) = message.role().filter(|&role| (role == Role::System) == wants_instructions) else {
                    continue;
                };
                let Some(text) = message.text() else { continue };
                let characters = text.chars().count();
                if characters > room || kept.len() == caps::TURNS {
                    break;
                }
                room -= characters;
                kept.push((index, (role, text)));
            }
        }
        kept.sort_by_key(|&(index, _)| index);
        Ok(kept.into_iter().map(|(_, turn)| turn).collect())
    }
}
