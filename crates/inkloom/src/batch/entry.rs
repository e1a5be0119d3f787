//! An item's text, and what a model reads before it.

use std::borrow::Cow;

use super::Label;
use crate::corpus::{Corpus, Voice};
use crate::tokens::{Role, Tokenizer};

/// How far back a pretrained model reads a conversation, for each turn that it learns: turns, and their bytes.
pub(crate) const REMEMBERED_TURNS: usize = 6;
const REMEMBERED_BYTES: usize = 600;

/// The text of a span: the query and a separator if there is a query, then `text`, then the end if it is `closed`.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub query: Option<&'a str>,
    /// The corpus and the item that it is, for a model that reads the turns before the query too.
    pub item: Option<(&'a Corpus, usize)>,
    pub text: &'a str,
    pub closed: bool,
    pub label: Label,
}

impl<'a> Entry<'a> {
    /// The turns that the text answers. Everyone but its own speaker is the user.
    pub(super) fn conversation(&self, tokenizer: &Tokenizer) -> Vec<(Role, Cow<'a, str>)> {
        let Some(query) = self.query else { return Vec::new() };
        let (mut turns, mut bytes) = (Vec::<(Role, Cow<str>)>::new(), 0);
        let earlier = self.item.filter(|_| tokenizer.is_byte_level()).into_iter();
        for turn in earlier.flat_map(|(corpus, index)| corpus.earlier_turns(index)).take(REMEMBERED_TURNS) {
            bytes += turn.text.len();
            let role = match turn.by {
                Voice::Same => Role::Assistant,
                Voice::Other => Role::User,
                Voice::System => Role::System,
            };
            match turns.last_mut() {
                Some(_) if bytes > REMEMBERED_BYTES && role != Role::System => break,
                Some((later_role, later)) if *later_role == role => *later = format!("{}\n{later}", turn.text).into(),
                _ => turns.push((role, turn.text.into())),
            }
        }
        turns.reverse();
        if turns.is_empty() { vec![(Role::User, query.into())] } else { turns }
    }
}
