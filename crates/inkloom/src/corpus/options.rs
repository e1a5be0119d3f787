//! What a user can say about the input.

use std::fmt;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::decode::USUAL_ENCODINGS;
use crate::{Error, Result, message};

/// How the input is divided into items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Running prose: each file or row is a document
    Text,
    /// A list: each line or row is an item
    Lines,
    /// A query, a tab and its answer on each line
    Pairs,
    /// Each line answers the one before
    Chat,
}

impl Layout {
    pub fn has_queries(self) -> bool {
        matches!(self, Self::Pairs | Self::Chat)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Text => "text",
            Self::Lines => "lines",
            Self::Pairs => "pairs",
            Self::Chat => "chat",
        })
    }
}

// A doc comment here could become the description of any command that flattens these flags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[command(next_help_heading = "Reading")]
pub struct ReadOptions {
    /// How to divide the input [default: chosen from the data]
    #[arg(long = "as", value_name = "LAYOUT")]
    pub layout: Option<Layout>,
    /// The input's encoding, such as gbk, big5, shift_jis or latin1 [default: utf-8]
    #[arg(long, value_name = "LABEL")]
    pub encoding: Option<String>,
    /// The table column that holds the text: a name, or a number from 1
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    /// The table column that holds the queries that the text answers
    #[arg(long, value_name = "NAME")]
    pub query_column: Option<String>,
    /// The table column that holds each item's label, such as its author or style
    #[arg(long, value_name = "NAME")]
    pub label_column: Option<String>,
    /// Whether the first row holds column names [default: chosen from the data]
    #[arg(long, value_name = "true|false")]
    pub header: Option<bool>,
}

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
