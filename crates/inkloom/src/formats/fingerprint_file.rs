//! `MODEL.fingerprints`: the private file beside a model that holds its fingerprints.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use inkloom_kernels::SharedBytes;
use serde::{Deserialize, Serialize};

use super::container::{self, Array, Container, Kind, damaged};
use crate::model::{FingerprintStore, Fingerprints};
use crate::{Error, Result, files, message};

/// The name of the tensor of hashes, here and in a model.
pub(super) const HASHES: &str = "fingerprints";

#[derive(Serialize, Deserialize)]
struct Content<F> {
    /// The checksum of the model that they belong to.
    model: String,
    #[serde(flatten)]
    fingerprints: F,
}

/// Beside the model's real file, if `model` is a link.
pub(crate) fn path_for(model: &Path) -> PathBuf {
    files::link_target(model).with_added_extension("fingerprints")
}

/// The user never named this file, so nothing but earlier fingerprints may be replaced.
pub(crate) fn check_path(model: &Path) -> Result<()> {
    let path = path_for(model);
    if files::exists(&path) && container::kind_of(&path) != Some(Kind::Fingerprints) {
        return Err(Error::Input(message!((path.display()), " is where the fingerprints go; move it away")));
    }
    Ok(())
}

/// Writes the fingerprints of the model that was saved with this `checksum`, or removes those of the one it replaced.
pub(crate) fn update(model: &Path, checksum: &str, store: &FingerprintStore) -> Result<()> {
    let path = path_for(model);
    if let FingerprintStore::Beside(known) = store {
        check_path(model)?;
        let content = Content { model: checksum.to_owned(), fingerprints: &**known };
        let arrays = vec![(HASHES, Array::Hashes(&known.hashes))];
        files::replace_privately(&path, |file| container::write(Kind::Fingerprints, &content, arrays, file))?;
    } else if read(&path).is_ok_and(|content| content.model != checksum) {
        remove(model);
    }
    Ok(())
}

pub(crate) fn remove(model: &Path) {
    let path = path_for(model);
    if container::kind_of(&path) == Some(Kind::Fingerprints) {
        // They are private, and no other model accepts them, so they do no harm if they stay.
        let _ = std::fs::remove_file(path);
    }
}

/// A model works without its fingerprints, so what is wrong with them is kept until they are asked for.
pub(super) fn find(model: &Path, checksum: &str) -> FingerprintStore {
    let path = path_for(model);
    let name = path.display();
    if !path.is_file() {
        return FingerprintStore::Missing(message!("{name} is missing; training wrote it beside the model"));
    }
    match read(&path) {
        Ok(content) if content.model == checksum => FingerprintStore::Beside(Arc::new(content.fingerprints)),
        Ok(_) => FingerprintStore::Missing(message!("{name} belongs to another model")),
        Err(error) => FingerprintStore::Missing(error.message()),
    }
}

fn read(path: &Path) -> Result<Content<Fingerprints>> {
    let parse = |bytes: &SharedBytes| {
        let container = Container::open(bytes, Kind::Fingerprints)?;
        let mut content: Content<Fingerprints> = container.content()?;
        if !content.fingerprints.is_sound() {
            return Err(damaged("its settings contradict each other"));
        }
        content.fingerprints.hashes = container.hashes(HASHES)?;
        container.verify()?;
        Ok(content)
    };
    let bytes = if path.is_file() { container::read(path)? } else { Vec::new().into() };
    parse(&bytes).map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))
}
