//! A checkpoint as a model.

use std::path::Path;
use std::sync::Arc;

use inkloom_kernels::Buffer;
use serde_json::Value;

use super::repository::{Folder, Repository};
use super::{config, profile, tokenizer, weights};
use crate::formats::short_name;
use crate::model::{Architecture, BaseModel, Card, FingerprintStore, TrainingLog};
use crate::{Model, Result, memory};

pub(crate) fn load(path: &Path) -> Result<Model> {
    import(&mut Folder { path, name: path.display().to_string() }, &short_name(path))
}

/// Whether it has all that [`import`] cannot do without.
pub(crate) fn is_complete(repository: &mut dyn Repository) -> bool {
    let shards = weights::shard_names(repository).ok().flatten();
    let mut has = |name: &str| !matches!(repository.file(name), Ok(None));
    let has_weights = has(weights::WHOLE) || shards.is_some_and(|shards| shards.iter().all(|shard| has(shard)));
    has_weights && has("config.json") && has("tokenizer.json")
}

/// Asks for the weights last, so that a download that has them has all the rest. The card records `name` as the base.
pub(crate) fn import(repository: &mut dyn Repository, name: &str) -> Result<Model> {
    let json: Option<Value> = repository.json("config.json")?;
    let json = json.ok_or_else(|| repository.refusal("it has no config.json, so it is no Hugging Face checkpoint"))?;
    let (config, vocabulary) = config::read(&json).map_err(|reason| repository.refusal(reason))?;
    let fits = || memory::check_to_generate(config.products_per_token(vocabulary));
    fits().map_err(|reason| repository.refusal(reason))?;
    let tokenizer = tokenizer::read(repository, &json, vocabulary)?;
    let license = repository.file("README.md")?.and_then(|readme| license(str::from_utf8(&readme).ok()?));
    let base = weights::read(repository, &config, vocabulary)?;
    // Mapping them counts against a limit on the process's addresses.
    fits().map_err(|reason| repository.refusal(reason))?;

    let card = Card {
        architecture: Architecture::Transformer(config),
        text: profile::of_prose(&tokenizer),
        tokenizer,
        log: TrainingLog { finished: true, int8: true, ..Default::default() },
        base: Some(BaseModel { name: name.to_owned(), license }),
    };
    Model::with_base(card, Arc::new(base), Buffer::default(), FingerprintStore::None)
        .map_err(|reason| repository.refusal(reason))
}

/// From the front matter of a model card.
fn license(readme: &str) -> Option<String> {
    let front_matter = readme.strip_prefix("---")?.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let field = |key: &str| {
        let value = front_matter.clone().find_map(|line| line.strip_prefix(key))?.trim().trim_matches(['"', '\'']);
        let is_name = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-+_".contains(&byte));
        (is_name && (1..=64).contains(&value.len())).then(|| value.to_owned())
    };
    field("license_name:").or_else(|| field("license:"))
}

/// Imports a checkpoint whose files `read` gives by name.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub fn import_from_memory(read: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Model> {
    struct InMemory<F>(F);

    impl<F: Fn(&str) -> Option<Vec<u8>>> Repository for InMemory<F> {
        fn name(&self) -> String {
            "the checkpoint".into()
        }

        fn file(&mut self, name: &str) -> Result<Option<inkloom_kernels::SharedBytes>> {
            Ok(self.0(name).map(Into::into))
        }
    }
    import(&mut InMemory(read), "memory")
}
