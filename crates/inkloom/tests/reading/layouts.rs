//! Texts that look like lists, and lists that look like pairs.

use inkloom::corpus::Layout;

use crate::support::*;

#[test]
fn stanzas_and_indents_show_text() {
    for text in [
        "Row me over the water\nRow me home again\n\nThe lamp is in the window\nThe kettle on the flame\n\nRow me home again\nBefore it starts to rain",
        "X:1\nT:Oars\nK:D\n|:DFA dAF|GBd gdB:|\n\nX:2\nT:Tar\nK:G\n|:GBd gdB|cea gfe:|\n\nX:3\nT:Fog\nK:A\n|:ABc efe:|",
        "第一章\n\n　　雨停了。\n\n　　“走吗？”\n\n　　她没有回答。\n\n　　船已经开了。",
        "The rain stopped.\n\n\"Shall we go?\"\n\nShe gave no answer.\n\n\"Well?\"\n\nThe boat had left.",
        "def row(boat):\n    if boat.oars:\n        return 1\n    return 0",
        "func row() {\n\tpull()\n\tlift()\n\trest()\n}",
    ] {
        assert_eq!(shown(&read("a.txt", text, "")), [text]);
    }
}

#[test]
fn a_list_stays_one_however_it_is_spaced() {
    for text in [
        "The oar is short.\n\nThe rope is long.\n\nThe tar is black.\n\nThe sea is wide.",
        "Ayr\nAlloa\nAnnan\n\nBala\nBangor\n\nCobh\nCork",
        &"the oar is short\nthe tar is black\n\n".repeat(2),
        &["the rope is long\n"; 3].map(|line| line.repeat(20)).join("\n"),
        "    Ayr\n    Bala\n    Cobh\n    Dover",
        "\"Row on.\"\n\n\"Mind the oars.\"\n\n\"Tide waits for none.\"",
    ] {
        assert_eq!(read("a.txt", text, "").layout(), Layout::Lines, "{text}");
    }
}

#[test]
fn ids_and_dates_are_never_the_answers() {
    for [one, two] in [
        ["CHEM25", "CHEM1001"],
        ["2024-03-01", "2024-03-02"],
        ["1 March 2024", "2 Apr 2024"],
        ["Fri Mar 1st 10:00 AM", "Sat Mar 2nd 9:00 PM"],
        ["January", "Februar"],
        ["0f8fad5b-d9cb-469f", "7c9e6679-7425-40de"],
    ] {
        for (name, flags) in [("a.smi", ""), ("a.smi", "--as lines"), ("a.tsv", "")] {
            for text in [format!("CCO\t{one}\nC=C\t{two}"), format!("{one}\tCCO\n{two}\tC=C")] {
                assert_eq!(shown(&read(name, &text, flags)), ["CCO", "C=C"], "{name}: {text}");
                assert_eq!(read("a.smi", &text, "--as pairs").layout(), Layout::Pairs);
            }
        }
    }
    for text in ["2+2\t4\n300*70\t21000", "May\tmai\nJune\tjuin", "Hastings\t1066\nBannockburn\t1314"] {
        assert_eq!(read("a.txt", text, "").layout(), Layout::Pairs, "{text}");
    }
}

#[test]
fn markers_divide_documents() {
    for text in [
        "<|startoftext|>Fog\nat six.<|endoftext|>\n<|startoftext|>Sun.<|endoftext|>\n",
        "Fog\nat six.\n<|endoftext|>\nSun.",
    ] {
        assert_eq!(shown(&read("a.txt", text, "")), ["Fog\nat six.", "Sun."]);
    }
    let mention = "The token <|endoftext|> ends a text.";
    assert_eq!(shown(&read("a.txt", mention, "")), [mention]);
}
