use std::io;
use std::path::{Path, PathBuf};

use crate::Message;

/// What went wrong, as one line that names the cause and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has a senseless value, or does not suit the model.
    #[error("{0}")]
    Usage(Message),
    /// The text to learn or score cannot be used.
    #[error("{0}")]
    Input(Message),
    /// A model or checkpoint is cut short, foreign, edited or too new.
    #[error("{0}")]
    ModelFile(Message),
    /// Training cannot go on.
    #[error("{0}")]
    Training(Message),
    /// No text meets the constraints.
    #[error("{0}")]
    Unsatisfiable(Message),
    /// The operating system refused a read or a write.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file, or what stands for one.
        path: PathBuf,
        /// The system's own error.
        cause: io::Error,
    },
}

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What to tell the user, with the options that it names as data.
    pub fn message(&self) -> Message {
        match self {
            Self::Usage(message)
            | Self::Input(message)
            | Self::ModelFile(message)
            | Self::Training(message)
            | Self::Unsatisfiable(message) => message.clone(),
            Self::Io { .. } => self.to_string().into(),
        }
    }

    /// For `map_err`: names the file that an I/O error concerns.
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
