//! Files as people save and export them give the right items, or an error that says what to do.

mod archives;
mod chats;
mod documents;
mod files;
mod layouts;
mod records;
mod support;
