//! Labels, novelty and constraints, as flags.

use std::collections::HashSet;

use crate::samples::{NAME_MODEL, POEM_MODEL, STORY, STORY_MODEL, names};
use crate::support::{Folder, Ran, number};

#[test]
fn a_label_decides_the_form_and_is_otherwise_drawn() {
    let folder = POEM_MODEL.folder();
    let short = |flags| {
        let lines = folder.run(&format!("generate model -n 40 --seed 1 --temperature 0.5 {flags}")).lines();
        lines.iter().filter(|line| line.is_ascii()).count()
    };
    assert_eq!((short("--label SHORT"), short("--label long")), (40, 0));
    assert!((10..30).contains(&short("")));
    folder.run("generate model --label shrot").refuses(2, &["shrot", "nearest are short"]);
}

#[test]
fn novel_items_are_in_neither_part_of_the_input_nor_repeated() {
    let (folder, input) = (NAME_MODEL.folder(), names(40));
    for temperature in ["0", "0.8"] {
        let lines = folder.run(&format!("generate model --novel -n 12 --seed 1 --temperature {temperature}")).lines();
        assert_eq!(lines.iter().collect::<HashSet<_>>().len(), 12);
        assert!(lines.iter().all(|line| input.lines().all(|name| name != line)), "{lines:?}");
    }
    let every_name = input.trim_end().replace('\n', "|");
    folder.run(&format!("generate model --novel --seed 1 --pattern {every_name}")).refuses(1, &["only 0 different"]);
}

#[test]
fn novel_items_differ_from_a_parents_whatever_the_case_or_label() {
    let folder = Folder::with("old.csv", "text,kind\nAB,x\nba,y\n");
    folder.train("old.csv --column text --label-column kind").succeeds();
    folder.write("new.csv", "text,kind\naa,z\n");
    folder.run("train new.csv --column text --label-column kind --from model --steps 2 -o tuned").succeeds();
    assert_eq!(folder.run("generate tuned --novel --pattern [ab]{2} --seed 1").output(), "bb\n");
    folder.run("generate tuned --novel --pattern [ab]{2} -n 5").refuses(1, &["only 1", "5"]);
    folder
        .run("generate tuned --novel --pattern [ab]{2} --no-repeat 1 --seed 1")
        .refuses(1, &["0 of 1 novel", "--no-repeat"]);
}

#[test]
fn novel_prose_copies_no_long_span() {
    let folder = STORY_MODEL.folder();
    let sample = |flags| folder.run(&format!("generate model --temperature 0 --length 150 --json {flags}")).last();
    assert!(number(&sample("")["copied"]) > 0.7);
    let (novel, story) = (sample("--novel"), STORY.replace('\n', " "));
    let text = novel["text"].as_str().unwrap().replace('\n', " ");
    assert!(novel["copied"] == 0.0 && (0..100).all(|start| !story.contains(&text[start..start + 50])), "{novel}");
}

#[test]
fn without_fingerprints_nothing_is_known_of_copies() {
    let folder = Folder::with("a.txt", names(9));
    folder.train("a.txt --fingerprints false").succeeds();
    assert!(folder.run("generate model --json").last()["copied"].is_null());
    folder.run("generate model --novel").refuses(2, &["--fingerprints false"]);
}

#[test]
fn earlier_output_serves_as_a_list_to_exclude() {
    let (folder, line) = (POEM_MODEL.folder(), "generate model --label long --temperature 0");
    let first = folder.run(line).output();
    assert!(first.contains(r"\n"));
    folder.write("used.txt", &first);
    assert_ne!(folder.run(&format!("{line} --exclude-file used.txt")).output(), first);
    folder.run(&format!("{line} --exclude-file missing.txt")).refuses(1, &["missing.txt"]);
}

#[test]
fn a_stop_text_ends_the_sample_unprinted() {
    let line = r"generate model 'The lamp' --temperature 0 --stop zebra --stop 'it\ncount'";
    assert_eq!(
        STORY_MODEL.folder().run(line).lines(),
        ["The lamp in the mill burned late, and the miller sat beneath "]
    );
    assert_eq!(STORY_MODEL.folder().run(&format!("{line} --json")).last()["finish"], "stop");
}

#[test]
fn a_paragraph_holds_a_word_and_ends_as_asked() {
    let line = "generate model --paragraph --contains garden --ends-with ? --exclude soup --seed 1 --json";
    let text = STORY_MODEL.folder().run(line).texts().remove(0);
    assert!(
        text.contains("garden") && text.ends_with('?') && !text.contains("soup") && !text.contains("\n\n"),
        "{text}"
    );
}

#[test]
fn a_quatrain_rhymes_and_spells_its_acrostic() {
    let line = r"generate model --label long --acrostic 冬秋夏春 --rhyme --pattern '(\w{3}[，。]){4}' --seed 1";
    let poem: Vec<char> = POEM_MODEL.folder().run(line).output().chars().collect();
    assert_eq!([0, 4, 8, 12].map(|index| poem[index]), ['冬', '秋', '夏', '春']);
    let is_shared = |rhyme: &&str| rhyme.contains(poem[6]) && rhyme.contains(poem[14]);
    assert!(poem[6] != poem[14] && ["花家沙夏", "山天船", "月雪"].iter().any(is_shared), "{poem:?}");
}

#[test]
fn an_impossible_constraint_prints_only_its_reason() {
    let folder = NAME_MODEL.folder();
    folder.run("generate model --contains Ω").refuses(1, &["never saw", "Ω"]);
    folder.run("generate model ka --pattern lu.*").refuses(1, &["prompt"]);
    folder.run("generate model --min-length 9 --length 5").refuses(1, &["9", "5"]);
}

#[test]
fn the_count_of_novel_items_leaves_out_the_training_text() {
    let folder = Folder::with("list.txt", "aa\nab\nbb\n");
    folder.train("list.txt").succeeds();
    assert_eq!(folder.run("generate model --novel --pattern '[ab]{2}' --json").texts(), ["ba"]);
    folder.run("generate model --novel --pattern '[ab]{2}' -n 2").refuses(1, &["only 1 different"]);
    folder.run("generate model --novel --length 2 -n 4").refuses(1, &["only 3 different"]);
}

#[test]
fn next_completes_half_a_word() {
    let folder = Folder::with("list.txt", "the mill\nthe miller\nthe goose\n");
    folder.train("list.txt --tokens word --min-count 1").succeeds();
    let shown = folder.run("next model 'the mi' --json").last();
    let mut words: Vec<_> =
        shown["next"].as_array().unwrap().iter().map(|next| next["token"].as_str().unwrap()).collect();
    words.sort_unstable();
    assert_eq!(words, [" mill", " miller"]);
}

#[test]
fn dropped_characters_cannot_lower_a_score() {
    let folder = Folder::with("list.txt", "aaabcdefghij\n");
    folder.train("list.txt --max-vocab 1").notes("9 characters left out");
    assert!(folder.run("score model list.txt --json").last()["loss"].as_f64().unwrap() > 9.0);
}

#[test]
fn a_backslash_can_be_typed_and_is_printed_so_that_it_reads_back() {
    let folder = Folder::with("paths.txt", "C:\\new\nC:\\news\n");
    folder.train("paths.txt").succeeds();
    let written = |words: &[&str]| Ran::of(folder.command("generate model --seed 1").args(words));
    assert_eq!(written(&[r"C:\\new", "--pattern", ".{6}s", "--json"]).texts(), [r"C:\news"]);
    assert_eq!(written(&["--pattern", r"C:\\new"]).output(), "C:\\\\new\n");
}

#[test]
fn a_raised_temperature_is_reported() {
    let folder = Folder::with("two.txt", "otter\nheron\n");
    folder.run("train two.txt --steps 300 -o model").succeeds();
    folder.run("generate model --novel --temperature 0.2 --seed 1").notes("only at a higher temperature");
}
