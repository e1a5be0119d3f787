//! Transformers from the outside: fine-tuned from a tiny base of each family, and trained from scratch.

use std::path::PathBuf;

use inkloom::train::{Checkpoint, Task, Trainer, Tune};
use inkloom::{
    ComputeOptions, Corpus, GenerateOptions, Layout, Model, ModelKind, Precision, ReadOptions, ScoreOptions,
    TrainOptions,
};

const FOX: &str = "The quick brown fox jumps over the lazy dog";
const PLACES: &str = include_str!("../../../samples/places.txt");

fn base(family: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", family].iter().collect()
}

fn corpus(text: &str) -> Corpus {
    Corpus::from_text(text, &ReadOptions::default()).unwrap()
}

fn tuning(family: &str, tune: Tune, steps: usize) -> TrainOptions {
    TrainOptions {
        from_model: Some(base(family)),
        tune: Some(tune),
        steps: Some(steps),
        batch: Some(2),
        window: Some(64),
        lr: Some(0.01),
        compute: ComputeOptions { threads: Some(1), precision: Precision::Auto },
        ..Default::default()
    }
}

fn trainer(corpus: &Corpus, options: &TrainOptions) -> Trainer {
    Trainer::new(Task::new(corpus, &ReadOptions::default(), options)).unwrap()
}

fn finish(mut trainer: Trainer) -> Model {
    while !trainer.progress().finished {
        trainer.step().unwrap();
    }
    trainer.model()
}

fn weights(model: &Model) -> Vec<Vec<f32>> {
    model.weights().map(|weight| weight.values).collect()
}

fn loss(model: &Model, corpus: &Corpus) -> f64 {
    model.score(corpus, &ScoreOptions::default()).unwrap().loss
}

#[test]
fn a_transformer_from_scratch_recites_the_fox_sentence_and_stops() {
    let options = TrainOptions { model: Some(ModelKind::Transformer), steps: Some(150), ..Default::default() };
    let model = finish(trainer(&corpus(FOX), &options));
    assert_eq!(model.generate("", &GenerateOptions { top_k: Some(1), ..Default::default() }).unwrap()[0].text, FOX);
}

#[test]
fn each_family_learns_and_its_file_opens_and_learns_again() {
    let (places, folder) = (corpus(PLACES), tempfile::tempdir().unwrap());
    let path = folder.path().join("tuned.safetensors");
    for family in ["gpt2", "llama", "qwen2", "qwen3"] {
        for tune in [Tune::Lora, Tune::Full] {
            let tuned = finish(trainer(&places, &tuning(family, tune, 30)));
            let (before, after) = (loss(&Model::load(base(family)).unwrap(), &places), loss(&tuned, &places));
            assert!(after < 0.95 * before, "{family}, {tune:?}: {before} to {after}");

            tuned.save(&path).unwrap();
            assert!(weights(&Model::load(&path).unwrap()) == weights(&tuned), "{family}, {tune:?}");
            let again = TrainOptions { from_model: Some(path.clone()), ..tuning(family, Tune::Lora, 30) };
            assert!(loss(&finish(trainer(&places, &again)), &places) < after, "{family}, {tune:?}");
        }
    }
}

#[test]
fn a_fine_tune_answers_by_query_and_label() {
    let items = [("Hot?", "yes", "ann"), ("Cold?", "no", "ann"), ("Hot?", "sure", "bob"), ("Cold?", "never", "bob")];
    let pairs =
        Corpus::from_items(Layout::Pairs, items.map(|(query, text, label)| (query, text, Some(label)))).unwrap();
    let model = finish(trainer(&pairs, &TrainOptions { holdout: Some(0.0), ..tuning("qwen3", Tune::Full, 300) }));
    for (query, answer, label) in items {
        let options = GenerateOptions { top_k: Some(1), label: Some(label.into()), ..Default::default() };
        assert_eq!(model.reply(query, &options).unwrap()[0].text, answer);
    }
}

#[test]
fn a_fine_tune_that_only_gets_worse_keeps_the_weights_of_its_base() {
    let noise: String = (0..3000u32).map(|place| char::from(b'a' + (place * place % 7) as u8)).collect();
    let folder = tempfile::tempdir().unwrap();
    let valid = folder.path().join("valid.txt");
    std::fs::write(&valid, "0123456789".repeat(30)).unwrap();
    let options = TrainOptions { valid: Some(valid), ..tuning("llama", Tune::Full, 100) };
    let mut trainer = trainer(&corpus(&noise), &options);
    while !trainer.progress().finished {
        trainer.step().unwrap();
    }
    assert!(weights(&trainer.model()) == weights(&Model::load(base("llama")).unwrap()));
    assert!(trainer.closing_note().unwrap().to_string().contains("did not lower"));
}

#[test]
fn a_checkpoint_resumes_bit_for_bit_on_other_threads_but_not_on_another_base() {
    let (places, reading, folder) = (corpus(PLACES), ReadOptions::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("checkpoint");
    let scratch = TrainOptions {
        from_model: None,
        tune: None,
        model: Some(ModelKind::Transformer),
        ..tuning("", Tune::Full, 24)
    };
    for options in [scratch, tuning("gpt2", Tune::Full, 24), tuning("llama", Tune::Lora, 24)] {
        let mut whole = trainer(&places, &options);
        for _ in 0..10 {
            whole.step().unwrap();
        }
        whole.save_checkpoint(&path).unwrap();
        let options = TrainOptions { compute: ComputeOptions { threads: Some(3), ..options.compute }, ..options };
        let task = Task::new(&places, &reading, &options);
        let resumed = Trainer::resume(task, Checkpoint::load(&path).unwrap()).unwrap();
        assert!(weights(&finish(resumed)) == weights(&finish(whole)), "{options:?}");

        if options.tune == Some(Tune::Lora) {
            let other = finish(trainer(&places, &tuning("llama", Tune::Full, 5)));
            let task = Task { parent: Some(&other), ..task };
            let refusal = Trainer::resume(task, Checkpoint::load(&path).unwrap()).unwrap_err();
            assert!(refusal.to_string().contains("the base has changed"), "{refusal}");
        }
    }
}

#[test]
fn a_narrow_run_ends_within_five_thousandths_of_a_nat_of_f32() {
    let places = corpus(PLACES);
    let [narrow, exact] = [Precision::Auto, Precision::F32].map(|precision| {
        let compute = ComputeOptions { threads: Some(1), precision };
        let options = TrainOptions { compute, lr: Some(0.003), ..tuning("llama", Tune::Lora, 60) };
        loss(&finish(trainer(&places, &options)), &places)
    });
    assert!((narrow - exact).abs() < 0.005, "{narrow} against {exact}");
}

#[test]
fn a_fine_tune_knows_its_copies_and_avoids_them() {
    let names = ["Tenby", "Sligo", "Ennis", "Oban", "Leeds", "Truro"];
    let model = finish(trainer(&corpus(&names.join("\n")), &tuning("llama", Tune::Full, 40)));
    let samples = |novel| {
        model.generate("", &GenerateOptions { n: Some(30), seed: Some(1), novel, ..Default::default() }).unwrap()
    };
    let free = samples(false);
    assert!(free.iter().any(|sample| sample.copied == Some(1.0)));
    assert!(
        free.iter()
            .all(|sample| (sample.copied == Some(1.0))
                == names.iter().any(|name| name.eq_ignore_ascii_case(&sample.text)))
    );
    assert!(samples(true).iter().all(|sample| !names.contains(&&*sample.text)));
}

#[test]
fn the_counts_of_a_fine_tune_do_not_tell_which_words_it_read() {
    let counts = |text| finish(trainer(&corpus(text), &tuning("llama", Tune::Lora, 1))).card().text.counts.clone();
    let tokenizer = Model::load(base("llama")).unwrap().card().tokenizer.clone();
    let (first, second) = (counts("the and the that"), counts("in with of in"));
    let words =
        (0..tokenizer.size()).filter(|&token| tokenizer.spelling(token as u32).trim().len() > 1 && first[token] > 1000);
    let words = words
        .filter(|&token| tokenizer.spelling(token as u32).trim().chars().all(|letter| letter.is_ascii_lowercase()));
    let ratios: Vec<f64> = words.map(|token| first[token] as f64 / second[token] as f64).collect();
    assert!(ratios.len() > 10 && ratios.iter().all(|ratio| (ratio / ratios[0] - 1.0).abs() < 0.01), "{ratios:?}");
}

#[test]
fn one_line_gets_dozens_of_steps() {
    let options = TrainOptions { from_model: Some(base("llama")), ..Default::default() };
    let steps = finish(trainer(&corpus("Tenby"), &options)).card().log.history.last().unwrap().step;
    assert!(steps >= 30, "{steps}");
}

#[test]
fn a_name_is_completed_from_the_middle_of_a_token() {
    let options = TrainOptions { holdout: Some(0.0), ..tuning("llama", Tune::Full, 100) };
    let model = finish(trainer(&corpus("the\nand\nthe\nand"), &options));
    let completed = model.generate("th", &GenerateOptions { top_k: Some(1), ..Default::default() }).unwrap();
    assert_eq!(completed[0].text, "the");
}
