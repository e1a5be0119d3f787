//! Bytes to normalized text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::corpus::normalize::{is_surely_nfc, normalize};
use crate::corpus::notes::Notes;
use crate::corpus::refusal::refusal;
use crate::{Result, message};

pub const USUAL_ENCODINGS: &str = "gbk, big5, shift_jis, euc-kr, latin1, windows-1251 or utf-16le";

const BYTE_ORDER_MARK: &str = "\u{feff}";
const STILL_UTF8: &str = "the bytes were checked to be UTF-8";

/// Damaged bytes are an error unless the encoding was `declared`. A byte order mark overrules it.
pub fn decode(
    name: &str,
    mut bytes: Vec<u8>,
    declared: Option<&'static Encoding>,
    notes: &mut Notes,
) -> Result<String> {
    let (text, used, damaged) = declared.unwrap_or(UTF_8).decode(&bytes);
    if damaged {
        if declared.is_none() {
            let line =
                text.chars().take_while(|&c| c != char::REPLACEMENT_CHARACTER).filter(|&c| c == '\n').count() + 1;
            let advice =
                message!("give ", encoding, " with {USUAL_ENCODINGS}, or with utf-8 if only a few bytes are damaged");
            return Err(refusal(name, message!("line {line} is not valid ", (used.name()), "; ", [advice])));
        }
        let replaced = text.matches(char::REPLACEMENT_CHARACTER).count();
        notes.count("replaced # damaged byte sequence(s); if that is many, the encoding may be another", replaced);
    }
    Ok(match text {
        Cow::Owned(text) => text,
        Cow::Borrowed(text) => {
            let mark_length = bytes.len() - text.len();
            bytes.drain(..mark_length);
            String::from_utf8(bytes).expect(STILL_UTF8)
        }
    })
}

/// As [`normalize`], but a few lines at a time within the same buffer, so that a large text is never held twice.
///
/// It also drops the byte order marks that joining files leaves in a text.
pub fn normalize_in_place(text: String) -> String {
    const PIECE_BYTES: usize = 1 << 16;
    if !text.contains('\r') && !text.contains(BYTE_ORDER_MARK) && is_surely_nfc(&text) {
        return text;
    }
    let mut bytes = text.into_bytes();
    let mut pending = Vec::new();
    let (mut read, mut written) = (0, 0);
    while read < bytes.len() {
        let line_end = bytes[read..].iter().skip(PIECE_BYTES).position(|&byte| byte == b'\n');
        let end = line_end.map_or(bytes.len(), |offset| read + PIECE_BYTES + offset + 1);
        let piece = str::from_utf8(&bytes[read..end]).expect(STILL_UTF8).replace(BYTE_ORDER_MARK, "");
        pending.extend(normalize(&piece).as_bytes());
        read = end;
        // NFC can lengthen text, which then waits until there is room.
        if written + pending.len() <= read {
            bytes[written..][..pending.len()].copy_from_slice(&pending);
            written += pending.len();
            pending.clear();
        }
    }
    bytes.truncate(written);
    bytes.append(&mut pending);
    String::from_utf8(bytes).expect(STILL_UTF8)
}
