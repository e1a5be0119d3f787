//! Paths to bytes: folders, standard input, gzip, and files that hold no text.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;

use crate::corpus::limits;
use crate::corpus::notes::Notes;
use crate::corpus::options::ReadOptions;
use crate::corpus::refusal::refusal;
use crate::{Error, Message, Result, message};

const HEAD_BYTES: u64 = 4096;
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Plain,
    Csv,
    Tsv,
    Json,
    Workbook,
}

pub struct Source {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub name: String,
    pub format: Format,
    /// The size on disk, which a pipe does not have.
    size: Option<u64>,
}

/// An input, unpacked, with its first bytes read.
struct Opened {
    head: Vec<u8>,
    rest: Box<dyn Read>,
    is_packed: bool,
}

/// What messages call an input.
pub fn name_of(input: &Path) -> String {
    if input == Path::new("-") { "standard input".into() } else { input.display().to_string() }
}

/// Lists what `inputs` hold, and checks their total size.
pub fn find(inputs: &[PathBuf], options: &ReadOptions, notes: &mut Notes) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for input in inputs {
        if input == Path::new("-") {
            sources.push(Source { path: None, name: name_of(input), format: Format::Plain, size: None });
        } else if input.is_dir() {
            sources.extend(find_in_folder(input, options, notes)?);
        } else {
            sources.push(Source::new(input)?);
        }
    }
    let mut total = 0u64;
    for source in &sources {
        total = total.saturating_add(source.size.unwrap_or(0));
        limits::TEXT.check(&source.name, total)?;
    }
    Ok(sources)
}

fn find_in_folder(folder: &Path, options: &ReadOptions, notes: &mut Notes) -> Result<Vec<Source>> {
    let encoding = options.declared_encoding()?;
    let (mut texts, mut tables) = (Vec::new(), Vec::new());
    let mut entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| Error::Io {
            path: error.path().unwrap_or(folder).to_owned(),
            cause: error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into()),
        })?;
        let is_folder = entry.file_type().is_dir();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            notes.count("skipped # hidden file(s) or folder(s)", 1);
            if is_folder {
                entries.skip_current_dir();
            }
        } else if !is_folder {
            let source = entry.path().is_file().then(|| Source::new(entry.path())).transpose()?;
            match source {
                Some(source) if source.objection(&source.open()?.head, encoding).is_none() => {
                    if source.format == Format::Plain { &mut texts } else { &mut tables }.push(source);
                }
                _ => notes.count("skipped # file(s) without text", 1),
            }
        }
    }
    // Books come with a catalogue and tables with a README, and neither should be learnt.
    let size = |sources: &[Source]| sources.iter().filter_map(|source| source.size).sum::<u64>();
    if !tables.is_empty() && (options.asks_for_table() || size(&tables) > size(&texts)) {
        notes.count("skipped # text file(s) in a folder of tables; name any that should be read", texts.len());
        return Ok(tables);
    }
    notes.count("skipped # table(s) in a folder of text; name any that should be read", tables.len());
    Ok(texts)
}

impl Source {
    fn new(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(Error::io(path))?;
        let name = name_of(path);
        let format = match name.to_lowercase().trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension)
        {
            Some("csv") => Format::Csv,
            Some("tsv" | "tab") => Format::Tsv,
            Some("json" | "jsonl" | "ndjson") => Format::Json,
            Some("xlsx" | "xlsm") => Format::Workbook,
            _ => Format::Plain,
        };
        Ok(Self { path: Some(path.to_owned()), name, format, size: metadata.is_file().then_some(metadata.len()) })
    }

    /// All the bytes, unpacked.
    pub fn load(&self, encoding: Option<&'static Encoding>) -> Result<Vec<u8>> {
        let Opened { head: mut bytes, rest, is_packed } = self.open()?;
        if let Some(objection) = self.objection(&bytes, encoding) {
            return Err(refusal(&self.name, objection));
        }
        let size = self.size.filter(|_| !is_packed);
        let limit = if size.is_some() { limits::TEXT } else { limits::STREAM };
        let remaining = (size.unwrap_or(0) as usize).saturating_sub(bytes.len());
        bytes.try_reserve_exact(remaining).map_err(|error| self.failure(error.into()))?;
        rest.take(limit.bytes).read_to_end(&mut bytes).map_err(|cause| self.failure(cause))?;
        limit.check(&self.name, bytes.len() as u64)?;
        Ok(bytes)
    }

    fn open(&self) -> Result<Opened> {
        let peek = |mut rest: Box<dyn Read>, is_packed| {
            let mut head = Vec::new();
            rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|cause| self.failure(cause))?;
            Ok(Opened { head, rest, is_packed })
        };
        let opened = match &self.path {
            Some(path) => peek(Box::new(File::open(path).map_err(Error::io(path))?), false)?,
            None => peek(Box::new(io::stdin()), false)?,
        };
        if !opened.head.starts_with(GZIP_SIGNATURE) {
            return Ok(opened);
        }
        peek(Box::new(MultiGzDecoder::new(Cursor::new(opened.head).chain(opened.rest))), true)
    }

    fn failure(&self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                refusal(&self.name, format!("the gzip data is damaged or cut short ({cause}); pack or fetch it again"))
            }
            _ => Error::Io { path: self.name.clone().into(), cause },
        }
    }

    /// What this is and what to do about it, if its first bytes show that it cannot be read.
    fn objection(&self, head: &[u8], encoding: Option<&'static Encoding>) -> Option<Message> {
        let starts = |signatures: &[&[u8]]| signatures.iter().any(|signature| head.starts_with(signature));
        let named =
            |extensions: &[&str]| extensions.iter().any(|extension| self.name.to_lowercase().ends_with(extension));
        let is_utf16 = Encoding::for_bom(head)
            .map(|(marked, _)| marked)
            .or(encoding)
            .unwrap_or(UTF_8)
            .name()
            .starts_with("UTF-16");
        let objection = if starts(&[ZIP_SIGNATURE]) && self.format == Format::Workbook {
            return None;
        } else if starts(&[b"%PDF-"]) {
            "this is a PDF; save its text as a .txt file first, for example with pdftotext"
        } else if starts(&[b"{\\rtf"]) || starts(&[ZIP_SIGNATURE]) && named(&[".docx", ".odt", ".pages"]) {
            "this is a Word document or the like (.docx, .odt, .rtf); save it as plain text (.txt) first"
        } else if starts(&[ZIP_SIGNATURE]) {
            "this is a zip archive, or a document made of one; unpack it, or save it as .txt, .csv or .xlsx first"
        } else if starts(&[b"\xd0\xcf\x11\xe0"]) {
            "this is an old or password-protected Office file; save it as .txt, .csv or .xlsx first"
        } else if starts(&[b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"]) || named(&[".svg"]) {
            "this is a picture; give a text file instead"
        } else if head.get(4..10) == Some(b"\0\0\0\0{\"") {
            return Some(message!(
                "this is a model, not text; use it with `inkloom generate`, or train it further with ",
                from_model
            ));
        } else if !is_utf16 && is_binary(head) {
            let advice = message!("unpack or convert it first, or if it is UTF-16, give ", encoding, " utf-16le");
            return Some(message!("this is binary data, not text; ", [advice]));
        } else {
            return None;
        };
        Some(objection.into())
    }
}

/// Valid UTF-8 may hold many control characters and still be text; other bytes only a few.
fn is_binary(head: &[u8]) -> bool {
    let controls = head.iter().filter(|&&byte| byte < b' ' && !b"\t\n\x0c\r\x1a\x1b".contains(&byte)).count();
    let is_utf8 = str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    controls * 100 > head.len() * if is_utf8 { 40 } else { 3 }
}
