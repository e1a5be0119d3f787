//! JSON arrays and JSON Lines.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::header::canonical;
use super::refusal;
use super::table::Table;
use crate::Result;

/// Whether text with no telling file name is a series of JSON objects, or one array.
pub fn is_json(text: &str) -> bool {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match text.trim_start().chars().next() {
        Some('{') => values.next().is_some_and(|value| value.is_ok()),
        Some('[') => values.all(|value| value.is_ok()),
        _ => false,
    }
}

pub fn read(name: &str, text: &str) -> Result<Table> {
    let invalid =
        |place: &str, error| refusal(name, format!("{place} is not valid JSON ({error}); mend or remove that part"));
    let mut table = Table::default();
    let mut names = Vec::new();
    let mut columns = HashMap::new();
    let mut column_of = |key: &str| {
        *columns.entry(canonical(key)).or_insert_with(|| {
            names.push(key.trim().to_owned());
            names.len() - 1
        })
    };
    // One record at a time becomes a `Value`, which takes many times the memory of its text.
    for (index, record) in records(text).map_err(|error| invalid("this", error))?.into_iter().enumerate() {
        let mut push = |column, value: &Value| table.push_cell(name, column, &cell(value));
        match serde_json::from_str(record.get()).map_err(|error| invalid(&format!("record {}", index + 1), error))? {
            Value::Object(fields) => fields.iter().try_for_each(|(key, value)| push(column_of(key), value))?,
            Value::Array(values) => values.iter().enumerate().try_for_each(|(column, value)| push(column, value))?,
            value => push(column_of("text"), &value)?,
        }
        table.end_row();
    }
    table.names = (!names.is_empty()).then_some(names);
    Ok(table)
}

/// The top-level values; or the elements of a lone array, which may be the only array in a lone object.
fn records(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    let values: Vec<&RawValue> = Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?;
    let [lone] = values[..] else { return Ok(values) };
    let fields: HashMap<String, &RawValue> = serde_json::from_str(lone.get()).unwrap_or_default();
    let arrays: Vec<_> = fields.into_values().chain([lone]).filter(|value| value.get().starts_with('[')).collect();
    match arrays[..] {
        [array] => serde_json::from_str(array.get()),
        _ => Ok(values),
    }
}

/// An array of strings is taken for the lines of one text.
fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n").into(),
        Value::Null | Value::Object(_) => "".into(),
    }
}
