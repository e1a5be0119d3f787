//! Making inputs, reading them, and showing what was read.

use std::fs;
use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use inkloom::corpus::{Corpus, ReadOptions};
use inkloom::{Error, Result};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub const WRAPPED: &str = "\
The ferry left before the light came, and nobody on the quay
thought to wave. Mara counted the crates twice, found one too
many, and said nothing. By noon the island was a smudge behind
them and the extra crate had begun, very softly, to tick.";

pub fn options(flags: &str) -> ReadOptions {
    #[derive(clap::Parser)]
    struct Command {
        #[command(flatten)]
        options: ReadOptions,
    }
    <Command as clap::Parser>::parse_from(["inkloom"].into_iter().chain(flags.split_whitespace())).options
}

pub fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

pub fn try_read(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> Result<Corpus> {
    let folder = folder(&[(name, bytes.as_ref())]);
    Corpus::read(&[folder.path().join(name)], &options(flags))
}

#[track_caller]
pub fn read(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> Corpus {
    try_read(name, bytes, flags).unwrap()
}

/// Each item as `[label] query > text`, without the parts that it lacks.
pub fn shown(corpus: &Corpus) -> Vec<String> {
    let items = corpus.items().map(|item| {
        let label = item.label.map(|label| format!("[{}] ", corpus.labels()[label as usize])).unwrap_or_default();
        format!("{label}{}{}{}", item.query, if item.query.is_empty() { "" } else { " > " }, item.text)
    });
    items.collect()
}

#[track_caller]
pub fn assert_noted(corpus: &Corpus, words: &str) {
    assert!(
        corpus.notes().iter().any(|note| note.spelled(inkloom::Message::flag).contains(words)),
        "no {words:?} in {:?}",
        corpus.notes()
    );
}

#[track_caller]
pub fn assert_refused(result: Result<Corpus>, phrases: &[&str]) {
    let Err(Error::Input(message)) = result else { panic!("expected an input error, got {result:?}") };
    let message = message.spelled(inkloom::Message::flag);
    assert!(!message.contains('\n') && phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
