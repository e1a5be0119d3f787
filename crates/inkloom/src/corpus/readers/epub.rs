//! EPUB books.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Cursor;

use rbook::Epub;

use super::decode::decode;
use super::html;
use crate::corpus::notes::Notes;
use crate::corpus::refusal::refusal;
use crate::{Error, Result};

/// The prose of the chapters, in reading order.
pub fn prose(name: &str, bytes: Vec<u8>, notes: &mut Notes) -> Result<String> {
    let book = Epub::options().skip_metadata(true).skip_toc(true).read(Cursor::new(bytes));
    let book = book.map_err(|error| damaged(name, error))?;
    // Fonts are often listed here too, in books that are open to read.
    let encrypted = book.read_resource_str("/META-INF/encryption.xml").unwrap_or_default();
    let (mut chapters, mut seen) = (Vec::new(), HashSet::new());
    for entry in book.spine().iter() {
        let page = entry.manifest_entry().filter(|page| page.media_type().contains("html"));
        let Some(page) = page.filter(|page| entry.is_linear() && !page.properties().has_property("nav")) else {
            notes.count("skipped # page(s) of a book outside its reading order, such as its contents", 1);
            continue;
        };
        if !seen.insert(page.href().path().decode()) {
            continue;
        }
        let bytes = page.read_bytes().map_err(|error| damaged(name, error))?;
        if encrypted.contains(page.href().name().as_str()) {
            return Err(refusal(
                name,
                "this book is encrypted (DRM), so its text cannot be read; use a copy without DRM",
            ));
        }
        let encoding = html::declared_encoding(&bytes);
        chapters.push(html::prose(name, &decode(name, bytes, encoding, notes)?, notes)?);
    }
    chapters.retain(|chapter| !chapter.is_empty());
    Ok(chapters.join("\n\n"))
}

fn damaged(name: &str, error: impl Display) -> Error {
    refusal(name, format!("this is not a sound EPUB book ({error}); fetch it again, or convert it to .txt"))
}
