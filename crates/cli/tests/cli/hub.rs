//! `hf:OWNER/NAME`, against a stand-in for the hub on this machine.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::support::{Folder, Ran, checkpoint};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const WEIGHTS: &str = "model.safetensors";

#[derive(Default)]
struct State {
    /// Of `owner/tiny`.
    files: BTreeMap<String, Vec<u8>>,
    /// Where the weights stop coming.
    breaks_at: Option<usize>,
    weights_etag: Option<String>,
    token: Option<&'static str>,
    /// Each request's method, file and first byte.
    log: Vec<String>,
}

impl State {
    /// The status, the headers and the body.
    fn answer(&mut self, request: &[String]) -> (u16, String, &[u8]) {
        let header = |name: &str| request.iter().find_map(|line| line.strip_prefix(name));
        let words: Vec<&str> = request[0].split([' ', '/']).collect();
        let (method, repository, revision, file) = (words[0], words[3], words[5], words[6]);
        let start = header("range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        self.log.push(format!("{method} {file} {start}"));
        let refusal = |status, code| (status, format!("x-error-code: {code}\r\ncontent-length: 0\r\n"), &[][..]);
        let bytes = match self.files.get(file) {
            _ if repository != "tiny" => return refusal(401, "RepoNotFound"),
            _ if self.token.is_some() && header("authorization: Bearer ") != self.token => {
                return refusal(401, "GatedRepo");
            }
            _ if !["main", COMMIT].contains(&revision) => return refusal(404, "RevisionNotFound"),
            None => return refusal(404, "EntryNotFound"),
            Some(bytes) => bytes,
        };
        let etag = self.weights_etag.as_deref().filter(|_| file == WEIGHTS).unwrap_or(file);
        let headers =
            format!("x-repo-commit: {COMMIT}\r\netag: \"{etag}\"\r\ncontent-length: {}\r\n", bytes.len() - start);
        let end = self.breaks_at.filter(|_| file == WEIGHTS).unwrap_or(bytes.len());
        (if start == 0 { 200 } else { 206 }, headers, if method == "GET" { &bytes[start..end] } else { &[] })
    }

    fn serve(&mut self, mut stream: TcpStream) {
        let request: Vec<_> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let (status, headers, body) = self.answer(&request);
        stream
            .write_all(
                &[format!("HTTP/1.1 {status} -\r\n{headers}connection: close\r\n\r\n").as_bytes(), body].concat(),
            )
            .unwrap();
    }
}

struct Hub {
    state: Arc<Mutex<State>>,
    endpoint: String,
    home: Folder,
}

impl Hub {
    fn new(family: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { files: checkpoint(family), ..Default::default() }));
        let served = state.clone();
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| served.lock().unwrap().serve(stream.unwrap()))
        });
        Self { state, endpoint, home: Folder::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.home.command(line);
        for name in ["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"] {
            command.env_remove(name);
        }
        command.env("HF_HOME", self.home.path("")).env("HF_ENDPOINT", &self.endpoint).env("NO_PROXY", "127.0.0.1");
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

#[test]
fn a_download_lands_in_the_usual_cache_and_then_needs_no_network() {
    let hub = Hub::new("llama");
    let line = "generate hf:owner/tiny --temperature 0 --length 20";
    let text = hub.run(line).output();
    assert_eq!(text, Folder::with_base("llama").run(&line.replace("hf:owner/tiny", "base")).output());
    assert_eq!(hub.home.text("hub/models--owner--tiny/refs/main"), COMMIT);
    let config = hub.home.read(&format!("hub/models--owner--tiny/snapshots/{COMMIT}/config.json"));
    assert_eq!(config, hub.state().files["config.json"]);

    hub.state().log.clear();
    assert_eq!(hub.run(line).output(), text);
    assert_eq!(hub.run(&format!("info hf:owner/tiny@{COMMIT} --json")).last()["family"], "llama");
    assert_eq!(hub.state().log, [""; 0]);
}

#[test]
fn a_broken_download_goes_on_where_it_stopped() {
    let hub = Hub::new("gpt2");
    hub.state().breaks_at = Some(30_000);
    hub.run("info hf:owner/tiny").refuses(1, &["broke off"]);
    hub.state().breaks_at = None;
    hub.state().log.clear();
    hub.run("info hf:owner/tiny").succeeds();
    let downloads = Vec::from_iter(hub.state().log.iter().filter(|line| line.starts_with("GET")).cloned());
    assert_eq!(downloads, ["GET model.safetensors 30000"]);
}

#[test]
fn weights_that_do_not_match_their_hash_are_thrown_away() {
    const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let hub = Hub::new("gpt2");
    hub.state().weights_etag = Some(SHA256_OF_ABC.into());
    hub.run("info hf:owner/tiny").refuses(1, &["arrived damaged"]);
    hub.state().files.insert(WEIGHTS.into(), b"abc".into());
    hub.run("info hf:owner/tiny").refuses(1, &["cut short"]);
}

#[test]
fn each_failure_is_one_clear_line() {
    let hub = Hub::new("gpt2");
    for name in ["hf:tiny", "hf:owner/../tiny", "hf:owner/tiny@../x", "hf:owner/tiny?x"] {
        hub.run(&format!("info {name}")).refuses(2, &["hf:OWNER/NAME"]);
    }
    Ran::of(hub.command("info hf:owner/tiny").env("HF_HUB_OFFLINE", "1")).refuses(1, &["HF_HUB_OFFLINE is set"]);
    hub.run("info owner/tiny").refuses(1, &["owner/tiny"]);
    assert_eq!(hub.state().log, [""; 0]);

    hub.run("info hf:owner/other").refuses(1, &["hf:owner/other", "no such model"]);
    hub.run("info hf:owner/tiny@v2").refuses(1, &["no such revision"]);
    hub.state().weights_etag = Some("../escape".into());
    hub.run("info hf:owner/tiny").refuses(1, &["not a model hub's"]);
    hub.state().files.remove(WEIGHTS);
    hub.run("info hf:owner/tiny").refuses(1, &["never opens pickles"]);

    // This one hangs up on every request.
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", deaf.local_addr().unwrap());
    std::thread::spawn(move || deaf.incoming().for_each(drop));
    Ran::of(hub.command("info hf:owner/tiny").env("HF_ENDPOINT", endpoint)).refuses(1, &["cannot be reached"]);
}

#[test]
fn a_gated_model_needs_the_token() {
    let hub = Hub::new("gpt2");
    hub.state().token = Some("letmein");
    hub.run("info hf:owner/tiny").refuses(1, &["gated", "HF_TOKEN"]);
    Ran::of(hub.command("info hf:owner/tiny").env("HF_TOKEN", "letmein")).succeeds();
}

#[test]
fn a_family_that_cannot_run_is_refused_before_its_weights_come() {
    let hub = Hub::new("gpt2");
    hub.state().files.insert("config.json".into(), br#"{"model_type": "t5"}"#.into());
    hub.run("info hf:owner/tiny").refuses(1, &["a t5 model"]);
    assert_eq!(hub.state().log, ["HEAD config.json 0", "GET config.json 0"]);
}
