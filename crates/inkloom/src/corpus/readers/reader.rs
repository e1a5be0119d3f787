//! What is known while the inputs are read.

use encoding_rs::Encoding;

use crate::corpus::builder::Builder;
use crate::corpus::extent::Extent;
use crate::corpus::options::{Layout, ReadOptions};
use crate::corpus::refusal::refusal;
use crate::{Message, Result, message};

pub const EMPTY_FILES: &str = "skipped # empty file(s)";

pub fn header_note() -> Message {
    message!("took the first row for column names (", header, " false reads it as data)")
}

pub struct Document {
    pub text: Extent,
    /// The layout that its format implies, if any.
    pub layout: Option<Layout>,
}

pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub encoding: Option<&'static Encoding>,
    pub layout: Option<Layout>,
    /// Plain texts, which wait until all of them can have a say in the layout.
    pub documents: Vec<Document>,
    pub builder: Builder,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions) -> Result<Self> {
        options.validate()?;
        let encoding = options.declared_encoding()?;
        Ok(Self { options, encoding, layout: options.layout, documents: Vec::new(), builder: Builder::default() })
    }

    /// Whether a text file may turn out to be JSON, subtitles or a chat. Asking for text reads it as it stands.
    pub fn looks_at_content(&self) -> bool {
        self.options.layout != Some(Layout::Text)
    }

    pub fn agree_on(&mut self, name: &str, layout: Layout) -> Result<()> {
        match self.layout.replace(layout) {
            Some(earlier) if earlier != layout => Err(refusal(
                name,
                message!("the inputs differ in layout ({earlier} and {layout}); choose one with ", layout),
            )),
            _ => Ok(()),
        }
    }
}
