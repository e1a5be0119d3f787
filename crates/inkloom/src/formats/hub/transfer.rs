//! One file's download, which goes on from wherever an earlier one stopped.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use ring::digest::{Context, SHA256};

use super::client::{Client, Remote};
use crate::formats::load::{Download, OnDownload};

const CHUNK: usize = 1 << 18;

pub(super) struct Transfer<'a> {
    pub client: &'a Client,
    /// On the hub.
    pub path: &'a str,
    pub file: &'a str,
    pub remote: &'a Remote,
}

impl Transfer<'_> {
    /// Makes `blob`, which appears only once it is whole.
    pub fn run(&self, blob: &Path, on_download: OnDownload) -> io::Result<()> {
        let partial_path = blob.with_added_extension("incomplete");
        let mut partial = File::options().create(true).append(true).open(&partial_path)?;
        loop {
            let before = partial.metadata()?.len();
            match self.append(&mut partial, on_download) {
                Ok(()) => break,
                // A connection that broke after it brought something is worth another.
                Err(cause) if cause.kind() == ErrorKind::ConnectionAborted && partial.metadata()?.len() > before => {}
                Err(cause) => return Err(cause),
            }
        }
        if !self.is_intact(&partial_path)? {
            fs::remove_file(&partial_path)?;
            return Err(io::Error::other(format!("{} arrived damaged; try again", self.file)));
        }
        partial.sync_all()?;
        fs::rename(partial_path, blob)
    }

    fn append(&self, partial: &mut File, on_download: OnDownload) -> io::Result<()> {
        let (held, total) = (partial.metadata()?.len(), self.remote.size);
        if total.is_some_and(|total| held >= total) {
            return Ok(());
        }
        let (body, mut done) = self.client.read_from(self.path, if total.is_some() { held } else { 0 })?;
        partial.set_len(done)?;
        let (mut body, mut chunk) = (body.take(total.map_or(u64::MAX, |total| total - done)), vec![0; CHUNK]);
        loop {
            if on_download(Download { file: self.file, done, total }).is_break() {
                return Err(io::Error::new(ErrorKind::Interrupted, "the download was stopped"));
            }
            match body.read(&mut chunk) {
                Ok(0) if total.is_none_or(|total| done == total) => return Ok(()),
                Ok(0) | Err(_) => {
                    let advice = format!("the download of {} broke off; run this again to go on with it", self.file);
                    return Err(io::Error::new(ErrorKind::ConnectionAborted, advice));
                }
                Ok(count) => {
                    partial.write_all(&chunk[..count])?;
                    done += count as u64;
                }
            }
        }
    }

    fn is_intact(&self, path: &Path) -> io::Result<bool> {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        if self.remote.size.is_some_and(|stated| stated != size) {
            return Ok(false);
        }
        if self.remote.etag.len() != 2 * SHA256.output_len() {
            return Ok(true);
        }
        let (mut hasher, mut chunk) = (Context::new(&SHA256), vec![0; CHUNK]);
        while let count @ 1.. = file.read(&mut chunk)? {
            hasher.update(&chunk[..count]);
        }
        let digest: String = hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(digest.eq_ignore_ascii_case(&self.remote.etag))
    }
}
