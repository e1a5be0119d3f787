//! Which files of a folder or an archive are read.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::format::Format;
use super::reader::Reader;
use super::source::{HEAD_BYTES, Source};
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
    /// Text that only looks like a chat, and may be a stray file among others.
    ChatLog,
}

pub struct Candidate<T> {
    pub file: T,
    pub name: String,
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
                    let (name, size) = (source.name.clone(), source.size.unwrap_or(0));
                    candidates.push(Candidate { file: source, name, kind, size });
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
        let is_export = matches!(format, Format::Plain | Format::Json | Format::Csv) && shapes::is_export(&text);
        let detect = if head.len() as u64 == HEAD_BYTES { chat_log::detect_in_head } else { chat_log::detect };
        let is_chat = format == Format::Plain && self.looks_at_content() && detect(name, &text).is_some();
        let may_be_export = !self.options.asks_for_table();
        let kind = match format {
            _ if may_be_export && (is_export || is_chat && chat_log::is_named_by_whatsapp(name)) => Kind::Export,
            _ if may_be_export && is_chat => Kind::ChatLog,
            _ if format.is_table() => Kind::Table,
            _ => Kind::Text,
        };
        Some((format, kind))
    }

    /// Books come with a catalogue and tables with a README, and neither should be learnt.
    pub(super) fn choose_files<T>(&mut self, candidates: Vec<Candidate<T>>) -> Vec<T> {
        let of_kind = |kind| candidates.iter().filter(move |candidate| candidate.kind == kind);
        let [text, tables, exports, chat_logs] = [Kind::Text, Kind::Table, Kind::Export, Kind::ChatLog]
            .map(|kind| of_kind(kind).map(|candidate| candidate.size).sum::<u64>());
        let kinds: &[Kind] = if exports > 0 || chat_logs * 2 > text + tables {
            &[Kind::Export, Kind::ChatLog]
        } else if tables > if self.options.asks_for_table() { 0 } else { text } {
            &[Kind::Table]
        } else {
            &[Kind::Text]
        };
        let (chosen, skipped): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| kinds.contains(&candidate.kind));
        for candidate in &skipped {
            let template = match candidate.kind {
                _ if kinds.contains(&Kind::Export) => {
                    "skipped # other file(s) beside the exported messages; name any that should be read"
                }
                Kind::Text => "skipped # text file(s) in a folder of tables; name any that should be read",
                Kind::Table => "skipped # table(s) in a folder of text; name any that should be read",
                _ => "skipped # chat(s) beside much more other text; name any that should be read",
            };
            self.builder.notes.count(template, 1);
        }
        if let Some(Candidate { name, .. }) = skipped.iter().max_by_key(|candidate| candidate.size) {
            self.builder.notes.choice(format!("the largest file of text that was skipped is {name:?}"));
        }
        chosen.into_iter().map(|candidate| candidate.file).collect()
    }
}
