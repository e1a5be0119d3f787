//! Zip and tar archives, which are read as folders, in memory.

use std::io::{self, Cursor, Read, Seek};

use zip::ZipArchive;

use super::folder::{Candidate, FILES_WITHOUT_TEXT, HIDDEN_FILES, is_hidden};
use super::format::{Format, OTHER_DOCUMENT};
use super::reader::Reader;
use super::source::{Opened, failure};
use crate::Result;
use crate::corpus::limits;
use crate::corpus::refusal::refusal;

struct Member {
    name: String,
    format: Format,
    bytes: Vec<u8>,
}

/// The members of one archive that hold text.
struct Unpacked<'a> {
    name: &'a str,
    members: Vec<Candidate<Member>>,
    bytes: u64,
}

impl Reader<'_> {
    pub(super) fn add_zip(&mut self, name: &str, file: impl Read + Seek) -> Result<()> {
        let damaged = |error: zip::result::ZipError| failure(name, error.into());
        let mut archive = ZipArchive::new(file).map_err(damaged)?;
        if archive.index_for_name("[Content_Types].xml").is_some() {
            return Err(refusal(name, OTHER_DOCUMENT));
        }
        let mut unpacked = Unpacked { name, members: Vec::new(), bytes: 0 };
        for index in 0..archive.len() {
            if archive.by_index_raw(index).map_err(damaged)?.encrypted() {
                return Err(refusal(name, "this archive is encrypted; unpack it with its password first"));
            }
            let member = archive.by_index(index).map_err(damaged)?;
            if member.is_file() {
                let (path, size) = (member.name().map_err(damaged)?.into_owned(), member.size());
                self.unpack(&mut unpacked, &path, member, size)?;
            } else if !member.is_dir() {
                self.builder.notes.count(FILES_WITHOUT_TEXT, 1);
            }
        }
        self.add_members(unpacked)
    }

    pub(super) fn add_tar(&mut self, opened: Opened) -> Result<()> {
        let name = opened.name;
        let damaged = |error| failure(name, error);
        // Even the members that are skipped have to be unpacked.
        let limit = if opened.size.is_some() { limits::TEXT } else { limits::STREAM };
        let mut stream = opened.into_stream().take(limit.bytes + 1);
        let mut unpacked = Unpacked { name, members: Vec::new(), bytes: 0 };
        let outcome = tar::Archive::new(&mut stream).entries().map_err(damaged)?.try_for_each(|member| {
            let member = member.map_err(damaged)?;
            let (kind, size) = (member.header().entry_type(), member.size());
            limit.check(name, member.raw_file_position().saturating_add(size))?;
            if kind.is_file() {
                let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
                self.unpack(&mut unpacked, &path, member, size)?;
            } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.builder.notes.count(FILES_WITHOUT_TEXT, 1);
            }
            Ok(())
        });
        limit.check(name, limit.bytes + 1 - stream.limit())?;
        outcome?;
        // A gzip checksum comes last.
        io::copy(&mut stream, &mut io::sink()).map_err(damaged)?;
        self.add_members(unpacked)
    }

    fn unpack(&mut self, unpacked: &mut Unpacked, path: &str, stream: impl Read, stated_size: u64) -> Result<()> {
        let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect();
        if parts.iter().any(|part| is_hidden(part)) {
            self.builder.notes.count(HIDDEN_FILES, 1);
            return Ok(());
        }
        let name = format!("{}/{}", unpacked.name, parts.join("/"));
        let opened = Opened::new(&name, stream, None)?;
        let Some((format, kind)) = self.classify(&name, &opened.head) else { return Ok(()) };
        limits::STREAM.check(unpacked.name, unpacked.bytes.saturating_add(stated_size))?;
        let bytes = opened.load()?;
        let size = bytes.len() as u64;
        unpacked.bytes += size;
        limits::STREAM.check(unpacked.name, unpacked.bytes)?;
        unpacked.members.push(Candidate { name: name.clone(), file: Member { name, format, bytes }, kind, size });
        Ok(())
    }

    fn add_members(&mut self, unpacked: Unpacked) -> Result<()> {
        let mut members = self.choose_files(unpacked.members);
        // Only documents that are to be read are opened, so that a damaged attachment does no harm.
        let mut total = unpacked.bytes;
        for Member { name, format, bytes } in members.iter().filter(|member| member.format.is_zipped()) {
            total += unpacked_size(name, *format, bytes)?.saturating_sub(bytes.len() as u64);
            limits::STREAM.check(unpacked.name, total)?;
        }
        members.sort_by(|a, b| a.name.split('/').cmp(b.name.split('/')));
        members.into_iter().try_for_each(|member| self.add_file(&member.name, member.format, member.bytes))
    }
}

/// The size of a document that is made of a zip archive, which is refused past the limit.
///
/// It unpacks and counts, since the sizes that an archive states can be wrong.
pub fn unpacked_size(name: &str, format: Format, bytes: &[u8]) -> Result<u64> {
    let count = || -> io::Result<u64> {
        let mut archive = ZipArchive::new(Cursor::new(bytes))?;
        (0..archive.len()).try_fold(0, |total, index| {
            let mut member = archive.by_index(index)?.take(limits::STREAM.bytes + 1 - total);
            Ok(total + io::copy(&mut member, &mut io::sink())?)
        })
    };
    let kind = match format {
        Format::Workbook => "xlsx workbook",
        Format::Word => "Word document",
        _ => "EPUB book",
    };
    let size =
        count().map_err(|error| refusal(name, format!("this is not a sound {kind} ({error}); save it again")))?;
    limits::STREAM.check(name, size)?;
    Ok(size)
}
