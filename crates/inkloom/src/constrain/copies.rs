//! Filters against copies: of the sample's own text, of the training text, and of a list.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::history::History;
use super::rule::Filter;
use crate::corpus::{Corpus, Layout, ReadOptions, normalize};
use crate::escape::unescaped;
use crate::model::Fingerprints;
use crate::tokens::item_hash;
use crate::{Message, Result, message};

/// Longer items are held to the rule of spans instead.
const LONGEST_NEAR_COPY: usize = 30;

pub(super) struct NoRepeat;

impl Filter for NoRepeat {
    fn allows(&self, history: &History) -> bool {
        !history.repeats()
    }

    fn objection(&self) -> Message {
        message!("ran into ", no_repeat)
    }
}

pub(super) struct Novel {
    pub known: Arc<Fingerprints>,
    pub watches_spans: bool,
    /// For a short list, its characters: new items should not be one edit from an old one. Otherwise empty.
    pub alphabet: Vec<char>,
}

impl Filter for Novel {
    fn allows(&self, history: &History) -> bool {
        let ends_in_span = self.watches_spans && self.known.ends_in_copy(history.collapsed());
        !ends_in_span && !self.known.ends_in_document(history.characters())
    }

    fn accepts(&self, sample: &str) -> bool {
        let sample = normalize(sample);
        // The end of a sample ends its last line too.
        !self.known.is_copy(&sample) && !self.known.ends_in_document(&Vec::from_iter(sample.chars().chain(['\n'])))
    }

    fn prefers(&self, sample: &str) -> bool {
        if self.alphabet.is_empty() || sample.chars().count() > LONGEST_NEAR_COPY {
            return true;
        }
        let sample = normalize(sample);
        let mut splits = (0..=sample.len()).filter_map(|at| sample.split_at_checked(at));
        !splits.any(|(before, after)| {
            let rest = &after[after.chars().next().map_or(0, char::len_utf8)..];
            let is_known_with = |new: &char, tail| self.known.is_in_short_list(&format!("{before}{new}{tail}"));
            self.known.is_in_short_list(&format!("{before}{rest}"))
                || self.alphabet.iter().any(|new| is_known_with(new, rest) || is_known_with(new, after))
        })
    }

    fn objection(&self) -> Message {
        "was in the training text or written already".into()
    }
}

pub(super) struct ExcludedItems(FxHashSet<u64>);

impl ExcludedItems {
    pub fn read(path: &Path) -> Result<Self> {
        if std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() == 0) {
            return Ok(Self(FxHashSet::default()));
        }
        let list = Corpus::read(&[path.into()], &ReadOptions { layout: Some(Layout::Lines), ..Default::default() })?;
        // The list may be earlier output, which is escaped.
        Ok(Self(list.items().flat_map(|item| [item_hash(item.text), item_hash(&unescaped(item.text))]).collect()))
    }
}

impl Filter for ExcludedItems {
    fn accepts(&self, sample: &str) -> bool {
        !self.0.contains(&item_hash(&normalize(sample)))
    }

    fn objection(&self) -> Message {
        message!("ran into ", exclude_file)
    }
}
