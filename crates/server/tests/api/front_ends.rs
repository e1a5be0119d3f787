//! What chat front ends and frameworks send without being asked to.

use std::collections::HashSet;

use inkloom::GenerateOptions;
use inkloom_server::{ServeOptions, caps};
use serde_json::{Value, json};

use crate::samples::complete;
use crate::{Client, PROSE};

/// `fields`, on top of a seeded request.
fn seeded(fields: Value) -> Value {
    let mut body = json!({"model": "prose", "seed": 5, "length": 60, "temperature": 1});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

#[test]
fn fields_that_cannot_change_the_text_change_nothing() {
    let client = Client::of(ServeOptions::default());
    let plain = complete(&client, &seeded(json!({})));
    let tool = json!({"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}});
    for fields in [
        json!({"tools": [tool], "tool_choice": "auto", "parallel_tool_calls": true, "functions": [tool]}),
        json!({"top_k": 0, "max_tokens": -1, "stop": [""]}),
        json!({"top_k": -1, "repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}),
        json!({"keep_alive": "5m", "num_ctx": 4096, "think": false, "chat_id": "7", "store": true, "user": "me"}),
        json!({"cache_prompt": true, "typical_p": 1, "top_a": 0, "mirostat": 0, "mirostat_tau": 5, "grammar": ""}),
        json!({"metadata": {"a": 1}, "stop_token_ids": [], "include_reasoning": true, "best_of": 1.0}),
    ] {
        assert_eq!(complete(&client, &seeded(fields.clone())), plain, "{fields}");
    }
}

#[test]
fn penalties_are_applied() {
    let client = Client::of(ServeOptions::default());
    let plain = complete(&client, &seeded(json!({})));
    for (field, option) in [
        ("repetition_penalty", "repetition_penalty"),
        ("repeat_penalty", "repetition_penalty"),
        ("frequency_penalty", "frequency_penalty"),
        ("presence_penalty", "presence_penalty"),
    ] {
        let options: GenerateOptions = serde_json::from_value(seeded(json!({option: 1.9}))).unwrap();
        let expected = PROSE.generate("", &options).unwrap().remove(0).text;
        assert_ne!(expected, plain[0], "{field}");
        assert_eq!(complete(&client, &seeded(json!({field: 1.9}))), [expected], "{field}");
    }
}

#[test]
fn max_tokens_is_clamped_to_what_the_server_gives() {
    let client = Client::of(ServeOptions::default());
    let lengths = |body| complete(&client, &body).iter().map(|text| text.chars().count()).collect::<Vec<_>>();
    assert_eq!(lengths(json!({"model": "prose", "max_tokens": 32768})), [caps::LENGTH]);
    let many = json!({"model": "prose", "prompt": "The", "n": 100, "max_completion_tokens": 32768});
    assert_eq!(lengths(many), [caps::CHARACTERS / 100 - 3; 100]);
}

#[test]
fn a_seed_of_minus_one_is_a_new_seed_each_time() {
    let client = Client::of(ServeOptions::default());
    let texts = |seed| (0..3).map(|_| complete(&client, &seeded(json!({"seed": seed})))).collect::<HashSet<_>>();
    assert_eq!([texts(-1).len(), texts(-2).len()], [3, 1]);
}

#[test]
fn a_list_of_prompts_gives_the_choices_of_each_in_order() {
    let client = Client::of(ServeOptions::default());
    // More than can have their constraints compiled at once.
    let prompts: Vec<_> = ["The", "", "The café"].into_iter().cycle().take(caps::CONSTRAINED + 4).collect();
    for fields in [json!({"n": 2}), json!({"stream": true}), json!({"contains": "gulls", "echo": true})] {
        let with_prompt = |prompt: Value| {
            let mut body = seeded(fields.clone());
            body["prompt"] = prompt;
            complete(&client, &body)
        };
        let one_by_one: Vec<_> = prompts.iter().flat_map(|prompt| with_prompt(json!(prompt))).collect();
        assert_eq!(with_prompt(json!(prompts)), one_by_one, "{fields}");
    }
    let usage = &client.post("/v1/completions", &seeded(json!({"prompt": ["The", "tide"]}))).json()["usage"];
    assert_eq!(*usage, json!({"prompt_tokens": 7, "completion_tokens": 120, "total_tokens": 127}));
}

#[test]
fn a_long_history_is_passed_over() {
    let client = Client::of(ServeOptions::default());
    let reply_to = |messages: &[Value]| {
        let reply = client.post("/v1/chat/completions", &seeded(json!({"messages": messages})));
        assert_eq!(reply.status, 200, "{}", reply.body);
        reply.json()["choices"].take()
    };
    let mut history = vec![json!({"role": "user", "content": "tide ".repeat(10_000)}); 40];
    history.push(json!({"role": "assistant", "content": null, "tool_calls": []}));
    history.push(json!({"role": "user", "content": "The"}));
    assert_eq!(reply_to(&history), reply_to(&history[41..]));
}
