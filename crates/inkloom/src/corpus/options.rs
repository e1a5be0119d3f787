//! What a user can say about the input.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How the input is divided into items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Layout {
    /// Running prose: each file or row is a document
    Text,
    /// A list: each line or row is an item
    Lines,
    /// A query, a tab and its answer on each line
    Pairs,
    /// A conversation: each turn, or line, answers the one before
    Chat,
}

impl Layout {
    /// Whether each item answers a query.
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

/// How to read the input. What is left unset is chosen from the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[cfg_attr(feature = "clap", command(next_help_heading = "Reading"))]
pub struct ReadOptions {
    /// How to divide the input [default: chosen from the data]
    #[cfg_attr(feature = "clap", arg(long = "as", value_name = "LAYOUT"))]
    pub layout: Option<Layout>,
    /// The input's encoding, such as gbk, big5, shift_jis or latin1 [default: utf-8]
    #[cfg_attr(feature = "clap", arg(long, value_name = "LABEL"))]
    pub encoding: Option<String>,
    /// The table column that holds the text: a name, a dotted path such as author.name, or a number from 1
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub column: Option<String>,
    /// The table column that holds the queries that the text answers
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub query_column: Option<String>,
    /// The table column that holds each item's label, such as its author or style
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub label_column: Option<String>,
    /// Learn only this person's turns of a conversation [default: everyone, each as a label]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub speaker: Option<String>,
    /// Whether the first row holds column names [default: chosen from the data]
    #[cfg_attr(feature = "clap", arg(long, value_name = "true|false"))]
    pub header: Option<bool>,
}
