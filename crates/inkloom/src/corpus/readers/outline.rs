//! The fields of a JSON text at every depth, with the amount of text in each.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::corpus::limits;

/// Objects that have ids for keys would make the outline larger than the text.
const MOST_FIELDS: usize = 100_000;
const TOO_DEEP: &str = "nested too deeply";

#[derive(Default)]
pub struct Outline {
    root: Node,
    fields: usize,
}

/// All the values that are reached by one path of keys. Arrays add nothing to a path.
#[derive(Default)]
struct Node {
    children: BTreeMap<String, Node>,
    scalars: usize,
    text_bytes: usize,
    is_list: bool,
}

/// A field that holds strings or numbers.
pub struct Field<'a> {
    pub path: Vec<&'a str>,
    /// How much of the path leads to the innermost list of objects around the field.
    pub list_depth: usize,
    pub scalars: usize,
    pub text_bytes: usize,
    pub is_list: bool,
}

impl Outline {
    pub fn add(&mut self, value: &RawValue) -> serde_json::Result<()> {
        Survey { node: &mut self.root, fields: &mut self.fields, depth: 0 }.deserialize(value)
    }

    pub fn fields(&self) -> Vec<Field<'_>> {
        let mut fields = Vec::new();
        self.root.collect(&mut Vec::new(), 0, &mut fields);
        fields
    }
}

pub fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with(TOO_DEEP)
}

/// Whether a list under this key is one text in pieces, as in Telegram's and OpenAI's messages.
pub fn holds_pieces(key: &str) -> bool {
    matches!(key, "text" | "content")
}

impl Node {
    fn collect<'a>(&'a self, path: &mut Vec<&'a str>, list_depth: usize, fields: &mut Vec<Field<'a>>) {
        let pieces =
            self.children.get("text").filter(|_| self.is_list && path.last().is_some_and(|key| holds_pieces(key)));
        let parts = || [self].into_iter().chain(pieces);
        let (scalars, text_bytes) = (parts().map(|part| part.scalars).sum(), parts().map(|part| part.text_bytes).sum());
        if scalars > 0 {
            fields.push(Field { path: path.clone(), list_depth, scalars, text_bytes, is_list: self.is_list });
        }
        let list_depth = if self.is_list { path.len() } else { list_depth };
        for (key, child) in &self.children {
            path.push(key);
            child.collect(path, list_depth, fields);
            path.pop();
        }
    }
}

struct Survey<'a> {
    node: &'a mut Node,
    fields: &'a mut usize,
    depth: usize,
}

impl Survey<'_> {
    fn count<E>(self, text_bytes: usize) -> Result<(), E> {
        self.node.scalars += 1;
        self.node.text_bytes += text_bytes;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Survey<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.depth > limits::NESTING {
            return Err(Error::custom(TOO_DEEP));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Survey<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        self.count(0)
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        self.count(0)
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        self.count(0)
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        self.count(0)
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.count(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        let Self { node, fields, depth } = self;
        node.is_list = true;
        while elements.next_element_seed(Survey { node, fields, depth: depth + 1 })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Self { node, fields, depth } = self;
        let mut unlisted = Node::default();
        while let Some(key) = entries.next_key::<String>()? {
            let known = node.children.len();
            let is_listed = *fields < MOST_FIELDS || node.children.contains_key(&key);
            let child = if is_listed { node.children.entry(key).or_default() } else { &mut unlisted };
            entries.next_value_seed(Survey { node: child, fields, depth: depth + 1 })?;
            *fields += node.children.len() - known;
        }
        Ok(())
    }
}
