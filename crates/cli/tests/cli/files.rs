//! Files as people save them.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::samples::{FOX, PAIRS, STORY, STORY_MODEL, names};
use crate::support::{BY_HEART, Folder, Ran, TINY, number};

#[track_caller]
fn weights_from(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
    let folder = Folder::with(name, bytes);
    folder.train(&format!("{name} {flags}")).succeeds();
    folder.weights("model")
}

#[test]
fn every_way_of_saving_unicode_gives_the_same_model() {
    let text = "café\nnaïve\n山水\n";
    let (clean, marked) = (weights_from("a.txt", text, ""), format!("\u{feff}{text}"));
    let variants: [Vec<u8>; 6] = [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        text.replace('é', "e\u{301}").into(),
    ];
    for bytes in variants {
        assert!(weights_from("a.txt", &bytes, "") == clean, "{bytes:?}");
    }
    let folder = Folder::with("a.txt", text);
    Ran::of(folder.command(&format!("train a.txt {TINY} --steps 2 -o model")).env("LC_ALL", "C")).succeeds();
    assert!(folder.weights("model") == clean);
}

#[test]
fn other_encodings_are_refused_until_named() {
    for (label, bytes, text) in [("gbk", &b"\xc4\xe3\xba\xc3"[..], "你好"), ("latin1", b"caf\xe9 noir", "café noir")]
    {
        Folder::with("a.txt", bytes).train("a.txt").refuses(1, &["a.txt", "--encoding", label, "utf-8"]);
        assert!(weights_from("a.txt", bytes, &format!("--encoding {label}")) == weights_from("a.txt", text, ""));
    }
    Folder::with("a.txt", b"ab\xffcd").train("a.txt --encoding utf-8").succeeds().notes("replaced 1 damaged");
}

#[test]
fn the_layout_is_chosen_for_files_and_standard_input_alike() {
    for (text, layout) in [(STORY, "text"), (&names(9), "lines"), ("Tenby", "lines"), (PAIRS, "pairs")] {
        let folder = Folder::with("a.txt", text);
        assert_eq!(folder.train("a.txt").notes(&format!("read as {layout} (use --as")).last()["as"], layout);
        assert_eq!(folder.pipe(text, &format!("train - {TINY} --steps 2 --json")).last()["as"], layout);
        assert!(folder.weights("model.safetensors") == folder.weights("model"));
    }
}

#[test]
fn a_gutenberg_licence_is_not_learnt() {
    let marker = |side| format!("*** {side} OF THE PROJECT GUTENBERG EBOOK THE MILL ***");
    let folder = Folder::with("a.txt", format!("Terms #1\n{}\n{STORY}{}\nTerms #2\n", marker("START"), marker("END")));
    folder.train("a.txt").succeeds().notes("of Project Gutenberg licence text");
    assert!(folder.weights("model") == weights_from("a.txt", STORY, ""));
}

#[test]
fn a_list_loses_blanks_and_keeps_its_first_line_and_duplicates() {
    let folder = Folder::with("a.txt", "name\n\n  Ada \nAda\n \n");
    assert_eq!(folder.train("a.txt").notes("blank line").last()["items"], 3);
    assert!(folder.weights("model") == weights_from("a.txt", "name\nAda\nAda", ""));
}

#[test]
fn copies_of_an_item_stay_on_one_side_of_the_split() {
    let folder = Folder::with("a.txt", names(16).repeat(20));
    let report = folder.run(&format!("train a.txt {BY_HEART} --holdout 0.4 --json")).last();
    assert!(number(&report["valid_loss"]) > 2.0 * number(&report["train_loss"]), "{report}");
}

#[test]
fn the_held_out_part_is_not_the_end_of_a_sorted_list() {
    let folder = Folder::with("a.txt", names(150) + &names(50).to_uppercase());
    folder.run(&format!("train a.txt {BY_HEART} --holdout 0.25 -o model")).succeeds();
    let loss = folder.pipe(names(50).to_uppercase(), "score model - --json").last()["loss"].clone();
    assert!(number(&loss) < 2.0, "{loss}");
}

#[test]
fn tables_and_json_give_the_same_model_as_a_list() {
    let clean = weights_from("a.txt", "Ash, old\nElm\nOak", "");
    for (name, text, flags) in [
        ("a.csv", "Trees\n\nid; Name \n1;Ash, old\n2;\n3;Elm\n;\n4;Oak\n", "--column name"),
        ("a.csv", "id,text\n1,\"Ash, old\"\n2,Elm\n3,Oak\n", ""),
        ("a.tsv", "1\tAsh, old\n2\tElm\n3\tOak\n", "--column 2"),
        ("a.json", r#"["Ash, old", "Elm", "Oak"]"#, ""),
        ("a.jsonl", "{\"text\":\"Ash, old\"}\n{\"text\":\"Elm\"}\n{\"text\":\"Oak\"}\n", ""),
    ] {
        assert!(weights_from(name, text, flags) == clean, "{text}");
    }
    let folder = Folder::with("a.csv", "id,text\n1,Ash\n2,\n3,Elm\n");
    folder.train("a.csv").succeeds().notes("first row for column names").notes("skipped 1 row");
}

#[test]
fn two_text_columns_are_pairs_unless_one_has_few_values() {
    assert_eq!(Folder::with("a.csv", PAIRS.replace('\t', ",")).train("a.csv").last()["as"], "pairs");
    let folder = Folder::with("a.csv", format!("name,country\n{}", names(60).replace('\n', ",Wales\n")));
    folder.train("a.csv").refuses(1, &["name", "country", "--column", "--label-column"]);
}

#[test]
fn a_folder_gives_its_text_files_in_order() {
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(b"Elm\n").unwrap();
    let folder = Folder::with("trees/c.txt", "Oak\n");
    folder.write("trees/b/inner.txt.gz", packed.finish().unwrap());
    folder.write("trees/a.txt", "Ash\n");
    folder.write("trees/.hidden", "Yew\n");
    folder.write("trees/leaf.png", b"\x89PNG\r\n\x1a\n\0\0");
    folder.train("trees").succeeds().notes("skipped 1 hidden").notes("skipped 1 file without text");
    assert!(folder.weights("model") == weights_from("a.txt", "Ash\nElm\nOak", ""));
    assert_eq!(folder.train("trees --as text").last()["items"], 3);
}

#[test]
fn any_sentence_comes_back_byte_for_byte() {
    let special = "NULL EOS <unk> </s> a\0b 🦊 𠮷";
    let mixed = "\"Don't,\" said Dr. X (twice): $3.50, e-mail. 我们喜欢Rust语言。";
    for (text, flags) in [(FOX, ""), (special, ""), (special, "--tokens word"), (mixed, "--tokens word --min-count 1")]
    {
        let folder = Folder::with("a.txt", text);
        folder.run(&format!("train a.txt {BY_HEART} {flags}")).succeeds();
        assert_eq!(folder.run("generate a.safetensors --temperature 0").lines(), [text]);
    }
}

#[test]
fn a_file_without_text_is_named_for_what_it_is() {
    let folder = STORY_MODEL.folder();
    let model = folder.read("model");
    for (name, bytes, phrase) in [
        ("empty.txt", &b""[..], "no text"),
        ("blank.txt", b"\n \n\n", "no text"),
        ("a.pdf", b"%PDF-1.7\n", "a PDF"),
        ("a.docx", b"PK\x03\x04\0\0", "Word document"),
        ("a.safetensors", &model, "--from"),
    ] {
        folder.write(name, bytes);
        folder.train(name).refuses(1, &[name, phrase]);
    }
    folder.train("missing.txt").refuses(1, &["missing.txt"]);
    folder.train("-").refuses(1, &["standard input", "no text"]);
    assert!(folder.read("model") == model);
}

#[test]
fn texts_of_odd_sizes_train() {
    for text in ["a".into(), FOX.into(), names(9), "a".repeat(6000), "so it goes ".repeat(950_000)] {
        let folder = Folder::with("a.txt", &text);
        folder.run("train a.txt --hidden 16 --steps 2 --threads 1").succeeds();
        assert!(!folder.run("generate a.safetensors --length 5 --json").texts()[0].is_empty());
    }
}

#[test]
fn input_past_the_limit_is_refused_unread() {
    let folder = Folder::with("a.txt", STORY);
    std::fs::File::options().write(true).open(folder.path("a.txt")).unwrap().set_len(2_000_000_001).unwrap();
    folder.train("a.txt").refuses(1, &["a.txt", "limit"]);
}
