//! Word documents.

use std::error::Error;
use std::io::{Cursor, read_to_string};

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use zip::ZipArchive;

use crate::Result;
use crate::corpus::notes::Notes;
use crate::corpus::refusal::refusal;

/// Elements that repeat text, or hold what was moved away, or are not text: tab stops and ruby readings.
const HIDDEN: &[&str] = &["Fallback", "moveFrom", "del", "tabs", "rt"];

const BODY: &[&str] = &["word/document.xml", "word/document2.xml"];
const SIDE_PARTS: &[&str] = &["word/footnotes.xml", "word/endnotes.xml", "word/comments.xml"];

/// The paragraphs of the body, with a blank line between them.
pub fn prose(name: &str, bytes: &[u8], notes: &mut Notes) -> Result<String> {
    body(bytes, notes).map_err(|error| {
        refusal(name, format!("this is not a sound Word document ({error}); save it again, as .docx or .txt"))
    })
}

fn body(bytes: &[u8], notes: &mut Notes) -> Result<String, Box<dyn Error>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let body = BODY.iter().find_map(|part| archive.index_for_name(part)).ok_or("it has no body")?;
    let side_parts: Vec<usize> = SIDE_PARTS.iter().filter_map(|part| archive.index_for_name(part)).collect();
    let mut read = |part| paragraphs(&read_to_string(archive.by_index(part)?)?);
    for part in side_parts {
        notes.count("left out # character(s) of footnotes and comments", read(part)?.trim().chars().count());
    }
    read(body)
}

fn paragraphs(xml: &str) -> Result<String, Box<dyn Error>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut prose, mut is_in_text) = (String::new(), false);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "t" => is_in_text = true,
                "tab" => prose.push('\t'),
                "br" | "cr" => prose.push('\n'),
                "noBreakHyphen" => prose.push('-'),
                element if HIDDEN.contains(&element) => {
                    reader.read_to_end(tag.name())?;
                }
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                "t" => is_in_text = false,
                "p" => end_paragraph(&mut prose),
                _ => {}
            },
            Event::Text(text) if is_in_text => prose.push_str(&text),
            Event::CData(text) if is_in_text => prose.push_str(&text),
            Event::GeneralRef(entity) if is_in_text => prose.push_str(&unescape(&format!("&{};", &*entity))?),
            Event::DocType(_) => return Err("it declares XML entities, which are not read".into()),
            Event::Eof => return Ok(prose),
            _ => {}
        }
    }
}

/// Empty paragraphs only make space on the page.
fn end_paragraph(prose: &mut String) {
    prose.truncate(prose.trim_end().len());
    if !prose.is_empty() {
        prose.push_str("\n\n");
    }
}
