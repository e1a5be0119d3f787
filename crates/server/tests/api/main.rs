//! The server as its clients see it, on a loopback port.

mod chats;
mod front_ends;
mod guards;
mod logprobs;
mod samples;

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::thread;

use inkloom::{Corpus, Layout, Model, TrainOptions};
use inkloom_server::{ServeOptions, Server};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

const STORY: &str = "The tide came in over the flats, and the gulls rose with it. The ferry waited at the café. ";

fn train(layout: Layout, items: &[(&str, &str)], options: TrainOptions) -> Model {
    let corpus = Corpus::from_items(layout, items.iter().map(|&(query, text)| (query, text, None))).unwrap();
    inkloom::train(&corpus, &TrainOptions { steps: Some(40), hidden: Some(32), ..options }).unwrap()
}

static PROSE: LazyLock<Model> = LazyLock::new(|| train(Layout::Text, &[("", &STORY.repeat(8))], Default::default()));
static PAIRS: LazyLock<Model> =
    LazyLock::new(|| train(Layout::Pairs, &[("你好", "你也好"), ("再见", "明天见")], Default::default()));

/// A transformer of random weights, with a chat template.
static PRETRAINED: LazyLock<Model> =
    LazyLock::new(|| Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../inkloom/tests/fixtures/qwen3")).unwrap());

struct Client(SocketAddr);

struct Reply {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Client {
    /// Starts a server of `prose`, `pairs` and `pretrained`.
    fn of(options: ServeOptions) -> Self {
        let models = [("prose", &PROSE), ("pairs", &PAIRS), ("pretrained", &PRETRAINED)];
        let models = models.map(|(name, model)| (name.into(), Model::clone(model))).into();
        let server = Server::bind(models, &ServeOptions { port: 0, ..options }).unwrap();
        let client = Self(server.address());
        thread::spawn(|| server.run());
        client
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let agent: Agent = Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.0));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let (head, mut body) = agent.run(request.body(body).unwrap()).unwrap().into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_string().unwrap() }
    }

    fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[], &body.to_string())
    }
}
