//! Which files of a folder or an archive are read.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::format::Format;
use super::reader::Reader;
use super::source::Source;
use super::{chat_log, shapes};
use crate::corpus::limits;
use crate::{Error, Result};

pub const HIDDEN_FILES: &str = "skipped # hidden file(s) or folder(s)";
pub const FILES_WITHOUT_TEXT: &str = "skipped # file(s) without text";

/// Only one kind of file is read from a folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Table,
    /// Chats or posts, which programs export among attachments, settings and web pages.
    Export,
}

pub struct Candidate<T> {
    pub file: T,
    pub kind: Kind,
    pub size: u64,
}

/// Whether a file or folder is one that systems keep for themselves.
pub fn is_hidden(name: &str) -> bool {
    let is_known = |known: &&str| known.eq_ignore_ascii_case(name);
    name.starts_with('.') || ["desktop.ini", "Thumbs.db", "__MACOSX"].iter().any(is_known)
}

impl Reader<'_> {
    /// Lists what `inputs` hold, and checks their total size.
    pub(super) fn find(&mut self, inputs: &[PathBuf]) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for input in inputs {
            if input != Path::new("-") && input.is_dir() {
                sources.extend(self.find_in_folder(input)?);
            } else {
                sources.push(Source::new(input)?);
            }
        }
        let mut total = 0u64;
        // Only the text in a zip archive counts, once it is unpacked.
        for source in sources.iter().filter(|source| !source.name.to_lowercase().ends_with(".zip")) {
            total = total.saturating_add(source.size.unwrap_or(0));
            limits::TEXT.check(&source.name, total)?;
        }
        Ok(sources)
    }

    fn find_in_folder(&mut self, folder: &Path) -> Result<Vec<Source>> {
        let mut candidates = Vec::new();
        let mut entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(|error| Error::Io {
                path: error.path().unwrap_or(folder).to_owned(),
                cause: error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into()),
            })?;
            let is_folder = entry.file_type().is_dir();
            if is_hidden(&entry.file_name().to_string_lossy()) {
                self.builder.notes.count(HIDDEN_FILES, 1);
                if is_folder {
                    entries.skip_current_dir();
                }
            } else if entry.path().is_file() {
                let source = Source::new(entry.path())?;
                let head = source.open()?.head;
                if let Some((_, kind)) = self.classify(&source.name, &head) {
                    candidates.push(Candidate { kind, size: source.size.unwrap_or(0), file: source });
                }
            } else if !is_folder {
                self.builder.notes.count(FILES_WITHOUT_TEXT, 1);
            }
        }
        Ok(self.choose_files(candidates))
    }

    /// `None` for a file that is skipped, which is counted.
    pub(super) fn classify(&mut self, name: &str, head: &[u8]) -> Option<(Format, Kind)> {
        let Ok(format) = Format::of(name, head, self.encoding) else {
            self.builder.notes.count(FILES_WITHOUT_TEXT, 1);
            return None;
        };
        if format.is_archive() {
            self.builder.notes.count("skipped # archive(s) inside a folder or another archive; name or unpack them", 1);
            return None;
        }
        let text = String::from_utf8_lossy(head);
        let is_export = match format {
            Format::Plain => self.looks_at_content() && chat_log::detect(&text).is_some() || shapes::is_export(&text),
            Format::Json | Format::Csv => shapes::is_export(&text),
            _ => false,
        };
        let kind = match format {
            _ if is_export && !self.options.asks_for_table() => Kind::Export,
            _ if format.is_table() => Kind::Table,
            _ => Kind::Text,
        };
        Some((format, kind))
    }

    /// Books come with a catalogue and tables with a README, and neither should be learnt.
    pub(super) fn choose_files<T>(&mut self, candidates: Vec<Candidate<T>>) -> Vec<T> {
        let of_kind = |kind| candidates.iter().filter(move |candidate| candidate.kind == kind);
        let size = |kind| of_kind(kind).map(|candidate| candidate.size).sum::<u64>();
        let (kind, skipped) = if size(Kind::Export) > 0 {
            (Kind::Export, "skipped # other file(s) beside the exported messages; name any that should be read")
        } else if size(Kind::Table) > if self.options.asks_for_table() { 0 } else { size(Kind::Text) } {
            (Kind::Table, "skipped # text file(s) in a folder of tables; name any that should be read")
        } else {
            (Kind::Text, "skipped # table(s) in a folder of text; name any that should be read")
        };
        self.builder.notes.count(skipped, candidates.len() - of_kind(kind).count());
        candidates.into_iter().filter(|candidate| candidate.kind == kind).map(|candidate| candidate.file).collect()
    }
}
