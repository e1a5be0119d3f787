//! The one form in which all text is held.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// What reading does to all text: Unicode NFC, with CRLF and CR turned into LF.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if !is_surely_nfc(&text) {
        text = text.nfc().collect();
    }
    text
}

pub(super) fn is_surely_nfc(text: &str) -> bool {
    // Chinese characters behave as ASCII letters do, for which the check needs no table lookups.
    let simplified = text.chars().map(|c| if matches!(c, '\u{3400}'..='\u{9fff}') { 'a' } else { c });
    text.is_ascii() || is_nfc_quick(simplified) == IsNormalized::Yes
}
