//! A model as one GGUF file, for llama.cpp and Ollama.

mod header;
mod tokenizer;

use std::io::{self, Write};
use std::path::Path;

use self::header::{ALIGNMENT, Header};
use super::export::Protected;
use super::merged::{Merged, write_values};
use super::names::Part;
use super::short_name;
use crate::layers::Dtype;
use crate::model::{Family, Rope, TransformerConfig};
use crate::{Error, Result, files};

/// `general.file_type` where the matrices are f16.
const MOSTLY_F16: u32 = 1;

pub(super) fn export(merged: &Merged, path: &Path, protected: &Protected) -> Result<()> {
    let config = merged.config;
    let divisors = rope_divisors(config)?;
    let mut header = Header::default();
    describe_network(merged, &short_name(path), &mut header);
    tokenizer::describe(merged, &mut header)?;
    merged.parts().for_each(|(_, part)| header.add_tensor(&part.gguf, &part.shape, dtype_of(part)));
    if let Some(divisors) = &divisors {
        header.add_tensor("rope_freqs.weight", &[divisors.len()], Dtype::F32);
    }

    protected.check(path)?;
    files::replace(path, |file| {
        file.write_all(&header.finish())?;
        merged.for_each_part(|_, part, values| match is_interleaved(config.family, part) {
            true => write_tensor(&interleave_halves(values, &part.shape, config.head_size), dtype_of(part), file),
            false => write_tensor(values, dtype_of(part), file),
        })?;
        divisors.map_or(Ok(()), |divisors| write_tensor(&divisors, Dtype::F32, file))
    })
}

fn describe_network(merged: &Merged, name: &str, header: &mut Header) {
    let config = merged.config;
    let architecture = match config.family {
        Family::Gpt2 => "gpt2",
        Family::Qwen2 => "qwen2",
        Family::Qwen3 => "qwen3",
        Family::Llama | Family::Inkloom => "llama",
    };
    header.set("general.architecture", architecture);
    header.set("general.name", name);
    header.set("general.file_type", MOSTLY_F16);
    if let Some(license) = merged.card.base.as_ref().and_then(|base| base.license.as_deref()) {
        header.set("general.license", license);
    }
    let sizes = [
        ("vocab_size", merged.bpe.source.size),
        ("context_length", config.context),
        ("embedding_length", config.hidden),
        ("block_count", config.layers),
        ("feed_forward_length", config.inner),
        ("attention.head_count", config.heads),
        ("attention.head_count_kv", config.key_heads),
        ("attention.key_length", config.head_size),
        ("attention.value_length", config.head_size),
    ];
    let key = |name: &str| format!("{architecture}.{name}");
    sizes.into_iter().for_each(|(name, size)| header.set(&key(name), size as u32));
    let epsilon = if config.family.has_layer_norms() { "layer_norm_epsilon" } else { "layer_norm_rms_epsilon" };
    header.set(&key(&format!("attention.{epsilon}")), config.norm_epsilon as f32);
    if let Some(rope) = config.rope {
        header.set(&key("rope.dimension_count"), config.head_size as u32);
        header.set(&key("rope.freq_base"), rope.theta as f32);
    }
}

/// What each plain frequency is divided by, if the rotations are scaled.
fn rope_divisors(config: &TransformerConfig) -> Result<Option<Vec<f32>>> {
    let scaled = config.rope.filter(|rope| rope.scaling.is_some());
    let is_unusual_qwen = match config.family {
        Family::Qwen2 => scaled.is_some() || config.heads * config.head_size != config.hidden,
        Family::Qwen3 => scaled.is_some() || config.biases != Default::default(),
        _ => false,
    };
    if is_unusual_qwen {
        return Err(Error::Usage("llama.cpp does not run this variant of Qwen; export a Hugging Face folder".into()));
    }
    Ok(scaled.map(|rope| {
        let plain = Rope { scaling: None, ..rope }.frequencies(config.head_size);
        plain.into_iter().zip(rope.frequencies(config.head_size)).map(|(plain, scaled)| plain / scaled).collect()
    }))
}

/// llama.cpp adds vectors and positions to f32 activations, and needs them in the same format.
fn dtype_of(part: &Part) -> Dtype {
    if part.shape.len() == 1 || part.gguf == "position_embd.weight" { Dtype::F32 } else { Dtype::F16 }
}

/// For Llama alone, llama.cpp rotates neighbouring values, where the network pairs the two halves of a head.
fn is_interleaved(family: Family, part: &Part) -> bool {
    family == Family::Llama && (part.gguf.contains(".attn_q.") || part.gguf.contains(".attn_k."))
}

/// Takes the rows of each head from its two halves in turn.
fn interleave_halves(values: &[f32], shape: &[usize], head_size: usize) -> Vec<f32> {
    let columns = values.len() / shape[0];
    let mut interleaved = Vec::with_capacity(values.len());
    for head in values.chunks(head_size * columns) {
        let (first, second) = head.split_at(head.len() / 2);
        for (first_row, second_row) in first.chunks(columns).zip(second.chunks(columns)) {
            interleaved.extend_from_slice(first_row);
            interleaved.extend_from_slice(second_row);
        }
    }
    interleaved
}

fn write_tensor(values: &[f32], dtype: Dtype, out: &mut impl Write) -> io::Result<()> {
    write_values(values, dtype, out)?;
    let bytes = values.len() * dtype.bytes();
    out.write_all(&[0; ALIGNMENT][..bytes.next_multiple_of(ALIGNMENT) - bytes])
}
