//! Taking each input to the reader of its format.

use std::fs::File;
use std::io::{BufReader, Cursor};
use std::path::PathBuf;

use super::decode::{decode, normalize_in_place};
use super::format::Format;
use super::header::are_pair_names;
use super::reader::Reader;
use super::source::{self, Source};
use super::{archive, chat_log, delimited, epub, html, json, layout, subtitles, word, workbook};
use crate::corpus::items::Corpus;
use crate::corpus::limits;
use crate::corpus::options::{Layout, ReadOptions};
use crate::corpus::refusal::refusal;
use crate::{Error, Result, message};

impl Corpus {
    /// Reads files, folders, archives and, for `-`, standard input.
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
        for source in self.find(inputs)? {
            self.add_source(&source)?;
            self.builder.files.extend(source.path);
        }
        self.finish(&name)
    }

    fn add_source(&mut self, source: &Source) -> Result<()> {
        let (name, opened) = (&source.name, source.open()?);
        let format = Format::of(name, &opened.head, self.encoding).map_err(|objection| refusal(name, objection))?;
        match (format, &source.path) {
            // An export can be mostly pictures, which are not worth loading.
            (Format::Zip, Some(path)) if opened.size.is_some() => {
                self.add_zip(name, BufReader::new(File::open(path).map_err(Error::io(path))?))
            }
            (Format::Zip, _) => self.add_zip(name, Cursor::new(opened.load()?)),
            (Format::Tar, _) => self.add_tar(opened),
            _ => self.add_file(name, format, opened.load()?),
        }
    }

    /// Reads any file but an archive.
    pub(super) fn add_file(&mut self, name: &str, format: Format, bytes: Vec<u8>) -> Result<()> {
        if format.is_zipped() {
            archive::unpacked_size(name, format, &bytes)?;
        }
        let notes = &mut self.builder.notes;
        match format {
            Format::Workbook => {
                let table = workbook::read(name, &bytes, notes)?;
                self.add_table(name, &table)
            }
            Format::Word => {
                let prose = word::prose(name, &bytes, notes)?;
                self.add_paragraphs(name, prose)
            }
            Format::Epub => {
                let prose = epub::prose(name, bytes, notes)?;
                self.add_document(name, normalize_in_place(prose), Some(Layout::Text))
            }
            _ => {
                let declared = || if format == Format::Html { html::declared_encoding(&bytes) } else { None };
                let encoding = self.encoding.or_else(declared);
                let text = decode(name, bytes, encoding, notes)?;
                let is_json = format == Format::Plain && self.looks_at_content() && json::is_json(&text);
                self.add_text(name, text, if is_json { Format::Json } else { format })
            }
        }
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
        let format = if format == Format::Plain && self.looks_at_content() { format_by_content(&text) } else { format };
        let (unfenced, notes) = (strip_code_fence(&text), &mut self.builder.notes);
        let table = match format {
            Format::Json => json::read(name, json::in_twitter_script(&text).unwrap_or(unfenced), self.options, notes)?,
            Format::Html => {
                let prose = html::prose(name, &text, notes)?;
                return self.add_paragraphs(name, prose);
            }
            Format::Subtitles => return self.add_subtitles(name, &text),
            Format::Plain if self.has_header_of_pairs(&text) => delimited::read(name, &text, true, self.options)?,
            Format::Plain if !self.options.asks_for_table() => {
                return match self.looks_at_content().then(|| chat_log::detect(name, &text)).flatten() {
                    Some(program) => self.add_chat_log(name, &text, program),
                    None => self.add_document(name, text, None),
                };
            }
            _ => delimited::read(name, unfenced, format == Format::Tsv, self.options)?,
        };
        drop(text);
        self.add_table(name, &table)
    }

    /// A document or a page is prose, unless it has no sentences: then it may be a list.
    fn add_paragraphs(&mut self, name: &str, text: String) -> Result<()> {
        let layout = layout::has_sentences(&text).then_some(Layout::Text);
        self.add_document(name, normalize_in_place(text), layout)
    }

    fn add_subtitles(&mut self, name: &str, text: &str) -> Result<()> {
        let spoken = match subtitles::spoken_lines(text, &mut self.builder.notes) {
            Some(spoken) => spoken,
            None if text.trim().is_empty() => String::new(),
            None => {
                return Err(refusal(name, "these subtitles have no time codes; if this is plain text, name it .txt"));
            }
        };
        self.builder.notes.choice("read the spoken lines of subtitles");
        self.add_document(name, normalize_in_place(spoken), Some(Layout::Lines))
    }

    fn has_header_of_pairs(&self, text: &str) -> bool {
        let first_pair = text.trim_start().lines().next().and_then(|line| layout::split_pair(line.trim()));
        matches!(self.options.layout, None | Some(Layout::Pairs))
            && self.options.header != Some(false)
            && first_pair.is_some_and(|(left, right)| are_pair_names(left, right))
    }

    fn finish(mut self, name: &str) -> Result<Corpus> {
        if self.options.layout.is_none() && !self.documents.is_empty() {
            self.agree_on(name, self.layout_of_documents())?;
        }
        let layout = self.layout.unwrap_or(Layout::Text);
        for document in std::mem::take(&mut self.documents) {
            self.divide(document.text, layout);
        }
        self.check_speakers(name)?;
        let is_chosen = self.options.layout.is_none();
        let mut corpus = self.builder.into_corpus(name, layout)?;
        if is_chosen {
            let others = match layout {
                Layout::Text => message!(layout, " lines for a list"),
                Layout::Chat => message!(layout, " lines for each message by itself"),
                _ => message!(layout, " text for prose, ", layout, " chat for a conversation"),
            };
            corpus.notes.insert(0, message!("read as {layout} (use ", [others], ")"));
        }
        Ok(corpus)
    }
}

fn format_by_content(text: &str) -> Format {
    if json::in_twitter_script(text).is_some() {
        Format::Json
    } else if subtitles::are_subtitles(text) {
        Format::Subtitles
    } else {
        Format::Plain
    }
}

/// A table copied from a chat or a README often keeps its Markdown fence.
fn strip_code_fence(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(text, |(_, inside)| inside)
}
