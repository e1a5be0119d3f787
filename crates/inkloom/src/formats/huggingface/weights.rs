//! The safetensors files of a checkpoint, as a base.

use std::collections::{BTreeMap, BTreeSet};

use inkloom_kernels::SharedBytes;
use safetensors::{SafeTensorError, SafeTensors};
use serde::Deserialize;

use super::repository::Repository;
use crate::Result;
use crate::formats::names::{self, Named};
use crate::formats::stored::{is_finite, stored_tensor};
use crate::layers::{Base, StoredTensor};
use crate::model::TransformerConfig;

pub(super) const WHOLE: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";

/// The ends of the names of tables that older checkpoints hold, though they follow from the config.
const DERIVED: [&str; 3] = [".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq"];

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// The names of the shards, or `None` if there is no index of them.
pub(super) fn shard_names(repository: &mut dyn Repository) -> Result<Option<BTreeSet<String>>> {
    let Some(index) = repository.json::<Index>(INDEX)? else { return Ok(None) };
    let names = BTreeSet::from_iter(index.weight_map.into_values());
    let is_plain = |name: &String| {
        name.ends_with(".safetensors")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    match names.iter().find(|name| !is_plain(name)) {
        Some(name) => {
            Err(repository.refusal(format_args!("its index names {name:.80}, which is no safetensors file beside it")))
        }
        None => Ok(Some(names)),
    }
}

fn files(repository: &mut dyn Repository) -> Result<Vec<(String, SharedBytes)>> {
    if let Some(bytes) = repository.file(WHOLE)? {
        return Ok(vec![(WHOLE.into(), bytes)]);
    }
    let Some(names) = shard_names(repository)? else {
        return Err(repository
            .refusal("it has no model.safetensors, and inkloom never opens pickles (.bin, .pt), which can run code"));
    };
    let shard = |name: String| match repository.file(&name)? {
        Some(bytes) => Ok((name, bytes)),
        None => Err(repository.refusal(format_args!("its shard {name} is missing"))),
    };
    names.into_iter().map(shard).collect()
}

pub(super) fn read(repository: &mut dyn Repository, config: &TransformerConfig, vocabulary: usize) -> Result<Base> {
    let files = files(repository)?;
    base(&files, config, vocabulary).map_err(|reason| repository.refusal(reason))
}

fn base(files: &[(String, SharedBytes)], config: &TransformerConfig, vocabulary: usize) -> Result<Base, String> {
    let mut found = BTreeMap::new();
    for (file, bytes) in files {
        let (header_length, header) =
            SafeTensors::read_metadata(bytes).map_err(|fault| unreadable(file, bytes, fault))?;
        for (name, info) in header.tensors() {
            let name = name.strip_prefix(names::prefix(config.family)).unwrap_or(&name);
            if DERIVED.iter().any(|end| name.ends_with(end)) || config.tie && name == names::HEAD {
                continue;
            }
            let tensor = stored_tensor(bytes, header_length, info).ok_or_else(|| {
                format!("its tensor {name:.80} is {}, and inkloom reads f32, f16 and bf16", info.dtype)
            })?;
            if found.insert(name.to_owned(), tensor).is_some() {
                return Err(format!("it has the tensor {name:.80} twice"));
            }
        }
    }
    let tensors = names::tensors(config, vocabulary).into_iter();
    let base =
        tensors.map(|named| Ok((named.name.clone(), join(&named, &mut found)?))).collect::<Result<_, String>>()?;
    match found.into_keys().next() {
        Some(name) => Err(format!("it has a tensor {name:.80}, for which its config.json has no place")),
        None => Ok(base),
    }
}

fn unreadable(file: &str, bytes: &[u8], fault: SafeTensorError) -> String {
    match fault {
        _ if bytes.starts_with(b"version https://git-lfs") => {
            format!("its {file} is only a pointer; run `git lfs pull`")
        }
        SafeTensorError::HeaderTooSmall
        | SafeTensorError::InvalidHeaderLength
        | SafeTensorError::MetadataIncompleteBuffer => {
            format!("its {file} is cut short (truncated), or misstates its size; copy or download it again")
        }
        other => format!("its {file} is damaged: {other:.200}"),
    }
}

/// Takes the parts of a tensor out of `found`.
fn join(named: &Named, found: &mut Base) -> Result<StoredTensor, String> {
    let mut joined: Option<StoredTensor> = None;
    for part in &named.parts {
        let name = &part.huggingface;
        let tensor =
            found.remove(name).ok_or_else(|| format!("it has no tensor {name}, which its config.json asks for"))?;
        let mut expected = part.shape.clone();
        if named.transposed {
            expected.reverse();
        }
        if tensor.shape != expected {
            return Err(format!(
                "its tensor {name} has the shape {:?}, and its config.json asks for {expected:?}",
                tensor.shape
            ));
        }
        if !is_finite(&tensor) {
            return Err(format!("a weight in its tensor {name} is not a number"));
        }
        match &mut joined {
            None => joined = Some(StoredTensor { shape: part.shape.clone(), transposed: named.transposed, ..tensor }),
            Some(joined) if joined.dtype == tensor.dtype => {
                joined.shape[0] += part.shape[0];
                joined.parts.extend(tensor.parts);
            }
            Some(_) => return Err(format!("its tensor {name} has another number format than its neighbours")),
        }
    }
    Ok(joined.expect("every tensor has a part"))
}
