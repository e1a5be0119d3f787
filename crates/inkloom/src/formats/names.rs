//! What other programs call a transformer's tensors.

use crate::model::{Family, TransformerConfig};

/// Some rows of one of the network's tensors, which other programs store as a tensor of their own.
pub(super) struct Part {
    /// Without [`prefix`].
    pub huggingface: String,
    pub gguf: String,
    /// `[outputs, inputs]`, or a vector's length.
    pub shape: Vec<usize>,
}

/// One of the network's tensors.
pub(super) struct Named {
    pub name: String,
    pub parts: Vec<Part>,
    /// Whether `transformers` stores it as `[inputs, outputs]`.
    pub transposed: bool,
}

/// The output layer of an untied model, which is the one name in a checkpoint without [`prefix`].
pub(super) const HEAD: &str = "lm_head.weight";

pub(super) fn prefix(family: Family) -> &'static str {
    if family == Family::Gpt2 { "transformer." } else { "model." }
}

/// A layer's weight and perhaps its bias. The parts are `(in transformers, in GGUF, outputs)`.
struct Layer {
    name: &'static str,
    parts: Vec<(&'static str, &'static str, usize)>,
    /// `None` for a norm.
    inputs: Option<usize>,
    has_bias: bool,
}

fn layer(
    name: &'static str,
    parts: &[(&'static str, &'static str, usize)],
    inputs: Option<usize>,
    has_bias: bool,
) -> Layer {
    Layer { name, parts: parts.to_vec(), inputs, has_bias }
}

/// The layers outside the blocks, and those of each block.
fn gpt2_layers(config: &TransformerConfig, vocabulary: usize) -> (Vec<Layer>, Vec<Layer>) {
    let TransformerConfig { hidden, inner, context, .. } = *config;
    let outer = vec![
        layer("embedding", &[("wte", "token_embd", vocabulary)], Some(hidden), false),
        layer("positions", &[("wpe", "position_embd", context)], Some(hidden), false),
        layer("norm", &[("ln_f", "output_norm", hidden)], None, true),
    ];
    let block = vec![
        layer("attention_norm", &[("ln_1", "attn_norm", hidden)], None, true),
        layer("qkv", &[("attn.c_attn", "attn_qkv", 3 * hidden)], Some(hidden), true),
        layer("output", &[("attn.c_proj", "attn_output", hidden)], Some(hidden), true),
        layer("mlp_norm", &[("ln_2", "ffn_norm", hidden)], None, true),
        layer("up", &[("mlp.c_fc", "ffn_up", inner)], Some(hidden), true),
        layer("down", &[("mlp.c_proj", "ffn_down", hidden)], Some(inner), true),
    ];
    (outer, block)
}

/// As [`gpt2_layers`], for Llama and the Qwens.
fn llama_layers(config: &TransformerConfig, vocabulary: usize) -> (Vec<Layer>, Vec<Layer>) {
    let TransformerConfig { hidden, inner, head_size, biases, .. } = *config;
    let (queries, keys) = (config.heads * head_size, config.key_heads * head_size);
    let outer = vec![
        layer("embedding", &[("embed_tokens", "token_embd", vocabulary)], Some(hidden), false),
        layer("norm", &[("norm", "output_norm", hidden)], None, false),
    ];
    let qkv = [
        ("self_attn.q_proj", "attn_q", queries),
        ("self_attn.k_proj", "attn_k", keys),
        ("self_attn.v_proj", "attn_v", keys),
    ];
    let up = [("mlp.gate_proj", "ffn_gate", inner), ("mlp.up_proj", "ffn_up", inner)];
    let mut block = vec![
        layer("attention_norm", &[("input_layernorm", "attn_norm", hidden)], None, false),
        layer("qkv", &qkv, Some(hidden), biases.qkv),
        layer("output", &[("self_attn.o_proj", "attn_output", hidden)], Some(queries), biases.output),
        layer("mlp_norm", &[("post_attention_layernorm", "ffn_norm", hidden)], None, false),
        layer("up", &up, Some(hidden), biases.mlp),
        layer("down", &[("mlp.down_proj", "ffn_down", hidden)], Some(inner), biases.mlp),
    ];
    if config.family.norms_queries_and_keys() {
        block.push(layer("query_norm", &[("self_attn.q_norm", "attn_q_norm", head_size)], None, false));
        block.push(layer("key_norm", &[("self_attn.k_norm", "attn_k_norm", head_size)], None, false));
    }
    (outer, block)
}

impl Layer {
    /// `prefixes` are for the network, `transformers` and GGUF.
    fn tensors(&self, prefixes: &[String; 3], transposes: bool) -> Vec<Named> {
        let [ours, huggingface, gguf] = prefixes;
        let tensor = |kind: &str, inputs: Option<usize>| {
            let part = |&(in_huggingface, in_gguf, outputs): &(&str, &str, usize)| Part {
                huggingface: format!("{huggingface}{in_huggingface}.{kind}"),
                gguf: format!("{gguf}{in_gguf}.{kind}"),
                shape: [outputs].into_iter().chain(inputs).collect(),
            };
            let parts = self.parts.iter().map(part).collect();
            Named { name: format!("{ours}{}.{kind}", self.name), parts, transposed: transposes && inputs.is_some() }
        };
        [tensor("weight", self.inputs)].into_iter().chain(self.has_bias.then(|| tensor("bias", None))).collect()
    }
}

/// Every tensor of a transformer of a pretrained family.
pub(super) fn tensors(config: &TransformerConfig, vocabulary: usize) -> Vec<Named> {
    let is_gpt2 = config.family == Family::Gpt2;
    let (mut outer, block) = if is_gpt2 { gpt2_layers(config, vocabulary) } else { llama_layers(config, vocabulary) };
    if !config.tie {
        outer.push(layer("head", &[("lm_head", "output", vocabulary)], Some(config.hidden), false));
    }
    let mut tensors: Vec<_> = outer.iter().flat_map(|layer| layer.tensors(&Default::default(), false)).collect();
    for index in 0..config.layers {
        let blocks = if is_gpt2 { "h" } else { "layers" };
        let prefixes = [format!("blocks.{index}."), format!("{blocks}.{index}."), format!("blk.{index}.")];
        tensors.extend(block.iter().flat_map(|layer| layer.tensors(&prefixes, is_gpt2)));
    }
    tensors
}
