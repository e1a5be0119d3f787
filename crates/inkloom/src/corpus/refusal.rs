//! Errors that name the input at fault.

use crate::{Error, Message, message};

/// An input error that begins with the name of the input.
pub fn refusal(name: &str, cause: impl Into<Message>) -> Error {
    Error::Input(message!("{name}: ", [cause.into()]))
}
