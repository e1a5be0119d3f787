//! The prose of a web page or of a book's chapter.
//!
//! It goes tag by tag and builds no tree, so that nesting costs nothing, and XHTML's `<title/>` swallows no text.

use encoding_rs::Encoding;
use html5gum::{State, Token, Tokenizer};

use crate::Result;
use crate::corpus::notes::Notes;
use crate::corpus::refusal::refusal;

/// Elements whose content is not markup, and not prose either.
const RAW: &[&str] = &["script", "style", "title", "textarea", "noscript", "iframe"];
/// Elements that are not part of the running text. Buttons, `rt` and `rp` may be left open, and are dealt with apart.
const HIDDEN: &[&str] = &["nav", "svg", "math", "template", "select"];
const PARAGRAPHS: &[&str] = &[
    "p",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "blockquote",
    "pre",
    "hr",
    "ul",
    "ol",
    "dl",
    "table",
    "section",
    "article",
    "header",
    "footer",
    "aside",
    "figure",
    "main",
];
const LINES: &[&str] = &[
    "div",
    "li",
    "dt",
    "dd",
    "tr",
    "figcaption",
    "caption",
    "summary",
    "address",
    "center",
    "legend",
    "details",
    "fieldset",
    "form",
];
/// What shows a chat that Telegram, the Discord exporter or Meta saved as a page.
const CHAT_CLASSES: &[&str] = &["\"message default clearfix", "chatlog__message", "uiBoxWhite noborder"];

/// The encoding that a page names near its start.
pub fn declared_encoding(page: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&page[..page.len().min(1024)]).to_lowercase();
    let (_, rest) = head.split_once("charset=").or_else(|| head.split_once("encoding="))?;
    let label = rest.trim_start_matches(['"', '\'']).split(['"', '\'', ' ', '>', ';', '/']).next()?;
    // Editors save a page as UTF-8 and leave its old declaration.
    let is_utf8 = str::from_utf8(page).is_ok();
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding).filter(|_| !is_utf8)
}

/// Paragraphs, with a blank line between them.
pub fn prose(name: &str, page: &str, notes: &mut Notes) -> Result<String> {
    if CHAT_CLASSES.iter().any(|class| page.contains(class)) {
        return Err(refusal(name, "this is a chat that was exported as a web page; export it as JSON instead"));
    }
    let mut prose = Prose::default();
    let mut tokenizer = Tokenizer::new(without_entity_declarations(page, notes));
    while let Some(Ok(token)) = tokenizer.next() {
        match token {
            Token::StartTag(tag) => {
                let element = String::from_utf8_lossy(&tag.name);
                prose.open(&element);
                if tag.self_closing {
                    prose.close(&element);
                } else if RAW.contains(&&*element) {
                    tokenizer.set_state(State::RawText);
                }
            }
            Token::EndTag(tag) => prose.close(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => prose.write(&String::from_utf8_lossy(&text.value)),
            _ => {}
        }
    }
    notes.count("dropped # character(s) of menus, margins, formulas and ruby readings", prose.dropped);
    Ok(prose.text)
}

/// Entities that a document defines are never expanded.
fn without_entity_declarations<'a>(page: &'a str, notes: &mut Notes) -> &'a str {
    let prolog = &page[..page.find("<html").unwrap_or(0)];
    let declarations = prolog.matches("<!ENTITY").count();
    notes.count("skipped # XML entity declaration(s); their uses stay as written", declarations);
    if declarations > 0 { &page[prolog.len()..] } else { page }
}

#[derive(Default)]
struct Prose {
    text: String,
    /// The line breaks, or else the space, that are due before the next word.
    breaks_due: usize,
    is_space_due: bool,
    is_raw: bool,
    is_reading: bool,
    /// A page that marks its main part has only that read.
    is_past_main: bool,
    hidden_depth: usize,
    /// Within a button, the lines opened since. One that is left open ends with its own line, or at a paragraph.
    depth_in_button: Option<usize>,
    preformatted_depth: usize,
    dropped: usize,
}

impl Prose {
    fn open(&mut self, element: &str) {
        match element {
            "br" => self.breaks_due = (self.breaks_due + 1).min(2),
            "rt" | "rp" => self.is_reading = true,
            "pre" => self.preformatted_depth += 1,
            "button" => self.depth_in_button = Some(0),
            _ if LINES.contains(&element) => self.depth_in_button = self.depth_in_button.map(|depth| depth + 1),
            "main" if self.is_past_main => self.is_past_main = false,
            "main" => self.dropped += std::mem::take(&mut self.text).chars().count(),
            _ if HIDDEN.contains(&element) => self.hidden_depth += 1,
            _ => self.is_raw = RAW.contains(&element),
        }
        self.divide(element);
    }

    fn close(&mut self, element: &str) {
        match element {
            "rt" | "rp" | "ruby" => self.is_reading = false,
            "main" => self.is_past_main = true,
            "button" => self.depth_in_button = None,
            _ if LINES.contains(&element) => {
                self.depth_in_button = self.depth_in_button.and_then(|depth| depth.checked_sub(1))
            }
            "pre" => self.preformatted_depth = self.preformatted_depth.saturating_sub(1),
            _ if HIDDEN.contains(&element) => self.hidden_depth = self.hidden_depth.saturating_sub(1),
            _ => self.is_raw = false,
        }
        self.divide(element);
    }

    fn divide(&mut self, element: &str) {
        let breaks = if PARAGRAPHS.contains(&element) { 2 } else { LINES.contains(&element).into() };
        self.breaks_due = self.breaks_due.max(breaks);
        self.depth_in_button = self.depth_in_button.filter(|_| !PARAGRAPHS.contains(&element));
        self.is_space_due |= matches!(element, "td" | "th");
    }

    fn write(&mut self, text: &str) {
        if self.is_raw {
            return;
        }
        if self.is_reading || self.is_past_main || self.hidden_depth > 0 || self.depth_in_button.is_some() {
            self.dropped += text.chars().filter(|c| !c.is_whitespace()).count();
        } else if self.preformatted_depth > 0 {
            self.write_word(if self.breaks_due > 0 { text.trim_start_matches('\n') } else { text });
        } else {
            for (index, word) in text.split([' ', '\t', '\n', '\r', '\x0c', '\u{a0}']).enumerate() {
                self.is_space_due |= index > 0;
                self.write_word(word);
            }
        }
    }

    fn write_word(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        if self.breaks_due > 0 {
            self.text.truncate(self.text.trim_end_matches('\n').len());
        }
        if !self.text.is_empty() {
            self.text.push_str(if self.breaks_due == 0 && self.is_space_due {
                " "
            } else {
                &"\n\n"[..self.breaks_due]
            });
        }
        (self.breaks_due, self.is_space_due) = (0, false);
        // A soft hyphen only says where a word may be broken.
        self.text.extend(word.split('\u{ad}'));
    }
}
