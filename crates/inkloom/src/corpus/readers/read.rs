//! Taking each input to the reader of its format.

use std::path::PathBuf;

use super::decode::{decode, normalize_in_place};
use super::header::are_pair_names;
use super::reader::Reader;
use super::source::{self, Format};
use super::{delimited, json, layout, workbook};
use crate::corpus::items::Corpus;
use crate::corpus::limits;
use crate::corpus::options::{Layout, ReadOptions};
use crate::{Error, Result, message};

impl Corpus {
    /// Reads files, folders and, for `-`, standard input.
    pub fn read(inputs: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        Reader::new(options)?.read(inputs)
    }

    /// Reads `text` as if it were a `.txt` file, except that it is never taken for JSON unless a column is given.
    pub fn from_text(text: &str, options: &ReadOptions) -> Result<Self> {
        Reader::new(options)?.read_text(text)
    }
}

impl Reader<'_> {
    fn read(mut self, inputs: &[PathBuf]) -> Result<Corpus> {
        let name = match inputs {
            [] => return Err(Error::Usage("there is no input; give a file, a folder, or - for standard input".into())),
            [only] => source::name_of(only),
            [first, ..] => format!("{} and the other inputs", source::name_of(first)),
        };
        for source in source::find(inputs, self.options, &mut self.builder.notes)? {
            let bytes = source.load(self.encoding)?;
            if source.format == Format::Workbook && !bytes.is_empty() {
                let table = workbook::read(&source.name, &bytes, &mut self.builder.notes)?;
                self.add_table(&source.name, &table)?;
            } else {
                let text = decode(&source.name, bytes, self.encoding, &mut self.builder.notes)?;
                let is_json =
                    source.format == Format::Plain && self.options.layout != Some(Layout::Text) && json::is_json(&text);
                self.add_text(&source.name, text, if is_json { Format::Json } else { source.format })?;
            }
            self.builder.files.extend(source.path);
        }
        self.finish(&name)
    }

    fn read_text(mut self, text: &str) -> Result<Corpus> {
        const NAME: &str = "the text";
        limits::TEXT.check(NAME, text.len() as u64)?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let is_json = self.options.asks_for_table() && json::is_json(text);
        self.add_text(NAME, text.to_owned(), if is_json { Format::Json } else { Format::Plain })?;
        self.finish(NAME)
    }

    fn add_text(&mut self, name: &str, text: String, format: Format) -> Result<()> {
        let text = normalize_in_place(text);
        let unfenced = strip_code_fence(&text);
        let table = match format {
            Format::Json => json::read(name, unfenced, self.options, &mut self.builder.notes)?,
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

    fn finish(mut self, name: &str) -> Result<Corpus> {
        if self.options.layout.is_none() && !self.documents.is_empty() {
            let documents: Vec<&str> =
                self.documents.iter().map(|extent| extent.of(&self.builder.items.buffer)).collect();
            self.agree_on(name, layout::of_documents(&documents))?;
        }
        let layout = self.layout.unwrap_or(Layout::Text);
        for document in std::mem::take(&mut self.documents) {
            self.divide(document, layout);
        }
        let is_chosen = self.options.layout.is_none();
        let mut corpus = self.builder.into_corpus(name, layout)?;
        if is_chosen {
            let others = match layout {
                Layout::Text => message!(layout, " lines for a list"),
                _ => message!(layout, " text for prose, ", layout, " chat for a conversation"),
            };
            corpus.notes.insert(0, message!("read as {layout} (use ", [others], ")"));
        }
        Ok(corpus)
    }
}

/// A table copied from a chat or a README often keeps its Markdown fence.
fn strip_code_fence(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(text, |(_, inside)| inside)
}
