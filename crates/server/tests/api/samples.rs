use std::thread;

use inkloom::tokens::TokenKind;
use inkloom::{ComputeOptions, GenerateOptions, Layout, NextOptions, Sample, TrainOptions};
use inkloom_server::ServeOptions;
use serde_json::{Value, json};

use crate::{Client, PAIRS, PROSE, STORY, train};

/// The text of each choice of a completion, whole or streamed.
pub fn complete(client: &Client, body: &Value) -> Vec<String> {
    let reply = client.post("/v1/completions", body);
    assert_eq!(reply.status, 200, "{}", reply.body);
    let responses = match reply.body.strip_suffix("data: [DONE]\n\n") {
        Some(events) => events.split_terminator("\n\n").map(|event| event.strip_prefix("data: ").unwrap()).collect(),
        None => vec![reply.body.as_str()],
    };
    let mut texts = Vec::<String>::new();
    for response in responses {
        for choice in serde_json::from_str::<Value>(response).unwrap()["choices"].as_array().unwrap() {
            let index = choice["index"].as_u64().unwrap() as usize;
            texts.resize(texts.len().max(index + 1), String::new());
            texts[index] += choice["text"].as_str().unwrap();
        }
    }
    texts
}

fn texts(samples: Vec<Sample>) -> Vec<String> {
    samples.into_iter().map(|sample| sample.text).collect()
}

#[test]
fn a_seed_gives_the_librarys_text_whatever_else_is_in_flight() {
    let client = &Client::of(ServeOptions::default());
    let shapes = [
        json!({"length": 2000}),
        json!({"length": 200, "n": 3, "temperature": [0, 1.2], "top_k": 5}),
        json!({"length": 500, "stop": ["ferry", "."]}),
        json!({"length": 60, "contains": "gulls", "n": 2}),
    ];
    thread::scope(|scope| {
        for (seed, shape) in shapes.iter().cycle().take(24).enumerate() {
            let mut body = shape.clone();
            body["seed"] = seed.into();
            let expected = texts(PROSE.generate("The café", &serde_json::from_value(body.clone()).unwrap()).unwrap());
            body["model"] = "prose".into();
            body["prompt"] = "The café".into();
            scope.spawn(move || {
                for (stream, echo) in [(true, true), (true, false), (false, true), (false, false)] {
                    (body["stream"], body["echo"]) = (stream.into(), echo.into());
                    let hidden = if echo { "" } else { "The café" };
                    let whole: Vec<_> = complete(client, &body).iter().map(|text| format!("{hidden}{text}")).collect();
                    assert_eq!(whole, expected, "{body}");
                }
            });
        }
    });
}

#[test]
fn a_query_is_answered_as_the_library_answers_it() {
    let client = Client::of(ServeOptions::default());
    let options = GenerateOptions { n: Some(8), seed: Some(3), temperature: vec![2.0], ..Default::default() };
    let body = json!({"model": "pairs", "query": "再见", "n": 8, "seed": 3, "temperature": 2});
    assert_eq!(complete(&client, &body), texts(PAIRS.reply("再见", &options).unwrap()));

    let begun = json!({"model": "pairs", "query": "再见", "prompt": "明", "temperature": 0});
    assert_eq!(complete(&client, &begun), ["天见"]);
    assert_eq!(client.post("/v1/completions", &json!({"model": "prose", "query": "再见"})).status, 400);
}

#[test]
fn characters_that_the_model_could_not_read_are_reported() {
    let client = Client::of(ServeOptions::default());
    let unknown =
        |prompt| client.post("/v1/completions", &json!({"model": "prose", "prompt": prompt})).json()["unknown"].take();
    assert_eq!([unknown("The 雪"), unknown("The")], [json!(["雪"]), Value::Null]);
}

#[test]
fn a_trace_keeps_the_typed_text_and_agrees_with_next() {
    let by_word = TrainOptions { tokens: Some(TokenKind::Word), ..Default::default() };
    let words = train(Layout::Text, &[("", &STORY.repeat(8))], by_word);
    let options = NextOptions { temperature: vec![1.0], top: Some(1000), ..Default::default() };
    for (model, query, text) in
        [(&*PROSE, "", "The 雪tide雪"), (&words, "", "The 雪tide"), (&PAIRS, "你好\t", "你也好")]
    {
        let mut read = query.to_owned();
        for traced in model.trace(&format!("{query}{text}"), None, &ComputeOptions::default()).unwrap() {
            let next = model.next(&read, &options).unwrap().remove(0).next;
            let expected = next.iter().find(|entry| entry.token == Some(traced.token.replace('雪', "")));
            assert_eq!(traced.probability.is_none(), traced.token == "雪");
            let difference = traced.probability.unwrap_or(0.0) - expected.map_or(0.0, |entry| entry.probability);
            assert!(difference.abs() < 1e-4, "{traced:?} after {read:?}");
            read += &traced.token;
        }
        assert_eq!(read, format!("{query}{text}"));
    }
}
