//! JSON and JSON Lines to a table, whose columns are the dotted paths of the records' fields.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::header::canonical;
use super::outline::{Outline, holds_pieces, is_too_deep};
use super::records::{self, Plan};
use super::shapes::FORWARDED_FROM;
use super::table::Table;
use crate::Result;
use crate::corpus::limits;
use crate::corpus::notes::Notes;
use crate::corpus::options::ReadOptions;
use crate::corpus::refusal::refusal;

/// Nested objects may have ids for keys, and then have no end of fields.
const MOST_NESTED_COLUMNS: usize = 1000;

/// Whether text with no telling file name is wholly objects and arrays, with strings in them, unlike `[1]` or `{}`.
pub fn is_json(text: &str) -> bool {
    let is_record = |value: &str| value.starts_with('{') || value.starts_with('[') && value.contains('"');
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    text.trim_start().starts_with(['{', '['])
        && text.contains('"')
        && values.all(|value| value.is_ok_and(|value| is_record(value.get())))
}

/// The JSON in a file of a Twitter archive, which assigns it to a variable.
pub fn in_twitter_script(text: &str) -> Option<&str> {
    let (_, json) = text.trim_start().strip_prefix("window.YTD.")?.split_once('=')?;
    Some(json.trim_end().trim_end_matches(';'))
}

pub fn read(name: &str, text: &str, options: &ReadOptions, notes: &mut Notes) -> Result<Table> {
    let values = Deserializer::from_str(text).into_iter().collect::<serde_json::Result<Vec<&RawValue>>>();
    let values = values.map_err(|error| invalid(name, "this", error))?;
    let mut outline = Outline::default();
    for (index, value) in values.iter().enumerate() {
        let place = || if values.len() == 1 { "this".into() } else { format!("record {}", index + 1) };
        outline.add(value).map_err(|error| invalid(name, &place(), error))?;
    }
    let fields = outline.fields();
    let is_lone_object = matches!(values[..], [lone] if lone.get().starts_with('{'));
    let mut plan = records::plan(&fields, is_lone_object, options);
    plan.note.take().into_iter().for_each(|note| notes.choice(note));

    let inherited = vec![String::new(); plan.flagged.len()];
    let mut rows = Rows { name, plan: &plan, table: Table::default(), columns: Columns::default(), inherited };
    values.iter().try_for_each(|value| rows.walk(value, 0, values.len() == 1))?;
    let Rows { mut table, columns, .. } = rows;
    table.names = (!columns.names.is_empty()).then_some(columns.names);
    Ok(table)
}

fn invalid(name: &str, place: &str, error: serde_json::Error) -> crate::Error {
    if is_too_deep(&error) {
        return refusal(name, format!("{place} is nested too deeply: the limit is {} levels", limits::NESTING));
    }
    refusal(name, format!("{place} is not valid JSON ({error}); mend or remove that part"))
}

#[derive(Default)]
struct Columns {
    names: Vec<String>,
    by_canonical_name: HashMap<String, usize>,
    by_path: HashMap<String, usize>,
}

impl Columns {
    fn named(&mut self, name: &str) -> usize {
        *self.by_canonical_name.entry(canonical(name)).or_insert_with(|| {
            self.names.push(name.trim().to_owned());
            self.names.len() - 1
        })
    }

    /// The column of a record's field. One that a flag names takes the flag's spelling.
    fn of(&mut self, path: &str, is_nested: bool, plan: &Plan) -> Option<usize> {
        if let Some(&column) = self.by_path.get(path) {
            return Some(column);
        }
        let is_this = |field: &[&str]| field.strip_prefix(plan.path).is_some_and(|rest| rest.join(".") == path);
        let flag = plan.flagged.iter().find(|(field, _)| is_this(field)).map(|&(_, flag)| flag);
        if is_nested && flag.is_none() && self.names.len() >= MOST_NESTED_COLUMNS {
            return None;
        }
        let column = self.named(flag.unwrap_or(path));
        self.by_path.insert(path.to_owned(), column);
        Some(column)
    }
}

struct Rows<'a> {
    name: &'a str,
    plan: &'a Plan<'a>,
    table: Table,
    columns: Columns,
    /// For each flag, what the objects around the current record hold under its name.
    inherited: Vec<String>,
}

impl Rows<'_> {
    fn parse<'a, T: Deserialize<'a>>(&self, value: &'a RawValue) -> Result<T> {
        serde_json::from_str(value.get()).map_err(|error| invalid(self.name, "this", error))
    }

    /// Follows the plan's path from its key at `depth`. An array within the list is a row, unless it holds objects.
    fn walk(&mut self, value: &RawValue, depth: usize, is_whole_list: bool) -> Result<()> {
        let key = self.plan.path.get(depth);
        let elements = value.get().strip_prefix('[').map(str::trim_start);
        if elements.is_some_and(|elements| key.is_some() || is_whole_list || elements.starts_with('{')) {
            self.parse::<Vec<&RawValue>>(value)?
                .into_iter()
                .try_for_each(|element| self.walk(element, depth, false))?;
            self.table.end_list();
        } else if key.is_none() {
            // One record at a time becomes a `Value`, which takes many times the memory of its text.
            self.add_record(&self.parse(value)?)?;
        } else if value.get().starts_with('{') {
            let fields: HashMap<String, &RawValue> = self.parse(value)?;
            self.inherit(&fields, depth)?;
            if let Some(inner) = key.and_then(|key| fields.get(*key)) {
                self.walk(inner, depth + 1, true)?;
            }
        }
        Ok(())
    }

    fn inherit(&mut self, fields: &HashMap<String, &RawValue>, depth: usize) -> Result<()> {
        let path = self.plan.path;
        for (index, (flagged, _)) in self.plan.flagged.iter().enumerate() {
            if let Some([key, rest @ ..]) = flagged.strip_prefix(&path[..depth])
                && *key != path[depth]
            {
                let value: Value = fields.get(*key).map(|value| self.parse(value)).transpose()?.unwrap_or_default();
                self.inherited[index] = cell("", rest.iter().fold(&value, |value, key| &value[key])).into_owned();
            }
        }
        Ok(())
    }

    fn add_record(&mut self, record: &Value) -> Result<()> {
        match record {
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.add_field(key, key, value)?;
                }
                for (text, (_, flag)) in
                    self.inherited.iter().zip(&self.plan.flagged).filter(|(text, _)| !text.is_empty())
                {
                    self.table.push_cell(self.name, self.columns.named(flag), text)?;
                }
            }
            Value::Array(values) => {
                for (column, value) in values.iter().enumerate() {
                    self.add_cell(column, &cell("", value))?;
                }
            }
            value => {
                let column = self.columns.named("text");
                self.add_cell(column, &cell("", value))?;
            }
        }
        self.table.end_row();
        Ok(())
    }

    fn add_field(&mut self, path: &str, key: &str, value: &Value) -> Result<()> {
        if let Value::Object(fields) = value {
            return fields.iter().try_for_each(|(key, value)| self.add_field(&format!("{path}.{key}"), key, value));
        }
        match self.columns.of(path, path != key, self.plan) {
            Some(column) if path == FORWARDED_FROM && value.is_null() && self.plan.shape.is_some() => {
                self.add_cell(column, "unknown")
            }
            Some(column) => self.add_cell(column, &cell(key, value)),
            None => Ok(()),
        }
    }

    fn add_cell(&mut self, column: usize, text: &str) -> Result<()> {
        let text = self.plan.shape.map_or(text.into(), |shape| (shape.repair)(text));
        self.table.push_cell(self.name, column, &text)
    }
}

/// An array of strings is taken for the lines of one text.
fn cell<'a>(key: &str, value: &'a Value) -> Cow<'a, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::Array(pieces) if holds_pieces(key) && pieces.iter().any(|piece| piece["text"].is_string()) => {
            pieces.iter().filter_map(|piece| piece.as_str().or(piece["text"].as_str())).collect()
        }
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n").into(),
        Value::Null | Value::Object(_) => "".into(),
    }
}
