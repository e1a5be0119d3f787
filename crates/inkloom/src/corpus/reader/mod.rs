//! Gathering the items of every input into one corpus.

mod plain;
mod rows;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use encoding_rs::Encoding;
use unicode_normalization::UnicodeNormalization;

use super::decode::{decode, normalize, normalize_in_place};
use super::header::are_pair_names;
use super::notes::Notes;
use super::source::{self, Format};
use super::{Corpus, Extent, Items, Layout, ReadOptions, delimited, json, layout, limits, refusal, workbook};
use crate::{Error, Message, Result, message};

const EMPTY_FILES: &str = "skipped # empty file(s)";

pub struct Reader<'a> {
    options: &'a ReadOptions,
    encoding: Option<&'static Encoding>,
    layout: Option<Layout>,
    items: Items,
    /// Plain texts, which wait until all of them can have a say in the layout.
    documents: Vec<Extent>,
    /// Each label's number, in the order of first use.
    labels: BTreeMap<String, u32>,
    files: Vec<PathBuf>,
    notes: Notes,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions) -> Result<Self> {
        options.validate()?;
        Ok(Self {
            options,
            encoding: options.declared_encoding()?,
            layout: options.layout,
            items: Items::default(),
            documents: Vec::new(),
            labels: BTreeMap::new(),
            files: Vec::new(),
            notes: Notes::default(),
        })
    }

    pub fn read(mut self, inputs: &[PathBuf]) -> Result<Corpus> {
        let name = match inputs {
            [] => return Err(Error::Usage("there is no input; give a file, a folder, or - for standard input".into())),
            [only] => source::name_of(only),
            [first, ..] => format!("{} and the other inputs", source::name_of(first)),
        };
        for source in source::find(inputs, self.options, &mut self.notes)? {
            let bytes = source.load(self.encoding)?;
            if source.format == Format::Workbook && !bytes.is_empty() {
                let table = workbook::read(&source.name, &bytes, &mut self.notes)?;
                self.add_table(&source.name, &table)?;
            } else {
                let text = decode(&source.name, bytes, self.encoding, &mut self.notes)?;
                let is_json =
                    source.format == Format::Plain && self.options.layout != Some(Layout::Text) && json::is_json(&text);
                self.add_text(&source.name, text, if is_json { Format::Json } else { source.format })?;
            }
            self.files.extend(source.path);
        }
        self.finish(&name)
    }

    pub fn read_text(mut self, text: &str) -> Result<Corpus> {
        const NAME: &str = "the text";
        limits::TEXT.check(NAME, text.len() as u64)?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let is_json = self.options.asks_for_table() && json::is_json(text);
        self.add_text(NAME, text.to_owned(), if is_json { Format::Json } else { Format::Plain })?;
        self.finish(NAME)
    }

    pub fn read_items<'b>(
        mut self,
        layout: Layout,
        items: impl IntoIterator<Item = (&'b str, &'b str, Option<&'b str>)>,
    ) -> Result<Corpus> {
        const NAME: &str = "the items";
        for (query, text, label) in items {
            let text = normalize(text);
            let text = if layout == Layout::Text { trim_document(&text) } else { text.trim() };
            let query = layout.has_queries().then(|| normalize(query.trim()));
            let label = label.map(|label| normalize(label.trim()));
            if !self.add_item(NAME, query.as_deref(), text, label.as_deref())? {
                self.notes.count("skipped # item(s) with an empty part", 1);
            }
        }
        if !self.labels.is_empty() && self.items.labels.len() != self.items.texts.len() {
            return Err(refusal(NAME, "only some have a label; give one to all of them, or to none"));
        }
        self.into_corpus(NAME, layout)
    }

    fn add_text(&mut self, name: &str, text: String, format: Format) -> Result<()> {
        let text = normalize_in_place(text);
        let unfenced = strip_code_fence(&text);
        let table = match format {
            Format::Json => json::read(name, unfenced, self.options, &mut self.notes)?,
            Format::Plain if self.has_header_of_pairs(&text) => delimited::read(name, &text, true, self.options)?,
            Format::Plain if !self.options.asks_for_table() => return self.add_document(name, text),
            _ => delimited::read(name, unfenced, format == Format::Tsv, self.options)?,
        };
        drop(text);
        self.add_table(name, &table)
    }

    fn has_header_of_pairs(&self, text: &str) -> bool {
        let first_pair = text.trim_start().lines().next().and_then(|line| layout::split_pair(line.trim()));
        matches!(self.options.layout, None | Some(Layout::Pairs))
            && self.options.header != Some(false)
            && first_pair.is_some_and(|(left, right)| are_pair_names(left, right))
    }

    /// Adds nothing, and returns false, if a part is empty.
    fn add_item(&mut self, name: &str, query: Option<&str>, text: &str, label: Option<&str>) -> Result<bool> {
        if [query, Some(text), label].contains(&Some("")) {
            return Ok(false);
        }
        let query = query.map(|query| self.store(name, query)).transpose()?;
        let text = self.store(name, text)?;
        self.items.queries.extend(query);
        self.items.texts.push(text);
        if let Some(label) = label {
            let next = self.labels.len() as u32;
            self.items.labels.push(*self.labels.entry(label.to_owned()).or_insert(next));
        }
        Ok(true)
    }

    fn store(&mut self, name: &str, text: &str) -> Result<Extent> {
        let range = self.items.buffer.len()..self.items.buffer.len() + text.len();
        limits::TEXT.check(name, range.end as u64)?;
        self.items.buffer.push_str(text);
        Ok(Extent::new(range))
    }

    fn agree_on(&mut self, name: &str, layout: Layout) -> Result<()> {
        match self.layout.replace(layout) {
            Some(earlier) if earlier != layout => Err(refusal(
                name,
                message!("the inputs differ in layout ({earlier} and {layout}); choose one with ", layout),
            )),
            _ => Ok(()),
        }
    }

    fn finish(mut self, name: &str) -> Result<Corpus> {
        if self.options.layout.is_none() && !self.documents.is_empty() {
            let documents: Vec<&str> = self.documents.iter().map(|extent| extent.of(&self.items.buffer)).collect();
            self.agree_on(name, layout::of_documents(&documents))?;
        }
        let layout = self.layout.unwrap_or(Layout::Text);
        for document in std::mem::take(&mut self.documents) {
            self.divide(document, layout);
        }
        let is_chosen = self.options.layout.is_none();
        let mut corpus = self.into_corpus(name, layout)?;
        if is_chosen {
            let others = match layout {
                Layout::Text => message!(layout, " lines for a list"),
                _ => message!(layout, " text for prose, ", layout, " chat for a conversation"),
            };
            corpus.notes.insert(0, message!("read as {layout} (use ", [others], ")"));
        }
        Ok(corpus)
    }

    fn into_corpus(self, name: &str, layout: Layout) -> Result<Corpus> {
        let Self { mut items, labels, files, mut notes, .. } = self;
        if items.texts.is_empty() {
            let reasons: String = notes.counts().map(|count| format!("; {count}")).collect();
            let needed = match layout {
                Layout::Text | Layout::Lines => "some text",
                Layout::Pairs => "a query, a tab and an answer on each line",
                Layout::Chat => "at least two lines",
            };
            return Err(refusal(name, format!("there is no text to read{reasons}; give a file with {needed}")));
        }
        if let Some((one, other)) = lookalikes(labels.keys()) {
            notes.choice(format!("kept the labels {one:?} and {other:?} apart; if they are one, spell them alike"));
        }
        let mut sorted_position = vec![0; labels.len()];
        for (position, &number) in labels.values().enumerate() {
            sorted_position[number as usize] = position as u32;
        }
        items.labels.iter_mut().for_each(|label| *label = sorted_position[*label as usize]);
        items.buffer.shrink_to_fit();
        Ok(Corpus { layout, items, labels: labels.into_keys().collect(), files, notes: notes.lines().collect() })
    }
}

/// Prose keeps its white space, apart from final line breaks, unless it has nothing else.
fn trim_document(text: &str) -> &str {
    if text.trim_start().is_empty() { "" } else { text.trim_end_matches('\n') }
}

/// A table copied from a chat or a README often keeps its Markdown fence.
fn strip_code_fence(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(text, |(_, inside)| inside)
}

/// Two labels that differ only in case, punctuation or the width of their letters.
fn lookalikes<'a>(mut labels: impl Iterator<Item = &'a String>) -> Option<(&'a String, &'a String)> {
    let mut seen = HashMap::new();
    labels.find_map(|label| {
        let letters: String = label.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        if letters.is_empty() { None } else { Some((seen.insert(letters, label)?, label)) }
    })
}

fn header_note() -> Message {
    message!("took the first row for column names (", header, " false reads it as data)")
}
