//! Paths to bytes: files, standard input and gzip.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use crate::corpus::limits;
use crate::corpus::refusal::refusal;
use crate::{Error, Result};

pub const HEAD_BYTES: u64 = 4096;
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";

pub struct Source {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub name: String,
    /// The size on disk, which a pipe does not have.
    pub size: Option<u64>,
}

/// What messages call an input.
pub fn name_of(input: &Path) -> String {
    if input == Path::new("-") { "standard input".into() } else { input.display().to_string() }
}

impl Source {
    pub fn new(path: &Path) -> Result<Self> {
        let name = name_of(path);
        if path == Path::new("-") {
            return Ok(Self { path: None, name, size: None });
        }
        let metadata = fs::metadata(path).map_err(Error::io(path))?;
        Ok(Self { path: Some(path.to_owned()), name, size: metadata.is_file().then_some(metadata.len()) })
    }

    pub fn open(&self) -> Result<Opened<'_>> {
        match &self.path {
            Some(path) => Opened::new(&self.name, File::open(path).map_err(Error::io(path))?, self.size),
            None => Opened::new(&self.name, io::stdin(), None),
        }
    }
}

/// A stream without its gzip packing, of which the first bytes have been read.
pub struct Opened<'a> {
    pub name: &'a str,
    pub head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
    /// Known only for a plain file.
    pub size: Option<u64>,
}

impl<'a> Opened<'a> {
    pub fn new(name: &'a str, stream: impl Read + 'a, size: Option<u64>) -> Result<Self> {
        let peek = |mut rest: Box<dyn Read + 'a>, size| {
            let mut head = Vec::new();
            rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|cause| failure(name, cause))?;
            Ok(Self { name, head, rest, size })
        };
        let opened = peek(Box::new(stream), size)?;
        if !opened.head.starts_with(GZIP_SIGNATURE) {
            return Ok(opened);
        }
        peek(Box::new(MultiGzDecoder::new(opened.into_stream())), None)
    }

    pub fn into_stream(self) -> impl Read + 'a {
        Cursor::new(self.head).chain(self.rest)
    }

    pub fn load(self) -> Result<Vec<u8>> {
        let Self { name, head: mut bytes, rest, size } = self;
        let limit = if size.is_some() { limits::TEXT } else { limits::STREAM };
        let remaining = (size.unwrap_or(0) as usize).saturating_sub(bytes.len());
        bytes.try_reserve_exact(remaining).map_err(|error| failure(name, error.into()))?;
        rest.take(limit.bytes).read_to_end(&mut bytes).map_err(|cause| failure(name, cause))?;
        limit.check(name, bytes.len() as u64)?;
        Ok(bytes)
    }
}

/// Tells the faults of packed data from those of the system.
pub fn failure(name: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        None if cause.kind() != io::ErrorKind::OutOfMemory => {
            refusal(name, format!("the packed data is damaged or cut short ({cause}); pack or fetch it again"))
        }
        _ => Error::Io { path: name.into(), cause },
    }
}
