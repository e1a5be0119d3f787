use std::io;
use std::path::{Path, PathBuf};

/// What went wrong, as one line that names the cause and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An option has a senseless value, or does not suit the model.
    #[error("{0}")]
    Usage(String),
    /// The text to learn or score cannot be used.
    #[error("{0}")]
    Input(String),
    /// A model or checkpoint is cut short, foreign, edited or too new.
    #[error("{0}")]
    ModelFile(String),
    /// Training cannot go on.
    #[error("{0}")]
    Training(String),
    /// No text meets the constraints.
    #[error("{0}")]
    Unsatisfiable(String),
    /// The operating system refused a read or a write.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// For `map_err`: names the file that an I/O error concerns.
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
