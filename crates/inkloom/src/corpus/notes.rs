//! What the summary says about reading.

use crate::Message;

/// Choices and counts, merged over all inputs so that a large folder still gives a short summary.
#[derive(Default)]
pub struct Notes {
    choices: Vec<Message>,
    counts: Vec<(&'static str, usize)>,
}

impl Notes {
    const MAX_CHOICES: usize = 8;

    pub fn choice(&mut self, note: impl Into<Message>) {
        let note = note.into();
        if self.choices.len() < Self::MAX_CHOICES && !self.choices.contains(&note) {
            self.choices.push(note);
        }
    }

    /// In `template`, `#` stands for the total and `(s)` for a plural ending.
    pub fn count(&mut self, template: &'static str, count: usize) {
        match self.counts.iter_mut().find(|(known, _)| *known == template) {
            Some((_, total)) => *total += count,
            None if count > 0 => self.counts.push((template, count)),
            None => {}
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = String> {
        self.counts.iter().map(|&(template, total)| {
            template.replace('#', &total.to_string()).replace("(s)", if total == 1 { "" } else { "s" })
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = Message> {
        self.choices.iter().cloned().chain(self.counts().map(Message::from))
    }
}
