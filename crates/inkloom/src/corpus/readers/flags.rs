//! What the options mean to the readers.

use encoding_rs::Encoding;

use super::decode::USUAL_ENCODINGS;
use crate::corpus::options::{Layout, ReadOptions};
use crate::{Error, Result, message};

impl ReadOptions {
    pub(super) fn column_flags(&self) -> impl Iterator<Item = &str> {
        [&self.column, &self.query_column, &self.label_column].into_iter().flatten().map(|flag| flag.trim())
    }

    pub(super) fn asks_for_table(&self) -> bool {
        self.column_flags().next().is_some()
    }

    pub(super) fn declared_encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(label) = &self.encoding else { return Ok(None) };
        // People write `latin-1`, `shift-jis` and `utf_8`; the standard lists only some of these spellings.
        [label.clone(), label.replace('_', "-"), label.replace(['-', '_'], "")]
            .iter()
            .find_map(|spelling| Encoding::for_label_no_replacement(spelling.as_bytes()))
            .map(Some)
            .ok_or_else(|| {
                Error::Usage(message!(encoding, " {label:?} is unknown; usual labels are {USUAL_ENCODINGS}"))
            })
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.column_flags().any(|flag| flag.is_empty() || flag.parse() == Ok(0usize)) {
            return Err(Error::Usage("a column is given by its name, or by a number from 1".into()));
        }
        match self.layout {
            Some(layout) if layout != Layout::Pairs && self.query_column.is_some() => {
                Err(Error::Usage(message!(query_column, " makes pairs, but the layout is {layout}; leave one out")))
            }
            _ => Ok(()),
        }
    }
}
