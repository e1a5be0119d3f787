//! `config.json`. A setting that it leaves out has the default that `transformers` gives it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Biases, Family, Rope, RopeScaling, TransformerConfig, Tuning};

/// The tokens in a row of a training batch, until fine-tuning chooses its own.
const WINDOW: usize = 1024;

#[derive(Deserialize)]
struct Gpt2 {
    n_layer: usize,
    n_embd: usize,
    n_head: usize,
    n_inner: Option<usize>,
    n_positions: usize,
    layer_norm_epsilon: Option<f64>,
    activation_function: Option<String>,
    scale_attn_weights: Option<bool>,
    scale_attn_by_inverse_layer_idx: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

/// The Qwens' too.
#[derive(Deserialize)]
struct Llama {
    num_hidden_layers: usize,
    hidden_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    intermediate_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: Option<f64>,
    hidden_act: Option<String>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    tie_word_embeddings: Option<bool>,
    use_sliding_window: Option<bool>,
    sliding_window: Option<usize>,
}

fn damaged(detail: impl std::fmt::Display) -> String {
    format!("its config.json is damaged: {detail}")
}

fn unsupported(what: impl std::fmt::Display) -> String {
    format!("it has {what}, which inkloom does not run")
}

/// The network, and the rows of its embedding.
pub(super) fn read(json: &Value) -> Result<(TransformerConfig, usize), String> {
    let config = match json["model_type"].as_str() {
        Some("gpt2") => gpt2(json)?,
        Some("llama") => llama(json, Family::Llama)?,
        Some("qwen2") => llama(json, Family::Qwen2)?,
        Some("qwen3") => llama(json, Family::Qwen3)?,
        Some(other) => return Err(format!("it is a {other:.40} model, and inkloom runs gpt2, llama, qwen2 and qwen3")),
        None => return Err(damaged("it has no model_type")),
    };
    if !json["quantization_config"].is_null() {
        return Err("its weights are quantized; take the original checkpoint, in f32, f16 or bf16".into());
    }
    config.check().map_err(|fault| format!("in its config.json, {}", fault.message().spelled(str::to_owned)))?;
    let vocabulary = usize::deserialize(&json["vocab_size"]).map_err(|_| damaged("it has no vocab_size"))?;
    crate::limits::check("its vocab_size", Some(vocabulary), 1..=crate::limits::PRETRAINED_VOCABULARY)
        .map_err(|fault| fault.to_string())?;
    Ok((config, vocabulary))
}

fn gpt2(json: &Value) -> Result<TransformerConfig, String> {
    let given = Gpt2::deserialize(json).map_err(damaged)?;
    let activation = given.activation_function.as_deref().unwrap_or("gelu_new");
    if !["gelu_new", "gelu_fast", "gelu_pytorch_tanh"].contains(&activation) {
        return Err(unsupported(format_args!("the activation {activation:.40}")));
    }
    if given.scale_attn_weights == Some(false) || given.scale_attn_by_inverse_layer_idx == Some(true) {
        return Err(unsupported("its own scaling of attention"));
    }
    if !given.n_embd.is_multiple_of(given.n_head) {
        return Err(damaged("n_embd is not a multiple of n_head"));
    }
    Ok(TransformerConfig {
        family: Family::Gpt2,
        layers: given.n_layer,
        hidden: given.n_embd,
        heads: given.n_head,
        key_heads: given.n_head,
        head_size: given.n_embd / given.n_head.max(1),
        inner: given.n_inner.unwrap_or(given.n_embd.saturating_mul(4)),
        context: given.n_positions,
        window: given.n_positions.min(WINDOW),
        tie: given.tie_word_embeddings.unwrap_or(true),
        norm_epsilon: given.layer_norm_epsilon.unwrap_or(1e-5),
        rope: None,
        biases: Biases { qkv: true, output: true, mlp: true },
        tuning: Tuning::Frozen,
    })
}

fn llama(json: &Value, family: Family) -> Result<TransformerConfig, String> {
    let given = Llama::deserialize(json).map_err(damaged)?;
    if let Some(activation) = given.hidden_act.filter(|activation| !["silu", "swish"].contains(&activation.as_str())) {
        return Err(unsupported(format_args!("the activation {activation:.40}")));
    }
    // Within a sliding window, attention is the usual one.
    let sliding_window = given.sliding_window.filter(|_| given.use_sliding_window == Some(true));
    let context = given.max_position_embeddings.min(sliding_window.unwrap_or(usize::MAX));
    let attention_bias = given.attention_bias.unwrap_or(false);
    let biases = match family {
        Family::Qwen2 => Biases { qkv: true, output: false, mlp: false },
        _ => Biases { qkv: attention_bias, output: attention_bias, mlp: given.mlp_bias.unwrap_or(false) },
    };
    let usual_head_size =
        if family == Family::Qwen3 { 128 } else { given.hidden_size / given.num_attention_heads.max(1) };
    Ok(TransformerConfig {
        family,
        layers: given.num_hidden_layers,
        hidden: given.hidden_size,
        heads: given.num_attention_heads,
        key_heads: given.num_key_value_heads.unwrap_or(given.num_attention_heads),
        head_size: given.head_dim.unwrap_or(usual_head_size),
        inner: given.intermediate_size,
        context,
        window: context.min(WINDOW),
        tie: given.tie_word_embeddings.unwrap_or(false),
        norm_epsilon: given.rms_norm_eps.unwrap_or(1e-6),
        rope: Some(rope(json)?),
        biases,
        tuning: Tuning::Frozen,
    })
}

/// `transformers` 5 keeps in `rope_parameters` what earlier ones keep in `rope_scaling` and at the top.
fn rope(json: &Value) -> Result<Rope, String> {
    let parameters = if json["rope_scaling"].is_null() { &json["rope_parameters"] } else { &json["rope_scaling"] };
    let number = |key: &str| {
        let places = [&parameters[key], &json[key], &json["rope_parameters"][key]];
        places.into_iter().find(|value| !value.is_null()).map(f64::deserialize).transpose().map_err(damaged)
    };
    if number("partial_rotary_factor")?.is_some_and(|share| share != 1.0) {
        return Err(unsupported("partial rotations"));
    }
    let scaling = match parameters["rope_type"].as_str().or(parameters["type"].as_str()) {
        None | Some("default") => None,
        Some("llama3") => Some(RopeScaling::deserialize(parameters).map_err(damaged)?),
        Some(other) => return Err(unsupported(format_args!("rotations of the type {other:.40}"))),
    };
    Ok(Rope { theta: number("rope_theta")?.unwrap_or(10_000.0), scaling })
}

/// Undoes [`read`], in the form that every version of `transformers` takes.
pub(super) fn write(config: &TransformerConfig, vocabulary: usize) -> Value {
    let mut json = match config.rope {
        None => json!({
            "n_layer": config.layers,
            "n_embd": config.hidden,
            "n_head": config.heads,
            "n_inner": config.inner,
            "n_positions": config.context,
            "layer_norm_epsilon": config.norm_epsilon,
            "activation_function": "gelu_new",
        }),
        Some(rope) => json!({
            "num_hidden_layers": config.layers,
            "hidden_size": config.hidden,
            "num_attention_heads": config.heads,
            "num_key_value_heads": config.key_heads,
            "head_dim": config.head_size,
            "intermediate_size": config.inner,
            "max_position_embeddings": config.context,
            "rms_norm_eps": config.norm_epsilon,
            "hidden_act": "silu",
            "attention_bias": config.biases.output,
            "mlp_bias": config.biases.mlp,
            "rope_theta": rope.theta,
            "rope_scaling": rope.scaling,
        }),
    };
    if config.rope.is_some_and(|rope| rope.scaling.is_some()) {
        json["rope_scaling"]["rope_type"] = json!("llama3");
    }
    json["architectures"] = json!([match config.family {
        Family::Gpt2 => "GPT2LMHeadModel",
        Family::Qwen2 => "Qwen2ForCausalLM",
        Family::Qwen3 => "Qwen3ForCausalLM",
        Family::Llama | Family::Inkloom => "LlamaForCausalLM",
    }]);
    json["model_type"] = json!(config.family);
    json["vocab_size"] = json!(vocabulary);
    json["tie_word_embeddings"] = json!(config.tie);
    json
}
