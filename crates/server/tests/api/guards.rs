use std::any::TypeId;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use clap::Args;
use inkloom::GenerateOptions;
use inkloom_server::{ServeOptions, caps};
use serde_json::{Value, json};

use crate::Client;

/// The code and the field that a completion with these fields is refused with.
fn refusal(client: &Client, mut fields: Value) -> (Value, Value) {
    fields["model"] = "prose".into();
    let reply = client.post("/v1/completions", &fields);
    assert_eq!(reply.status, 400, "{}", reply.body);
    (reply.json()["error"]["code"].clone(), reply.json()["error"]["param"].clone())
}

/// `check` opens no socket.
#[test]
fn only_a_loopback_address_does_without_a_key() {
    let is_accepted = |host: &str, key: Option<&str>| {
        ServeOptions { host: host.parse().unwrap(), api_key: key.map(Into::into), ..Default::default() }.check().is_ok()
    };
    assert!(ServeOptions::default().host.is_loopback());
    for host in ["127.0.0.1", "::1", "::ffff:127.0.0.1"] {
        assert!(is_accepted(host, None), "{host}");
    }
    for host in ["0.0.0.0", "::", "192.0.2.1", "::ffff:192.0.2.1"] {
        assert_eq!([None, Some(""), Some("k")].map(|key| is_accepted(host, key)), [false, false, true], "{host}");
    }
}

#[test]
fn debugging_output_hides_the_key() {
    assert!(!format!("{:?}", ServeOptions { api_key: Some("sesame".into()), ..Default::default() }).contains("sesame"));
}

#[test]
fn host_must_name_this_machine() {
    let client = Client::of(ServeOptions::default());
    let status = |path, host| client.send("GET", path, &[("host", host)], "").status;
    for host in ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"] {
        assert_eq!(status("/v1/models", host), 200, "{host}");
    }
    for host in ["other.invalid", "localhost.other.invalid", "127.0.0.1.other.invalid:8000"] {
        assert_eq!(["/", "/v1/models", "/absent"].map(|path| status(path, host)), [403; 3], "{host}");
    }
}

#[test]
fn only_its_own_pages_and_allowed_sites_may_call() {
    let game = "http://localhost:5173";
    let client = Client::of(ServeOptions { allow_origin: vec![game.into()], ..Default::default() });
    let from = |origin| client.send("POST", "/v1/completions", &[("origin", origin)], r#"{"model": "prose"}"#);
    let own = format!("http://{}", client.0);
    assert_eq!(from(&own).status, 200);
    assert_eq!(from(game).headers["access-control-allow-origin"], game);
    for origin in ["http://other.invalid", "http://127.0.0.1:1", "null", ""] {
        assert_eq!(from(origin).json()["error"]["code"], "forbidden_origin", "{origin}");
    }
    for wrong in ["*", "localhost:5173", "http://localhost:5173/"] {
        assert!(ServeOptions { allow_origin: vec![wrong.into()], ..Default::default() }.check().is_err(), "{wrong}");
    }
}

#[test]
fn a_key_guards_the_api_but_not_the_page_or_a_preflight() {
    let game = "http://localhost:5173";
    let options =
        ServeOptions { api_key: Some("sesame".into()), allow_origin: vec![game.into()], ..Default::default() };
    let client = Client::of(options);
    let with = |key| client.send("GET", "/v1/models", &[("authorization", key), ("host", "tunnel.invalid")], "").status;
    assert_eq!(with("Bearer sesame"), 200);
    assert_eq!(["", "sesame", "Bearer sesam", "Bearer sesame2", "Basic sesame"].map(with), [401; 5]);
    for path in ["/v1/completions", "/v1/chat/completions", "/v1/next", "/v1/trace"] {
        assert_eq!(client.post(path, &json!({"model": "prose"})).status, 401, "{path}");
    }
    assert_eq!(client.send("GET", "/", &[], "").status, 200);
    let preflight = [("origin", game), ("access-control-request-method", "POST")];
    assert_eq!(client.send("OPTIONS", "/v1/completions", &preflight, "").status, 200);
}

#[test]
fn no_request_names_a_file_or_sets_threads() {
    let client = Client::of(ServeOptions::default());
    let command = GenerateOptions::augment_args(clap::Command::new("generate"));
    let paths = command.get_arguments().filter(|flag| flag.get_value_parser().type_id() == TypeId::of::<PathBuf>());
    let mut private: Vec<_> = paths.map(|flag| (flag.get_id().as_str(), json!("absent.txt"))).collect();
    assert!(!private.is_empty());
    private.extend([("threads", json!(2)), ("precision", json!("f32"))]);
    for (field, value) in private {
        assert_eq!(refusal(&client, json!({field: value})), ("unsupported_parameter".into(), field.into()));
    }
    assert_eq!(client.post("/v1/next", &json!({"model": "prose", "threads": 2})).status, 400);
}

#[test]
fn sizes_are_capped() {
    let client = Client::of(ServeOptions::default());
    for (fields, blamed) in [
        (json!({"length": caps::LENGTH + 1}), "length"),
        (json!({"min_length": caps::LENGTH + 1}), "min_length"),
        (json!({"prompt": "é".repeat(caps::LENGTH + 1)}), "prompt"),
        (json!({"n": caps::SAMPLES, "temperature": [0, 1], "max_tokens": 1}), "n"),
        (json!({"n": u64::MAX, "temperature": [0, 1]}), "n"),
        (json!({"n": caps::SAMPLES, "length": caps::CHARACTERS / caps::SAMPLES + 1}), "n"),
        (json!({"n": caps::SAMPLES, "prompt": ["a", "b"], "max_tokens": 1}), "n"),
        (json!({"prompt": vec!["a"; caps::PROMPTS + 1]}), "prompt"),
        (json!({"n": caps::SAMPLES, "max_tokens": 1, "prompt": "a".repeat(caps::CHARACTERS / caps::SAMPLES)}), "n"),
        // The library chooses a length from this one.
        (json!({"min_length": caps::LENGTH}), "max_tokens"),
    ] {
        assert_eq!(refusal(&client, fields), ("limit_exceeded".into(), blamed.into()));
    }
    let saying = |bytes, role| json!([{"role": role, "content": "a".repeat(bytes)}, {"role": "user", "content": "a"}]);
    let last_is_large = json!([{"role": "user", "content": vec![0; caps::FIELD_BYTES]}]);
    for large in [
        json!({"user": "a".repeat(caps::FIELD_BYTES)}),
        json!({"messages": last_is_large}),
        json!({"messages": saying(caps::BODY_BYTES, "system")}),
    ] {
        assert_eq!(client.post("/v1/chat/completions", &large).status, 413);
    }
}

#[test]
fn a_mistake_names_its_field() {
    let client = Client::of(ServeOptions::default());
    for (field, value, code) in [
        ("end_with", json!("a"), "unknown_parameter"),
        ("max_tokens", json!("ten"), "invalid_type"),
        ("top_k", json!(-2), "invalid_type"),
        ("prompt", json!([1, 2]), "invalid_type"),
        ("prompt", json!([]), "invalid_value"),
        ("messages", json!([]), "unknown_parameter"),
        ("endsWith", json!("a"), "unknown_parameter"),
        ("patern", json!("a"), "unknown_parameter"),
        ("novell", json!(true), "unknown_parameter"),
        ("temprature", json!(0), "unknown_parameter"),
        ("promt", json!("a"), "unknown_parameter"),
        ("starts_with", json!("a"), "unknown_parameter"),
        ("guided_regex", json!("a"), "unknown_parameter"),
        ("tool_choice", json!("required"), "unsupported_parameter"),
        ("tool_choice", json!({"type": "function", "function": {"name": "look"}}), "unsupported_parameter"),
        ("logit_bias", json!({"5": 1}), "unsupported_parameter"),
        ("typical_p", json!(0.5), "unsupported_parameter"),
    ] {
        assert_eq!(refusal(&client, json!({field: value})), (code.into(), field.into()));
    }
    for field in ["n", "no_repeat"] {
        let reply = client.post("/v1/completions", &json!({"model": "prose", field: 0}));
        assert!(reply.body.contains(&format!("\"{field} must be at least 1")), "{}", reply.body);
    }
}

#[test]
fn a_length_of_zero_is_refused_with_the_servers_cap() {
    let client = Client::of(ServeOptions::default());
    for field in ["max_tokens", "max_completion_tokens", "length"] {
        let error = &client.post("/v1/completions", &json!({"model": "prose", field: 0})).json()["error"];
        assert_eq!(error["param"], field);
        assert_eq!(
            error["message"],
            format!("{field} must be at least 1, and this server's limit is {}", caps::LENGTH)
        );
    }
}

#[test]
fn an_empty_suffix_counts_as_absent() {
    let client = Client::of(ServeOptions::default());
    assert_eq!(client.post("/v1/completions", &json!({"model": "prose", "suffix": "", "max_tokens": 5})).status, 200);
}

#[test]
fn a_full_queue_answers_429_until_a_place_is_free() {
    let client = Client::of(ServeOptions { queue: 1, ..Default::default() });
    let body = json!({"model": "prose", "max_tokens": 5});
    let mut holder = TcpStream::connect(client.0).unwrap();
    let head = "POST /v1/completions HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 1\r\n\r\n";
    holder.write_all(head.as_bytes()).unwrap();
    // The server asks for the body once the request has its place.
    let mut invitation = [0; 25];
    holder.read_exact(&mut invitation).unwrap();
    assert!(invitation.starts_with(b"HTTP/1.1 100"));

    let refused = client.post("/v1/completions", &body);
    assert_eq!((refused.status, refused.headers["retry-after"].to_str().unwrap()), (429, "1"));

    holder.write_all(b"?").unwrap();
    holder.read_exact(&mut invitation).unwrap();
    assert!(invitation.starts_with(b"HTTP/1.1 400"));
    assert!((0..20).all(|_| client.post("/v1/completions", &body).status == 200));
}
