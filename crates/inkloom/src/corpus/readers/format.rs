//! What a file is, by its name and its first bytes.

use encoding_rs::{Encoding, UTF_8};

use crate::{Message, message};

const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Text whose name says nothing about it, though its content may.
    Plain,
    Csv,
    Tsv,
    Json,
    Html,
    Subtitles,
    Workbook,
    Word,
    Epub,
    Zip,
    Tar,
}

impl Format {
    /// The error says what the file is and what to do about it.
    pub fn of(name: &str, head: &[u8], encoding: Option<&'static Encoding>) -> Result<Self, Message> {
        let name = name.to_lowercase();
        let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
        if head.is_empty() {
            return Ok(Self::Plain);
        }
        if head.get(257..262) == Some(b"ustar") && head[..257].contains(&0) {
            return Ok(Self::Tar);
        }
        if head.starts_with(ZIP_SIGNATURE) {
            return Self::of_zip(extension, head);
        }
        if let Some(objection) = objection(extension, head, encoding) {
            return Err(objection);
        }
        Ok(match extension {
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "html" | "htm" | "xhtml" => Self::Html,
            "srt" | "vtt" => Self::Subtitles,
            "xlsx" | "xlsm" => Self::Workbook,
            _ => Self::Plain,
        })
    }

    fn of_zip(extension: &str, head: &[u8]) -> Result<Self, Message> {
        const FIRST_NAME: usize = 30;
        let first_entry = head.get(FIRST_NAME..).unwrap_or_default();
        match extension {
            "xlsx" | "xlsm" => Ok(Self::Workbook),
            "docx" | "docm" => Ok(Self::Word),
            "epub" => Ok(Self::Epub),
            _ if first_entry.starts_with(b"mimetypeapplication/epub") => Ok(Self::Epub),
            "pptx" | "pages" | "numbers" | "key" => Err(OTHER_DOCUMENT.into()),
            _ if first_entry.starts_with(b"mimetype") => Err(OTHER_DOCUMENT.into()),
            _ => Ok(Self::Zip),
        }
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Json | Self::Workbook)
    }

    pub fn is_archive(self) -> bool {
        matches!(self, Self::Zip | Self::Tar)
    }

    /// Whether it is one document that is made of a zip archive.
    pub fn is_zipped(self) -> bool {
        matches!(self, Self::Workbook | Self::Word | Self::Epub)
    }
}

pub const OTHER_DOCUMENT: &str =
    "this is an office document of a kind that is not read; save it as .docx, .xlsx, .txt or .csv first";

fn objection(extension: &str, head: &[u8], encoding: Option<&'static Encoding>) -> Option<Message> {
    let starts = |signatures: &[&[u8]]| signatures.iter().any(|signature| head.starts_with(signature));
    let marked = Encoding::for_bom(head).map(|(marked, _)| marked);
    let is_utf16 = marked.or(encoding).unwrap_or(UTF_8).name().starts_with("UTF-16");
    let objection = if starts(&[b"%PDF-"]) {
        "this is a PDF; save its text as a .txt file first, for example with pdftotext"
    } else if starts(&[b"{\\rtf"]) {
        OTHER_DOCUMENT
    } else if starts(&[b"\xd0\xcf\x11\xe0"]) {
        "this is an old or password-protected Office file; save it as .docx, .xlsx, .txt or .csv first"
    } else if starts(&[b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"]) || extension == "svg" {
        "this is a picture; give a text file instead"
    } else if head.get(4..10) == Some(b"\0\0\0\0{\"") {
        let advice = message!("use it with `inkloom generate`, or train it further with ", from_model);
        return Some(message!("this is a model, not text; ", [advice]));
    } else if is_utf32(head) {
        "this is UTF-32, which is not read; save it as UTF-8 first"
    } else if !is_utf16 && is_binary(head) {
        let advice = message!("unpack or convert it first, or if it is UTF-16, give ", encoding, " utf-16le");
        return Some(message!("this is binary data, not text; ", [advice]));
    } else {
        return None;
    };
    Some(objection.into())
}

/// Hardly any other run of bytes is all characters, four bytes at a time.
fn is_utf32(head: &[u8]) -> bool {
    let (units, rest) = head.as_chunks::<4>();
    [u32::from_le_bytes, u32::from_be_bytes].iter().any(|decode| {
        rest.is_empty() && units.iter().all(|&unit| char::from_u32(decode(unit)).is_some_and(|c| c != '\0'))
    })
}

/// Valid UTF-8 may hold many control characters and still be text; other bytes only a few.
fn is_binary(head: &[u8]) -> bool {
    let controls = head.iter().filter(|&&byte| byte < b' ' && !b"\t\n\x0c\r\x1a\x1b".contains(&byte)).count();
    let is_utf8 = str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    controls * 100 > head.len() * if is_utf8 { 40 } else { 3 }
}
