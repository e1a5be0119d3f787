//! Telling and avoiding copies of the training text.

use crate::samples::{STORY, STORY_MODEL, names};
use crate::support::{BY_HEART, Folder, number};

/// Lines of about 150 characters, each with a number of its own.
fn long_items() -> String {
    let words: Vec<_> = STORY.split_whitespace().collect();
    let item = |index: usize| format!("{index} {} {}\n", words[index * 9..][..28].join(" "), 1000 + 37 * index);
    (0..3).map(item).collect()
}

fn shares_span(sample: &str, text: &str, length: usize) -> bool {
    let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (sample, text) = (Vec::from_iter(spaced(sample).chars()), spaced(text));
    sample.windows(length).any(|span| text.contains(&String::from_iter(span)))
}

#[test]
fn the_summary_gives_the_true_share_of_long_items_with_or_without_fingerprints() {
    let (items, line) = (long_items(), format!("train a.txt --as lines {BY_HEART} --json"));
    let folder = Folder::with("a.txt", &items);
    let told = number(&folder.run(&format!("{line} -o model")).last()["copied"]);
    let samples = folder.run("generate model -n 200 --seed 9 --json").json();
    let counted = samples.iter().map(|sample| number(&sample["copied"])).sum::<f64>() / 200.0;
    assert!(counted > 0.8 && (told - counted).abs() < 0.1, "{told} and {counted}");
    assert_eq!(folder.run(&format!("{line} -o bare --fingerprints false")).last()["copied"], told);

    for sample in folder.run("generate model -n 10 --novel --seed 1 --json").texts() {
        assert!(!shares_span(&sample, &items, 45), "{sample}");
    }
}

#[test]
fn novel_prose_copies_no_short_document() {
    let (folder, notes) =
        (Folder::new(), ["Back at noon today.", "Feed the old cat.", "PIN 4821", "Buy milk", "Call Jo."]);
    notes.iter().enumerate().for_each(|(index, note)| folder.write(&format!("notes/{index}.txt"), note));
    folder.run(&format!("train notes --as text {BY_HEART} -o model")).succeeds();
    assert_eq!(folder.run("generate model --temperature 0 --json").last()["copied"], 1.0);
    for flags in ["", "--length 80"] {
        for sample in folder.run(&format!("generate model -n 5 --novel --seed 1 --json {flags}")).texts() {
            assert!(notes.iter().all(|note| !sample.lines().any(|line| line.starts_with(note))), "{sample}");
        }
    }
}

#[test]
fn a_parent_of_another_layout_is_not_copied() {
    let folder = STORY_MODEL.folder();
    folder.write("a.txt", names(5));
    folder.run("train a.txt --from model --steps 1 --lr 1e-9 -o tuned").succeeds();
    let line = "generate tuned 'The lamp' --temperature 0 --length 150 --json";
    assert!(number(&folder.run(line).last()["copied"]) > 0.7);
    assert!(!shares_span(&folder.run(&format!("{line} --novel")).texts()[0], STORY, 45));
}

#[test]
fn a_fine_tune_in_another_script_has_spans_of_its_own_length() {
    let (folder, text) = (STORY_MODEL.folder(), String::from_iter(('一'..).step_by(7).take(150)));
    folder.write("a.txt", &text);
    folder.run("train a.txt --as text --from model --steps 200 --batch 4 --threads 1 -o tuned").succeeds();
    let line = "generate tuned --temperature 0 --length 100 --json";
    assert!(shares_span(&folder.run(line).texts()[0], &text, 90));
    assert!(!shares_span(&folder.run(&format!("{line} --novel")).texts()[0], &text, 24));
}

#[test]
fn a_list_of_twenty_is_learnt_so_as_to_write_new_items() {
    let places = include_str!("../../../../samples/places.txt");
    let list = |count| places.lines().step_by(13).take(count).collect::<Vec<_>>().join("\n");
    for count in [20, 60, 99] {
        let folder = Folder::with("a.txt", list(count));
        let report = folder.run("train a.txt --threads 1 -o model --json").last();
        assert!(number(&report["copied"]) < 0.2, "{report}");
        let samples = folder.run("generate model -n 200 --novel --seed 1").lines();
        assert!(samples.iter().filter(|sample| sample.starts_with(char::is_lowercase)).count() <= 6, "{samples:?}");
        let command = report["command"].as_str().unwrap().strip_prefix("inkloom").unwrap();
        folder.run(&format!("{command} -o again")).succeeds();
        assert!(folder.weights("again") == folder.weights("model"));
    }
    // A network that is large enough to recite the list is stopped by held-out items.
    let sized = |count| Folder::with("a.txt", list(count)).run(&format!("train a.txt {BY_HEART} --json")).last();
    assert!(number(&sized(19)["copied"]) > 0.9 && number(&sized(20)["copied"]) < 0.2);
}
