//! Nested JSON records.

use inkloom::corpus::Layout;
use serde_json::json;

use crate::support::*;

#[test]
fn the_list_that_holds_the_text_is_found_at_any_depth() {
    let poets = json!([
        {"poet": {"name": "Ada"}, "poems": [{"verse": "The tide goes out"}, {"verse": "The gulls come in"}]},
        {"poems": [{"verse": "The boats lie down"}], "poet": {"name": "Bo"}},
    ]);
    let text = json!({"about": "Poems", "data": {"poets": poets}}).to_string();
    for flags in ["", "--column verse", "--column poems.verse", "--column data.poets.poems.VERSE"] {
        let corpus = read("a.json", &text, flags);
        assert_eq!(shown(&corpus), ["The tide goes out", "The gulls come in", "The boats lie down"]);
        assert_noted(&corpus, "only the list \"data.poets.poems\"");
    }
    assert_eq!(
        shown(&read("a.json", &text, "--column verse --label-column poet.name"))[1..],
        ["[Ada] The gulls come in", "[Bo] The boats lie down"]
    );
    let corpus = read("a.json", &text, "--column poet.name");
    assert_eq!(shown(&corpus), ["Ada", "Bo"]);
    assert_noted(&corpus, "left out the text in a nested list (--column \"data.poets.poems.verse\"");
}

#[test]
fn nested_details_do_not_displace_the_text() {
    let record = json!({"text": "Oban", "meta": {"source": "a very long atlas"}, "spans": [{"text": "a port in Argyll and Bute"}]});
    let corpus = read("a.jsonl", format!("{record}\n{record}"), "");
    assert_eq!(shown(&corpus), ["Oban", "Oban"]);
    assert_noted(&corpus, "column \"meta.source\"");
    assert_eq!(shown(&read("a.jsonl", r#"{"poem":{"id":"k7","text":"Ode"}}"#, "")), ["Ode"]);
}

#[test]
fn an_instruction_is_followed_by_its_input() {
    let tasks = json!([
        {"input": "cat", "instruction": "Translate.", "output": "chat"},
        {"input": "dog", "instruction": "Translate.", "output": "chien"},
        {"input": "", "instruction": "Name a dog.", "output": "Rex"},
    ]);
    assert_eq!(
        shown(&read("a.json", tasks.to_string(), "")),
        ["Translate.\ncat > chat", "Translate.\ndog > chien", "Name a dog. > Rex"]
    );
}

#[test]
fn chapters_are_text() {
    for title in ["chapter", "title"] {
        let book = json!([{title: "One", "paragraphs": ["Fog.", "More fog."]}, {title: "Two", "paragraphs": ["Sun."]}]);
        let corpus = read("a.json", book.to_string(), "");
        assert_eq!((corpus.layout(), shown(&corpus)), (Layout::Text, vec!["Fog.\nMore fog.".into(), "Sun.".into()]));
    }
}

#[test]
fn a_twitter_archive_gives_its_own_tweets() {
    let tweets = ["Rope &amp; tar &lt;3", "RT @bo: not mine", "Off we go"]
        .map(|text| json!({"id_str": "1", "full_text": text, "lang": "en"}));
    let old = format!("window.YTD.tweet.part0 = {};", json!(tweets));
    let new = format!("window.YTD.tweets.part0 = {:#}", json!(tweets.map(|tweet| json!({"tweet": tweet}))));
    let private = br#"window.YTD.direct_messages.part0 = [{"text": "a secret"}]"#;
    let archive = zip(&[
        ("data/tweets.js", new.as_bytes()),
        ("data/direct-messages.js", private),
        ("Your archive.html", b"<p>Hi."),
    ]);
    for corpus in [read("tweet.js", old, ""), read("twitter.zip", archive, "")] {
        assert_eq!(shown(&corpus), ["Rope & tar <3", "Off we go"]);
        assert_noted(&corpus, "1 forwarded message or retweet");
    }
}

#[test]
fn deep_nesting_is_refused() {
    for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
        let text = format!("{}\"x\"{}", open.repeat(100_000), close.repeat(100_000));
        assert_refused(try_read("a.json", text, ""), &["nested too deeply", "64 levels"]);
    }
}
