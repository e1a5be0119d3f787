//! The playground's files, embedded in the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each with its path, its media type and its content.
const FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("../playground/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../playground/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../playground/icon.svg")),
    ("/main.js", SCRIPT, include_str!("../playground/main.js")),
    ("/api.js", SCRIPT, include_str!("../playground/api.js")),
    ("/dom.js", SCRIPT, include_str!("../playground/dom.js")),
    ("/sample.js", SCRIPT, include_str!("../playground/sample.js")),
    ("/alternatives.js", SCRIPT, include_str!("../playground/alternatives.js")),
];

pub fn serves(path: &str) -> bool {
    FILES.iter().any(|(own, ..)| *own == path)
}

pub fn router() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        router.route(path, get(([(header::CONTENT_TYPE, media_type)], content)))
    })
}
