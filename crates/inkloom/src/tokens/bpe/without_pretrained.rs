//! A build without the `pretrained` feature refuses every BPE, so it has no values of these types.

use super::Special;
use super::table::Table;
use crate::tokens::{Token, Turn};

const REFUSAL: &str = "a pretrained model needs the `pretrained` feature, which this build of inkloom lacks";

#[derive(Debug)]
pub(super) enum Encoder {}

impl Encoder {
    pub fn new(_json: &str, _size: usize) -> Result<(Self, Table, Vec<Special>), String> {
        Err(REFUSAL.into())
    }

    pub fn encode(&self, _text: &str, _ids: &mut Vec<Token>) {
        match *self {}
    }
}

#[derive(Debug)]
pub(super) enum Chat {}

impl Chat {
    pub fn new(_template: Option<&str>, _specials: &[Special], _start: &str, _end: &str) -> Result<Self, String> {
        Err(REFUSAL.into())
    }

    pub fn has_own_template(&self) -> bool {
        match *self {}
    }

    pub fn encode(&self, _conversation: &[Turn], _encoder: &Encoder, _ids: &mut Vec<Token>) {
        match *self {}
    }
}
