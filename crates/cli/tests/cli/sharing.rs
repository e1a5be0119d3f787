//! What a model's files give away, and to whom.

use crate::samples::{STORY, names};
use crate::support::{Folder, split_model};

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
    folder.train("a.txt --from shared").succeeds().notes("not the parent's");
    folder.run("generate model --novel").succeeds();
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
