//! Text files, tables and folders.

use std::fs::File;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use inkloom::Error;
use inkloom::corpus::{Corpus, Layout, normalize};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;

/// A workbook whose sheets are lists of cell references with their text, in row order.
///
/// A text such as `14:45366` is a number, after the id of one of Excel's own formats.
fn workbook(sheets: &[&[(&str, &str)]]) -> Vec<u8> {
    const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let link = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>"#)
    };
    let (mut names, mut links) = (String::new(), String::new());
    for (index, cells) in sheets.iter().enumerate() {
        names += &format!(r#"<sheet name="Sheet{index}" sheetId="{index}" r:id="s{index}"/>"#);
        links += &link(&format!("s{index}"), "worksheet", &format!("worksheets/{index}.xml"));
        let cell = |&(at, text): &(&str, &str)| match text.split_once(':') {
            Some((style, number)) => format!(r#"<c r="{at}" s="{style}"><v>{number}</v></c>"#),
            None => format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#),
        };
        let cells: String = cells.iter().map(cell).collect();
        add(
            &format!("xl/worksheets/{index}.xml"),
            format!("<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>"),
        );
    }
    let styles: String = (0..50).map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).collect();
    add("xl/styles.xml", format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>"));
    add("_rels/.rels", format!("<Relationships>{}</Relationships>", link("w", "officeDocument", "xl/workbook.xml")));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATIONSHIPS}"><sheets>{names}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_way_of_saving_unicode_gives_the_same_text() {
    let text = "  Café 𠮷\n\nnaïve ";
    let marked = format!("\u{feff}{text}");
    for bytes in [
        text.into(),
        format!("{text}\n").into(),
        format!("{text}\n").replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('é', "e\u{301}").into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [gzip(&text.as_bytes()[..6]), gzip(&text.as_bytes()[6..])].concat(),
    ] {
        assert_eq!(shown(&read("a.txt", bytes, "--as text")), [text]);
    }
}

#[test]
fn other_encodings_must_be_declared() {
    let saved: [(&str, &[u8], &str); 4] = [
        ("gbk", b"\xba\xd3\xc1\xf7", "河流"),
        ("big5", b"\xa4\x73\xa4\xf4", "山水"),
        ("shift-jis", b"\x82\xe2\x82\xdc", "やま"),
        ("latin-1", b"Gr\xfc\xdfe", "Grüße"),
    ];
    for (label, bytes, text) in saved {
        assert_refused(try_read("old.txt", bytes, ""), &["old.txt", "--encoding", "gbk", "utf-8"]);
        assert_eq!(shown(&read("old.txt", bytes, &format!("--encoding {label}"))), [text]);
    }
}

#[test]
fn damaged_bytes_are_located_or_counted() {
    assert_refused(try_read("a.txt", b"one\nt\xffo\n\xfe", ""), &["line 2"]);
    let corpus = read("a.txt", b"one\nt\xffo\n\xfe", "--encoding utf-8");
    assert_eq!(shown(&corpus), ["one", "t\u{fffd}o", "\u{fffd}"]);
    assert_noted(&corpus, "2 damaged");
}

#[test]
fn a_long_text_is_normalized_whether_it_shrinks_or_grows() {
    // NFC splits U+0958 in two.
    let text = "\u{958}\r\n".repeat(30_000) + &"e\u{301}\r\n".repeat(60_000) + &"\u{958}".repeat(40_000);
    let expected = "\u{915}\u{93c}\n".repeat(30_000) + &"é\n".repeat(60_000) + &"\u{915}\u{93c}".repeat(40_000);
    assert!(read("a.txt", text, "--as text").item(0).text == expected);
    assert_eq!(normalize("好，Ａ\u{f900}"), "好，Ａ\u{8c48}");
}

#[test]
fn layout_is_chosen_from_the_data() {
    let paragraph = WRAPPED.replace('\n', " ");
    let prose = [
        WRAPPED.to_owned(),
        format!("{paragraph} {paragraph}\n\"Who sent it?\"\nNobody knew."),
        format!("{paragraph}\n\n{paragraph}\n\n{paragraph}"),
        "MARA\nWhose is this crate?\n\nPILOT\nNot mine.\n\nMARA\nThen why does it tick?".into(),
        "The tide goes out,\nthe boats lie down;\nthe gulls come in\nto take the town.".into(),
        format!("第一回\n　　{0}\n　　{0}", "渡船在天亮以前开走了，码头上没有人挥手。".repeat(5)),
        "天还没有亮，渡船就开走了。码头上没\n有人挥手，她把箱子数了两遍，发现多\n出一只，却什么也没有说。".into(),
        "a".repeat(100_000),
    ];
    let lists = [
        "The cat sat on the mat.".to_owned(),
        "Tenby\n\n  St. Ives \nSligo\n\nOban\nWick".into(),
        (1..10).map(|number| format!("This is line {number} of a very small file, and it ends here.\n")).collect(),
        (1..10).map(|number| format!("headline number {number} has no full stop at its end\n")).collect(),
        (1..10).map(|number| format!("Dr. Lee finds {number} crates on the morning ferry\n")).collect(),
        "江上晚风起，渡头人未归。一灯明远岸，细雨湿春衣。\n\n".repeat(5),
    ];
    let pairs = ["hello\thi\nbye\tsee you".to_owned()];
    for (texts, layout) in [(&prose[..], Layout::Text), (&lists, Layout::Lines), (&pairs, Layout::Pairs)] {
        for text in texts {
            let corpus = Corpus::from_text(text, &options("")).unwrap();
            assert_eq!(corpus.layout(), layout, "{text:.200}");
            assert_noted(&corpus, &format!("read as {layout} (use --as"));
        }
    }
}

#[test]
fn a_list_loses_blanks_but_keeps_its_first_line_and_duplicates() {
    let corpus = read("a.txt", "name\n\n  Oban \n \t\nOban\n", "");
    assert_eq!(shown(&corpus), ["name", "Oban", "Oban"]);
    assert_noted(&corpus, "2 blank lines");
    assert_eq!(shown(&read("a.txt", "name\nOban", "--header true")), ["Oban"]);
}

#[test]
fn lines_become_pairs() {
    let corpus = read("a.txt", "a \t b\nalone\nc\td\te\nf\tg", "--as pairs");
    assert_eq!(shown(&corpus), ["a > b", "f > g"]);
    assert_noted(&corpus, "skipped 2 lines");
    assert_eq!(shown(&read("a.txt", "hi\nhello\n\nbye", "--as chat")), ["hi > hello", "hello > bye"]);
    assert_eq!(
        shown(&read("a.csv", "who,said\nA,hi\nB,yo\nA,bye", "--as chat --column said")),
        ["hi > yo", "yo > bye"]
    );
    assert_refused(try_read("a.txt", "hi", "--as chat"), &["two lines"]);
}

#[test]
fn text_that_looks_special_stays_text() {
    let items = ["[1] NULL", "EOS", "<unk>", "</s>", "a\0b", "👩‍🔧", "𠮷"];
    assert_eq!(shown(&read("a.txt", items.join("\n"), "")), items);
}

#[test]
fn the_gutenberg_licence_is_dropped_and_counted() {
    let before = "Terms.\n*** START OF THE PROJECT GUTENBERG EBOOK CRATES ***\n";
    let after = "***END OF THIS PROJECT GUTENBERG EBOOK CRATES***\nMore terms.\n";
    let corpus = read("a.txt", format!("{before}\n{WRAPPED}\n\n{after}"), "");
    assert_eq!(shown(&corpus), [WRAPPED]);
    assert_noted(&corpus, &format!("dropped {} characters", before.len() + after.len()));
}

#[test]
fn untidy_tables_give_the_same_items() {
    for (name, table) in [
        ("a.csv", "town,land\n\"Cove, East\",Wales\nBré,Eire\n"),
        ("a.CSV", "\u{feff} Town ;LAND\r\nCove, East;Wales\r\n;\r\n\r\nBre\u{301};Eire"),
        ("a.csv", "sep=,\nMy towns,,\n\ntown,land,size\n\"Cove, East\",Wales,3\n,Wales,4\nBré,Eire,5\nTotal,,12"),
        ("a.csv", "```csv\nland, town\nWales, \"Cove, East\"\nEire, Bré\n```\n"),
        ("a.tsv", "town\tland\nCove, East\tWales\nBré\tEire"),
        ("a.tsv", "town,land\n\"Cove, East\",Wales\nBré,Eire"),
        ("a.txt", "town,land\n\"Cove, East\",Wales\nBré,Eire"),
        ("a.jsonl", "{\"town\":\"Cove, East\",\"land\":\"Wales\"}\n\n{\"land\":\"Eire\",\"Town\":\"Bre\\u0301\"}"),
        ("a.json", r#"[{"town":"Cove, East","land":"Wales"},{"town":null},{"town":"Bré","land":"Eire"}]"#),
        ("a.json", r#"{"version":1,"rows":[["town","land"],["Cove, East","Wales"],["Bré","Eire"]]}"#),
    ] {
        let corpus = read(name, table, "--column town --label-column land");
        assert_eq!(shown(&corpus), ["[Wales] Cove, East", "[Eire] Bré"], "{table}");
        assert_eq!(corpus.labels(), ["Eire", "Wales"]);
    }
}

#[test]
fn what_a_table_loses_is_counted() {
    let corpus = read("a.csv", "Towns\nid,name\n1,Oban\n,\n2,\n3,Cove, East\n4,Wick\n5,Ayr", "");
    assert_eq!(shown(&corpus), ["Oban", "Wick", "Ayr"]);
    for words in ["1 title row", "1 empty row", "1 row with an empty cell", "1 row with too many", "--header false"] {
        assert_noted(&corpus, words);
    }
}

#[test]
fn quotes_never_swallow_rows() {
    assert_eq!(
        shown(&read("a.csv", "text\n\"one,\ntwo \"\"2\"\"\"\nthree, four", "")),
        ["one,\ntwo \"2\"", "three, four"]
    );
    assert_eq!(shown(&read("a.tsv", "\"a\nb\"\tc\nd\te", "")), ["a\nb > c", "d > e"]);
    assert_eq!(shown(&read("a.tsv", "\"w\tx\ny\tz\"", "")), ["\"w > x", "y > z\""]);
    assert_eq!(shown(&read("a.tsv", "\"No,\" I said\tWhy?", "")), ["\"No,\" I said > Why?"]);
    assert_eq!(shown(&read("a.csv", "w,\"x;y\"", "")), ["w > x;y"]);
    assert_refused(try_read("a.csv", "id,text\n1,a\n2,\"b\n3,c", ""), &["a.csv", "line 3", "quote"]);
}

#[test]
fn a_header_shows_by_its_names_or_its_types() {
    assert_eq!(shown(&read("a.csv", "Name\nOban\nWick", "")), ["Oban", "Wick"]);
    assert_eq!(shown(&read("a.csv", "Towns\n# Saved: today\nName\nOban\nWick", "")), ["Oban", "Wick"]);
    assert_eq!(shown(&read("a.csv", "Burgh,Souls\nOban,8\nWick,7", "")), ["Oban", "Wick"]);
    assert_eq!(shown(&read("a.csv", "Oban,8\nWick,7", "")), ["Oban", "Wick"]);
    assert_eq!(shown(&read("a.csv", "Name\nOban", "--header false")), ["Name", "Oban"]);
    assert_eq!(shown(&read("a.csv", "Burgh\nOban", "--header true")), ["Oban"]);
    assert_eq!(shown(&read("a.tsv", "name\tI am Ada.\nage\tOld.", "")), ["name > I am Ada.", "age > Old."]);
}

#[test]
fn two_text_columns_are_pairs() {
    assert_eq!(shown(&read("a.csv", "hi,hello\nbye,so long", "")), ["hi > hello", "bye > so long"]);
    assert_eq!(shown(&read("a.csv", "Answer,Note,Question\nhello,x,hi", "")), ["hi > hello"]);
    assert_eq!(shown(&read("a.csv", "hi,hello", "--query-column 2")), ["hello > hi"]);
    assert_eq!(shown(&read("a.csv", "hi,hello", "--as pairs --column 1")), ["hello > hi"]);
    assert_eq!(shown(&read("a.jsonl", r#"{"id":"k7","text":"Oban"}"#, "")), ["Oban"]);
}

#[test]
fn an_unclear_column_is_an_error_that_lists_them() {
    let labelled = "land,name\nWales,Tenby\nWales,Bala\nWales,Mold\nEire,Sligo\nEire,Cobh\nEire,Bray";
    assert_refused(
        try_read("a.csv", labelled, ""),
        &["a.csv", r#"1 "land", 2 "name""#, r#"--column "name""#, "--label-column"],
    );
    assert_refused(try_read("a.csv", labelled, "--column town"), &[r#"no column "town""#]);
    assert_refused(try_read("a.csv", "x,y,z", ""), &[r#"3 (starting "z")"#]);
    assert_eq!(shown(&read("a.csv", labelled, "--label-column 1"))[3], "[Eire] Sligo");
}

#[test]
fn lookalike_labels_are_pointed_out() {
    assert_noted(&read("a.csv", "Bala,Wales\nMold,WALES", "--label-column 2"), r#""WALES" and "Wales""#);
}

#[test]
fn json_strings_are_items_or_documents() {
    for (name, json) in
        [("a.json", r#"["text", "a\r\nb"]"#), ("a.jsonl", "\"text\"\n\"a\\nb\""), ("a", r#"["text","a\nb"]"#)]
    {
        assert_eq!(shown(&read(name, json, "")), ["text", "a\nb"]);
    }
    let corpus = read("a.jsonl", "{\"verse\":[\"a\",\"b\"]}\n{\"verse\":\"c\"}", "--as text");
    assert_eq!((corpus.layout(), shown(&corpus)), (Layout::Text, vec!["a\nb".into(), "c".into()]));
    assert_refused(try_read("a.jsonl", "\"a\"\n{oops}", ""), &["a.jsonl", "line 2"]);
}

#[test]
fn unquoted_commas_never_cut_text() {
    let rows = "1,Hello, world\n2,Yes, sir\n3,Fine, ok\n4,Plain";
    for (header, flags) in [
        ("id,text\n", "--column text"),
        ("id,text\n", ""),
        ("Sayings\nnumber,saying\n", ""),
        ("x,y\n", "--header true --column 2"),
        ("", "--column 2"),
    ] {
        assert_refused(try_read("a.csv", format!("{header}{rows}"), flags), &["a.csv", "too many cells", "quotes"]);
    }
    let corpus = read("a.csv", "text,note\nHello, world,\nYes,\nNo,,", "--column text");
    assert_eq!(shown(&corpus), ["Yes", "No"]);
    assert_noted(&corpus, "1 row with too many");
    assert_eq!(shown(&read("a.csv", "id,text,\n1,Oban,x\n2,Wick,y", "--column text")), ["Oban", "Wick"]);
}

#[test]
fn one_column_is_read_whole() {
    let phrases = ["Good morning, Tom", "Well, well, well", "Yes, sir", "Fine, ok", "No"];
    for (header, flags) in [("Phrase\n", "--column phrase"), ("Phrase\n", "--header true"), ("", "--column 1")] {
        assert_eq!(shown(&read("a.csv", header.to_owned() + &phrases.join("\n"), flags)), phrases, "{flags}");
    }
    assert_eq!(shown(&read("a.csv", "Phrase\nYes, sir\nFine, ok", "")), ["Phrase", "Yes, sir", "Fine, ok"]);
    assert_eq!(shown(&read("a.csv", "Sum\n1,000\n2,000", "--column sum")), ["1,000", "2,000"]);
}

#[test]
fn only_titles_are_skipped_above_a_header() {
    assert_eq!(shown(&read("a.csv", "Paris\nPlace\nRome\nOslo", "")), ["Paris", "Place", "Rome", "Oslo"]);
    assert_eq!(read("a.csv", "cat,chat\ndog,chien\nhouse,maison\nname,word\ntree,arbre", "").len(), 5);
    for (table, flags) in [
        ("My towns\nBurgh\nOban\nWick", "--column burgh"),
        ("Title,My towns\nBurgh,Souls,Inns\nOban,8,2\nWick,7,1", ""),
        ("Saved:,today\nid,name\n1,Oban\n2,Wick", ""),
    ] {
        assert_eq!(shown(&read("a.csv", table, flags)), ["Oban", "Wick"], "{table}");
    }
}

#[test]
fn a_header_orders_pairs_under_any_file_name() {
    for name in ["a.txt", "a.tsv"] {
        for table in ["answer\tquestion\nBob\twho", "A\tQ\nBob\twho", "Question\tAnswer\nwho\tBob"] {
            assert_eq!(shown(&read(name, table, "")), ["who > Bob"], "{name}: {table}");
        }
    }
}

#[test]
fn joined_gutenberg_books_are_all_read() {
    let [start, end] = ["START", "END"].map(|word| format!("*** {word} OF THE PROJECT GUTENBERG EBOOK ***\n"));
    let text = format!("Terms.\n{start}One.\n{end}Terms.\n{start}Two, cut short\n{start}Three.\n{end}Terms.");
    let corpus = read("a.txt", &text, "--as text");
    assert_eq!(shown(&corpus), ["One.", "Two, cut short", "Three."]);
    assert_noted(&corpus, &format!("dropped {} characters", text.len() - "One.\nTwo, cut short\nThree.\n".len()));
}

#[test]
fn a_list_is_not_mistaken_for_json() {
    for list in ["{}\nfoo\nbar", "{\"a\":\"b\"}\nfoo", "[1]\n[2]", "[1]", "{}"] {
        for flags in ["", "--as lines"] {
            assert_eq!(shown(&read("a.txt", list, flags)).join("\n"), list);
        }
    }
    let record = r#"{"text":"Oban"}"#;
    assert_eq!(shown(&Corpus::from_text(record, &options("")).unwrap()), [record]);
    assert_eq!(shown(&Corpus::from_text(record, &options("--column text")).unwrap()), ["Oban"]);
}

#[test]
fn a_lone_record_is_told_from_a_wrapped_list() {
    let ode = r#"{"title":"Ode","tags":["x","y"],"text":"Thou still"}"#;
    for record in [ode, &ode.replace('y', "a tag that outweighs the poem")] {
        assert_eq!(shown(&read("a.json", record, "--column text")), ["Thou still"]);
    }
    assert_refused(try_read("a.json", ode, ""), &["unclear", "\"text\""]);
    let corpus = read("a.json", r#"{"name":"Towns","rows":[{"name":"Oban"},{"name":"Wick"}]}"#, "--column name");
    assert_eq!(shown(&corpus), ["Oban", "Wick"]);
    assert_noted(&corpus, "only the list \"rows\"");
}

#[test]
fn text_that_is_not_read_is_named() {
    assert_refused(try_read("a.csv", "id,text\n1,\n2,", ""), &["no text in column \"text\""]);
    let corpus = read("a.jsonl", r#"{"question":"Who?","answer":"Rex","note":"a dog"}"#, "");
    assert_noted(&corpus, "left out the text in column \"note\"");
}

#[test]
fn short_rows_and_blank_lines_are_counted() {
    let table = "text,label\n\"oats, rolled\",shop\n\n\"rye\nand barley\",mill\nchaff\n";
    let corpus = read("a.csv", table, "--column text --label-column label");
    assert_eq!(shown(&corpus), ["[shop] oats, rolled", "[mill] rye\nand barley"]);
    assert_noted(&corpus, "1 empty row");
    assert_noted(&corpus, "1 row with too few cells, on line 6");
}

#[test]
fn a_workbook_gives_dates_and_times() {
    let cells = [("A1", "14:45366"), ("A2", "20:0.3958333333"), ("A3", "22:45366.75"), ("A4", "46:1.5")];
    let corpus = read("a.xlsx", workbook(&[&cells]), "--header false");
    assert_eq!(shown(&corpus), ["2024-03-15", "09:30", "2024-03-15 18:00", "36:00"]);
}

#[test]
fn utf32_is_refused_by_name() {
    for text in ["\u{feff}Oban\nWick", "Oban\nWick", "山水"] {
        for encode in [u32::to_le_bytes, u32::to_be_bytes] {
            let bytes: Vec<u8> = text.chars().flat_map(|c| encode(c.into())).collect();
            assert_refused(try_read("a.txt", bytes, ""), &["UTF-32"]);
        }
    }
}

#[test]
fn joined_files_lose_their_byte_order_marks() {
    assert_eq!(shown(&read("a.txt", "\u{feff}Oban\n\u{feff}Wick\n", "")), ["Oban", "Wick"]);
}

#[test]
fn a_workbook_is_read_past_its_cover_sheet_and_title() {
    let towns = [
        ("B1", "Towns"),
        ("B3", "Name"),
        ("C3", "Size"),
        ("B4", "Oban"),
        ("C4", "8"),
        ("B900000", "Wick"),
        ("C900000", "7"),
    ];
    let corpus = read("a.xlsx", workbook(&[&[("A1", "Made by Mara")], &towns]), "");
    assert_eq!(shown(&corpus), ["Oban", "Wick"]);
    assert_noted(&corpus, "Sheet1");
}

#[test]
fn a_folder_gives_its_text_files_in_order() {
    let folder = folder(&[
        ("b/inner.txt.gz", &gzip(b"second")),
        ("c.md", b"third"),
        ("a.txt", b"first"),
        ("empty.txt", b""),
        ("index.csv", b"a,b"),
        (".notes", b"hidden"),
        (".git/config", b"hidden"),
        ("desktop.ini", b"[.ShellClassInfo]"),
        ("Thumbs.db", b"cache"),
        ("__MACOSX/a.txt", b"fork"),
        ("cover.png", b"\x89PNG\r\n"),
        ("sound.bin", &(0..=255).collect::<Vec<u8>>()),
    ]);
    let corpus = Corpus::read(&[folder.path().into()], &options("--as text")).unwrap();
    assert_eq!(shown(&corpus), ["first", "second", "third"]);
    assert_eq!(corpus.files(), ["a.txt", "b/inner.txt.gz", "c.md", "empty.txt"].map(|name| folder.path().join(name)));
    for words in ["5 hidden", "2 files without text", "1 empty file", "1 table"] {
        assert_noted(&corpus, words);
    }
}

#[test]
fn several_inputs_share_one_layout() {
    let folder = folder(&[("a.txt", b"hi\nyo"), ("b.txt", b"bye\nta"), ("c.tsv", b"x\ty")]);
    let read = |names: [&str; 2], flags| Corpus::read(&names.map(|name| folder.path().join(name)), &options(flags));
    assert_eq!(shown(&read(["a.txt", "b.txt"], "--as chat").unwrap()), ["hi > yo", "bye > ta"]);
    assert_refused(read(["a.txt", "c.tsv"], ""), &["pairs and lines", "--as"]);
}

#[test]
fn a_file_without_text_is_named_for_what_it_is() {
    let packed = gzip(WRAPPED.as_bytes());
    let files: [(&str, &[u8], &str); 10] = [
        ("a.txt", b"", "empty"),
        ("a.txt", b"\n \r\n", "empty"),
        ("a.xlsx", b"", "empty"),
        ("a.csv", b"name,size\n", "no rows"),
        ("a.txt", b"%PDF-1.7\n", "PDF"),
        ("a.docx", b"PK\x03\x04", "Word"),
        ("a.xlsx", b"PK\x03\x04", "save it again"),
        ("a.safetensors", b"\x08\0\0\0\0\0\0\0{\"a\":{}}", "--from"),
        ("a.txt", b"h\0i\0", "utf-16le"),
        ("a.gz", &packed[..packed.len() / 2], "cut short"),
    ];
    for (name, bytes, words) in files {
        assert_refused(try_read(name, bytes, ""), &[name, words]);
    }
    assert!(matches!(Corpus::read(&[PathBuf::from("no/such/file")], &options("")), Err(Error::Io { .. })));
}

#[test]
fn senseless_flags_are_usage_errors() {
    for flags in ["--encoding klingon", "--column 0", "--as lines --query-column 1", "--column 1 --label-column 1"] {
        assert!(matches!(try_read("a.csv", "x,y", flags), Err(Error::Usage(_))), "{flags}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = TempDir::new().unwrap();
    let sparse = folder.path().join("huge.txt");
    File::create(&sparse).unwrap().set_len(2_000_000_001).unwrap();
    assert_refused(Corpus::read(&[sparse], &options("")), &["huge.txt", "2000 MB"]);
    assert_refused(try_read("a.gz", gzip(&vec![b'a'; 1_000_000]).repeat(251), ""), &["a.gz", "250 MB"]);
    assert_refused(try_read("a.csv", "x,".repeat(20_000), ""), &["16384 columns"]);
}

#[test]
fn items_given_directly_are_tidied_like_those_of_a_file() {
    let items = [(" hi ", "e\u{301}\r\nx", Some("z")), ("", "lost", Some("y")), ("bye", "ta", Some("a"))];
    let corpus = Corpus::from_items(Layout::Pairs, items).unwrap();
    assert_eq!(shown(&corpus), ["[z] hi > é\nx", "[a] bye > ta"]);
    assert_eq!(corpus.labels(), ["a", "z"]);
    assert_refused(Corpus::from_items(Layout::Lines, [("", "a", Some("x")), ("", "b", None)]), &["label"]);
    assert_refused(Corpus::from_items(Layout::Lines, []), &["no text"]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn written_cells_are_read_back(cells in prop::collection::vec("[aé,;\"][aé,;\"\t\n ]{0,8}[aé,;\"]", 1..8)) {
        let mut writer = csv::Writer::from_writer(b"id,text\n".to_vec());
        cells.iter().for_each(|cell| writer.write_record(["1", cell]).unwrap());
        prop_assert_eq!(shown(&read("a.csv", writer.into_inner().unwrap(), "")), cells);
    }

    #[test]
    fn any_text_gives_sound_items_or_an_error(
        text in "([a1山,;:\"\t\r\n \u{301}\\[\\]{}]|text|```){0,30}",
        name in prop::sample::select(&["a.txt", "a.csv", "a.tsv", "a.json"]),
        flags in prop::sample::select(&["", "--as text", "--as pairs", "--as chat", "--header true", "--label-column 2"]),
    ) {
        if let Ok(corpus) = try_read(name, text, flags) {
            prop_assert!(!corpus.is_empty());
            for item in corpus.items() {
                prop_assert!(!item.text.is_empty() && normalize(item.text) == item.text);
                prop_assert_eq!(item.query.is_empty(), !corpus.layout().has_queries());
                prop_assert_eq!(item.label.is_none(), corpus.labels().is_empty());
            }
        }
    }
}
