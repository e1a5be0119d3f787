//! Writing files without losing any.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::{Error, Message, Result, message};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Whether the name is taken, if only by a dangling link.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Where `path` leads if it is a symbolic link, whether or not anything is there.
pub(crate) fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

fn is_standard_input(path: &Path) -> bool {
    Handle::stdin().is_ok_and(|input| Handle::from_path(path).is_ok_and(|file| file == input))
}

/// Whether `input` is the file at `path`, or a folder that it lies in.
fn holds(input: &Path, path: &Path) -> bool {
    let lies_within = |folder| path.canonicalize().is_ok_and(|path| path.starts_with(folder));
    same_file::is_same_file(input, path).unwrap_or(false) || input.canonicalize().is_ok_and(lies_within)
}

/// Refuses a file that cannot be written, that is one of `inputs`, or that exists and is not to be replaced.
pub fn check_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>, replace: bool) -> Result<()> {
    let refused = |reason: Message| Err(Error::Input(message!((path.display()), " ", [reason])));
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => return refused("is not a file; name one to write".into()),
        Ok(_) if is_standard_input(path) || inputs.into_iter().any(|input| holds(input, path)) => {
            return refused("is also an input; choose another name".into());
        }
        _ if !replace && exists(path) => return refused(message!("exists; use ", force, " to replace it")),
        _ => {}
    }
    open_replacement(path).and_then(|file| file.discard()).map_err(|cause| unwritable(path, &cause))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::Input(message!("cannot write ", (path.display()), ": {cause}"))
}

/// A file that takes the place of `path`, or of its target, with the same permissions.
fn open_replacement(path: &Path) -> io::Result<AtomicWriteFile> {
    let target = link_target(path);
    if target.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a file"));
    }
    AtomicWriteFile::open(target)
}

fn commit<T>(mut file: AtomicWriteFile, write: impl FnOnce(&mut AtomicWriteFile) -> io::Result<T>) -> io::Result<T> {
    let written = write(&mut file)?;
    file.commit()?;
    Ok(written)
}

/// Replaces the file at `path` with what `write` writes, or leaves it as it was. A link is followed.
pub(crate) fn replace<T>(path: &Path, write: impl FnOnce(&mut AtomicWriteFile) -> io::Result<T>) -> Result<T> {
    open_replacement(path).and_then(|file| commit(file, write)).map_err(Error::io(path))
}

/// Like [`replace`], for a file that only its owner may read. The user did not name it, so no link is followed.
pub(crate) fn replace_privately<T>(
    path: &Path,
    write: impl FnOnce(&mut AtomicWriteFile) -> io::Result<T>,
) -> Result<T> {
    let options = &mut AtomicWriteFile::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::OpenOptionsExt as _;

        use atomic_write_file::unix::OpenOptionsExt as _;
        options.preserve_mode(false).preserve_owner(false).mode(0o600);
    }
    options.open(path).and_then(|file| commit(file, write)).map_err(Error::io(path))
}

/// Replaces the file at `path` with `bytes`, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| file.write_all(bytes))
}

/// `.NAME.suffix`, for a file called `NAME`.
fn hidden_name(path: &Path, suffix: &str) -> OsString {
    [".".as_ref(), path.file_name().unwrap_or_default(), ".".as_ref(), suffix.as_ref()].into_iter().collect()
}

/// Removes what a process left that was killed while it replaced `path`: `.NAME.` and six random characters.
pub(crate) fn remove_leftovers(path: &Path) {
    let prefix = hidden_name(path, "");
    let Ok(entries) = fs::read_dir(path.with_file_name(".")) else { return };
    for entry in entries.flatten() {
        let name = entry.file_name();
        let suffix = name.as_encoded_bytes().strip_prefix(prefix.as_encoded_bytes());
        if suffix.is_some_and(|suffix| suffix.len() == 6 && suffix.iter().all(u8::is_ascii_alphanumeric)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The sole right to a file name, among runs. It is a lock on a hidden file, so it ends with its process.
#[derive(Debug)]
pub(crate) struct Claim {
    lock_path: PathBuf,
    _lock: Handle,
}

impl Claim {
    /// `None` if another run has the name.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        let target = link_target(path);
        let lock_path = target.with_file_name(hidden_name(&target, "inkloom-lock"));
        Self::lock(lock_path).map_err(|cause| unwritable(path, &cause))
    }

    fn lock(lock_path: PathBuf) -> io::Result<Option<Self>> {
        loop {
            let file = File::options().create(true).append(true).open(&lock_path)?;
            // Any other error is a file system without locks, which is no reason not to train.
            if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(None);
            }
            // The last holder may have removed the file since it was opened.
            let lock = Handle::from_file(file)?;
            if Handle::from_path(&lock_path).is_ok_and(|current| current == lock) {
                return Ok(Some(Self { lock_path, _lock: lock }));
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.lock_path);
    }
}
