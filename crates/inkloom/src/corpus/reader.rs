//! Gathering the items of every input into one corpus.

use std::collections::BTreeMap;
use std::path::PathBuf;

use encoding_rs::Encoding;

use super::columns::Survey;
use super::decode::{decode, normalize, normalize_in_place};
use super::header::{Header, is_usual_name};
use super::notes::Notes;
use super::source::{self, Format};
use super::table::{Row, Table, is_numeric};
use super::{Corpus, Items, Layout, ReadOptions, Span, delimited, gutenberg, json, layout, limits, refusal, workbook};
use crate::{Error, Result};

const HEADER_NOTE: &str = "took the first row for column names (--header false reads it as data)";

pub struct Reader<'a> {
    options: &'a ReadOptions,
    encoding: Option<&'static Encoding>,
    layout: Option<Layout>,
    items: Items,
    /// Plain texts, which wait until all of them can have a say in the layout.
    documents: Vec<Span>,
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
            if source.format == Format::Workbook {
                let table = workbook::read(&source.name, &bytes, &mut self.notes)?;
                self.add_table(&source.name, &table)?;
            } else {
                let text = decode(&source.name, bytes, self.encoding, &mut self.notes)?;
                self.add_text(&source.name, text, source.format)?;
            }
            self.files.extend(source.path);
        }
        self.finish(&name)
    }

    pub fn read_text(mut self, text: &str) -> Result<Corpus> {
        const NAME: &str = "the text";
        limits::TEXT.check(NAME, text.len() as u64)?;
        self.add_text(NAME, text.strip_prefix('\u{feff}').unwrap_or(text).to_owned(), Format::Plain)?;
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
            Format::Json => json::read(name, unfenced)?,
            Format::Plain if self.options.layout != Some(Layout::Text) && json::is_json(&text) => {
                json::read(name, &text)?
            }
            Format::Plain if !self.options.asks_for_table() => return self.add_document(name, text),
            _ => delimited::read(name, unfenced, (format == Format::Tsv).then_some(b'\t'))?,
        };
        drop(text);
        self.add_table(name, &table)
    }

    fn add_document(&mut self, name: &str, text: String) -> Result<()> {
        let document = trim_document(gutenberg::strip_licence(&text, &mut self.notes));
        if document.is_empty() {
            self.notes.count("skipped # empty file(s)", 1);
        } else if self.items.buffer.is_empty() {
            limits::TEXT.check(name, text.len() as u64)?;
            self.documents.push(Span::locate(document, &text));
            self.items.buffer = text;
        } else {
            let span = self.store(name, document)?;
            self.documents.push(span);
        }
        Ok(())
    }

    fn add_table(&mut self, name: &str, table: &Table) -> Result<()> {
        if table.len() == 0 {
            self.notes.count("skipped # empty file(s)", 1);
            return Ok(());
        }
        let header = Header::find(table, self.options);
        if header.first_data_row == table.len() {
            self.notes.count("skipped # table(s) with a header and no rows", 1);
            return Ok(());
        }
        let survey = Survey::new(name, table, &header);
        let columns = survey.choose(self.options)?;
        self.agree_on(name, columns.layout)?;
        if table.names.is_none() {
            let no_header = "took the first row for data (--header true reads it as column names)";
            self.notes.choice(if header.names.is_empty() { no_header } else { HEADER_NOTE }.into());
        }
        survey.describe(&columns).into_iter().for_each(|note| self.notes.choice(note));
        self.notes.count("skipped # title row(s)", header.title_rows);
        self.notes.count("skipped # empty row(s)", table.empty_rows);

        let has_totals = is_totals_row(table.row(table.len() - 1));
        self.notes.count("skipped # row(s) of totals", has_totals.into());
        let mut previous = None;
        for row in (header.first_data_row..table.len() - usize::from(has_totals)).map(|index| table.row(index)) {
            if header.is_split(table, row) {
                self.notes
                    .count("skipped # row(s) with too many cells; put quotes around text that holds the separator", 1);
                continue;
            }
            let text = row.cell(columns.text);
            let mut query = columns.query.map(|column| row.cell(column));
            if columns.layout == Layout::Chat && !text.is_empty() {
                let Some(before) = previous.replace(text) else { continue };
                query = Some(before);
            }
            if !self.add_item(name, query, text, columns.label.map(|column| row.cell(column)))? {
                self.notes.count("skipped # row(s) with an empty cell", 1);
            }
        }
        Ok(())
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

    fn store(&mut self, name: &str, text: &str) -> Result<Span> {
        let range = self.items.buffer.len()..self.items.buffer.len() + text.len();
        limits::TEXT.check(name, range.end as u64)?;
        self.items.buffer.push_str(text);
        Ok(Span::new(range))
    }

    fn agree_on(&mut self, name: &str, layout: Layout) -> Result<()> {
        match self.layout.replace(layout) {
            Some(earlier) if earlier != layout => Err(refusal(
                name,
                format!("the inputs differ in layout ({earlier} and {layout}); choose one with --as"),
            )),
            _ => Ok(()),
        }
    }

    fn finish(mut self, name: &str) -> Result<Corpus> {
        if self.options.layout.is_none() && !self.documents.is_empty() {
            let documents: Vec<&str> = self.documents.iter().map(|span| span.of(&self.items.buffer)).collect();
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
                Layout::Text => "--as lines for a list",
                _ => "--as text for prose, --as chat for a conversation",
            };
            corpus.notes.insert(0, format!("read as {layout} (use {others})"));
        }
        Ok(corpus)
    }

    fn divide(&mut self, document: Span, layout: Layout) {
        let Items { buffer, queries, texts, .. } = &mut self.items;
        if layout == Layout::Text {
            return texts.push(document);
        }
        let locate = |part| Span::locate(part, buffer);
        let (mut blank, mut unpaired) = (0, 0);
        let trimmed = document.of(buffer).split('\n').map(str::trim);
        let mut lines =
            trimmed.inspect(|line| blank += usize::from(line.is_empty())).filter(|line| !line.is_empty()).peekable();
        let names_pair = |line| {
            layout::split_pair(line).is_some_and(|(query, answer)| is_usual_name(query) && is_usual_name(answer))
        };
        if lines.next_if(|line| self.options.header.unwrap_or_else(|| names_pair(line))).is_some() {
            self.notes.choice(HEADER_NOTE.into());
        }
        let mut previous = None;
        for line in lines {
            let (query, text) = match (layout, previous.replace(line)) {
                (Layout::Chat, None) => continue,
                (Layout::Chat, before) => (before, line),
                (Layout::Pairs, _) => {
                    let Some((query, answer)) = layout::split_pair(line) else {
                        unpaired += 1;
                        continue;
                    };
                    (Some(query), answer)
                }
                _ => (None, line),
            };
            queries.extend(query.map(locate));
            texts.push(locate(text));
        }
        self.notes.count("dropped # blank line(s)", blank);
        self.notes.count("skipped # line(s) without exactly one tab between two texts", unpaired);
    }

    fn into_corpus(self, name: &str, layout: Layout) -> Result<Corpus> {
        let Self { mut items, labels, files, notes, .. } = self;
        if items.texts.is_empty() {
            let reasons: String = notes.counts().map(|count| format!("; {count}")).collect();
            let needed = match layout {
                Layout::Text | Layout::Lines => "some text",
                Layout::Pairs => "a query, a tab and an answer on each line",
                Layout::Chat => "at least two lines",
            };
            return Err(refusal(name, format!("there is no text to read{reasons}; give a file with {needed}")));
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

fn is_totals_row(row: Row) -> bool {
    let (numbers, words): (Vec<_>, Vec<_>) = row.cells().map(|(_, cell)| cell).partition(|cell| is_numeric(cell));
    !numbers.is_empty()
        && matches!(words[..], [word] if ["total", "totals", "合计"].contains(&word.to_lowercase().as_str()))
}
