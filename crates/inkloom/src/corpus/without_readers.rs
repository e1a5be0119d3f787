//! What reading a file does in a build without the `readers` feature.

use std::path::PathBuf;

use super::items::Corpus;
use super::options::ReadOptions;
use crate::{Error, Result};

impl Corpus {
    /// Refuses every input, since this build has no readers.
    pub fn read(_inputs: &[PathBuf], _options: &ReadOptions) -> Result<Self> {
        Err(Error::Usage("reading a file needs the `readers` feature, which this build of inkloom lacks".into()))
    }
}
