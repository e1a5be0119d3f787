//! Files and strings to items.
//!
//! `read` takes each input, which `folder` and `archive` may have listed, from `source` through `decode` to the module
//! of its `format`. That gives one of three things:
//!
//! - plain text, which `plain` divides as `layout` decides;
//! - a `table`, whose items `rows` takes by a known shape from `shapes`, or else by `header` and `columns`;
//! - messages, which `transcript` makes into turns.

mod archive;
mod cells;
mod chat_log;
mod columns;
mod decode;
mod delimited;
mod epub;
mod flags;
mod folder;
mod format;
mod gutenberg;
mod header;
mod html;
mod json;
mod layout;
mod notices;
mod outline;
mod plain;
mod read;
mod reader;
mod records;
mod rows;
mod shapes;
mod source;
mod stamp;
mod subtitles;
mod table;
mod transcript;
mod word;
mod workbook;
