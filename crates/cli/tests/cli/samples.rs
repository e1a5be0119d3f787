//! Small texts, and models of them that are trained once for all tests.

use std::sync::OnceLock;

use crate::support::{BY_HEART, Folder};

pub const FOX: &str = "The quick brown fox jumps over the lazy dog";
pub const STORY: &str = "\
The lamp in the mill burned late, and the miller sat beneath it
counting sacks that were not there. His daughter brought him
soup and asked what he had lost. Only the thread, he said.

In the morning the river had risen over the garden, and all
the cabbages sailed off toward the town in a long green line.
Who would believe it?
";
pub const PAIRS: &str = "hello\tgood day\nwho are you\ta small loom\n你好\t你好，朋友\nbye\tso long\n";
pub const POEMS: &str = "\
text,form
\"春山花，夏水家。\n秋风月，冬雪沙。\",long
\"秋水天，冬风山。\n春雪月，夏花船。\",long
Ash,short
Elm,short
";

/// Up to 1,728 different names, in an order that mixes their syllables.
pub fn names(count: usize) -> String {
    const SYLLABLES: [&str; 12] = ["ba", "den", "fi", "gor", "ka", "lu", "mi", "nor", "os", "pel", "ru", "sta"];
    let name = |index: usize| [1, 12, 144].map(|place| SYLLABLES[index * 1091 / place % 12]).concat() + "\n";
    (0..count).map(name).collect()
}

pub struct Trained {
    bytes: OnceLock<Vec<u8>>,
    text: fn() -> String,
    flags: &'static str,
}

impl Trained {
    const fn on(text: fn() -> String, flags: &'static str) -> Self {
        Self { bytes: OnceLock::new(), text, flags }
    }

    /// A new folder that holds only the model, as `model`.
    pub fn folder(&self) -> Folder {
        let train = || {
            let folder = Folder::with("input.txt", (self.text)());
            folder.run(&format!("train input.txt -o model --fingerprints true {BY_HEART} {}", self.flags)).succeeds();
            folder.read("model")
        };
        Folder::with("model", self.bytes.get_or_init(train))
    }
}

pub static STORY_MODEL: Trained = Trained::on(|| STORY.into(), "--as text");
pub static WORD_MODEL: Trained = Trained::on(|| STORY.into(), "--as text --tokens word --min-count 1");
pub static NAME_MODEL: Trained = Trained::on(|| names(40), "--holdout 0.25");
pub static PAIR_MODEL: Trained = Trained::on(|| PAIRS.into(), "");
pub static POEM_MODEL: Trained = Trained::on(|| POEMS.into(), "--column text --label-column form");
