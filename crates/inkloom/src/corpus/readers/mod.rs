//! Files and strings to items.
//!
//! `read` takes each input from `source` through `decode` to the module of its format. A format gives plain text, which
//! `plain` divides, or a `table`, from which `header`, `columns` and `rows` take the items.

mod columns;
mod decode;
mod delimited;
mod flags;
mod gutenberg;
mod header;
mod json;
mod layout;
mod plain;
mod read;
mod reader;
mod rows;
mod source;
mod table;
mod workbook;
