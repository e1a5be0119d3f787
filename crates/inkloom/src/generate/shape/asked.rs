//! The constraints that the options ask for, and what to say when they cannot be met.

use super::regex::Rule;
use super::verse::Verse;
use crate::corpus::{Layout, normalize};
use crate::model::Card;
use crate::tokens::UNKNOWN;
use crate::{Error, GenerateOptions, Result, message};

pub(super) fn rules(options: &GenerateOptions) -> Result<Vec<Rule>> {
    let mut rules = Vec::from_iter(options.pattern.as_deref().map(Rule::pattern).transpose()?);
    rules.extend(options.paragraph.then(|| Rule::pattern(r".*\S.*")).transpose()?);
    rules.extend(options.contains.iter().map(|text| Rule::contains(text)));
    rules.extend(options.ends_with.as_deref().map(Rule::ends_with));
    rules.extend((!options.exclude.is_empty()).then(|| Rule::excludes(&options.exclude)));
    Ok(rules)
}

pub(super) fn verse(card: &Card, options: &GenerateOptions) -> Option<Verse> {
    let acrostic: Vec<char> =
        normalize(options.acrostic.as_deref().unwrap_or("")).chars().filter(|first| !first.is_whitespace()).collect();
    (options.rhyme || !acrostic.is_empty()).then(|| Verse {
        acrostic,
        rhyme: options.rhyme,
        closed: card.layout != Layout::Text,
    })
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
    let is_unknown = |&character: &char| {
        !character.is_whitespace() && card.vocabulary.character(character) == UNKNOWN && !prompt.contains(character)
    };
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
