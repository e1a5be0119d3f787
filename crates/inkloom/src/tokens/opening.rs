//! What a model reads before the text that it is to write.

use serde::{Deserialize, Serialize};

/// Who speaks in a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Instructions.
    System,
    /// The person who asks.
    User,
    /// The model.
    Assistant,
}

/// One message of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Turn<'a> {
    /// Whose it is.
    pub role: Role,
    /// What they said.
    pub content: &'a str,
}

impl<'a> Turn<'a> {
    /// A query.
    pub fn user(content: &'a str) -> Self {
        Self { role: Role::User, content }
    }
}
