//! Conversations, stored as one run of turns.

use super::extent::Extent;

/// Something said earlier in an item's conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn<'a> {
    /// Never empty.
    pub text: &'a str,
    /// Who said it.
    pub by: Voice,
}

/// Who took a turn, seen from the item that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    /// The item's own speaker.
    Same,
    /// Anyone else.
    Other,
    /// Nobody: a system message, which instructs the assistant.
    System,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StoredTurn {
    pub text: Extent,
    /// Tells the speakers of one conversation apart. `None` for a system message.
    pub speaker: Option<u32>,
    pub opens_conversation: bool,
}

impl StoredTurn {
    /// Turn `index` of a conversation in which two people take turns.
    pub fn alternating(index: usize, text: Extent) -> Self {
        Self { text, speaker: Some(index as u32 % 2), opens_conversation: index == 0 }
    }
}

/// The turns of the conversation that lead up to `turns[index]`, latest first.
pub(super) fn before<'a>(
    turns: &'a [StoredTurn],
    index: usize,
    buffer: &'a str,
) -> impl Iterator<Item = Turn<'a>> + Clone {
    let own = turns[index].speaker;
    turns[..=index].windows(2).rev().take_while(|pair| !pair[1].opens_conversation).map(move |pair| {
        let by = match pair[0].speaker {
            None => Voice::System,
            speaker if speaker == own => Voice::Same,
            Some(_) => Voice::Other,
        };
        Turn { text: pair[0].text.of(buffer), by }
    })
}
