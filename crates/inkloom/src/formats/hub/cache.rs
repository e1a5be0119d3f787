//! One repository's place in the hub's cache, laid out as its own clients lay it out.
//!
//! `refs/REVISION` holds a commit, and `snapshots/COMMIT/FILE` links to `blobs/ETAG`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use super::{Address, is_plain, variable};
use crate::files::write_atomically;
use crate::{Error, Result};

/// Where the hub's clients keep their cache and token.
pub(super) fn home() -> Option<PathBuf> {
    let caches = || variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("HF_HOME").map(PathBuf::from).or_else(|| Some(caches()?.join("huggingface")))
}

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).map_err(Error::io(parent)))
}

impl Cache {
    pub fn new(address: &Address) -> Result<Self> {
        let root = variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(home()?.join("hub")));
        let root =
            root.ok_or_else(|| Error::Input("there is no home folder to keep downloads in; set HF_HOME".into()))?;
        let name = format!("models--{}", address.repository.replace('/', "--"));
        Ok(Self { folder: root.join(&name), locks: root.join(".locks").join(name) })
    }

    /// The commit that `revision` last stood for, or else the revision, which may be a commit itself.
    pub fn commit(&self, revision: &str) -> String {
        let noted = fs::read_to_string(self.folder.join("refs").join(revision)).unwrap_or_default();
        if is_plain(noted.trim()) { noted.trim() } else { revision }.to_owned()
    }

    pub fn note_commit(&self, revision: &str, commit: &str) -> Result<()> {
        if self.commit(revision) == commit {
            return Ok(());
        }
        let path = self.folder.join("refs").join(revision);
        make_parent(&path)?;
        write_atomically(&path, commit.as_bytes())
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    /// Where a file's content goes, and a lock on it. It waits while another process downloads the same.
    pub fn claim_blob(&self, etag: &str) -> Result<(PathBuf, File)> {
        let (blob, lock_path) = (self.folder.join("blobs").join(etag), self.locks.join(format!("{etag}.lock")));
        make_parent(&blob)?;
        make_parent(&lock_path)?;
        let lock = File::options().create(true).append(true).open(&lock_path).map_err(Error::io(&lock_path))?;
        // A file system without locks is no reason not to download.
        let _ = lock.lock();
        Ok((blob, lock))
    }

    pub fn link(&self, commit: &str, file: &str, etag: &str) -> Result<()> {
        let path = self.snapshot(commit).join(file);
        make_parent(&path)?;
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), &path);
        #[cfg(not(unix))]
        let linked = fs::hard_link(self.folder.join("blobs").join(etag), &path);
        match linked {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(Error::Io { path, cause }),
            _ => Ok(()),
        }
    }
}
