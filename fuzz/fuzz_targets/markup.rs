//! Web pages and the body of a Word file, which is packed here so that no checksum stands in the way.

#![no_main]

use std::io::{Cursor, Write};

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (choice, bytes) = input;
    inkloom_fuzz::read_as("a.html", bytes, choice);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(bytes).unwrap();
    inkloom_fuzz::read_as("a.docx", archive.finish().unwrap().get_ref(), choice);
});
