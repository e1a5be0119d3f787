//! The constraints that the options ask for, and what to say when they cannot be met.

use std::sync::Arc;

use super::copies::{ExcludedItems, NoRepeat, Novel};
use super::offensive::WordFilter;
use super::regex::Regex;
use super::rule::{Filter, Rule};
use super::verse::{DistinctRhymes, Verse};
use crate::corpus::normalize;
use crate::model::{Card, Fingerprints};
use crate::{Error, GenerateOptions, Result, message};

/// How hard the rules are to meet by chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Demand {
    /// There are none.
    Nothing,
    /// They only forbid texts, so a sample never owes anything.
    Ban,
    /// A pattern, or a length.
    Form,
    /// Some text must come at some place.
    Text,
}

impl Demand {
    pub fn of(options: &GenerateOptions) -> Self {
        if !options.contains.is_empty() || options.ends_with.is_some() || options.is_verse() {
            Self::Text
        } else if options.pattern.is_some() || options.paragraph || options.min_length.is_some() {
            Self::Form
        } else if options.exclude.is_empty() {
            Self::Nothing
        } else {
            Self::Ban
        }
    }
}

pub(super) fn rules(options: &GenerateOptions, is_prose: bool) -> Result<Vec<Box<dyn Rule>>> {
    let mut rules = Vec::<Box<dyn Rule>>::new();
    if let Some(pattern) = &options.pattern {
        rules.push(Box::new(Regex::pattern(pattern)?));
    }
    if options.paragraph {
        rules.push(Box::new(Regex::pattern(r"(?s).*\S.*")?));
    }
    for text in &options.contains {
        rules.push(Box::new(Regex::contains(text, is_prose)));
    }
    if let Some(text) = &options.ends_with {
        rules.push(Box::new(Regex::ends_with(text, is_prose)));
    }
    if !options.exclude.is_empty() {
        rules.push(Box::new(Regex::excludes(&options.exclude, is_prose)));
    }
    if options.is_verse() {
        let initials = normalize(options.acrostic.as_deref().unwrap_or(""));
        let acrostic = initials.chars().filter(|initial| !initial.is_whitespace()).collect();
        rules.push(Box::new(Verse { acrostic, rhyme: options.rhyme, closed: !is_prose }));
    }
    Ok(rules)
}

/// `known` is given for `--novel`.
pub(super) fn filters(
    card: &Card,
    known: Option<&Arc<Fingerprints>>,
    options: &GenerateOptions,
) -> Result<Vec<Box<dyn Filter>>> {
    let mut filters = Vec::<Box<dyn Filter>>::new();
    if let Some(known) = known {
        let alphabet = if known.is_short_list() { card.learnt_characters() } else { Vec::new() };
        filters.push(Box::new(Novel {
            known: known.clone(),
            watches_spans: known.has_spans(card.text.layout),
            alphabet,
        }));
    }
    if options.no_repeat.is_some() {
        filters.push(Box::new(NoRepeat));
    }
    if let Some(path) = &options.exclude_file {
        filters.push(Box::new(ExcludedItems::read(path)?));
    }
    if options.rhyme {
        filters.push(Box::new(DistinctRhymes));
    }
    Ok(filters)
}

/// Refuses a required text that has a word which `--filter` forbids.
pub(super) fn word_filter(options: &GenerateOptions) -> Result<WordFilter> {
    let filter = options.filter.unwrap_or(WordFilter::None);
    filter.check()?;
    if options.contains.iter().chain(&options.ends_with).any(|text| filter.objects("", text, 0, true)) {
        let advice = message!(filter, " none allows it");
        return Err(Error::Unsatisfiable(message!("a required text has a word that ", filter, " forbids; ", [advice])));
    }
    Ok(filter)
}

/// A character of a required text that the model cannot write.
pub(super) fn unwritable(card: &Card, options: &GenerateOptions, prompt: &str) -> Option<char> {
    let required = options.contains.iter().chain(&options.ends_with).chain(&options.acrostic);
    let required: String = required.map(|text| normalize(text)).collect();
    required
        .chars()
        .find(|&character| character != ' ' && !card.tokenizer.knows(character) && !prompt.contains(character))
}

/// Why no text of any length meets the constraints.
pub(super) fn contradiction(card: &Card, options: &GenerateOptions, prompt: &str) -> Error {
    Error::Unsatisfiable(match unwritable(card, options, prompt) {
        Some(unknown) => message!("the constraints cannot be met: the model never saw the character {unknown:?}"),
        None if options.rhyme => {
            message!(
                "the constraints cannot be met: ",
                rhyme,
                " needs four lines or more, of Chinese characters that the model knows"
            )
        }
        None => {
            "the constraints cannot be met: they contradict each other, or need characters that the model never saw"
                .into()
        }
    })
}
