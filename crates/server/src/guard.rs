//! Who may ask: the checks of `Host`, `Origin` and the API key.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{map_request_with_state, map_response};
use axum::response::Response;
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, CorsLayer};

use crate::error::{ApiError, ApiResult};
use crate::options::ServeOptions;

/// The playground loads nothing from elsewhere, runs no inline script, and cannot be framed.
const CONTENT_POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn protect(router: Router, options: &ServeOptions) -> Router {
    let origins = AllowOrigin::list(options.allow_origin.iter().filter_map(|origin| origin.parse().ok()));
    let cors = CorsLayer::new().allow_origin(origins).allow_methods(Any).allow_headers(AllowHeaders::mirror_request());
    let options = Arc::new(options.clone());
    // Later layers run first. A browser's preflight carries no key, so it is answered before the key is checked.
    router
        .layer(map_request_with_state(options.clone(), check_key))
        .layer(cors)
        .layer(map_request_with_state(options, check_site))
        .layer(map_response(restrain_browsers))
}

async fn check_site(State(options): State<Arc<ServeOptions>>, request: Request) -> ApiResult<Request> {
    let host = header_text(&request, header::HOST).unwrap_or("");
    // A hostile site can point its own name at this machine, but that does not tell it the key.
    if options.api_key.is_none() && !names_loopback(host) {
        let message = "Host must name this machine; to be reached by another name, start the server with --api-key";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden_host", message));
    }
    let is_welcome = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
            || options.allow_origin.iter().any(|allowed| allowed == origin)
    };
    if !header_text(&request, header::ORIGIN).is_none_or(is_welcome) {
        let message = "pages of another site may call this server only if it is started with --allow-origin";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden_origin", message));
    }
    Ok(request)
}

async fn check_key(State(options): State<Arc<ServeOptions>>, request: Request) -> ApiResult<Request> {
    let Some(key) = options.api_key.as_ref().filter(|_| !crate::playground::serves(request.uri().path())) else {
        return Ok(request);
    };
    let (scheme, given) =
        header_text(&request, header::AUTHORIZATION).and_then(|value| value.split_once(' ')).unwrap_or_default();
    if scheme.eq_ignore_ascii_case("bearer") && given.as_bytes().ct_eq(key.as_bytes()).into() {
        return Ok(request);
    }
    let message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY`";
    Err(ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message))
}

async fn restrain_browsers(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

/// A value that is not ASCII reads as empty, which passes no check.
fn header_text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or(""))
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        authority.host().eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
