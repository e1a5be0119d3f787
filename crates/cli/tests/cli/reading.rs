//! `inkloom read`, and training on an export.

use serde_json::json;

use crate::support::Folder;

const CHAT: &str =
    "1/3/24, 9:00 - Ada: boat ready?\n1/3/24, 9:01 - Bo: nearly\none oar short\n1/3/24, 9:02 - Ada: hurry";

#[test]
fn read_prints_what_would_be_learnt() {
    let folder = Folder::with("chat.txt", CHAT);
    let lines = folder.run("read chat.txt").notes("speakers: Ada, Bo").lines();
    assert_eq!(lines, ["Bo\tboat ready?\tnearly\\none oar short", "Ada\tnearly\\none oar short\thurry"]);
    let first = json!({"label": "Bo", "query": "boat ready?", "text": "nearly\none oar short"});
    assert_eq!(folder.run("read chat.txt --json").json()[0], first);
    assert_eq!(folder.pipe(CHAT, "read - --speaker Ada --as lines --json").last(), json!({"text": "hurry"}));
    assert_eq!(folder.run("read chat.txt --as text").output(), format!("{CHAT}\n"));
    folder.run("read chat.txt --speaker Cy").refuses(1, &["never speaks"]);
    assert_eq!(folder.names(), ["chat.txt"]);
}

#[test]
fn training_reports_the_speakers() {
    let folder = Folder::with("chat.txt", CHAT);
    for (flags, items) in [("", 2), ("--speaker Bo", 1)] {
        let report = folder.train(&format!("chat.txt {flags}")).last();
        assert_eq!(
            [&report["as"], &report["items"], &report["speakers"]],
            [&json!("chat"), &json!(items), &json!(["Ada", "Bo"])]
        );
    }
}
