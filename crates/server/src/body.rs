//! A request's bytes as JSON fields, in bounded memory.
//!
//! Chat front ends send their whole history and the schemas of their tools, of which the models read only the latest
//! messages. So those two may be large, and the rest of them is passed over without being built.

use std::collections::BTreeMap;

use axum::body::{Body, HttpBody, to_bytes};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use crate::caps;
use crate::error::{ApiError, ApiResult};
use crate::messages::Messages;

#[derive(Deserialize)]
struct Bulk<'a> {
    #[serde(borrow)]
    messages: Option<&'a RawValue>,
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
    #[serde(borrow)]
    functions: Option<&'a RawValue>,
}

/// The fields that are not null, less the tools. `messages` holds a [`Conversation`](crate::messages::Conversation).
///
/// A body that may be large waits for a permit of `large_bodies` before it is read.
pub async fn read(body: Body, large_bodies: &Semaphore) -> ApiResult<Map<String, Value>> {
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= caps::FIELD_BYTES as u64);
    let _room = if is_small { None } else { Some(large_bodies.acquire().await) };
    let bytes = tokio::time::timeout(caps::PATIENCE, to_bytes(body, caps::BODY_BYTES))
        .await
        .map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body took too long to arrive"))?
        .map_err(|_| too_large("the body must arrive whole, and its limit is", caps::BODY_BYTES))?;
    if is_small {
        return parse(&bytes);
    }
    tokio::task::spawn_blocking(move || parse(&bytes)).await.map_err(|_| ApiError::internal())?
}

fn parse(bytes: &[u8]) -> ApiResult<Map<String, Value>> {
    let Bulk { messages, tools, functions } = serde_json::from_slice(bytes).map_err(not_an_object)?;
    let history = messages.map(Messages::parse).transpose()?;
    let size = |value: Option<&RawValue>| value.map_or(0, |value| value.get().len());
    let query_bytes = history.as_ref().map_or(0, Messages::query_bytes);
    if bytes.len() - size(messages) - size(tools) - size(functions) + query_bytes > caps::FIELD_BYTES {
        return Err(too_large("apart from earlier messages and tools, the limit of the body is", caps::FIELD_BYTES));
    }

    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(bytes).map_err(not_an_object)?;
    fields.retain(|field, value| value.get() != "null" && !matches!(&**field, "messages" | "tools" | "functions"));
    let build = |(field, value): (String, &RawValue)| Ok((field, serde_json::from_str(value.get())?));
    let mut fields: Map<_, _> =
        fields.into_iter().map(build).collect::<serde_json::Result<_>>().map_err(not_an_object)?;
    if let Some(history) = history {
        fields.insert("messages".into(), json!(history.conversation()?));
    }
    Ok(fields)
}

fn too_large(complaint: &str, limit: usize) -> ApiError {
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", format!("{complaint} {limit} bytes"))
}

fn not_an_object(cause: serde_json::Error) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", format!("the body must be a JSON object: {cause}"))
}
