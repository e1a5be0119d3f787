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

pub struct Reader<'a> {
    pub options: &'a ReadOptions,
    pub encoding: Option<&'static Encoding>,
    pub layout: Option<Layout>,
    /// Plain texts, which wait until all of them can have a say in the layout.
    pub documents: Vec<Extent>,
    pub builder: Builder,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions) -> Result<Self> {
        options.validate()?;
        let encoding = options.declared_encoding()?;
        Ok(Self { options, encoding, layout: options.layout, documents: Vec::new(), builder: Builder::default() })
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
