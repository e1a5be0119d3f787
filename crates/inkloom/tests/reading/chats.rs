//! Exported conversations.

use inkloom::Error;
use inkloom::corpus::{Corpus, Layout, Voice};
use serde_json::{Value, json};

use crate::support::*;

/// What each export below holds: a turn of two messages, and a night of silence before the last two turns.
const TURNS: [&str; 3] =
    ["[Bo] boat ready? > nearly\none oar short", "[Ada] nearly\none oar short > café first", "[Ada] up yet? > no 🥱"];

/// `(day of March, hour, speaker, text)`.
const MESSAGES: [(u32, u32, &str, &str); 6] = [
    (1, 11, "Ada", "boat ready?"),
    (1, 12, "Bo", "nearly"),
    (1, 12, "Bo", "one oar short"),
    (1, 13, "Ada", "café first"),
    (2, 9, "Bo", "up yet?"),
    (2, 9, "Ada", "no 🥱"),
];

fn lines(line: impl Fn(u32, u32, &str, &str) -> String) -> String {
    MESSAGES.iter().map(|&(day, hour, speaker, text)| line(day, hour, speaker, text) + "\n").collect()
}

fn records(record: impl Fn(String, u64, &str, &str) -> Value) -> Vec<Value> {
    let record = |&(day, hour, speaker, text): &(u32, u32, &str, &str)| {
        let seconds = 1_709_164_800 + u64::from(day * 24 + hour) * 3600;
        record(format!("2024-03-{day:02}T{hour:02}:00:00"), seconds, speaker, text)
    };
    MESSAGES.iter().map(record).collect()
}

fn whatsapp() -> String {
    lines(|day, hour, speaker, text| format!("{day}/3/24, {hour}:05 - {speaker}: {text}"))
}

fn earlier(corpus: &Corpus, index: usize) -> Vec<(&str, Voice)> {
    corpus.earlier_turns(index).map(|turn| (turn.text, turn.by)).collect()
}

#[test]
fn whatsapp_is_read_in_any_locale() {
    let twelve = |hour: u32, [am, pm]: [&'static str; 2]| ((hour + 11) % 12 + 1, if hour < 12 { am } else { pm });
    let stamps = |day: u32, hour: u32| {
        let [(h, english), (_, spanish), (_, chinese), (_, korean), (_, arabic)] =
            [["AM", "PM"], ["a. m.", "p. m."], ["上午", "下午"], ["오전", "오후"], ["ص", "م"]]
                .map(|words| twelve(hour, words));
        let in_arabic = |c: char| c.to_digit(10).map_or(c, |digit| char::from_u32(0x660 + digit).unwrap());
        [
            format!("3/{day}/24, {h}:05\u{202f}{english} - "),
            format!("0{day}/03/2024, {h}:05 {spanish} - "),
            format!("[0{day}.03.24, {hour}:05:59] "),
            format!("\u{200e}[2024-03-0{day} {hour}:05:59] "),
            format!("{day}.3.2024 klo {hour}.05 - "),
            format!("0{day}/03/2024 à {hour}:05 - "),
            format!("2024/3/{day} {chinese}{h}:05 - "),
            format!("2024. 3. {day}. {korean} {h}:05 - "),
            format!("\u{200f}{day}\u{200f}/3\u{200f}/2024، {h}:05 {arabic} - ").chars().map(in_arabic).collect(),
            format!("{hour}:05, {day}/3/2024 - "),
            format!("3/{day}/14, {h}:05:59 {english}: "),
        ]
    };
    for style in 0..stamps(1, 1).len() {
        let chat = lines(|day, hour, speaker, text| format!("{}{speaker}: {text}", stamps(day, hour)[style]));
        let corpus = read("chat.txt", &chat, "");
        assert_eq!((corpus.layout(), shown(&corpus)), (Layout::Chat, TURNS.map(String::from).into()), "{chat}");
        assert_eq!(corpus.speakers(), ["Ada", "Bo"]);
    }
}

#[test]
fn midnight_is_no_silence_in_either_date_order() {
    for (before, after) in [
        ("1/3/24, 23:50", "2/3/24, 00:10"),
        ("3/1/24, 11:50 PM", "3/2/24, 12:10 AM"),
        ("29/2/24, 23:50", "1/3/24, 0:10"),
    ] {
        assert_eq!(shown(&read("a.txt", format!("{before} - Ada: hi\n{after} - Bo: yo"), "")), ["[Bo] hi > yo"]);
    }
}

#[test]
fn whatsapp_loses_its_notices_and_keeps_continued_lines() {
    let android = "\
1/3/24, 9:00 - Messages and calls are end-to-end encrypted.
1/3/24, 9:00 - Ada changed the subject to \"Boats: a plan\"
1/3/24, 9:01 - Ada: list: rope
and tar

1/3/24, 9:02 - Bo: <Medien ausgeschlossen>
1/3/24, 9:02 - Bo: This message was deleted
1/3/24, 9:03 - Bo: IMG-1.jpg (archivo adjunto)
this rope? <3 <This message was edited>";
    let iphone = "\
[1/3/24, 9:00:00] Boats: \u{200e}Nachrichten sind verschlüsselt.
\u{200e}[1/3/24, 9:00:00] Ada: \u{200e}Bild weggelassen
[1/3/24, 9:01:00] Ada: list: rope\r
and tar\r
\u{200e}[1/3/24, 9:02:00] ~\u{202f}Bo: plan.pdf • \u{200e}2 pages \u{200e}document omitted
\u{200e}[1/3/24, 9:02:00] ~\u{202f}Bo: \u{200e}<attached: 1.jpg>
\u{200e}[1/3/24, 9:03:00] ~\u{202f}Bo: this rope? <3 \u{200e}image omitted";
    for chat in [android, iphone] {
        let corpus = read("a.txt", chat, "");
        assert_eq!(shown(&corpus), ["[Bo] list: rope\nand tar > this rope? <3"]);
        assert_eq!(corpus.speakers(), ["Ada", "Bo"]);
        assert_noted(&corpus, "skipped 4 notices");
    }
}

#[test]
fn logs_and_diaries_are_not_chats() {
    for line in ["[2024-03-01 10:00:00] ERROR: no oars\n", "1/3/24, 10:00 - rowed to the island\n"] {
        assert_eq!(read("a.txt", line.repeat(3), "").layout(), Layout::Lines);
    }
    assert_eq!(shown(&read("a.txt", whatsapp(), "--as text")), [whatsapp().trim_end()]);
}

#[test]
fn an_exported_zip_is_read_without_its_attachments() {
    let card = "BEGIN:VCARD\n".repeat(99);
    let files: [(&str, &[u8]); 3] =
        [("_chat.txt", &whatsapp().into_bytes()), ("Cy.vcf", card.as_bytes()), ("1.jpg", b"\xff\xd8\xff")];
    let corpus = read("chat.zip", zip(&files), "");
    assert_eq!(shown(&corpus), TURNS);
    assert_noted(&corpus, "1 other file");
}

#[test]
fn telegram_is_read_for_one_chat_or_a_whole_account() {
    let mut messages = records(|date, _, speaker, text| {
        let (plain, bold) = text.split_at(2);
        let pieces = json!([plain, {"type": "bold", "text": bold}]);
        json!({"type": "message", "date": date, "from": speaker, "text": pieces, "text_entities": [{"type": "plain", "text": text}]})
    });
    messages.insert(1, json!({"type": "service", "date": "2024-03-01T11:00:00", "actor": "Bo", "text": ""}));
    messages.insert(1, json!({"type": "message", "from": "Bo", "forwarded_from": "News", "text": "Storm due"}));
    // Only later versions write this.
    messages[7]["date_unixtime"] = "1709370000".into();
    let chat = json!({"name": "Bo", "messages": messages});
    let corpus = read("result.json", chat.to_string(), "");
    assert_eq!(shown(&corpus), TURNS);
    assert_noted(&corpus, "1 forwarded");
    let account = json!({"about": "All your data. ".repeat(99), "chats": {"list": [chat, {"messages": []}, chat]}});
    assert_eq!(shown(&read("result.json", account.to_string(), "")), [TURNS, TURNS].concat());
}

#[test]
fn messenger_is_put_in_order_and_mended() {
    let mut messages = records(|_, seconds, speaker, text| {
        let garbled: String = text.bytes().map(char::from).collect();
        json!({"sender_name": speaker, "timestamp_ms": seconds * 1000, "content": garbled})
    });
    messages.insert(1, json!({"sender_name": "Bo", "content": "Bo sent an attachment.", "share": {"link": "x"}}));
    messages.reverse();
    let thread = |messages| json!({"participants": [{"name": "Ada"}], "messages": messages}).to_string().into_bytes();
    let pictures = vec![json!({"sender_name": "Cy", "timestamp_ms": 1, "photos": [{"uri": "1.jpg"}]})];
    let export = [
        ("a/message_1.json", &thread(messages)[..]),
        ("b/message_1.json", &thread(pictures)),
        ("ads.json", b"[\"oars\"]"),
    ];
    assert_eq!(shown(&read("facebook.zip", zip(&export), "")), TURNS);
}

#[test]
fn discord_reads_alike_as_json_csv_and_text() {
    let mut messages = records(
        |date, _, speaker, text| json!({"type": "Default", "timestamp": date + ".25+01:00", "content": text, "author": {"id": "1", "name": speaker}}),
    );
    messages.push(json!({"type": "ChannelPinnedMessage", "content": "Pinned.", "author": {"name": "Bo"}}));
    let json = json!({"guild": {"name": "Boats"}, "messages": messages}).to_string();
    let csv =
        lines(|day, hour, speaker, text| format!(r#""1","{speaker}#0001","0{day}-Mar-24 {hour}:05","{text}","","""#));
    let text =
        lines(|day, hour, speaker, text| format!("[3/{day}/2024 {hour}:05] {speaker}\n{text}\n\n{{Reactions}}\n👍\n"));
    let rule = "=".repeat(62);
    for (name, export) in [
        ("a.json", json.clone()),
        ("a.csv", format!("AuthorID,Author,Date,Content,Attachments,Reactions\n{csv}")),
        ("a.txt", format!("{rule}\nGuild: Boats\n{rule}\n\n{text}{rule}\nExported 6 message(s)\n{rule}\n")),
    ] {
        assert_eq!(shown(&read(name, export, "")), TURNS, "{name}");
    }
    assert_eq!(shown(&read("a.json", json, "--column content --label-column author.name"))[0], "[Ada] boat ready?");
}

#[test]
fn only_the_assistant_is_learnt() {
    let openai = json!({"messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "I am Ada."}]},
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": "Who am I?"},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "{}"},
        {"role": "assistant", "content": "Ada."},
    ]});
    let said = [("human", "I am Ada."), ("gpt", "Hello."), ("human", "Who am I?"), ("gpt", "Ada.")];
    let sharegpt = json!({"system": "Be brief.", "conversations": said.map(|(from, value)| json!({"from": from, "value": value}))});
    for (name, text) in [
        ("a.jsonl", format!("{openai}\n{openai}")),
        ("a.jsonl", format!("{0}\n{0}", openai["messages"])),
        ("a.json", json!([sharegpt, sharegpt]).to_string()),
    ] {
        let corpus = read(name, text, "");
        assert_eq!(shown(&corpus), ["I am Ada. > Hello.", "Who am I? > Ada."].repeat(2));
        let history = [
            ("Who am I?", Voice::Other),
            ("Hello.", Voice::Same),
            ("I am Ada.", Voice::Other),
            ("Be brief.", Voice::System),
        ];
        assert_eq!(earlier(&corpus, 3), history);
    }
}

#[test]
fn one_speaker_can_be_learnt() {
    let corpus = read("a.txt", whatsapp(), "--speaker ada");
    assert_eq!(shown(&corpus), ["nearly\none oar short > café first", "up yet? > no 🥱"]);
    assert_eq!(earlier(&corpus, 0), [("nearly\none oar short", Voice::Other), ("boat ready?", Voice::Same)]);
    assert_eq!(earlier(&corpus, 1), [("up yet?", Voice::Other)]);
    assert_eq!(shown(&read("a.txt", whatsapp(), "--speaker Bo --as lines")), ["nearly", "one oar short", "up yet?"]);
    let table = "who,said\nAda,hi\nAda,Bo?\nBo,yo";
    assert_eq!(shown(&read("a.csv", table, "--column said --label-column who --speaker Bo")), ["hi\nBo? > yo"]);
    assert_refused(try_read("a.txt", whatsapp(), "--speaker Cy"), &["\"Cy\" never speaks", "\"Ada\", \"Bo\""]);
    assert!(matches!(try_read("a.txt", "Oban\nWick", "--speaker Bo"), Err(Error::Usage(_))));
    assert_refused(try_read("a.txt", whatsapp().replace("Bo", "Ada"), ""), &["no answers", "--as lines"]);
}

#[test]
fn lines_and_items_are_a_conversation_of_two() {
    let items = [("a", "b", None), ("b", "c", None), ("x", "y", None)];
    let corpus = Corpus::from_items(Layout::Chat, items).unwrap();
    assert_eq!(earlier(&corpus, 2), [("x", Voice::Other)]);
    for corpus in [corpus, read("a.txt", "a\nb\nc", "--as chat"), read("a.csv", "text\na\nb\nc", "--as chat")] {
        assert_eq!(earlier(&corpus, 1), [("b", Voice::Other), ("a", Voice::Same)]);
    }
    assert_eq!(earlier(&Corpus::from_items(Layout::Pairs, items).unwrap(), 1), [("b", Voice::Other)]);
}

#[test]
fn a_stray_chat_does_not_displace_a_book() {
    let (book, chat) = ([WRAPPED; 20].join("\n\n"), whatsapp());
    let beside_book = |name| read("a.zip", zip(&[("book.txt", book.as_bytes()), (name, chat.as_bytes())]), "");
    let corpus = beside_book("talk.txt");
    assert_eq!(shown(&corpus), [book.as_str()]);
    assert_noted(&corpus, "1 chat beside");
    assert_noted(&corpus, "talk.txt");
    let corpus = beside_book("WhatsApp Chat with Bo.txt");
    assert_eq!(shown(&corpus), TURNS);
    assert_noted(&corpus, "book.txt");
    assert_eq!(shown(&read("a.zip", zip(&[("talk.txt", chat.as_bytes()), ("README", b"Our chat")]), "")), TURNS);
    assert_eq!(read("a.log", "[2024-03-01 08:00:00] db: opened\n".repeat(3), "").layout(), Layout::Lines);
}

#[test]
fn long_messages_are_still_a_chat() {
    let verse = "row on\n".repeat(999) + "home";
    let chat = format!("1/3/24, 9:00 - Ada made a group\n1/3/24, 9:00 - Ada: {verse}\n1/3/24, 9:01 - Bo: bravo");
    let corpus = read("a.zip", zip(&[("a.txt", chat.as_bytes()), ("b.txt", whatsapp().as_bytes())]), "");
    assert_eq!(shown(&corpus)[0], format!("[Bo] {verse} > bravo"));
    assert_eq!(corpus.len(), 4);
}

#[test]
fn a_date_within_a_message_opens_no_other() {
    let plan = "plan\n12/04/2024 10:00 - Ferry: pier 2\n3, 7, 12, 19, 25: lost\n[8:15 AM, 2/1/2024] Cy: come";
    let chat = format!("1/3/24, 9:00 - Ada: {plan}\n1/3/24, 9:01 - Bo: ok");
    assert_eq!(shown(&read("a.txt", chat, "")), [format!("[Bo] {plan} > ok")]);
    let log = "see\n[2024-01-01 10:00:00] started\nand so on";
    let chat = format!("==========\nGuild: Boats\n\n[3/1/2024 8:15 AM] Ada\n{log}\n\n[3/1/2024 8:16 AM] Bo\nok");
    assert_eq!(shown(&read("a.txt", chat, "")), [format!("[Bo] {log} > ok")]);
    let joined =
        whatsapp() + &lines(|day, hour, speaker, text| format!("[{day}.4.24, {hour}:05:00] {speaker}: {text}"));
    assert_eq!(shown(&read("a.txt", joined, "")), [TURNS, TURNS].concat());
}

#[test]
fn placeholders_go_and_words_like_them_stay() {
    let chat = "\
\u{200e}[1/3/24, 9:00:00] Ada: schau \u{200e}Bild weggelassen
\u{200e}[1/3/24, 9:00:00] Ada: Plan.pdf • \u{200e}3 pages \u{200e}<attached: 2-Plan.pdf>
[1/3/24, 9:00:00] Ada: hey @\u{2068}Bo\u{2069} \u{200e}<This message was edited>
[1/3/24, 9:00:00] Ada: I like it <a lot>
[1/3/24, 9:00:00] Ada: open map.pdf (the old one)";
    let said = ["schau", "hey @Bo", "I like it <a lot>", "open map.pdf (the old one)"];
    assert_eq!(shown(&read("a.txt", chat, "--as lines --speaker Ada")), said);
}

#[test]
fn noon_is_no_silence_in_greek_or_malay() {
    for [am, pm] in [["π.μ.", "μ.μ."], ["PG", "PTG"]] {
        let chat = format!("1/3/24, 11:50 {am} - Ada: hi\n1/3/24, 1:10 {pm} - Bo: yo");
        assert_eq!(shown(&read("a.txt", chat, "")), ["[Bo] hi > yo"]);
    }
}

#[test]
fn a_messenger_notice_names_its_sender() {
    let messages = [
        "Bo named the group Boats.",
        "Bo Lund changed the theme to Sea.",
        "You set the nickname for Ada to A.",
        "Bo reacted x to your message ",
        "Bo started a video chat.",
        "The video call ended.",
        "I sent the map to the group.",
        "Ada sent a photo.",
    ]
    .map(|text| json!({"sender_name": "Bo Lund", "timestamp_ms": 1, "content": text}));
    let corpus = read("a.json", json!({"messages": messages}).to_string(), "--as lines");
    assert_eq!(shown(&corpus), ["[Bo Lund] I sent the map to the group.", "[Bo Lund] Ada sent a photo."]);
}

#[test]
fn a_forward_from_a_hidden_source_is_skipped() {
    let own = json!({"type": "message", "date": "2024-03-01T11:00:00", "from": "Bo", "text": "mine"});
    let forward = json!({"type": "message", "from": "Bo", "forwarded_from": null, "text": "theirs"});
    assert_eq!(shown(&read("a.json", json!({"messages": [own, forward]}).to_string(), "--as lines")), ["[Bo] mine"]);
}

#[test]
fn a_damaged_document_matters_only_if_it_is_read() {
    let document = zip(&[("word/document.xml", WRAPPED.as_bytes())]);
    let damaged = ("cv.docx", &document[..document.len() / 2]);
    assert_eq!(shown(&read("a.zip", zip(&[("_chat.txt", whatsapp().as_bytes()), damaged]), "")), TURNS);
    assert_refused(try_read("a.zip", zip(&[damaged]), ""), &["cv.docx", "not a sound"]);
}

#[test]
fn a_model_of_one_speaker_asks_whom_to_score() {
    let options = inkloom::TrainOptions { steps: Some(1), ..Default::default() };
    let model = inkloom::train(&read("a.txt", whatsapp(), "--speaker Ada"), &options).unwrap();
    let result = model.score(&read("a.txt", whatsapp(), ""), &Default::default());
    let Err(Error::Usage(message)) = result else { panic!("expected a usage error, got {result:?}") };
    assert!(message.options().eq(["speaker"]));
}
