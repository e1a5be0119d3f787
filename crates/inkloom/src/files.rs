//! Writing files without losing any.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::{Error, Message, Result, message};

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
    match std::fs::metadata(path) {
        Ok(found) if !found.is_file() => return refused("is not a file; name one to write".into()),
        Ok(_) if is_standard_input(path) || inputs.into_iter().any(|input| holds(input, path)) => {
            return refused("is also an input; choose another name".into());
        }
        Ok(_) if !replace => return refused(message!("exists; use ", force, " to replace it")),
        _ => {}
    }
    let unwritable = |cause| Error::Input(message!("cannot write ", (path.display()), ": {cause}"));
    AtomicWriteFile::open(path).and_then(|file| file.discard()).map_err(unwritable)
}

/// Replaces the file at `path` with what `write` writes, or leaves it as it was.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut AtomicWriteFile) -> io::Result<()>) -> Result<()> {
    AtomicWriteFile::open(path)
        .and_then(|mut file| write(&mut file).and_then(|()| file.commit()))
        .map_err(Error::io(path))
}

/// Replaces the file at `path` with `bytes`, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| file.write_all(bytes))
}
