//! A request's constraints, compiled once for all of its samples.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::ending::{Ending, Finish};
use super::extent::Extent;
use super::guide::{FORBIDDEN, Guide, Position};
use super::history::History;
use super::offensive::WordFilter;
use super::rule::Filter;
use super::rules::{Demand, filters, word_filter};
use super::stops::Stops;
use super::trie::Walk;
use super::verse::ends_line;
use crate::corpus::{Layout, normalize};
use crate::model::{Card, Fingerprints};
use crate::tokens::{Token, item_hash};
use crate::{Error, GenerateOptions, Message, Result, message};

/// This many characters before its cap, a sample that should end by itself is steered again.
const WIND_DOWN: usize = 200;
/// A model that gives an end less than this does not want one. It is raised to this after an acrostic's last line, so
/// that a model that wanted more lines ends there and not within one.
const LIKELY_END: f32 = 0.01;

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
    pub finish: Option<Finish>,
    position: Position,
    history: History,
}

impl Draft {
    pub fn tokens(&self) -> usize {
        self.position.tokens
    }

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
    extent: Extent,
    stops: Stops,
    guide: Option<Guide>,
    filters: Vec<Box<dyn Filter>>,
    words: WordFilter,
    /// Whether the rules are bans that one particle keeps by striking tokens out, with no lookahead.
    only_masks: bool,
    poem: Option<Poem>,
    start: Draft,
}

impl Constraint {
    /// `known` is given for `--novel`. `options` must have its defaults for the model.
    pub fn new(
        card: &Arc<Card>,
        known: Option<&Arc<Fingerprints>>,
        prompt: &str,
        options: &GenerateOptions,
        is_reply: bool,
    ) -> Result<Self> {
        if options.paragraph && card.text.layout != Layout::Text {
            return Err(Error::Usage(message!(
                paragraph,
                " is for models of prose; this one writes whole items anyway"
            )));
        }
        let stops = Stops::new(&options.stop, options.paragraph.then_some(&card.text.paragraph_break))?;
        let words = word_filter(options)?;
        let only_masks = Demand::of(options) == Demand::Ban && options.particles == Some(1);
        let mut extent = Extent::new(card, options, is_reply, options.needs_automaton() && !only_masks);
        let guide_for = |extent| Guide::new(card, prompt, options, &stops, extent);
        let guide = match options.needs_automaton().then(|| guide_for(extent)) {
            // No stop text can follow, but the rules themselves say where the sample ends.
            Some(Err(Error::Unsatisfiable(_))) if extent.ending == Ending::Stop && options.ends_by_rule() => {
                extent.ending = Ending::Anywhere;
                Some(guide_for(extent)?)
            }
            guide => guide.transpose()?,
        };

        let filters = filters(card, known, options)?;
        if known.is_some() {
            // A short length alone leaves few texts too.
            let is_short = guide.is_none() && options.length.is_some_and(|length| length < 8);
            let by_length = is_short.then(|| guide_for(extent)).transpose()?;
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
            length: guide.as_ref().map_or(extent.length.unwrap_or(extent.usual_length), Guide::length),
            extent,
            stops,
            guide,
            filters,
            words,
            only_masks,
            poem: (options.is_verse() && !extent.is_prose).then_some(if options.acrostic.is_some() {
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
        if !end.is_empty() && self.first_choices() == Some(0) {
            self.healed.clear();
        }
        self.healed == end
    }

    /// The number of tokens that the first mask allows, if there is one.
    pub fn first_choices(&self) -> Option<usize> {
        let mut mask = Mask::default();
        let has_mask = self.mask(&self.start, self.card.tokenizer.size(), &mut mask);
        has_mask.then(|| mask.lookahead.iter().filter(|&&worth| worth > FORBIDDEN).count())
    }

    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// The most tokens after the prompt. A token may be a single byte.
    pub fn most_tokens(&self) -> usize {
        let by_length = self.length * if self.card.tokenizer.is_byte_level() { char::MAX.len_utf8() } else { 1 };
        self.extent.tokens.map_or(by_length, |most| most.min(by_length))
    }

    pub fn only_masks(&self) -> bool {
        self.only_masks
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
        (self.guide.is_some() && !self.only_masks) || !self.filters.is_empty()
    }

    /// Whether a draft needs no more steering: it meets the rules whatever comes, and is in no hurry to end.
    pub fn is_met(&self, draft: &Draft) -> bool {
        let has_time = |guide: &Guide| self.extent.ending == Ending::Length || guide.room(draft.position) > WIND_DOWN;
        self.filters.is_empty()
            && self.guide.as_ref().is_some_and(|guide| guide.is_met(draft.position) && has_time(guide))
    }

    /// The logarithm of the weight that a finished draft has for the way in which it ended.
    pub fn worth_of_ending(&self, draft: &Draft) -> f32 {
        let cut_off = self.guide.as_ref().filter(|_| draft.finish == Some(Finish::Length));
        cut_off.map_or(0.0, |guide| guide.lookahead(draft.position.state, self.length))
    }

    /// What dropped drafts did.
    pub fn objections(&self) -> Vec<Message> {
        let words = (self.words != WordFilter::None).then(|| message!("came to a dead end or ran into ", filter));
        self.filters.iter().map(|filter| filter.objection()).chain(words).collect()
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
        self.extent.ending == Ending::Anywhere && token == self.card.tokenizer.end()
    }

    /// The end of the prompt that the draft's next token must repeat.
    pub fn healed_at(&self, draft: &Draft) -> &str {
        if draft.tokens() == 0 { &self.healed } else { "" }
    }

    /// Rules out the tokens that cannot come next whatever the request.
    pub fn restrict(&self, draft: &Draft, logits: &mut [f32]) {
        self.card.tokenizer.restrict(logits, self.healed_at(draft), draft.position.partial);
    }

    /// Then gives the end token the part that it has in this request. `log_total` is the logits' log-sum-exp.
    pub fn weigh_end(&self, draft: &Draft, logits: &mut [f32], log_total: f32) {
        let end = &mut logits[self.card.tokenizer.end() as usize];
        match self.extent.ending {
            _ if *end == FORBIDDEN => {}
            _ if draft.tokens() == 0 && self.prompt.is_empty() => *end = FORBIDDEN,
            Ending::Token if self.poem == Some(Poem::Closed) && draft.text.ends_with(ends_line) => {
                *end = end.max(log_total + LIKELY_END.ln());
            }
            Ending::Token => {}
            Ending::Anywhere => *end = log_total + Ending::chance_anywhere(self.length).ln() as f32,
            Ending::Stop | Ending::Length => *end = FORBIDDEN,
        }
    }

    /// Fills `mask` for `width` logits. Returns false if there are no rules, and so no mask.
    pub fn mask(&self, draft: &Draft, width: usize, mask: &mut Mask) -> bool {
        let Some(guide) = &self.guide else { return false };
        let (tokenizer, at, healed) = (&self.card.tokenizer, draft.position, self.healed_at(draft));
        mask.lookahead.resize(width, FORBIDDEN);
        guide.mask(tokenizer, at, healed, &mut mask.walk, &mut mask.lookahead);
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
        Some(Position { state, characters: at.characters + added.min(room), tokens: at.tokens + 1, partial })
    }

    fn is_full(&self, at: Position) -> bool {
        at.characters == self.length || Some(at.tokens) == self.extent.tokens
    }

    /// Whether a token that the mask allows also keeps the text UTF-8 and long enough, and passes the filters. The draft is unchanged.
    pub fn allows(&self, draft: &mut Draft, token: Token) -> bool {
        let has_checks = !self.filters.is_empty() || self.words != WordFilter::None || !self.stops.is_empty();
        if !has_checks && !self.card.tokenizer.is_byte_level() {
            return true;
        }
        let mut text = std::mem::take(&mut draft.text);
        let seen = text.len();
        let is_allowed = self.spell(draft, token, &mut text).is_some_and(|position| {
            let stop = self.stops.find(&text, seen).map(|(start, _)| start);
            let kept = &text[..stop.unwrap_or(text.len())];
            // The mask counts what a token has after a stop text as well.
            let is_too_short = stop.is_some() && kept.chars().count() < self.guide.as_ref().map_or(0, Guide::least);
            // A word that a token of several characters ends on counts as closed: the model meant it, and to forbid
            // only what closes it would force it on into nonsense.
            let is_last = stop.is_some() || token == self.card.tokenizer.end() || self.is_full(position);
            let closes_word = is_last || text[seen..].chars().count() > 1;
            !is_too_short
                && !self.words.objects(&self.prompt, kept, seen.min(kept.len()), closes_word)
                && self.allows_history(draft, &text[seen..])
        });
        text.truncate(seen);
        draft.text = text;
        is_allowed
    }

    fn allows_history(&self, draft: &mut Draft, text: &str) -> bool {
        if self.filters.is_empty() {
            return true;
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
            draft.position.tokens += is_written;
            draft.position.characters += is_written;
            draft.finish = Some(Finish::End);
            return;
        }
        let mut text = std::mem::take(&mut draft.text);
        let seen = text.len();
        draft.position = self.spell(draft, token, &mut text).expect("an allowed token");
        if !self.filters.is_empty() {
            text[seen..].chars().for_each(|character| draft.history.push(character));
        }
        if let Some((start, finish)) = self.stops.find(&text, seen) {
            text.truncate(start);
            draft.finish = Some(finish);
        } else if self.is_full(draft.position) {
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
            let runs_on = draft.text.chars().count() > self.extent.longest_item;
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
