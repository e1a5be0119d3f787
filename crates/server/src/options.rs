//! What a user can ask of the server.

use std::fmt;
use std::net::{AddrParseError, IpAddr, Ipv4Addr};

use axum::http::Uri;
use inkloom::{ComputeOptions, Error, Result, message};

use crate::caps;

const HOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const PORT: u16 = 8000;

/// Where to listen, and whom to let in.
#[derive(Clone, clap::Args)]
pub struct ServeOptions {
    /// The address to listen on; any but a loopback one needs --api-key
    #[arg(long, value_name = "ADDRESS", default_value_t = HOST, value_parser = parse_host)]
    pub host: IpAddr,
    /// 0 takes any free port
    #[arg(long, default_value_t = PORT)]
    pub port: u16,
    /// The key that API requests must carry; INKLOOM_API_KEY keeps it out of the process list
    #[arg(long, value_name = "KEY")]
    pub api_key: Option<String>,
    /// A site whose pages may call the API, such as http://localhost:5173; can be repeated
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// Requests in progress at once; more are answered with 429
    #[arg(long, value_name = "N", default_value_t = caps::QUEUE)]
    pub queue: usize,
    /// Each model has threads of its own.
    #[command(flatten)]
    pub compute: ComputeOptions,
}

impl Default for ServeOptions {
    fn default() -> Self {
        let (api_key, allow_origin, compute) = Default::default();
        Self { host: HOST, port: PORT, api_key, allow_origin, queue: caps::QUEUE, compute }
    }
}

/// Leaves out the key, which would otherwise end up in logs.
impl fmt::Debug for ServeOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ServeOptions")
            .field("host", &self.host)
            .field("port", &self.port)
            .field("allow_origin", &self.allow_origin)
            .field("queue", &self.queue)
            .field("compute", &self.compute)
            .finish_non_exhaustive()
    }
}

impl ServeOptions {
    /// Refuses senseless and unsafe values, without listening anywhere.
    pub fn check(&self) -> Result<()> {
        let is_sendable = |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
        let complaint = if self.api_key.is_none() && !self.host.to_canonical().is_loopback() {
            message!(
                "other machines can reach ",
                host,
                " ",
                (self.host),
                ", so it needs ",
                api_key,
                " or INKLOOM_API_KEY"
            )
        } else if !self.api_key.as_deref().is_none_or(is_sendable) {
            "the API key must be one or more ASCII letters, digits or signs, without spaces".into()
        } else if let Some(wrong) = self.allow_origin.iter().find(|origin| !is_origin(origin)) {
            message!(allow_origin, " takes a scheme, a host and perhaps a port, with no path, but it is {wrong:?}")
        } else if !(1..=caps::CONNECTIONS).contains(&self.queue) {
            message!(queue, " must be at least 1 and its limit is ", (caps::CONNECTIONS), ", but it is ", (self.queue))
        } else {
            return Ok(());
        };
        Err(Error::Usage(complaint))
    }
}

fn parse_host(text: &str) -> Result<IpAddr, AddrParseError> {
    if text == "localhost" { Ok(HOST) } else { text.parse() }
}

fn is_origin(text: &str) -> bool {
    let rebuilt = |uri: Uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?));
    text.parse().ok().and_then(rebuilt).is_some_and(|origin| origin == text)
}
