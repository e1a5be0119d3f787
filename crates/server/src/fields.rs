//! A request's JSON as the library's options.

use inkloom::GenerateOptions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::{ApiError, ApiResult};
use crate::{caps, foreign};

/// The library's options that belong to whoever runs the server.
const PRIVATE: [&str; 3] = ["exclude_file", "threads", "precision"];
/// The fields that the endpoints take for themselves.
const OF_ENDPOINTS: [&str; 10] =
    ["model", "prompt", "query", "history", "messages", "echo", "stream", "stream_options", "logprobs", "top_logprobs"];
/// Other servers' names for options of the library.
const SYNONYMS: [(&str, &str); 2] = [("suffix", "after"), ("repeat_penalty", "repetition_penalty")];
/// Their names for the most that may be written. Of several, the last in this list counts.
const MAX_TOKENS: [&str; 6] =
    ["max_length", "max_new_tokens", "n_predict", "num_predict", "max_tokens", "max_completion_tokens"];

/// The fields of a request that have not been dealt with yet.
pub struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn take<T: DeserializeOwned>(&mut self, field: &str) -> ApiResult<Option<T>> {
        self.0.remove(field).map(|value| parse(field, value)).transpose()
    }

    /// Texts for the model to read, given as one or as a list. If there is none, it is the empty text.
    pub fn texts(&mut self, field: &str) -> ApiResult<Vec<String>> {
        let texts: Vec<String> = match self.0.remove(field) {
            Some(list @ Value::Array(_)) => parse(field, list)?,
            Some(text) => vec![parse(field, text)?],
            None => vec![String::new()],
        };
        if texts.is_empty() {
            return Err(ApiError::field(field, "invalid_value", "is an empty list"));
        }
        check_cap(field, texts.len(), caps::PROMPTS, "texts")?;
        texts.iter().try_for_each(|text| check_cap(field, text.chars().count(), caps::LENGTH, "characters"))?;
        Ok(texts)
    }

    /// One text for the model to read. OpenAI's clients may wrap it in a list.
    pub fn text(&mut self, field: &str) -> ApiResult<Option<String>> {
        if !self.0.contains_key(field) {
            return Ok(None);
        }
        let mut texts = self.texts(field)?;
        check_cap(field, texts.len(), 1, "texts")?;
        Ok(texts.pop())
    }

    /// The most tokens that the client takes. A negative number is how some clients say that any will do.
    pub fn max_tokens(&mut self) -> ApiResult<Option<usize>> {
        let mut most = None;
        for field in MAX_TOKENS {
            match self.take::<i64>(field)? {
                Some(0) => return Err(zero_length(field)),
                Some(given @ 1..) => most = Some(usize::try_from(given).unwrap_or(usize::MAX)),
                _ => {}
            }
        }
        Ok(most)
    }

    /// All the remaining fields, under the library's names or other servers'.
    pub fn generate_options(mut self) -> ApiResult<GenerateOptions> {
        self.0.retain(|field, value| !means_absent(field, value));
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

        let own = field_names::<GenerateOptions>();
        let public = own.iter().map(String::as_str).filter(|option| !PRIVATE.contains(option));
        let known = public.chain(OF_ENDPOINTS).chain(SYNONYMS.map(|(synonym, _)| synonym)).chain(MAX_TOKENS);
        for (field, value) in self.0.iter().filter(|(field, _)| !own.contains(field)) {
            foreign::check(field, value, known.clone())?;
        }
        self.0.retain(|field, _| own.contains(field));

        let options: GenerateOptions = self.options()?;
        if options.length == Some(0) {
            return Err(zero_length("length"));
        }
        check_cap("length", options.length.unwrap_or(0), caps::LENGTH, "characters")?;
        check_cap("min_length", options.min_length.unwrap_or(0), caps::LENGTH, "characters")?;
        check_cap("particles", options.particles.unwrap_or(0), caps::PARTICLES, "particles")?;
        Ok(options)
    }

    /// All the remaining fields, each of which must be one of `T`.
    pub fn options<T: Default + Serialize + DeserializeOwned>(self) -> ApiResult<T> {
        let known = field_names::<T>();
        for (field, value) in &self.0 {
            if PRIVATE.contains(&field.as_str()) {
                return Err(ApiError::field(field, "unsupported_parameter", "cannot be set by a request"));
            } else if !known.contains(field) {
                return Err(ApiError::field(field, "unknown_parameter", "is not a known field"));
            }
            // By itself first, so that the error can name it.
            parse::<T>(field, json!({field: value}))?;
        }
        parse("the request", self.0.into())
    }
}

/// The values with which clients say that an option is not set.
fn means_absent(field: &str, value: &Value) -> bool {
    match field {
        "top_k" => *value == 0 || *value == -1,
        "seed" => *value == -1,
        "suffix" | "stop" => *value == "" || *value == json!([""]),
        _ => false,
    }
}

fn field_names<T: Default + Serialize>() -> Vec<String> {
    json!(T::default()).as_object().into_iter().flat_map(Map::keys).cloned().collect()
}

fn parse<T: DeserializeOwned>(field: &str, value: Value) -> ApiResult<T> {
    serde_json::from_value(value).map_err(|cause| ApiError::field(field, "invalid_type", format!("is wrong: {cause}")))
}

fn zero_length(field: &str) -> ApiError {
    ApiError::field(field, "invalid_value", format!("must be at least 1, and this server's limit is {}", caps::LENGTH))
}

pub fn check_cap(field: &str, amount: usize, cap: usize, unit: &str) -> ApiResult<()> {
    if amount > cap {
        let complaint = format!("comes to {amount} {unit}, and this server's limit is {cap}");
        return Err(ApiError::field(field, "limit_exceeded", complaint));
    }
    Ok(())
}
