//! Refusals and failures, in OpenAI's shape.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    code: &'static str,
    message: String,
    field: Option<String>,
}

pub type ApiResult<T> = Result<T, ApiError>;

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), field: None }
    }

    /// Blames a field of the request. `complaint` goes on from its name.
    pub fn field(field: &str, code: &'static str, complaint: impl std::fmt::Display) -> Self {
        Self { field: Some(field.into()), ..Self::new(StatusCode::BAD_REQUEST, code, format!("{field} {complaint}")) }
    }

    pub fn internal() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", "the model failed; see the server's output")
    }

    pub fn to_json(&self) -> Value {
        let kind = match self.status {
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            StatusCode::INTERNAL_SERVER_ERROR => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": self.field, "code": self.code}})
    }
}

impl From<inkloom::Error> for ApiError {
    fn from(error: inkloom::Error) -> Self {
        let is_unsatisfiable = matches!(error, inkloom::Error::Unsatisfiable(_));
        let code = if is_unsatisfiable { "unsatisfiable" } else { "invalid_value" };
        Self::new(StatusCode::BAD_REQUEST, code, error.message().spelled(str::to_owned))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, HeaderValue::from(1))]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            _ => None,
        };
        (self.status, advice, Json(self.to_json())).into_response()
    }
}
