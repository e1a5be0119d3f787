//! The constraints that the options ask for, and what to say when they cannot be met.

use std::sync::Arc;

use super::copies::{ExcludedItems, NoRepeat, Novel};
use super::regex::Regex;
use super::rule::{Filter, Rule};
use super::verse::{DistinctRhymes, Verse};
use crate::corpus::{Layout, normalize};
use crate::model::{Card, Fingerprints};
use crate::{Error, GenerateOptions, Result, message};

pub(super) fn rules(card: &Card, options: &GenerateOptions) -> Result<Vec<Box<dyn Rule>>> {
    let is_prose = card.text.layout == Layout::Text;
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

/// Why no text of any length meets the constraints.
pub(super) fn contradiction(card: &Card, options: &GenerateOptions, prompt: &str) -> Error {
    let required = options
        .contains
        .iter()
        .chain(&options.ends_with)
        .chain(&options.acrostic)
        .map(|text| normalize(text))
        .collect::<String>();
    let is_unknown =
        |&character: &char| character != ' ' && !card.tokenizer.knows(character) && !prompt.contains(character);
    Error::Unsatisfiable(match required.chars().find(is_unknown) {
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
