//! Constraints on verse leave a poem its length.

use std::sync::LazyLock;

use inkloom::{ComputeOptions, Corpus, GenerateOptions, Layout, Model, Sample, TrainOptions};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const ONE_THREAD: ComputeOptions = ComputeOptions { threads: Some(1), precision: inkloom::Precision::Auto };

/// Its poems never rhyme on purpose. Of those labelled "long", four in five have eight lines, and the rest four.
static POET: LazyLock<Model> = LazyLock::new(|| {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let characters: Vec<char> = "花家沙麻瓜霞山天船圆年寒秋楼舟流愁头".chars().collect();
    let poem = |index: usize| {
        let (label, is_long) =
            if index.is_multiple_of(4) { ("short", false) } else { ("long", random.random_bool(0.8)) };
        let marks = "，。".chars().cycle().take(if is_long { 8 } else { 4 });
        let line = |mark| [*characters.choose(&mut random).unwrap(), *characters.choose(&mut random).unwrap(), mark];
        (marks.flat_map(line).collect::<String>(), label)
    };
    let poems: Vec<_> = (0..2000).map(poem).collect();
    let corpus = Corpus::from_items(Layout::Lines, poems.iter().map(|(text, label)| ("", &**text, Some(*label))));
    let options =
        TrainOptions { hidden: Some(64), steps: Some(600), batch: Some(16), compute: ONE_THREAD, ..Default::default() };
    inkloom::train(&corpus.unwrap(), &options).unwrap()
});

fn write(options: GenerateOptions) -> Vec<Sample> {
    POET.generate(
        "",
        &GenerateOptions { n: Some(200), temperature: vec![1.0], seed: Some(1), compute: ONE_THREAD, ..options },
    )
    .unwrap()
}

#[test]
fn rhyme_does_not_shorten_a_poem() {
    let long_ones = |rhyme| {
        let poems = write(GenerateOptions { rhyme, label: Some("long".into()), ..Default::default() });
        poems.iter().filter(|poem| poem.text.chars().count() >= 24).count()
    };
    let (free, rhymed) = (long_ones(false), long_ones(true));
    assert!(free > 120 && rhymed + 25 > free, "{rhymed} of 200 are long with rhyme, and {free} without");
}

#[test]
fn an_acrostic_ends_with_a_whole_line() {
    for label in [None, Some("long".into())] {
        let poems =
            write(GenerateOptions { acrostic: Some("花山秋天".into()), rhyme: true, label, ..Default::default() });
        assert!(poems.iter().all(|poem| poem.text.ends_with(['，', '。'])), "{poems:?}");
    }
}
