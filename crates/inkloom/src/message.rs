//! Messages that name options as data, so that each interface can spell them its own way.

use std::fmt;

/// A line for a user, in which options are kept apart from the words around them.
///
/// It displays an option by its field's name, as in `` `top_k` ``. Other interfaces use [`Message::spelled`].
///
/// ```
/// use inkloom::{Message, message};
///
/// let most = 64;
/// let advice = message!("lower ", top_k, " to {most}");
/// assert_eq!(advice.to_string(), "lower `top_k` to 64");
/// assert_eq!(advice.spelled(Message::flag), "lower --top-k to 64");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Option(&'static str),
}

/// Joins parts into a [`Message`]: format strings, the bare names of options, `(a value)` to display, and
/// `[another message]`.
#[macro_export]
macro_rules! message {
    (@part $text:literal) => { $crate::Message::from(format!($text)) };
    (@part $option:ident) => { $crate::Message::option(stringify!($option)) };
    (@part ($value:expr)) => { $crate::Message::from($value.to_string()) };
    (@part [$message:expr]) => { $crate::Message::from($message) };
    ($($part:tt),+ $(,)?) => { [$($crate::message!(@part $part)),+].into_iter().collect::<$crate::Message>() };
}

impl Message {
    /// The option with this field name.
    pub fn option(name: &'static str) -> Self {
        Self(vec![Part::Option(name)])
    }

    /// The options that it names, in order.
    pub fn options(&self) -> impl Iterator<Item = &'static str> + '_ {
        self.0.iter().filter_map(|part| match part {
            Part::Option(name) => Some(*name),
            Part::Text(_) => None,
        })
    }

    /// The text, with `spell` applied to each option's field name.
    pub fn spelled(&self, spell: impl Fn(&str) -> String) -> String {
        let spell_part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Option(name) => spell(name),
        };
        self.0.iter().map(spell_part).collect()
    }

    /// How the command line spells an option.
    pub fn flag(option: &str) -> String {
        match option {
            "n" => "-n".into(),
            "layout" => "--as".into(),
            "from_model" => "--from".into(),
            other => format!("--{}", other.replace('_', "-")),
        }
    }

    /// The messages, with `separator` between them.
    pub fn join(messages: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        messages.into_iter().flat_map(|message| [separator.into(), message]).skip(1).collect()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.spelled(|option| format!("`{option}`")))
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl FromIterator<Self> for Message {
    fn from_iter<I: IntoIterator<Item = Self>>(messages: I) -> Self {
        Self(messages.into_iter().flat_map(|message| message.0).collect())
    }
}
