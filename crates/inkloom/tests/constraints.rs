//! Every sample meets its constraints, by a matcher that shares no code with the library. The constraints are derived
//! from a witness, a text that meets them, so none may be refused. `INKLOOM_CASES` sets the cases for each model.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use clap::ValueEnum;
use inkloom::generate::{Event, Finish, Request, Scheduler};
use inkloom::tokens::TokenKind;
use inkloom::{
    ComputeOptions, Corpus, Error, FillOptions, GenerateOptions, Layout, Model, ModelKind, Sample, TrainOptions,
};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use regex::Regex;

const WORDS: [&str; 10] = ["the", "then", "there", "heron", "otter", "river", "rests", "near", "it", "Tern"];
const GAPS: [&str; 11] = [" ", " ", " ", " ", ", ", ". ", "? ", "\n", "\t", "  ", " \n"];
/// A string for each rhyme.
const RHYMES: [&str; 3] = ["花家沙", "山天船", "秋楼舟"];
const LINE_ENDS: [char; 6] = ['\n', '，', '。', '？', '！', '；'];

fn pick<T: Copy>(random: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(random).unwrap()
}

fn characters(text: &str) -> Vec<char> {
    text.chars().collect()
}

fn phrase(random: &mut ChaCha8Rng) -> String {
    let start: String =
        (0..random.random_range(1..4)).flat_map(|_| [pick(random, &WORDS), pick(random, &GAPS)]).collect();
    start + pick(random, &WORDS)
}

fn quatrain(random: &mut ChaCha8Rng) -> String {
    let (all, rhyme) = (characters(&RHYMES.concat()), characters(pick(random, &RHYMES)));
    let first = random.random_range(0..2);
    let endings = [pick(random, &all), rhyme[first], pick(random, &all), rhyme[first + 1]];
    endings.into_iter().zip("，。，。".chars()).flat_map(|(ending, stop)| [pick(random, &all), ending, stop]).collect()
}

struct Subject {
    name: String,
    model: Model,
    /// How it is asked to write.
    layout: Layout,
    texts: Vec<String>,
}

impl Subject {
    fn train(kind: ModelKind, tokens: TokenKind, layout: Layout) -> Self {
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let mut texts: Vec<_> =
            (0..80).map(|index| if index % 4 == 0 { quatrain(random) } else { phrase(random) }).collect();
        if layout == Layout::Text {
            texts = vec![texts.join("\n\n")];
        }
        let items = texts.iter().zip(WORDS.iter().cycle()).map(|(text, &query)| (query, text.as_str(), None));
        let options = TrainOptions {
            model: Some(kind),
            tokens: Some(tokens),
            layers: Some(if kind == ModelKind::Bigru { 2 } else { 1 }),
            hidden: Some(16),
            embed: Some(16),
            window: Some(16),
            batch: Some(16),
            steps: Some(40),
            compute: threads(1),
            ..Default::default()
        };
        let model = inkloom::train(&Corpus::from_items(layout, items).unwrap(), &options).unwrap();
        Self { name: format!("{kind:?} {tokens:?} {layout}"), model, layout, texts }
    }

    /// A transformer of random weights, whose tokens are bytes.
    fn pretrained(family: &str, layout: Layout) -> Self {
        let model = Model::load(format!("{}/tests/fixtures/{family}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        Self { name: format!("{family} {layout}"), model, layout, texts: Vec::new() }
    }

    fn layout(&self) -> Layout {
        self.layout
    }

    /// A model of pairs answers `prompt`, and the others go on from it.
    fn request(&self, prompt: &str, options: &GenerateOptions) -> inkloom::Result<Request> {
        if self.layout().has_queries() {
            Request::reply(&self.model, prompt, options)
        } else {
            Request::new(&self.model, prompt, options)
        }
    }

    fn write(&self, prompt: &str, options: &GenerateOptions) -> inkloom::Result<Vec<Sample>> {
        inkloom::generate::Stream::new(self.request(prompt, options)?, &options.compute)?.samples()
    }

    fn is_copy(&self, text: &str) -> bool {
        self.layout() != Layout::Text && self.texts.iter().any(|known| folded(known) == folded(text))
    }
}

static SUBJECTS: LazyLock<Vec<Subject>> = LazyLock::new(|| {
    let mut subjects = Vec::new();
    for &kind in ModelKind::value_variants() {
        for &tokens in TokenKind::value_variants() {
            subjects.extend(
                [Layout::Text, Layout::Lines, Layout::Pairs].map(|layout| Subject::train(kind, tokens, layout)),
            );
        }
    }
    subjects
});

static PRETRAINED: LazyLock<[Subject; 3]> = LazyLock::new(|| {
    [("gpt2", Layout::Text), ("llama", Layout::Text), ("qwen3", Layout::Pairs)]
        .map(|(family, layout)| Subject::pretrained(family, layout))
});

fn threads(count: usize) -> ComputeOptions {
    ComputeOptions { threads: Some(count), ..Default::default() }
}

fn collapsed(text: &str) -> String {
    static SPACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\s+").unwrap());
    SPACES.replace_all(text, " ").into_owned()
}

fn folded(text: &str) -> String {
    collapsed(text.trim()).to_lowercase()
}

fn lines(text: &str) -> Vec<Vec<char>> {
    text.split(LINE_ENDS).map(str::trim).filter(|line| !line.is_empty()).map(characters).collect()
}

fn initials(text: &str) -> String {
    lines(text).iter().map(|line| line[0]).collect()
}

fn rhymes(text: &str) -> bool {
    let endings: Vec<char> = lines(text).iter().skip(1).step_by(2).map(|line| line[line.len() - 1]).collect();
    endings.len() >= 2
        && all_differ(&endings)
        && RHYMES.iter().any(|rhyme| endings.iter().all(|&ending| rhyme.contains(ending)))
}

fn all_differ<T: Eq + std::hash::Hash>(values: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    values.into_iter().all(|value| seen.insert(value))
}

fn repeats(text: &str, run: usize) -> bool {
    [text, &collapsed(text)].iter().any(|form| !all_differ(characters(form).windows(run)))
}

/// Whether `--length` is exact rather than a cap.
fn is_exact(subject: &Subject, options: &GenerateOptions) -> bool {
    let GenerateOptions { paragraph, stop, pattern, ends_with, max_tokens, .. } = options;
    let has_other_end =
        *paragraph || !stop.is_empty() || pattern.is_some() || ends_with.is_some() || max_tokens.is_some();
    subject.layout() == Layout::Text && !has_other_end
}

/// A pattern for a typed text. In prose, a lone space also stands for a line break.
fn as_typed(text: &str, is_prose: bool) -> String {
    static RUNS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\s+|\S+").unwrap());
    let piece = |run: &str| if is_prose && run == " " { r"[ \n]".into() } else { regex::escape(run) };
    RUNS.find_iter(text).map(|run| piece(run.as_str())).collect()
}

/// The first constraint that `text` breaks.
fn broken(subject: &Subject, prompt: &str, options: &GenerateOptions, text: &str) -> Option<&'static str> {
    let prompt = if subject.layout().has_queries() { "" } else { prompt };
    let Some(written) = text.strip_prefix(prompt) else { return Some("prompt") };
    let (length, is_prose) = (written.chars().count(), subject.layout() == Layout::Text);
    let matches = |pattern: &String| Regex::new(&format!(r"\A(?:{pattern})\z")).unwrap().is_match(text);
    let holds = |part: &String| matches(&format!("(?s).*{}.*", as_typed(part, is_prose)));
    let spells =
        |acrostic: &String| if is_prose { initials(text).starts_with(acrostic) } else { initials(text) == *acrostic };
    let verdicts = [
        ("pattern", options.pattern.iter().all(matches)),
        ("contains", options.contains.iter().all(holds)),
        ("ends-with", options.ends_with.iter().all(|end| matches(&format!("(?s).*{}", as_typed(end, is_prose))))),
        ("exclude", !options.exclude.iter().any(holds)),
        ("min-length", text.chars().count() >= options.min_length.unwrap_or(0)),
        ("stop", !options.stop.iter().any(|stop| written.contains(stop))),
        ("paragraph", !(options.paragraph && written.contains("\n\n"))),
        ("acrostic", options.acrostic.iter().all(spells)),
        ("rhyme", !options.rhyme || rhymes(text)),
        ("no-repeat", !options.no_repeat.is_some_and(|run| repeats(text, run))),
        ("novel", !(options.novel && subject.is_copy(text))),
        (
            "length",
            options.length.is_none_or(|most| if is_exact(subject, options) { length == most } else { length <= most }),
        ),
    ];
    verdicts.into_iter().find(|(_, met)| !met).map(|(name, _)| name)
}

fn part_of(random: &mut ChaCha8Rng, text: &str) -> String {
    let start = random.random_range(0..text.chars().count());
    text.chars().skip(start).take(random.random_range(1..5)).collect()
}

fn pattern_for(random: &mut ChaCha8Rng, witness: &str) -> String {
    let piece = |run: &[char]| {
        let (literal, len) = (regex::escape(&String::from_iter(run)), run.len());
        match random.random_range(0..11) {
            0 => format!("(?s:.{{{len}}})"),
            1 => format!("[{literal}rt]+"),
            2 => format!("(otter|{literal})"),
            3 => format!(r"\w?{literal}"),
            4 => format!("[^#]{{1,{}}}", len + 2),
            5 => ".*".to_owned(),
            6 => format!(r"[^\n]{{{len}}}"),
            7 => format!(r"[\w ]{{0,{len}}}\s*\S*"),
            8 => format!(r"(?m:^|$|\b|\B){literal}[ \t]?"),
            _ => literal,
        }
    };
    characters(witness).chunks(3).map(piece).collect()
}

/// A prompt and options, and the witness that meets them.
fn random_case(random: &mut ChaCha8Rng, subject: &Subject) -> (String, GenerateOptions, String) {
    let witness = if random.random_bool(0.3) { quatrain(random) } else { phrase(random) };
    let (len, is_prose) = (witness.chars().count(), subject.layout() == Layout::Text);
    let given = if random.random() || subject.layout().has_queries() { 0 } else { random.random_range(1..len) };
    let prompt = match subject.layout() {
        Layout::Pairs => pick(random, &WORDS).to_owned(),
        _ => witness.chars().take(given).collect(),
    };
    let mut options = GenerateOptions {
        n: Some(2),
        temperature: vec![pick(random, &[0.0, 0.5, 1.0, 1.0, 3.0])],
        top_k: random.random_bool(0.15).then_some(3),
        top_p: random.random_bool(0.15).then_some(0.8),
        seed: Some(random.random()),
        length: Some(len - given),
        compute: threads(1),
        ..Default::default()
    };
    for _ in 0..random.random_range(1..6) {
        let (mut stricter, other) = (options.clone(), phrase(random));
        match random.random_range(0..12) {
            0 | 1 => stricter.pattern = Some(pattern_for(random, &witness)),
            2 => stricter.contains.push(part_of(random, &witness)),
            3 => stricter.ends_with = Some(witness.chars().skip(len - random.random_range(1..4)).collect()),
            4 => stricter.exclude.push(part_of(random, &other)),
            5 => stricter.min_length = Some(random.random_range(len / 2..=len)),
            6 => stricter.stop.push(part_of(random, &other)),
            7 => stricter.paragraph = is_prose,
            8 => stricter.acrostic = Some(initials(&witness)),
            // The matcher knows only the rhymes of the training text, which a pretrained model does not have.
            9 | 11 if subject.texts.is_empty() => stricter.particles = Some(pick(random, &[1, 3])),
            9 => stricter.rhyme = true,
            10 => stricter.no_repeat = Some(random.random_range(3..7)),
            // The witness vouches for one new sample only.
            _ => (stricter.novel, stricter.n) = (true, Some(1)),
        }
        if broken(subject, &prompt, &stricter, &witness).is_none() {
            options = stricter;
        }
    }
    if !is_exact(subject, &options) {
        options.length = pick(random, &[is_prose.then_some(60), options.length, Some(len + 5)]);
    }
    // No tokenizer needs more tokens than the witness has bytes.
    if subject.model.card().tokenizer.name() != "char" && random.random_bool(0.3) {
        options.max_tokens = Some(witness.chars().skip(given).map(char::len_utf8).sum());
    }
    (prompt, options, witness)
}

#[test]
fn constraints_that_can_be_met_are_met() {
    check_random_cases(&SUBJECTS, 20);
}

#[test]
fn constraints_that_can_be_met_are_met_in_bytes() {
    check_random_cases(&*PRETRAINED, 100);
}

fn check_random_cases(subjects: &[Subject], cases: usize) {
    let cases = std::env::var("INKLOOM_CASES").map_or(cases, |cases| cases.parse().unwrap());
    for (seed, subject) in (0..).zip(subjects) {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        for _ in 0..cases {
            let (prompt, options, witness) = random_case(random, subject);
            let case = format!("{}, prompt {prompt:?}, witness {witness:?}, {options:?}", subject.name);
            let samples = subject.write(&prompt, &options).unwrap_or_else(|error| panic!("{error}: {case}"));
            assert_eq!(Some(samples.len()), options.n, "{case}");
            for sample in samples {
                assert_eq!(broken(subject, &prompt, &options, &sample.text), None, "{sample:?}: {case}");
                assert!(options.max_tokens.is_none_or(|most| sample.tokens <= most), "{sample:?}: {case}");
                assert!(sample.loss.is_finite() && sample.loss >= 0.0, "{sample:?}: {case}");
            }
        }
    }
}

#[test]
fn half_a_word_may_go_on_as_no_known_word_does() {
    for subject in SUBJECTS.iter().filter(|subject| !subject.layout().has_queries()) {
        let options = GenerateOptions { pattern: Some("rivo".into()), compute: threads(1), ..Default::default() };
        assert_eq!(subject.write("riv", &options).unwrap()[0].text, "rivo", "{}", subject.name);
    }
}

#[test]
fn a_short_pattern_needs_no_room_for_a_stop_text() {
    for subject in SUBJECTS.iter().filter(|subject| subject.layout() == Layout::Text) {
        for (stop, length) in [("otter", 6), ("#", 100)] {
            let (pattern, stop, length) = (Some("near".into()), vec![stop.into()], Some(length));
            let options = GenerateOptions { pattern, stop, length, compute: threads(1), ..Default::default() };
            let sample = subject.write("", &options).unwrap().remove(0);
            assert_eq!((&*sample.text, sample.finish), ("near", Finish::End), "{}", subject.name);
        }
    }
}

#[test]
fn what_a_token_has_after_a_stop_text_does_not_count_toward_the_length() {
    for subject in SUBJECTS.iter().filter(|subject| subject.name.starts_with("Lstm Word")) {
        let (stop, min_length) = (vec!["h".into()], Some(6));
        let options = GenerateOptions { stop, min_length, n: Some(50), seed: Some(1), ..Default::default() };
        assert!(subject.write("", &options).unwrap().iter().all(|sample| sample.text.chars().count() >= 6));
    }
}

#[test]
fn samples_depend_on_neither_the_threads_nor_the_other_jobs() {
    let plain =
        GenerateOptions { n: Some(5), length: Some(20), seed: Some(7), compute: threads(1), ..Default::default() };
    let requests = [
        GenerateOptions { temperature: vec![0.0, 1.0], stop: vec!["r ".into()], ..plain.clone() },
        GenerateOptions { contains: vec!["heron".into()], n: Some(2), ..plain.clone() },
        GenerateOptions { novel: true, length: Some(3), n: Some(20), ..plain.clone() },
        plain,
    ];
    for subject in &*SUBJECTS {
        let mut scheduler = Scheduler::new(&subject.model, &threads(3)).unwrap();
        let mut results = BTreeMap::<_, (String, Vec<Sample>)>::new();
        let mut waiting = requests.iter();
        loop {
            // One at a time, so that jobs meet at different stages.
            if let Some(options) = waiting.next() {
                scheduler.submit(subject.request("the", options).unwrap());
            } else if scheduler.is_idle() {
                break;
            }
            scheduler.advance(|job, event| match event {
                Event::Text(piece) => results.entry(job).or_default().0 += &piece,
                Event::Sample(sample) => results.entry(job).or_default().1.push(sample),
                Event::Tokens(_) | Event::Done => {}
                Event::Failed(error) => panic!("{}: {error}", subject.name),
            });
        }
        assert_eq!(results.len(), requests.len());
        for (options, (pieces, samples)) in requests.iter().zip(results.into_values()) {
            assert_eq!(samples, subject.write("the", options).unwrap(), "{}, {options:?}", subject.name);
            assert_eq!(pieces, samples.iter().map(|sample| &*sample.text).collect::<String>(), "{}", subject.name);
            assert!(!options.novel || all_differ(samples.iter().map(|sample| folded(&sample.text))));
        }
    }
}

#[test]
fn every_model_fills_blanks_and_keeps_the_rest() {
    for subject in SUBJECTS.iter().chain(&*PRETRAINED) {
        for template in ["the ot_er", "_he riv__", "é山_，\n_"] {
            let query = if subject.layout().has_queries() { "near\t" } else { "" };
            let text = format!("{query}{template}");
            let samples = subject.model.fill(&text, &FillOptions { n: Some(4), ..Default::default() }).unwrap();
            let shape = Regex::new(&format!("^{}$", text.replace('_', "[^_]"))).unwrap();
            let case = format!("{}: {samples:?}", subject.name);
            assert!(samples.len() == 4 && samples.iter().all(|sample| shape.is_match(&sample.text)), "{case}");
            assert!(all_differ(samples.iter().map(|sample| &sample.text)), "{case}");
            assert!(samples.is_sorted_by_key(|sample| sample.loss), "{case}");
        }
    }
}

#[test]
fn impossible_constraints_give_the_reason() {
    let usual = || GenerateOptions { compute: threads(1), ..Default::default() };
    let pattern = |pattern: &str| GenerateOptions { pattern: Some(pattern.into()), ..usual() };
    let cases = [
        (GenerateOptions { contains: vec!["zoo".into()], ..usual() }, "never saw the character 'z'"),
        (GenerateOptions { contains: vec!["then".into()], exclude: vec!["he".into()], ..usual() }, "contradict"),
        (GenerateOptions { length: Some(4), ..pattern("heron") }, "need 5 characters, and --length allows only 4"),
        (GenerateOptions { min_length: Some(6), ..pattern("heron") }, "change --min-length"),
        (GenerateOptions { rhyme: true, ..pattern("[a-z ]+") }, "--rhyme needs"),
        (GenerateOptions { novel: true, n: Some(3), ..pattern("[tT][he]") }, "only 2 different texts"),
        (GenerateOptions { no_repeat: Some(2), ..pattern("thth") }, "--no-repeat"),
    ];
    for subject in SUBJECTS.iter().filter(|subject| subject.model.card().architecture.kind() == ModelKind::Lstm) {
        for (options, reason) in &cases {
            let result = subject.write("", options);
            let is_explained = matches!(&result, Err(Error::Unsatisfiable(message)) if message.spelled(inkloom::Message::flag).contains(reason));
            assert!(is_explained, "{}: no {reason:?} in {result:?}", subject.name);
        }
    }
}

#[test]
fn white_space_is_matched_as_it_is_printed() {
    let patterns = [
        r"[a-z]+\n[a-z]+\n[a-z]+",
        r"[^\n]{60}",
        "[A-Za-z ]{80}",
        r"([^\n]{5,9}\n){3}",
        r"\w+\t\w+ {2}\w",
        r"(?m)(^t\w+$\n){2}.",
    ];
    for subject in SUBJECTS.iter().filter(|subject| subject.name.starts_with("Lstm")) {
        let usual =
            GenerateOptions { n: Some(4), length: Some(90), seed: Some(1), compute: threads(1), ..Default::default() };
        let mut cases =
            Vec::from(patterns.map(|pattern| GenerateOptions { pattern: Some(pattern.into()), ..usual.clone() }));
        cases.push(GenerateOptions { contains: vec!["\n\n".into()], ..usual.clone() });
        cases.extend(["\t", "\n"].map(|text| GenerateOptions { exclude: vec![text.into()], ..usual.clone() }));
        for options in cases {
            let samples = subject.write("", &options).unwrap();
            for sample in &samples {
                assert_eq!(broken(subject, "", &options, &sample.text), None, "{sample:?}: {}", subject.name);
            }
            assert!(options.exclude.is_empty() || samples.iter().any(|sample| sample.text.contains(' ')));
        }
    }
}

#[test]
fn a_sample_says_when_its_temperature_was_raised() {
    let corpus = Corpus::from_items(Layout::Lines, [("", "otter", None), ("", "heron", None)]).unwrap();
    let model =
        inkloom::train(&corpus, &TrainOptions { steps: Some(300), compute: threads(1), ..Default::default() }).unwrap();
    let temperature = |novel| {
        let options = GenerateOptions { novel, temperature: vec![0.2], seed: Some(1), ..Default::default() };
        model.generate("", &options).unwrap()[0].temperature
    };
    assert!(temperature(false) == 0.2 && temperature(true) > 0.3);
}

#[test]
fn a_long_prompt_holds_up_no_other_job() {
    let subject = &SUBJECTS[0];
    let options =
        GenerateOptions { length: Some(5), stop: (0..10_000).map(|n| format!("#{n}")).collect(), ..Default::default() };
    let mut scheduler = Scheduler::new(&subject.model, &threads(1)).unwrap();
    scheduler.submit(subject.request(&"the river ".repeat(5000), &options).unwrap());
    let short = scheduler.submit(subject.request("the", &options).unwrap());
    let mut done = Vec::new();
    while !scheduler.is_idle() {
        scheduler.advance(|job, event| done.extend(matches!(event, Event::Done).then_some(job)));
    }
    assert!(done.len() == 2 && done[0] == short);
}

#[test]
fn novel_items_of_a_short_list_are_seldom_one_edit_from_an_old_one() {
    let names = "ana mia ava ella lila mila nora cora lena elena maria lara sara tara mara nina rina lina alina anna \
        emma ema leah noa zoe eva ada ida isla aria";
    let names: Vec<&str> = names.split(' ').collect();
    let corpus = Corpus::from_items(Layout::Lines, names.iter().map(|&name| ("", name, None))).unwrap();
    let model = inkloom::train(&corpus, &TrainOptions { compute: threads(1), ..Default::default() }).unwrap();
    let options = GenerateOptions { novel: true, n: Some(100), seed: Some(1), ..Default::default() };
    let is_near = |sample: &&Sample| names.iter().any(|name| strsim::levenshtein(name, &sample.text) <= 1);
    let near = model.generate("", &options).unwrap().iter().filter(is_near).count();
    assert!(near <= 10, "{near} of 100");
}
