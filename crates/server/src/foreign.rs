//! The fields of other servers, which front ends send to every server.
//!
//! No list could hold them all. So a field is ignored unless there is a sign that it was meant to change the text.

use serde_json::{Value, json};

use crate::error::{ApiError, ApiResult};

/// A field with one of these words in its name asks for some kind of constraint.
const CONSTRAINT_WORDS: [&str; 21] = [
    "acrostic",
    "bad",
    "ban",
    "banned",
    "begins",
    "contain",
    "contains",
    "ends",
    "exclude",
    "grammar",
    "guided",
    "must",
    "novel",
    "pattern",
    "prefix",
    "regex",
    "rhyme",
    "schema",
    "starts",
    "stop",
    "structured",
];

/// Refuses `field` if it turns on a feature that these models lack, or looks like one of `known` misspelt.
pub fn check<'a>(field: &str, value: &Value, mut known: impl Iterator<Item = &'a str>) -> ApiResult<()> {
    match is_left_off(field, value) {
        Some(true) => return Ok(()),
        Some(false) => return Err(ApiError::field(field, "unsupported_parameter", "is not supported by these models")),
        None => {}
    }
    let name = field.to_lowercase();
    let complaint = match known.find(|option| is_misspelling(&name, option)) {
        Some(option) if option == field => "is not a field of this endpoint".into(),
        Some(option) => format!("is not a known field; did you mean {option}?"),
        None if !is_empty(value) && name.split(['_', '-']).any(|word| CONSTRAINT_WORDS.contains(&word)) => {
            "is not a known field; the constraints are pattern, contains, ends_with, exclude and stop".into()
        }
        None => return Ok(()),
    };
    Err(ApiError::field(field, "unknown_parameter", complaint))
}

/// For a feature that these models lack: whether `value` leaves it off, as clients' defaults do.
fn is_left_off(field: &str, value: &Value) -> Option<bool> {
    Some(match field {
        "tool_choice" | "function_call" => *value == "none" || *value == "auto",
        "response_format" => value["type"] == "text",
        "modalities" => *value == json!(["text"]),
        "echo" => *value == false,
        "best_of" | "length_penalty" | "num_beams" | "tfs" | "tfs_z" | "typical" | "typical_p" => *value == 1.0,
        "dry_multiplier"
        | "dynatemp_range"
        | "format"
        | "ignore_eos"
        | "logit_bias"
        | "min_tokens"
        | "mirostat"
        | "mirostat_mode"
        | "no_repeat_ngram_size"
        | "top_a"
        | "use_beam_search"
        | "xtc_probability" => is_empty(value),
        _ => return None,
    })
}

fn is_empty(value: &Value) -> bool {
    *value == 0.0 || [json!(false), json!(""), json!([]), json!({})].contains(value)
}

/// Longer names can bear more slips before they are another word.
fn is_misspelling(name: &str, option: &str) -> bool {
    let slips = match option.len() {
        ..=3 => 0,
        4..=5 => 1,
        _ => 2,
    };
    name.len().abs_diff(option.len()) <= slips && strsim::osa_distance(name, option) <= slips
}
