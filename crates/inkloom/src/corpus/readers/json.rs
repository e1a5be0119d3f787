//! JSON arrays and JSON Lines.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::header::{canonical, is_flagged};
use super::table::Table;
use crate::Result;
use crate::corpus::notes::Notes;
use crate::corpus::options::ReadOptions;
use crate::corpus::refusal::refusal;
use crate::message;

const CONVERSATIONS: &str = "this holds conversations as messages with roles, which are not read; save each message \
    and its reply as a line of {\"question\": ..., \"answer\": ...}";

/// Whether text with no telling file name is wholly objects and arrays, with strings in them, unlike `[1]` or `{}`.
pub fn is_json(text: &str) -> bool {
    let is_record = |value: &str| value.starts_with('{') || value.starts_with('[') && value.contains('"');
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    text.trim_start().starts_with(['{', '['])
        && text.contains('"')
        && values.all(|value| value.is_ok_and(|value| is_record(value.get())))
}

pub fn read(name: &str, text: &str, options: &ReadOptions, notes: &mut Notes) -> Result<Table> {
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
    for (index, record) in
        records(text, options, notes).map_err(|error| invalid("this", error))?.into_iter().enumerate()
    {
        let mut push = |column, value: &Value| table.push_cell(name, column, &cell(value));
        let record =
            serde_json::from_str(record.get()).map_err(|error| invalid(&format!("record {}", index + 1), error))?;
        if is_conversation(&record, options) {
            return Err(refusal(name, message!("{CONVERSATIONS}, or choose another field with ", column)));
        }
        match record {
            Value::Object(fields) => fields.iter().try_for_each(|(key, value)| push(column_of(key), value))?,
            Value::Array(values) => values.iter().enumerate().try_for_each(|(column, value)| push(column, value))?,
            value => push(column_of("text"), &value)?,
        }
        table.end_row();
    }
    table.names = (!names.is_empty()).then_some(names);
    Ok(table)
}

/// Whether what is to be read from a record is a message with a role, or a list of them.
fn is_conversation(record: &Value, options: &ReadOptions) -> bool {
    let is_message = |value: &Value| {
        [["role", "content"], ["from", "value"]].iter().any(|keys| keys.iter().all(|key| value.get(key).is_some()))
    };
    let is_unguided = !options.asks_for_table();
    let mut fields = record.as_object().into_iter().flatten();
    is_unguided && (is_message(record) || is_message(&record[0]))
        || fields.any(|(key, value)| is_message(&value[0]) && (is_unguided || is_flagged(key, options)))
}

/// The top-level values; or the elements of a lone array, which a lone object may wrap.
fn records<'a>(text: &'a str, options: &ReadOptions, notes: &mut Notes) -> serde_json::Result<Vec<&'a RawValue>> {
    let values: Vec<&RawValue> = Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?;
    let [lone] = values[..] else { return Ok(values) };
    if lone.get().starts_with('[') {
        return serde_json::from_str(lone.get());
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_str(lone.get()).unwrap_or_default();
    let (arrays, others): (Vec<_>, Vec<_>) =
        fields.iter().map(|(key, value)| (key, value.get())).partition(|(_, value)| value.starts_with('['));
    let [(array_key, array)] = arrays[..] else { return Ok(values) };
    // The object is itself the record if the text, or a column that was asked for, lies beside the array.
    let text_beside: usize =
        others.iter().filter(|(_, value)| value.starts_with('"')).map(|(_, value)| value.len()).sum();
    let is_asked_for = |key: &str| is_flagged(key, options) && !array.contains(&format!("{key:?}"));
    if text_beside >= array.len() || others.iter().any(|(key, _)| is_asked_for(key)) {
        return Ok(values);
    }
    if text_beside > 0 {
        notes.choice(message!("read only the list {array_key:?} (", column, " reads a field beside it)"));
    }
    serde_json::from_str(array)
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
