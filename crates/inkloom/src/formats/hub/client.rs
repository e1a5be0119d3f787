//! The two requests that a download makes of the hub.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use ureq::config::RedirectAuthHeaders;
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::{cache, is_plain, variable};

const CONNECTING: Duration = Duration::from_secs(10);
/// The hub's own default, in seconds, for its two variables on how long an answer may take.
const USUAL_PATIENCE: u32 = 10;
/// A renamed repository redirects once, and so does a small file.
const MOST_REDIRECTS: usize = 4;

/// What the hub says of a file.
pub(super) struct Remote {
    pub commit: String,
    /// For a large file, its SHA-256.
    pub etag: String,
    pub size: Option<u64>,
}

pub(super) struct Client {
    agent: Agent,
    endpoint: String,
    token: Option<String>,
}

fn patience(name: &str) -> Option<Duration> {
    Some(Duration::from_secs(variable(name).and_then(|seconds| seconds.parse().ok()).unwrap_or(USUAL_PATIENCE).into()))
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn refusal(response: &Response<Body>) -> io::Error {
    let status = response.status();
    let (kind, reason) = match (status.as_u16(), header(response, "x-error-code")) {
        (_, Some("GatedRepo")) => {
            (ErrorKind::PermissionDenied, "it is gated; accept its terms on the hub, and set HF_TOKEN")
        }
        (_, Some("RevisionNotFound")) => (ErrorKind::NotFound, "it has no such revision"),
        (401 | 403 | 404, _) => {
            (ErrorKind::NotFound, "no such model was found; check the name, or set HF_TOKEN if it is private or gated")
        }
        _ => (ErrorKind::Other, "the hub did not send it; try again later"),
    };
    io::Error::new(kind, format!("{reason} (HTTP {})", status.as_u16()))
}

fn unreachable(cause: ureq::Error) -> io::Error {
    io::Error::other(format!("it is not in the cache, and the hub cannot be reached ({cause})"))
}

impl Client {
    pub fn new() -> Self {
        #[allow(deprecated, reason = "for lacking post-quantum key exchange; the other provider is a large C library")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("inkloom/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(Some(CONNECTING))
            .timeout_connect(Some(CONNECTING));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let token = variable("HF_TOKEN").or_else(|| std::fs::read_to_string(cache::home()?.join("token")).ok());
        Self {
            agent: config.build().new_agent(),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
        }
    }

    fn authorized(&self, request: RequestBuilder<WithoutBody>) -> RequestBuilder<WithoutBody> {
        match &self.token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    /// Follows redirects only within the hub: a large file's facts come with its redirect to another host.
    fn head(&self, path: &str) -> io::Result<Response<Body>> {
        let mut path = path.to_owned();
        for _ in 0..MOST_REDIRECTS {
            let request = self.authorized(self.agent.head(format!("{}{path}", self.endpoint))).config();
            let request = request.max_redirects(0).timeout_per_read(patience("HF_HUB_ETAG_TIMEOUT")).build();
            let response = request.call().map_err(unreachable)?;
            match header(&response, "location").filter(|location| location.starts_with('/')) {
                Some(location) if response.status().is_redirection() => path = location.to_owned(),
                _ => return Ok(response),
            }
        }
        Err(io::Error::other("the hub redirects without end"))
    }

    /// `None` if the repository has no such file. Without the hub's word for it, the repository may be missing too.
    pub fn describe(&self, path: &str) -> io::Result<Option<Remote>> {
        let response = self.head(path)?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND
            && header(&response, "x-error-code").is_none_or(|code| code == "EntryNotFound")
        {
            return Ok(None);
        }
        if !status.is_success() && !status.is_redirection() {
            return Err(refusal(&response));
        }
        let commit = header(&response, "x-repo-commit");
        let etag = header(&response, "x-linked-etag").or(header(&response, "etag"));
        let etag = etag.map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        let size =
            header(&response, "x-linked-size").or(header(&response, "content-length").filter(|_| status.is_success()));
        // Both become the names of files.
        match (commit.filter(|commit| is_plain(commit)), etag.filter(|etag| is_plain(etag))) {
            (Some(commit), Some(etag)) => Ok(Some(Remote {
                commit: commit.into(),
                etag: etag.into(),
                size: size.and_then(|size| size.parse().ok()),
            })),
            _ => Err(io::Error::other("the answer is not a model hub's; check HF_ENDPOINT and any proxy")),
        }
    }

    /// A file from byte `start` on, or from its beginning if the hub will not resume. Also returns which.
    pub fn read_from(&self, path: &str, start: u64) -> io::Result<(impl Read + use<>, u64)> {
        let mut request = self.authorized(self.agent.get(format!("{}{path}", self.endpoint)));
        if start > 0 {
            request = request.header("range", format!("bytes={start}-"));
        }
        let request = request.config().timeout_per_read(patience("HF_HUB_DOWNLOAD_TIMEOUT")).build();
        let response = request.call().map_err(unreachable)?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => Ok((response.into_body().into_reader(), start)),
            StatusCode::OK => Ok((response.into_body().into_reader(), 0)),
            _ => Err(refusal(&response)),
        }
    }
}
