//! Model files that travelled, were cut, or were never ours.

use crate::samples::{STORY, STORY_MODEL};
use crate::support::{Folder, split_model};

fn join_model(header: &str, tensors: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), tensors].concat()
}

fn edited(model: &[u8], old: &str, new: &str) -> Vec<u8> {
    let (header, tensors) = split_model(model);
    assert!(header.contains(old), "no {old} in {header}");
    join_model(&header.replace(old, new), tensors)
}

#[test]
fn a_model_names_no_folder_and_works_alone() {
    let (home, away) = (STORY_MODEL.folder(), Folder::new());
    home.write("private/story.txt", STORY);
    home.write("private/parent", home.read("model"));
    let story = home.path("private/story.txt").display().to_string();
    home.run(&format!(
        "train '{story}' --valid '{story}' --from private/parent --steps 2 -o private/model --fingerprints true"
    ))
    .succeeds();
    away.write("moved", home.read("private/model"));
    drop(home);
    let model = away.read("moved");
    assert!(split_model(&model).0.contains("story.txt") && !split_model(&model).0.contains("private"));
    for line in ["generate moved --novel --length 20", "fill moved la_p", "next moved", "info moved"] {
        assert!(!away.run(line).output().is_empty());
    }
}

#[test]
fn a_bad_file_is_named_for_what_is_wrong_with_it() {
    let folder = STORY_MODEL.folder();
    let model = folder.read("model");
    let ending_in = |last: f32| [&model[..model.len() - 4], &last.to_le_bytes()].concat();
    let cuts = [5, 8, 9, 200, model.len() / 2, model.len() - 1].map(|len| (model[..len].to_vec(), "truncated"));
    let others = [
        (Vec::new(), "empty"),
        (STORY.into(), "not an inkloom model"),
        (join_model(r#"{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#, &[0; 4]), "another program"),
        (edited(&model, r#"format_version\":2"#, r#"format_version\":99"#), "newer"),
        (edited(&model, r#"hidden\":64"#, r#"hidden\":65"#), "edited"),
        (edited(&model, "input.txt", "other.txt"), "checksum"),
        (ending_in(0.125), "checksum"),
        (ending_in(f32::NAN), "not a number"),
    ];
    for (bytes, phrase) in cuts.into_iter().chain(others) {
        folder.write("bad", bytes);
        folder.run("generate bad").refuses(1, &["bad ", phrase]);
    }
    folder.run("info missing").refuses(1, &["missing"]);
}

#[cfg(target_os = "linux")]
#[test]
fn no_memory_is_taken_on_a_headers_word() {
    let folder = STORY_MODEL.folder();
    let wide = edited(&folder.read("model"), r#"hidden\":64"#, r#"hidden\":4096"#);
    folder.write("wide", edited(&wide, r#"layers\":1"#, r#"layers\":16"#));
    folder.write("long", b"\xff\xff\xff\x03\0\0\0\0{");
    folder
        .write("foreign", join_model(r#"{"w":{"dtype":"U8","shape":[999999999],"data_offsets":[0,999999999]}}"#, &[]));
    std::fs::File::options().write(true).open(folder.path("foreign")).unwrap().set_len(1 << 30).unwrap();
    for (name, phrase) in [("wide", "edited"), ("long", "truncated"), ("foreign", "another program")] {
        folder.run_after("ulimit -v 300000", &format!("info {name}")).refuses(1, &[phrase]);
    }
}
