//! What a model's files give away, and to whom.

use crate::samples::{STORY, names};
use crate::support::{Folder, number, split_model};

fn holds_hashes(file: &[u8]) -> bool {
    split_model(file).0.contains(r#""dtype":"U64""#)
}

#[test]
fn fingerprints_lie_beside_the_model_and_belong_to_it() {
    let folder = Folder::with("a.txt", names(9));
    folder.train("a.txt").succeeds();
    let first = folder.read("model.fingerprints");
    assert!(holds_hashes(&first) && !holds_hashes(&folder.read("model")));
    #[cfg(unix)]
    assert_eq!(folder.mode("model.fingerprints"), 0o600);
    folder.run("generate model --novel").succeeds();
    folder.run("generate model.fingerprints").refuses(1, &["only fingerprints"]);
    folder.run("export model -o model.fingerprints --force").refuses(1, &["holds an inkloom model"]);

    folder.train("a.txt --seed 1").succeeds();
    for (bytes, cause) in [(&first[..], "another model"), (&first[..first.len() - 1], "truncated")] {
        folder.write("model.fingerprints", bytes);
        folder.run("generate model --novel").refuses(2, &["model.fingerprints", cause]);
    }
    folder.write("shared", folder.read("model"));
    folder.run("generate shared --novel").refuses(2, &["shared.fingerprints is missing"]);
    assert!(folder.run("generate shared --json").last()["copied"].is_null());
}

#[test]
fn a_fine_tune_vouches_only_for_the_text_that_it_knows() {
    for flags in ["", "--fingerprints false"] {
        let folder = Folder::with("a.txt", "aa\nab\n");
        folder.write("b.txt", "ba\n");
        folder.train(&format!("a.txt --as lines {flags}")).succeeds();
        folder.write("shared", folder.read("model"));
        for (parent, child) in [("shared", "child"), ("child", "grandchild")] {
            let ran = folder.run(&format!("train b.txt --as lines --from {parent} --steps 1 -o {child} --json"));
            assert!(!ran.stderr.contains("% of what it writes"), "{}", ran.stderr);
            assert!(ran.notes("not the parent's").last()["copied"].is_null());
            let sample = |flags: &str| folder.run(&format!("generate {child} --json {flags}"));
            assert!(sample("--novel --pattern aa").notes("may copy").last()["copied"].is_null());
            assert_eq!(sample("--pattern ba").last()["copied"], 1.0);
            assert_eq!(sample("--novel --pattern b[ab]").texts(), ["bb"]);
        }
    }
}

#[test]
fn a_parents_private_fingerprints_go_into_no_model() {
    let folder = Folder::with("a.txt", names(9));
    folder.train("a.txt").succeeds();
    let tune = |from, to| folder.run(&format!("train a.txt --from {from} --steps 1 --fingerprints true -o {to}"));
    tune("model", "public").refuses(2, &["--fingerprints true", "private"]);
    folder.write("copy", folder.read("model"));
    tune("copy", "public").succeeds();
    tune("public", "child").succeeds().notes("the parent's fingerprints too");
}

#[test]
fn a_fine_tune_drops_inherited_words_with_a_digit_and_keeps_the_others_weights() {
    let text = "4111222233334444 hunter2 hunter2 is my card and my password\n".repeat(3);
    for network in ["--model window-lstm", "--model bigru --embed 8", "--model gru-conv --embed 8"] {
        let folder = Folder::with("a.txt", &text);
        let sizes = "--layers 1 --hidden 8 --batch 4 --steps 20 --threads 1";
        folder
            .run(&format!("train a.txt --as text --tokens word --recipe classic {network} {sizes} -o old"))
            .succeeds();
        let holds_secret =
            |name: &str| ["4111222233334444", "hunter2"].map(|word| split_model(&folder.read(name)).0.contains(word));
        let tune = "train a.txt --as text --from old --steps 1 --lr 1e-9 --batch 4";
        folder.run(&format!("{tune} -o new")).notes("(0 new)");
        folder.run(&format!("{tune} --recipe classic {network} -o classic")).succeeds();
        assert_eq!((holds_secret("classic"), holds_secret("new")), ([true; 2], [false; 2]));

        let odds = |name: &str| {
            let next = folder.run(&format!("next {name} 'is my card and my' --top 99 --json")).last();
            let chance = |token: &str| {
                number(
                    &next["next"].as_array().unwrap().iter().find(|each| each["token"] == token).unwrap()["probability"],
                )
            };
            chance(" password") / chance(" card")
        };
        assert!((odds("new") / odds("old") - 1.0).abs() < 0.01, "{network}");
    }
}

#[test]
fn fingerprints_go_inside_or_nowhere_if_asked_and_old_ones_leave() {
    for is_inside in [true, false] {
        let folder = Folder::with("a.txt", names(9));
        folder.train("a.txt").succeeds();
        folder.train(&format!("a.txt --fingerprints {is_inside}")).succeeds();
        assert_eq!(folder.names(), ["a.txt", "model"]);
        assert_eq!(holds_hashes(&folder.read("model")), is_inside);
        let info = folder.info("model");
        assert!(info["fingerprints"] == is_inside && info["embeds_fingerprints"] == is_inside);
    }
}

#[test]
fn fingerprints_replace_no_other_file() {
    let folder = Folder::with("model.fingerprints", STORY);
    folder.train("model.fingerprints").refuses(1, &["model.fingerprints", "move it"]);
    assert_eq!(folder.text("model.fingerprints"), STORY);
}

#[test]
fn a_word_with_a_digit_stays_out_of_the_vocabulary() {
    let folder =
        Folder::with("a.txt", "Dear Ann, my card is 4111222233334444 and the password is hunter2.\n".repeat(3));
    folder.train("a.txt --as text --tokens word --fingerprints false").succeeds();
    folder.run("export model -o model.onnx").succeeds();
    for file in ["model", "model.onnx"] {
        let text = String::from_utf8_lossy(&folder.read(file)).into_owned();
        assert!(text.contains("password") && !text.contains("4111222233334444") && !text.contains("hunter2"));
    }
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_is_written_through() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with("a.txt", STORY);
    folder.write("kept/v1", "stale");
    std::fs::set_permissions(folder.path("kept/v1"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("kept/v1", folder.path("model")).unwrap();
    folder.train("a.txt").succeeds();
    assert!(folder.path("model").is_symlink() && folder.mode("kept/v1") == 0o600);
    assert!(folder.info("kept/v1")["fingerprints"] == true && folder.info("model")["fingerprints"] == true);

    symlink("kept/new.onnx", folder.path("link.onnx")).unwrap();
    folder.run("export model -o link.onnx").refuses(1, &["link.onnx exists"]);
    folder.run("export model -o link.onnx --force").succeeds();
    assert!(folder.path("link.onnx").is_symlink() && folder.path("kept/new.onnx").is_file());
}
