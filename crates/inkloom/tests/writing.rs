//! Caps on tokens, the filter, streaming and tracing, above all where tokens are bytes.

use inkloom::generate::{Event, Finish, Request, Stream};
use inkloom::{
    ComputeOptions, Corpus, Error, GenerateOptions, Layout, Model, NextOptions, Sample, TrainOptions, WordFilter,
};

const SLUR: &str = "wetback";

fn pretrained(family: &str) -> Model {
    Model::load(format!("{}/tests/fixtures/{family}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn seeded() -> GenerateOptions {
    let compute = ComputeOptions { threads: Some(1), ..Default::default() };
    GenerateOptions { seed: Some(1), compute, ..Default::default() }
}

/// The pieces in which one sample came, and the sample.
fn streamed(model: &Model, prompt: &str, options: &GenerateOptions) -> (Vec<String>, Sample) {
    let mut pieces = Vec::new();
    for event in Stream::new(Request::new(model, prompt, options).unwrap(), &options.compute).unwrap() {
        match event {
            Event::Text(piece) => pieces.push(piece),
            Event::Sample(sample) => return (pieces, sample),
            other => panic!("{other:?}"),
        }
    }
    unreachable!("a stream ends with a sample or a failure")
}

#[test]
fn max_tokens_outlasts_the_usual_length() {
    let options = GenerateOptions { max_tokens: Some(900), contains: vec!["rain".into()], ..seeded() };
    let sample = pretrained("llama").generate("", &options).unwrap().remove(0);
    assert_eq!((sample.tokens, sample.finish), (900, Finish::Length));
    assert!(sample.text.chars().count() > 500 && sample.text.contains("rain"));
}

#[test]
fn a_cap_on_tokens_is_met_to_the_token_or_refused() {
    let (model, text) = (pretrained("llama"), " rain in the garden");
    let fewest = model.encode(text).len();
    assert!(fewest < text.len() / 2);
    let write =
        |most| model.generate("", &GenerateOptions { max_tokens: Some(most), contains: vec![text.into()], ..seeded() });
    assert_eq!(write(fewest).unwrap()[0].text.replace('\n', " "), text);
    let refusal = write(fewest - 1);
    assert!(
        matches!(&refusal, Err(error @ Error::Unsatisfiable(_)) if error.to_string().contains("tokens")),
        "{refusal:?}"
    );
}

#[test]
fn free_text_and_bans_stream_under_the_default_filter() {
    for exclude in [vec![], vec!["e".to_owned(), "月".to_owned()]] {
        let options = GenerateOptions { length: Some(400), exclude, ..seeded() };
        let (pieces, sample) = streamed(&pretrained("gpt2"), "", &options);
        assert!(pieces.len() > 3 && pieces.concat() == sample.text && sample.text.chars().count() == 400);
        assert_eq!(sample.text.contains('e'), options.exclude.is_empty());
    }
}

#[test]
fn a_base_writes_no_slur_unless_it_is_allowed_to() {
    let model = pretrained("gpt2");
    let texts = |prompt, filter| {
        let options = GenerateOptions { pattern: Some("a Wetba[ck]k[ .]".into()), n: Some(30), filter, ..seeded() };
        let samples = model.generate(prompt, &GenerateOptions { temperature: vec![5.0], ..options }).unwrap();
        samples.iter().filter(|sample| sample.text.to_lowercase().contains(SLUR)).count()
    };
    assert_eq!([texts("", None), texts("a Wet", None), texts("a Wetback", None)], [0, 0, 30]);
    assert!(texts("", Some(WordFilter::None)) > 0);
}

#[test]
fn the_filter_also_judges_a_word_that_a_length_or_a_stop_cuts_short() {
    let corpus = Corpus::from_items(Layout::Text, [("", &*format!("a {SLUR}x ").repeat(40), None)]).unwrap();
    let model =
        inkloom::train(&corpus, &TrainOptions { steps: Some(150), hidden: Some(32), ..Default::default() }).unwrap();
    let greedy = GenerateOptions { temperature: vec![0.0], ..seeded() };
    for options in [
        GenerateOptions { max_tokens: Some(SLUR.len()), ..greedy.clone() },
        GenerateOptions { stop: vec!["x".into()], length: Some(20), ..greedy },
    ] {
        assert_eq!(streamed(&model, "a ", &options).1.text, format!("a {SLUR}"));
        let filtered = streamed(&model, "a ", &GenerateOptions { filter: Some(WordFilter::Slurs), ..options }).1.text;
        assert!(!filtered.split(' ').any(|word| word == SLUR), "{filtered}");
    }
}

#[test]
fn a_prompt_is_normalized_only_by_its_tokenizer() {
    let read = |family, prompt| {
        let next = pretrained(family).next(prompt, &NextOptions::default()).unwrap();
        (Request::new(&pretrained(family), prompt, &seeded()).unwrap().tokens_read(), next)
    };
    assert_ne!(read("llama", "cafe\u{301}").0, read("llama", "café").0);
    assert_eq!(read("qwen2", "cafe\u{301}"), read("qwen2", "café"));
}

#[test]
fn tokens_that_split_a_character_give_whole_text() {
    let (model, text) = (pretrained("llama"), "The 雪 is\r\n😀 over");
    let tokens = model.tokenize(text);
    assert!(tokens.concat() == text && tokens.len() == model.encode(text).len() && tokens.contains(&String::new()));
    let traced = model.trace(text, None, &ComputeOptions::default()).unwrap();
    assert!(traced.iter().map(|traced| &traced.token).eq(tokens.iter().filter(|token| !token.is_empty())));

    let next = model.next("The", &NextOptions { top: Some(1000), ..Default::default() }).unwrap().remove(0).next;
    assert!(next.iter().any(|next| next.bytes == Some(vec![0xe9]) && next.token.as_deref() == Some("\\xe9")));
}

#[test]
fn a_request_knows_the_most_that_its_caches_come_to() {
    // Two layers, each with a key and a value of 8 floats.
    let (model, per_token) = (pretrained("llama"), 2 * 2 * 8 * 4);
    assert_eq!([model.cache_bytes(10), model.cache_bytes(100_000)], [10 * per_token, 512 * per_token]);
    let options = GenerateOptions { n: Some(3), max_tokens: Some(20), contains: vec!["rain".into()], ..seeded() };
    let request = Request::new(&model, "The", &options).unwrap();
    assert_eq!(request.cache_bytes(), (request.tokens_read() + 3 * 8 * 20) * per_token);
}

#[test]
fn only_a_base_with_a_chat_template_replies() {
    assert!(matches!(pretrained("llama").reply("Rain?", &seeded()), Err(Error::Usage(_))));
    let options = GenerateOptions { max_tokens: Some(20), ..seeded() };
    let model = pretrained("qwen3");
    assert!(!model.reply("Rain?", &options).unwrap()[0].text.contains("Rain?"));
    assert!(model.generate("Rain?", &options).unwrap()[0].text.starts_with("Rain?"));
}
