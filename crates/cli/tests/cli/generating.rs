//! Prompts, temperatures, seeds and lengths.

use std::collections::HashSet;

use crate::samples::{NAME_MODEL, PAIR_MODEL, POEM_MODEL, STORY, STORY_MODEL, WORD_MODEL};
use crate::support::{Folder, number};

#[test]
fn any_prompt_is_kept_as_typed_and_length_counts_after_it() {
    for folder in [STORY_MODEL.folder(), WORD_MODEL.folder()] {
        for prompt in ["", "T", "THE  mille\u{301}r ", STORY] {
            let output = folder.run(&format!("generate model '{prompt}' --length 401")).output();
            assert_eq!(output.strip_prefix(prompt).unwrap().strip_suffix('\n').unwrap().chars().count(), 401);
        }
    }
}

#[test]
fn a_pretrained_model_takes_the_flags_that_count_its_tokens_and_steer_it() {
    let (folder, model) = (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../inkloom/tests/fixtures/qwen3"));
    let flags = "--contains 明月 --max-tokens 12 --particles 4 --filter profanity --seed 1 --json";
    for command in ["generate", "reply"] {
        let sample = folder.run(&format!("{command} '{model}' Hello {flags}")).last();
        assert!(sample["text"].as_str().unwrap().contains("明月") && number(&sample["tokens"]) <= 12.0, "{sample}");
    }
    folder.run(&format!("generate '{model}' --contains wetback")).fails(1, &["--filter none"]);
    folder.run(&format!("generate '{model}' --particles 0")).fails(2, &["--particles"]);
}

#[test]
fn unknown_characters_are_named_once() {
    let ran = STORY_MODEL.folder().run("generate model 'ΩThe Ωlamp' -n 3 --length 5 --json").succeeds();
    assert_eq!(ran.stderr.matches('Ω').count(), 1);
    assert!(ran.texts().iter().all(|text| text.starts_with("ΩThe Ωlamp")));
}

#[test]
fn a_prompt_finds_the_other_case_and_width() {
    for (folder, typed, known) in [(POEM_MODEL.folder(), "春山花,", "春山花，"), (NAME_MODEL.folder(), "KA", "ka")]
    {
        let [from_typed, from_known] = [typed, known].map(|prompt| folder.run(&format!("next model {prompt} --json")));
        assert_eq!(from_typed.stderr, "");
        assert_eq!(from_typed.output(), from_known.output());
    }
}

#[test]
fn a_word_model_completes_half_a_word() {
    let output =
        WORD_MODEL.folder().run("generate model 'The lamp in the mill bur' --temperature 0 --length 8").output();
    assert_eq!(output, "The lamp in the mill burned late\n");
}

#[test]
fn extreme_temperatures_are_greedy_or_uniform() {
    let texts =
        STORY_MODEL.folder().run("generate model 'The l' --temperature 0,1e-30,1e30 --length 3000 --seed 1 --json");
    let texts = texts.texts();
    assert!(texts[0].starts_with(&STORY[..40]) && texts[0] == texts[1]);
    let alphabet: HashSet<char> = STORY.chars().collect();
    for &character in &alphabet {
        let ratio = (texts[2].matches(character).count() * alphabet.len()) as f64 / 3000.0;
        assert!((0.5..1.5).contains(&ratio), "{character:?}: {ratio}");
    }
}

#[test]
fn the_tightest_cuts_are_greedy() {
    let folder = NAME_MODEL.folder();
    let greedy = folder.run("generate model --temperature 0 -n 5").output();
    for cut in ["--top-k 1", "--top-p 0", "--min-p 1"] {
        assert_eq!(folder.run(&format!("generate model --temperature 2 -n 5 {cut}")).output(), greedy, "{cut}");
    }
}

#[test]
fn the_reported_seed_repeats_the_output() {
    let folder = NAME_MODEL.folder();
    let [first, second] = [(); 2].map(|()| folder.run("generate model -n 30").succeeds());
    assert_ne!(first.stdout, second.stdout);
    let seed = first.stderr.strip_suffix(" repeats this\n").unwrap();
    assert_eq!(folder.run(&format!("generate model -n 30 --threads 3 {seed}")).output(), first.stdout);
}

#[test]
fn an_item_without_an_end_is_capped_and_reported() {
    let ran = NAME_MODEL.folder().run("generate model --length 3 --temperature 0 --json").notes("length cap");
    let sample = ran.last();
    assert!(sample["finish"] == "length" && sample["text"].as_str().unwrap().len() == 3, "{sample}");
}

#[test]
fn a_line_break_in_an_item_is_shown_and_typed_as_an_escape() {
    let lines = POEM_MODEL.folder().run(r"generate model '春山花，夏水家。\n' --label long --temperature 0").lines();
    assert_eq!(lines, [r"春山花，夏水家。\n秋风月，冬雪沙。"]);
}

#[test]
fn every_pair_of_a_small_file_is_learnt_and_answered_line_by_line() {
    let folder = PAIR_MODEL.folder();
    let answers = folder.pipe("\u{feff}hello\r\nwho are you\n 你好 \nbye", "reply model --temperature 0").lines();
    assert_eq!(answers, ["good day", "a small loom", "你好，朋友", "so long"]);
    assert!(folder.info("model")["history"].as_array().unwrap().iter().all(|point| point["valid_loss"].is_null()));
}

#[test]
fn fill_gives_the_best_few() {
    let lines = STORY_MODEL.folder().run("fill model 'The l*mp in the m*ll burned' --blank '*' -n 3").lines();
    assert_eq!((lines.len(), &*lines[0]), (3, "The lamp in the mill burned"));
}

#[test]
fn gru_conv_reads_the_text_after() {
    let folder = Folder::with("a.txt", STORY);
    folder.train("a.txt --model gru-conv").succeeds();
    let loss = |after| {
        number(&folder.run(&format!("generate model --length 3 --seed 1 --after {after} --json")).last()["loss"])
    };
    assert_ne!(loss("garden"), loss("miller"));
}
