//! Conversations with a pretrained model.

use inkloom::GenerateOptions;
use inkloom::generate::{Request, Stream};
use inkloom::tokens::{Role, Turn};
use inkloom_server::{ServeOptions, caps};
use serde_json::{Value, json};

use crate::{Client, PRETRAINED};

fn answer(client: &Client, messages: Value) -> Value {
    let body = json!({"model": "pretrained", "messages": messages, "max_tokens": 12, "seed": 1});
    let reply = client.post("/v1/chat/completions", &body);
    assert_eq!(reply.status, 200, "{}", reply.body);
    reply.json()
}

#[test]
fn a_chat_reads_the_whole_conversation() {
    let turns = [(Role::System, "Be brief."), (Role::User, "Rain?"), (Role::Assistant, "No."), (Role::User, "明月?")]
        .map(|(role, content)| Turn { role, content });
    let options = GenerateOptions { max_tokens: Some(12), seed: Some(1), ..Default::default() };
    let request = Request::converse(&PRETRAINED, &turns, "", &options).unwrap();
    let read = request.tokens_read();
    assert!(read > Request::reply(&PRETRAINED, "明月?", &options).unwrap().tokens_read() + 20);
    let expected = Stream::new(request, &options.compute).unwrap().samples().unwrap().remove(0);

    let messages = json!([
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": null, "tool_calls": []},
        {"role": "tool", "content": "dry"},
        {"role": "assistant", "content": "No."},
        {"role": "user", "content": "明月?"},
    ]);
    let answer = answer(&Client::of(ServeOptions::default()), messages);
    assert_eq!(answer["choices"][0]["message"]["content"], expected.text);
    assert_eq!([&answer["usage"]["prompt_tokens"], &answer["usage"]["completion_tokens"]], [read, expected.tokens]);
}

#[test]
fn a_conversation_past_the_cap_loses_its_oldest_turns_and_keeps_its_instructions() {
    let client = Client::of(ServeOptions::default());
    let say = |role, content: &str| json!({"role": role, "content": content});
    let (system, long) = (say("system", "Be brief."), say("user", &"a".repeat(caps::LENGTH)));
    let whole =
        answer(&client, json!([system, say("user", "Hello"), long, say("assistant", "No."), say("user", "So?")]));
    let kept = answer(&client, json!([system, say("assistant", "No."), say("user", "So?")]));
    assert_eq!([&whole["usage"], &whole["choices"]], [&kept["usage"], &kept["choices"]]);
}
