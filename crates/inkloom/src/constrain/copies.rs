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
}

impl Filter for Novel {
    fn allows(&self, history: &History) -> bool {
        !(self.watches_spans && self.known.ends_in_copy(history.collapsed()))
    }

    fn accepts(&self, sample: &str) -> bool {
        !self.known.is_copy(&normalize(sample))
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
