//! One text that a network is reading or writing.

use std::collections::VecDeque;

use inkloom_kernels::KvCache;

use crate::batch::Label;
use crate::tokens::Token;

/// It owns its state, so it can join, leave or fork (by cloning) at any step.
#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    pub(super) label: Label,
    /// The tokens that the network has yet to read.
    pub(super) unread: VecDeque<Token>,
    pub(super) state: State,
}

/// What a network keeps of the tokens that it has read.
#[derive(Clone, Debug)]
pub(super) enum State {
    /// The states of all layers, end to end. Empty before the first step.
    Recurrent(Vec<f32>),
    Window {
        last: Vec<Token>,
        following: Vec<Token>,
    },
    /// A cache for each block, and the tokens that are in them.
    Transformer {
        caches: Vec<KvCache>,
        read: Vec<Token>,
    },
}

impl Sequence {
    pub fn label(&self) -> Label {
        self.label
    }

    pub fn push(&mut self, token: Token) {
        self.unread.push_back(token);
    }

    /// The tokens to read before the one after which a prediction is due.
    pub fn backlog(&self) -> usize {
        self.unread.len().saturating_sub(1)
    }

    /// Tells a network of the infill objective what comes after the next token.
    pub fn set_following(&mut self, tokens: &[Token]) {
        if let State::Window { following, .. } = &mut self.state {
            tokens.clone_into(following);
        }
    }
}
