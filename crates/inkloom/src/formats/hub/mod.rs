//! `hf:OWNER/NAME[@REVISION]`: checkpoints from the Hugging Face hub. Nothing else in the library opens a connection.

mod cache;
mod client;
mod transfer;

use std::io::{self, ErrorKind};

use inkloom_kernels::SharedBytes;

use self::cache::Cache;
use self::client::Client;
use self::transfer::Transfer;
use super::huggingface::{self, Folder, Repository};
use super::load::{HUB_PREFIX, OnDownload};
use crate::{Error, Model, Result, message};

/// An environment variable that is set and not empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether it is safe both in a URL and as the name of a file.
fn is_plain(word: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=128).contains(&word.len()) && !word.starts_with('.') && word.bytes().all(is_allowed)
}

struct Address<'a> {
    /// `OWNER/NAME`.
    repository: &'a str,
    revision: &'a str,
}

impl<'a> Address<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let address = name.strip_prefix(HUB_PREFIX)?;
        let (repository, revision) = address.split_once('@').unwrap_or((address, "main"));
        let (owner, model) = repository.split_once('/')?;
        [owner, model].into_iter().chain(revision.split('/')).all(is_plain).then_some(Self { repository, revision })
    }
}

/// The model that `name` stands for, from the cache alone if that has it.
pub(super) fn load(name: &str, on_download: OnDownload) -> Result<Model> {
    let address = Address::parse(name)
        .ok_or_else(|| Error::Usage(message!("{name} is not of the form hf:OWNER/NAME or hf:OWNER/NAME@REVISION")))?;
    let cache = Cache::new(&address)?;
    let cached = &mut Folder { path: &cache.snapshot(&cache.commit(address.revision)), name: name.into() };
    if huggingface::is_complete(cached) {
        return huggingface::import(cached, name);
    }
    if variable("HF_HUB_OFFLINE").is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())) {
        let cause = io::Error::new(ErrorKind::NotFound, "it is not in the cache, and HF_HUB_OFFLINE is set");
        return Err(Error::Io { path: name.into(), cause });
    }
    huggingface::import(&mut Hub { name, address, cache, client: Client::new(), commit: None, on_download }, name)
}

/// Downloads each file as it is asked for, so a model that cannot run is refused before its weights come.
struct Hub<'a, 'f> {
    name: &'a str,
    address: Address<'a>,
    cache: Cache,
    client: Client,
    /// That of the first file, from which the others come too.
    commit: Option<String>,
    on_download: OnDownload<'a, 'f>,
}

impl Hub<'_, '_> {
    /// Puts a file in the cache and returns its commit, or `None` if there is no such file.
    fn fetch(&mut self, file: &str) -> Result<Option<String>> {
        let failed = || Error::io(self.name.as_ref());
        let revision = self.commit.as_deref().unwrap_or(self.address.revision).replace('/', "%2F");
        let path = format!("/{}/resolve/{revision}/{file}", self.address.repository);
        let Some(remote) = self.client.describe(&path).map_err(failed())? else {
            let reason = "no such model was found, or it has no config.json; check the name";
            return if self.commit.is_some() {
                Ok(None)
            } else {
                Err(failed()(io::Error::new(ErrorKind::NotFound, reason)))
            };
        };
        let (blob, _lock) = self.cache.claim_blob(&remote.etag)?;
        if !blob.is_file() {
            let transfer = Transfer { client: &self.client, path: &path, file, remote: &remote };
            transfer.run(&blob, self.on_download).map_err(failed())?;
        }
        let commit = self.commit.get_or_insert(remote.commit);
        self.cache.link(commit, file, &remote.etag)?;
        self.cache.note_commit(self.address.revision, commit)?;
        Ok(Some(commit.clone()))
    }
}

impl Repository for Hub<'_, '_> {
    fn name(&self) -> String {
        self.name.into()
    }

    fn file(&mut self, file: &str) -> Result<Option<SharedBytes>> {
        let Some(commit) = self.fetch(file)? else { return Ok(None) };
        Folder { path: &self.cache.snapshot(&commit), name: self.name() }.file(file)
    }
}
