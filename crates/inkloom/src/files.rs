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
/// Marks a file that is being written. Random letters alone would not tell it from a user's `.NAME.backup`.
const UNFINISHED: &str = "inkloom-tmp-";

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
    open_replacement(&link_target(path)).map(drop).map_err(|cause| unwritable(path, &cause))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::Input(message!("cannot write ", (path.display()), ": {cause}"))
}

/// A file that leaves no trace unless it is committed, or a kill prevents its removal.
struct Replacement {
    file: AtomicWriteFile,
    /// Its name until it takes its place. Any name that it has before is made from this one.
    staged: PathBuf,
}

impl Replacement {
    #[cfg_attr(not(unix), expect(unused_variables))]
    fn beside(path: &Path, is_private: bool) -> io::Result<Self> {
        let staged = path.with_file_name(hidden_name(path, &format!("{UNFINISHED}{:08x}", rand::random::<u32>())));
        let options = &mut AtomicWriteFile::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(options, if is_private { 0o600 } else { 0o666 });
        Ok(Self { file: options.open(&staged)?, staged })
    }

    fn commit<T>(mut self, path: &Path, write: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let written = write(self.file.as_file_mut())?;
        self.file.commit()?;
        fs::rename(&self.staged, path).inspect_err(|_| drop(fs::remove_file(&self.staged)))?;
        // The new name outlasts a power cut only once its folder is on the disk.
        #[cfg(unix)]
        File::open(folder_of(path))?.sync_all()?;
        Ok(written)
    }
}

/// A file to take the place of `target`, with the same owner and permissions.
fn open_replacement(target: &Path) -> io::Result<Replacement> {
    let old = match target.symlink_metadata() {
        Ok(old) if old.is_file() => old,
        Ok(_) => return Err(io::Error::other("it is not a file")),
        Err(_) if target.as_os_str().as_encoded_bytes().ends_with(b"/") || target.file_name().is_none() => {
            return Err(io::Error::other("it names a folder"));
        }
        Err(_) => return Replacement::beside(target, false),
    };
    let new = Replacement::beside(target, true)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away.
        let _ = fchown(new.file.as_file(), Some(old.uid()), Some(old.gid()));
    }
    new.file.set_permissions(old.permissions())?;
    Ok(new)
}

/// Replaces the file at `path` with what `write` writes, or leaves it as it was. A link is followed.
pub(crate) fn replace<T>(path: &Path, write: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
    let target = link_target(path);
    open_replacement(&target).and_then(|file| file.commit(&target, write)).map_err(Error::io(path))
}

/// Like [`replace`], for a file that only its owner may read. The user did not name it, so no link is followed.
pub(crate) fn replace_privately<T>(path: &Path, write: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
    Replacement::beside(path, true).and_then(|file| file.commit(path, write)).map_err(Error::io(path))
}

/// Replaces the file at `path` with `bytes`, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| file.write_all(bytes))
}

/// `.NAME.suffix`, for a file called `NAME`.
fn hidden_name(path: &Path, suffix: &str) -> OsString {
    [".".as_ref(), path.file_name().unwrap_or_default(), ".".as_ref(), suffix.as_ref()].into_iter().collect()
}

fn folder_of(path: &Path) -> PathBuf {
    path.with_file_name(".")
}

/// Removes what a process left that was killed while it replaced `path`. The caller has the [`Claim`].
pub(crate) fn remove_leftovers(path: &Path) {
    let target = link_target(path);
    let prefix = hidden_name(&target, UNFINISHED);
    let prefix = prefix.as_encoded_bytes();
    let Ok(entries) = fs::read_dir(folder_of(&target)) else { return };
    for entry in entries.flatten() {
        let name = entry.file_name();
        let name = name.as_encoded_bytes();
        if name.starts_with(prefix) || name.strip_prefix(b".").is_some_and(|name| name.starts_with(prefix)) {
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
