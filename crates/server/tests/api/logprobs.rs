//! `logprobs`, for every kind of token.

use inkloom_server::{ServeOptions, caps};
use serde_json::{Value, json};

use crate::Client;

/// The first choice of each chunk.
fn chunks(client: &Client, path: &str, mut body: Value) -> Vec<Value> {
    body["stream"] = true.into();
    let reply = client.post(path, &body);
    let events = reply.body.strip_suffix("data: [DONE]\n\n").expect(&reply.body).split_terminator("\n\n");
    events.map(|event| serde_json::from_str::<Value>(&event["data: ".len()..]).unwrap()["choices"][0].take()).collect()
}

#[test]
fn a_chats_tokens_spell_its_text_whole_or_streamed() {
    let client = Client::of(ServeOptions::default());
    for (model, extra) in
        [("pairs", "stop"), ("pretrained", "stop"), ("pretrained", "contains"), ("pretrained", "exclude")]
    {
        let body = json!({
            "model": model, "messages": [{"role": "user", "content": "再见"}], "seed": 4, "max_tokens": 60,
            "logprobs": true, "top_logprobs": 3, extra: "见",
        });
        let choice = client.post("/v1/chat/completions", &body).json()["choices"][0].take();
        let tokens = choice["logprobs"]["content"].as_array().unwrap();
        let bytes = tokens.iter().flat_map(|token| serde_json::from_value::<Vec<u8>>(token["bytes"].clone()).unwrap());
        assert_eq!(choice["message"]["content"], String::from_utf8(bytes.collect()).unwrap());
        for token in tokens {
            let top = token["top_logprobs"].as_array().unwrap().iter().map(|entry| entry["logprob"].as_f64().unwrap());
            let top: Vec<_> = top.collect();
            assert!(top.len() == 3 && top.is_sorted_by(|a, b| a >= b) && token["logprob"].as_f64().unwrap() <= top[0]);
        }
        let chunks = chunks(&client, "/v1/chat/completions", body);
        assert!(chunks.iter().flat_map(|chunk| chunk["logprobs"]["content"].as_array().unwrap()).eq(tokens), "{model}");
    }
}

#[test]
fn a_completions_logprobs_add_up_to_its_loss() {
    let client = Client::of(ServeOptions::default());
    let body = json!({"model": "prose", "prompt": "The café", "max_tokens": 30, "logprobs": 2, "seed": 1});
    let choice = client.post("/v1/completions", &body).json()["choices"][0].take();
    let logprobs: Vec<f64> = serde_json::from_value(choice["logprobs"]["token_logprobs"].clone()).unwrap();
    assert!((logprobs.iter().sum::<f64>() / 30.0 + choice["loss"].as_f64().unwrap()).abs() < 1e-5);
    assert_eq!(choice["logprobs"]["text_offset"], json!(Vec::from_iter(8..38)));
}

#[test]
fn logprobs_and_particles_are_capped() {
    let client = Client::of(ServeOptions::default());
    for (field, mut body) in [
        ("logprobs", json!({"logprobs": caps::TOP_LOGPROBS + 1})),
        ("logprobs", json!({"logprobs": caps::TOP_LOGPROBS, "n": 100})),
        ("logprobs", json!({"logprobs": 1, "echo": true})),
        ("top_logprobs", json!({"top_logprobs": 1})),
        ("particles", json!({"particles": caps::PARTICLES + 1})),
    ] {
        body["model"] = "prose".into();
        assert_eq!(client.post("/v1/completions", &body).json()["error"]["param"], field, "{body}");
    }
}
