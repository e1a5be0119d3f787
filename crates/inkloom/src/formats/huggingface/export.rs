//! A model as a folder that `transformers` loads.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::{config, weights};
use crate::files::{self, write_atomically};
use crate::formats::export::Protected;
use crate::formats::load::HUB_PREFIX;
use crate::formats::merged::{Merged, write_values};
use crate::formats::names::{self, Named, Part};
use crate::formats::stored::{safetensors_dtype, write_header};
use crate::layers::Dtype;
use crate::{Error, Result, message};

const TEMPLATE: &str = "chat_template.jinja";

pub(crate) fn export(merged: &Merged, folder: &Path, protected: &Protected) -> Result<()> {
    if files::exists(folder) && !folder.is_dir() {
        return Err(Error::Input(message!((folder.display()), " is not a folder; name one to write")));
    }
    // Rounding merged weights to bf16 would lose much of what the adapters add to them.
    let unchanged = merged.model.base().filter(|_| merged.card.is_import());
    let dtype = unchanged.map_or(Dtype::F32, |base| base["embedding.weight"].dtype);
    let texts = texts(merged, dtype);
    if folder.is_dir() {
        let names = texts.iter().map(|&(name, _)| name).chain([weights::WHOLE]);
        names.into_iter().try_for_each(|name| protected.check(&folder.join(name)))?;
    }
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    files::replace(&folder.join(weights::WHOLE), |file| write_weights(merged, dtype, file))?;
    for (name, text) in texts {
        let path = folder.join(name);
        match text {
            Some(text) => write_atomically(&path, text.as_bytes())?,
            None if files::exists(&path) => fs::remove_file(&path).map_err(Error::io(&path))?,
            None => {}
        }
    }
    Ok(())
}

/// Each file but the weights, or `None` for one that must not be left from an earlier export.
fn texts(merged: &Merged, dtype: Dtype) -> [(&'static str, Option<String>); 6] {
    let source = &merged.bpe.source;
    let pretty = |json: Value| Some(format!("{json:#}\n"));
    let mut config = config::write(merged.config, source.size);
    config["bos_token_id"] = json!(source.start);
    config["eos_token_id"] = json!(source.ends[0]);
    config["torch_dtype"] = json!(match dtype {
        Dtype::F32 => "float32",
        Dtype::F16 => "float16",
        Dtype::Bf16 => "bfloat16",
    });
    let tokenizer_config = json!({
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": merged.bpe.special_name(source.start),
        "eos_token": merged.bpe.special_name(source.ends[0]),
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": merged.config.context,
    });
    [
        ("README.md", Some(model_card(merged))),
        ("generation_config.json", pretty(json!({ "bos_token_id": source.start, "eos_token_id": source.ends }))),
        (TEMPLATE, merged.chat_template().map(str::to_owned)),
        ("tokenizer.json", Some(source.tokenizer_json.clone())),
        ("tokenizer_config.json", pretty(tokenizer_config)),
        ("config.json", pretty(config)),
    ]
}

fn model_card(merged: &Merged) -> String {
    let base = merged.card.base.as_ref();
    let on_hub = base.and_then(|base| base.name.strip_prefix(HUB_PREFIX)?.split('@').next());
    let fields = [("license", base.and_then(|base| base.license.as_deref())), ("base_model", on_hub)];
    let fields: String =
        fields.iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", json!((*value)?)))).collect();
    let labels = match merged.card.text.labels.len() {
        0 => "",
        _ => " A label follows it as `[label]` and a new line, or begins a query as `[label] `.",
    };
    format!(
        "---\nlibrary_name: transformers\npipeline_tag: text-generation\n{fields}---\n\n\
         Exported by inkloom. A text begins with the tokenizer's `bos_token`.{labels}\n"
    )
}

fn write_weights(merged: &Merged, dtype: Dtype, out: &mut impl Write) -> io::Result<()> {
    let full_name = |(_, part): (_, &Part)| match part.huggingface.as_str() {
        names::HEAD => names::HEAD.to_owned(),
        name => format!("{}{name}", names::prefix(merged.config.family)),
    };
    let stored_shape = |(named, part): (&Named, &Part)| match named.transposed {
        true => part.shape.iter().rev().copied().collect(),
        false => part.shape.clone(),
    };
    let names: Vec<String> = merged.parts().map(full_name).collect();
    let tensors = names
        .iter()
        .zip(merged.parts())
        .map(|(name, part)| (name.as_str(), safetensors_dtype(dtype), stored_shape(part)));
    write_header(("format", "pt".into()), tensors, out)?;
    merged.for_each_part(|named, part, values| match named.transposed {
        true => write_values(&transpose(values, part.shape[1]), dtype, out),
        false => write_values(values, dtype, out),
    })
}

fn transpose(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}
