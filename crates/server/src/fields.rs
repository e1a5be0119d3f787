//! A request's JSON as the library's options.

use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use inkloom::GenerateOptions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::caps;
use crate::error::{ApiError, ApiResult};

/// The library's options that belong to whoever runs the server.
const PRIVATE: [&str; 3] = ["exclude_file", "threads", "precision"];
/// OpenAI's names for options of the library.
const SYNONYMS: [(&str, &str); 3] =
    [("max_tokens", "length"), ("max_completion_tokens", "length"), ("suffix", "after")];
/// OpenAI's fields that have no bearing on the text.
const IGNORED: [&str; 12] = [
    "metadata",
    "parallel_tool_calls",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "reasoning_effort",
    "safety_identifier",
    "service_tier",
    "store",
    "user",
    "verbosity",
];

/// For OpenAI's features that these models lack: whether `value` leaves the feature off, as many clients' defaults do.
fn is_left_off(field: &str, value: &Value) -> Option<bool> {
    Some(match field {
        "frequency_penalty" | "presence_penalty" | "top_logprobs" => value.as_f64() == Some(0.0),
        "best_of" => *value == 1,
        "logprobs" => *value == false,
        "logit_bias" => *value == json!({}),
        "tools" | "functions" => *value == json!([]),
        "tool_choice" | "function_call" => *value == "none" || *value == "auto",
        "response_format" => value["type"] == "text",
        "modalities" => *value == json!(["text"]),
        _ => return None,
    })
}

/// The fields of a request that have not been dealt with yet. A null counts as absent.
pub struct Fields(Map<String, Value>);

impl Fields {
    pub async fn read(body: Body) -> ApiResult<Self> {
        let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body took too long to arrive");
        let large = |_| {
            let message = format!("the body must arrive whole, and its limit is {} bytes", caps::BODY_BYTES);
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message)
        };
        let bytes = tokio::time::timeout(caps::PATIENCE, to_bytes(body, caps::BODY_BYTES)).await.map_err(late)?;
        let mut fields: Map<_, _> = serde_json::from_slice(&bytes.map_err(large)?).map_err(|cause| {
            ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", format!("the body must be a JSON object: {cause}"))
        })?;
        fields.retain(|_, value| !value.is_null());
        Ok(Self(fields))
    }

    pub fn take<T: DeserializeOwned>(&mut self, field: &str) -> ApiResult<Option<T>> {
        self.0.remove(field).map(|value| parse(field, value)).transpose()
    }

    /// A text for the model to read. OpenAI's clients may wrap it in a list.
    pub fn text(&mut self, field: &str) -> ApiResult<Option<String>> {
        let text: Option<String> = match self.0.remove(field) {
            Some(Value::Array(mut texts)) if texts.len() == 1 => parse(field, texts.remove(0))?,
            value => parse(field, value.into())?,
        };
        check_cap(field, text.as_ref().map_or(0, |text| text.chars().count()), caps::LENGTH, "characters")?;
        Ok(text)
    }

    /// The text of the last message from the user. The models have no memory of earlier turns.
    pub fn last_message(&mut self) -> ApiResult<String> {
        let messages: Vec<Value> = self.take("messages")?.unwrap_or_default();
        let text: Option<String> = match messages.iter().rfind(|message| message["role"] == "user") {
            Some(message) => match &message["content"] {
                Value::Array(parts) => parts.iter().map(|part| part["text"].as_str()).collect(),
                content => content.as_str().map(Into::into),
            },
            None => None,
        };
        let complaint = "must hold a message from the user, and the last one must be text";
        let text = text.ok_or_else(|| ApiError::field("messages", "invalid_value", complaint))?;
        check_cap("messages", text.chars().count(), caps::LENGTH, "characters")?;
        Ok(text)
    }

    /// All the remaining fields, under OpenAI's names or the library's.
    pub fn generate_options(mut self) -> ApiResult<GenerateOptions> {
        // Editors send one when nothing follows the cursor.
        self.0.retain(|field, value| field != "suffix" || *value != "");
        for field in ["max_tokens", "max_completion_tokens", "length"] {
            match self.0.get(field).and_then(Value::as_u64) {
                Some(0) => {
                    let complaint = format!("must be at least 1, and this server's limit is {}", caps::LENGTH);
                    return Err(ApiError::field(field, "invalid_value", complaint));
                }
                length => check_cap(field, length.unwrap_or(0) as usize, caps::LENGTH, "characters")?,
            }
        }
        for (synonym, option) in SYNONYMS {
            if let Some(value) = self.0.remove(synonym) {
                parse::<GenerateOptions>(synonym, json!({option: value}))?;
                self.0.insert(option.into(), value);
            }
        }
        // OpenAI's seeds are signed.
        if let Some(seed) = self.0.get("seed").and_then(Value::as_i64) {
            self.0.insert("seed".into(), seed.cast_unsigned().into());
        }
        self.0.retain(|field, value| !IGNORED.contains(&field.as_str()) && is_left_off(field, value) != Some(true));
        self.options()
    }

    /// All the remaining fields. An unknown one is refused, because a misspelt constraint would go unnoticed.
    pub fn options<T: Default + Serialize + DeserializeOwned>(self) -> ApiResult<T> {
        let known = json!(T::default());
        for (field, value) in &self.0 {
            if PRIVATE.contains(&field.as_str()) {
                return Err(ApiError::field(field, "unsupported_parameter", "cannot be set by a request"));
            } else if is_left_off(field, value).is_some() {
                return Err(ApiError::field(field, "unsupported_parameter", "is not supported by these models"));
            } else if known.get(field).is_none() {
                return Err(ApiError::field(field, "unknown_parameter", "is not a known field"));
            }
            // By itself first, so that the error can name it.
            parse::<T>(field, json!({field: value}))?;
        }
        parse("the request", self.0.into())
    }
}

fn parse<T: DeserializeOwned>(field: &str, value: Value) -> ApiResult<T> {
    serde_json::from_value(value).map_err(|cause| ApiError::field(field, "invalid_type", format!("is wrong: {cause}")))
}

pub fn check_cap(field: &str, amount: usize, cap: usize, unit: &str) -> ApiResult<()> {
    if amount > cap {
        let complaint = format!("comes to {amount} {unit}, and this server's limit is {cap}");
        return Err(ApiError::field(field, "limit_exceeded", complaint));
    }
    Ok(())
}
