//! The files of a checkpoint, wherever they are.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use inkloom_kernels::SharedBytes;
use serde::de::DeserializeOwned;

use crate::{Error, Result, message};

/// Past any real config or tokenizer, and small enough to parse at once.
const MOST_TEXT_BYTES: usize = 64 << 20;

pub(crate) trait Repository {
    /// What the user called it.
    fn name(&self) -> String;

    /// `None` if it has no such file.
    fn file(&mut self, name: &str) -> Result<Option<SharedBytes>>;
}

impl dyn Repository + '_ {
    /// Why it cannot be used.
    pub(super) fn refusal(&self, reason: impl std::fmt::Display) -> Error {
        Error::ModelFile(message!((self.name()), " cannot be used: {reason}"))
    }

    pub(super) fn text(&mut self, name: &str) -> Result<Option<String>> {
        let Some(bytes) = self.file(name)? else { return Ok(None) };
        if bytes.len() > MOST_TEXT_BYTES {
            return Err(self.refusal(format_args!("its {name} is past the limit of {} MB", MOST_TEXT_BYTES >> 20)));
        }
        let text = str::from_utf8(&bytes).map_err(|_| self.refusal(format_args!("its {name} is not text")))?;
        Ok(Some(text.to_owned()))
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name)?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.map_err(|fault| self.refusal(format_args!("its {name} is damaged: {fault}")))
    }
}

pub(crate) struct Folder<'a> {
    pub path: &'a Path,
    pub name: String,
}

impl Repository for Folder<'_> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn file(&mut self, name: &str) -> Result<Option<SharedBytes>> {
        let path = self.path.join(name);
        match path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            // Opening a pipe would wait for ever.
            Ok(found) if !found.is_file() => Ok(None),
            _ => File::open(&path).and_then(|file| SharedBytes::map(&file)).map(Some).map_err(Error::io(&path)),
        }
    }
}
