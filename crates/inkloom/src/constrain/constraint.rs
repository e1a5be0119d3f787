//! A request's constraints, compiled once for all of its samples.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::ending::{Ending, Finish};
use super::guide::{FORBIDDEN, Guide, Position};
use super::history::History;
use super::rule::Filter;
use super::rules::filters;
use super::stops::Stops;
use super::trie::Walk;
use super::verse::ends_line;
use crate::corpus::{Layout, normalize};
use crate::model::{Card, Fingerprints};
use crate::tokens::{Token, item_hash};
use crate::{Error, GenerateOptions, Message, Result, message};

const PROSE_LENGTH: usize = 500;
/// The cap for prose that ends by itself.
const PASSAGE_LENGTH: usize = 1000;
/// A model that gives an end less than this does not want one. It is raised to this after an acrostic's last line, so
/// that a model that wanted more lines ends there and not within one.
const LIKELY_END: f32 = 0.01;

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

/// An item under the rules of verse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Poem {
    /// Its number of lines is for the model to choose.
    Open,
    /// An acrostic gives its number of lines.
    Closed,
}

/// A sample in the making.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft {
    /// The whole characters after the prompt.
    pub text: String,
    pub tokens: usize,
    pub finish: Option<Finish>,
    position: Position,
    history: History,
}

impl Draft {
    /// After the prompt. An end token counts as one.
    pub fn characters(&self) -> usize {
        self.position.characters
    }
}

/// For each token, the logarithm of the lookahead after it: negative infinity where the rules could no longer be met.
#[derive(Debug, Default)]
pub(crate) struct Mask {
    pub lookahead: Vec<f32>,
    walk: Walk,
}

pub(crate) struct Constraint {
    card: Arc<Card>,
    /// As typed.
    prompt: String,
    /// The end of the prompt that the first token is to repeat.
    healed: String,
    /// The most characters after the prompt.
    length: usize,
    ending: Ending,
    stops: Stops,
    guide: Option<Guide>,
    filters: Vec<Box<dyn Filter>>,
    demand: Demand,
    poem: Option<Poem>,
    start: Draft,
}

impl Constraint {
    /// `known` is given for `--novel`.
    pub fn new(
        card: &Arc<Card>,
        known: Option<&Arc<Fingerprints>>,
        prompt: &str,
        options: &GenerateOptions,
    ) -> Result<Self> {
        let is_prose = card.text.layout == Layout::Text;
        if options.paragraph && !is_prose {
            return Err(Error::Usage(message!(
                paragraph,
                " is for models of prose; this one writes whole items anyway"
            )));
        }
        let stops = Stops::new(&options.stop, options.paragraph.then_some(&card.text.paragraph_break))?;
        let ends_by_rule = options.pattern.is_some() || options.ends_with.is_some();
        let mut ending = match is_prose {
            false => Ending::Token,
            true if !stops.is_empty() => Ending::Stop,
            true if ends_by_rule => Ending::Anywhere,
            true if options.length.is_none() && !options.needs_automaton() => Ending::Token,
            true => Ending::Length,
        };
        let usual_length = match is_prose {
            true if stops.is_empty() => PROSE_LENGTH,
            true => PASSAGE_LENGTH,
            false => card.text.longest_item.clamp(32, 50_000) * 2,
        };
        let guide_for = |ending| Guide::new(card, prompt, options, &stops, ending, usual_length);
        let guide = match options.needs_automaton().then(|| guide_for(ending)) {
            // No stop text can follow, but the rules themselves say where the sample ends.
            Some(Err(Error::Unsatisfiable(_))) if ending == Ending::Stop && ends_by_rule => {
                ending = Ending::Anywhere;
                Some(guide_for(ending)?)
            }
            guide => guide.transpose()?,
        };

        let filters = filters(card, known, options)?;
        if known.is_some() {
            // A short length alone leaves few texts too.
            let is_short = guide.is_none() && options.length.is_some_and(|length| length < 8);
            let by_length = is_short.then(|| guide_for(ending)).transpose()?;
            if let Some(guide) = guide.as_ref().or(by_length.as_ref()) {
                check_enough_are_novel(guide, &filters, prompt, options.total())?;
            }
        }
        let mut history = History::new(options.no_repeat);
        if !filters.is_empty() {
            prompt.chars().for_each(|character| history.push(character));
        }
        Ok(Self {
            card: card.clone(),
            prompt: prompt.into(),
            healed: String::new(),
            length: guide.as_ref().map_or(options.length.unwrap_or(usual_length), Guide::length),
            ending,
            stops,
            guide,
            filters,
            demand: demand_of(options),
            poem: (options.is_verse() && !is_prose).then_some(if options.acrostic.is_some() {
                Poem::Closed
            } else {
                Poem::Open
            }),
            start: Draft { history, ..Draft::default() },
        })
    }

    /// Token healing: makes the first token repeat `end`, the end of the prompt, unless the rules allow no such token.
    pub fn heal(&mut self, end: &str) -> bool {
        self.healed = end.into();
        let (mut mask, size) = (Mask::default(), self.card.tokenizer.size());
        if !end.is_empty()
            && self.mask(&self.start, size, &mut mask)
            && mask.lookahead.iter().all(|&worth| worth == FORBIDDEN)
        {
            self.healed.clear();
        }
        self.healed == end
    }

    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn demand(&self) -> Demand {
        self.demand
    }

    pub fn poem(&self) -> Option<Poem> {
        self.poem
    }

    /// Whether there is a mask.
    pub fn has_rules(&self) -> bool {
        self.guide.is_some()
    }

    /// Whether a draft that has begun may still be dropped.
    pub fn may_fail(&self) -> bool {
        self.guide.is_some() || !self.filters.is_empty()
    }

    /// What dropped drafts did.
    pub fn objections(&self) -> Vec<Message> {
        self.filters.iter().map(|filter| filter.objection()).collect()
    }

    pub fn start(&self) -> Draft {
        self.start.clone()
    }

    /// The part of a draft's text that no stop text can take back.
    pub fn settled<'a>(&self, draft: &'a Draft) -> &'a str {
        &draft.text[..self.stops.settled(&draft.text)]
    }

    /// How far along a draft is: the fewest characters that it still owes.
    pub fn stage(&self, draft: &Draft) -> Option<u32> {
        self.guide.as_ref().filter(|_| draft.finish.is_none()).map(|guide| guide.distance(draft.position.state))
    }

    /// Whether `token` only marks the place where prose is cut, and is not the model's choice.
    pub fn is_cut(&self, token: Token) -> bool {
        self.ending == Ending::Anywhere && token == self.card.tokenizer.end()
    }

    fn healed_at(&self, draft: &Draft) -> &str {
        if draft.tokens == 0 { &self.healed } else { "" }
    }

    /// Rules out the tokens that cannot come next whatever the rules. `log_total` is the logits' log-sum-exp.
    pub fn restrict(&self, draft: &Draft, logits: &mut [f32], log_total: f32) {
        let tokenizer = &self.card.tokenizer;
        let end = &mut logits[tokenizer.end() as usize];
        match self.ending {
            _ if draft.tokens == 0 && self.prompt.is_empty() => *end = FORBIDDEN,
            Ending::Token if self.poem == Some(Poem::Closed) && draft.text.ends_with(ends_line) => {
                *end = end.max(log_total + LIKELY_END.ln());
            }
            Ending::Token => {}
            Ending::Anywhere => *end = log_total + Ending::chance_anywhere(self.length).ln() as f32,
            Ending::Stop | Ending::Length => *end = FORBIDDEN,
        }
        tokenizer.restrict(logits, self.healed_at(draft), draft.position.partial);
    }

    /// Fills `mask` for `width` logits. Returns false if there are no rules, and so no mask.
    pub fn mask(&self, draft: &Draft, width: usize, mask: &mut Mask) -> bool {
        let Some(guide) = &self.guide else { return false };
        let (tokenizer, at, healed) = (&self.card.tokenizer, draft.position, self.healed_at(draft));
        mask.lookahead.resize(width, FORBIDDEN);
        let value = |added, state| guide.lookahead(state, at.characters + added);
        guide.evaluate(tokenizer, at, healed, value, &mut mask.walk, &mut mask.lookahead);
        if healed.is_empty() && guide.may_end(at) {
            mask.lookahead[tokenizer.end() as usize] = 0.0;
        }
        true
    }

    /// Appends the characters that `token` adds to `text`, and says where the draft then stands.
    fn spell(&self, draft: &Draft, token: Token, text: &mut String) -> Option<Position> {
        let (at, before) = (draft.position, text.len());
        let mut partial = at.partial.push(&self.card.tokenizer.bytes(token)[self.healed_at(draft).len()..], text)?;
        // A token may run past an exact length.
        let (added, room) = (text[before..].chars().count(), self.length - at.characters);
        if added >= room {
            text.truncate(text[before..].char_indices().nth(room).map_or(text.len(), |(end, _)| before + end));
            partial = Default::default();
        }
        let state = self.guide.as_ref().map_or(at.state, |guide| guide.walk(at.state, &text[before..]));
        Some(Position { state, characters: at.characters + added.min(room), partial })
    }

    /// Whether a token that the mask allows also keeps the text UTF-8, and passes the filters. The draft is unchanged.
    pub fn allows(&self, draft: &mut Draft, token: Token) -> bool {
        if self.filters.is_empty() && !self.card.tokenizer.is_byte_level() {
            return true;
        }
        let mut text = String::new();
        if self.spell(draft, token, &mut text).is_none() {
            return false;
        }
        let bookmark = draft.history.bookmark();
        let is_allowed = text.chars().all(|character| {
            draft.history.push(character);
            self.filters.iter().all(|filter| filter.allows(&draft.history))
        });
        draft.history.go_back(bookmark);
        is_allowed
    }

    /// Adds a token that [`Constraint::allows`].
    pub fn advance(&self, draft: &mut Draft, token: Token) {
        if token == self.card.tokenizer.end() {
            let is_written = usize::from(!self.is_cut(token));
            draft.tokens += is_written;
            draft.position.characters += is_written;
            draft.finish = Some(Finish::End);
            return;
        }
        let mut text = std::mem::take(&mut draft.text);
        let seen = text.len();
        draft.position = self.spell(draft, token, &mut text).expect("an allowed token");
        draft.tokens += 1;
        if !self.filters.is_empty() {
            text[seen..].chars().for_each(|character| draft.history.push(character));
        }
        if let Some((start, finish)) = self.stops.find(&text, seen) {
            text.truncate(start);
            draft.finish = Some(finish);
        } else if draft.position.characters == self.length {
            draft.finish = Some(Finish::Length);
        }
        draft.text = text;
    }

    /// Whether a finished draft passes the checks that need all of it.
    pub fn accepts(&self, draft: &Draft) -> bool {
        self.filters.is_empty() || passes(&self.filters, &(self.prompt.clone() + &draft.text))
    }

    /// Whether an accepted draft, whose last token had a loss of `end_loss`, is also a good one to give.
    pub fn prefers(&self, draft: &Draft, end_loss: f32) -> bool {
        if self.poem.is_some() {
            // A line that missed its rhyme may run on and on, or break off.
            let runs_on = draft.text.chars().count() > self.card.text.longest_item;
            let breaks_off = end_loss > -LIKELY_END.ln() && !draft.text.ends_with(ends_line);
            if runs_on || breaks_off {
                return false;
            }
        }
        self.filters.iter().all(|filter| filter.prefers(&(self.prompt.clone() + &draft.text)))
    }
}

fn passes(filters: &[Box<dyn Filter>], sample: &str) -> bool {
    filters.iter().all(|filter| filter.accepts(sample))
}

fn demand_of(options: &GenerateOptions) -> Demand {
    if !options.contains.is_empty() || options.ends_with.is_some() || options.is_verse() {
        Demand::Text
    } else if options.pattern.is_some() || options.paragraph || options.min_length.is_some() {
        Demand::Form
    } else if options.exclude.is_empty() {
        Demand::Nothing
    } else {
        Demand::Ban
    }
}

/// Refuses at once what the search would take long to give up on.
fn check_enough_are_novel(guide: &Guide, filters: &[Box<dyn Filter>], prompt: &str, asked: usize) -> Result<()> {
    let novel = guide.all_texts().map(|texts| {
        let samples = texts.iter().map(|text| format!("{prompt}{text}")).filter(|sample| passes(filters, sample));
        samples.map(|sample| item_hash(&normalize(&sample))).collect::<FxHashSet<_>>().len()
    });
    match novel.or_else(|| guide.count_below(asked)).filter(|&possible| possible < asked) {
        Some(possible) => Err(Error::Unsatisfiable(message!(
            "only {possible} different texts meet the constraints and are not in the training text, and ",
            novel,
            " needs {asked}"
        ))),
        None => Ok(()),
    }
}
