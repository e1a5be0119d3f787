//! SubRip and WebVTT subtitles. Players forgive much in them, such as empty cues and odd time codes, and so does this.

use super::shapes::unescape;
use crate::corpus::notes::Notes;

pub fn are_subtitles(text: &str) -> bool {
    let mut lines = text.trim_start().lines().map(str::trim);
    match lines.next() {
        Some(first) if first.starts_with("WEBVTT") => true,
        Some(first) => first.parse::<u32>().is_ok() && lines.next().is_some_and(is_timing),
        None => false,
    }
}

fn is_timing(line: &str) -> bool {
    let is_time = |time: &str| time.contains(':') && time.chars().all(|c| c.is_ascii_digit() || ":,.- ".contains(c));
    line.split_once("-->").is_some_and(|(start, _)| is_time(start.trim()))
}

/// What is said, a line for each cue, or for each speaker where dashes divide a cue. `None` if there are no cues.
pub fn spoken_lines(text: &str, notes: &mut Notes) -> Option<String> {
    // Automatic captions time each word, and show every line again while the next one rolls in.
    let is_rolling = text.contains("><c>");
    let (mut spoken, mut previous) = (String::new(), String::new());
    let (mut has_cues, mut is_in_cue, mut is_cue_start) = (false, false, false);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if is_timing(line) {
            (has_cues, is_in_cue, is_cue_start) = (true, true, true);
            continue;
        }
        let is_cue_name = lines.peek().is_some_and(|next| is_timing(next)) && line.trim().parse::<u32>().is_ok();
        is_in_cue &= !is_cue_name && !if is_rolling { line } else { line.trim() }.is_empty();
        let is_stray = has_cues && !is_in_cue && !is_cue_name && !line.trim().is_empty();
        notes.count("skipped # line(s) between the cues of subtitles", is_stray.into());
        let words = if is_in_cue { without_tags(line) } else { String::new() };
        if words.is_empty() || is_rolling && words == previous {
            continue;
        }
        // A dash right before a digit is a minus sign.
        let after_dash =
            words.strip_prefix(['-', '–', '—']).filter(|rest| !rest.starts_with(char::is_numeric)).map(str::trim_start);
        let is_new_speaker = after_dash.is_some() || line.starts_with("<v ");
        if is_cue_start || is_new_speaker {
            spoken.push('\n');
        } else if !spoken.ends_with(is_unspaced) || !words.starts_with(is_unspaced) {
            spoken.push(' ');
        }
        spoken.push_str(after_dash.unwrap_or(&words));
        (previous, is_cue_start) = (words, false);
    }
    has_cues.then(|| spoken.trim_start().to_owned())
}

/// Chinese and Japanese are written without spaces.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ff9f}')
}

/// Drops `<i>`, `<00:01.000>`, `{\an8}` and ruby readings, but not the `<` of `a < b`.
fn without_tags(line: &str) -> String {
    let mut words = String::new();
    let mut rest = line;
    while let Some(start) = rest.find(['<', '{']) {
        let (before, tag) = rest.split_at(start);
        let Some(length) = tag[1..].find(['<', '{', '>', '}']).map(|end| end + 2) else { break };
        let is_html = tag.starts_with('<') && tag[1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        let is_tag = is_html && tag[..length].ends_with('>') || tag.starts_with("{\\") && tag[..length].ends_with('}');
        words.extend([before, if is_tag { "" } else { &tag[..1] }]);
        rest = &tag[if is_tag { length } else { 1 }..];
        if tag.starts_with("<rt>") {
            rest = rest.find("</r").map_or("", |end| &rest[end..]);
        }
    }
    words.push_str(rest);
    unescape(&words).trim().to_owned()
}
