//! What the summary says about reading.

use crate::Message;

/// Choices and counts, merged over all inputs so that a large folder still gives a short summary.
#[derive(Default)]
pub struct Notes {
    choices: Vec<Message>,
    counts: Vec<Count>,
}

struct Count {
    template: &'static str,
    total: usize,
    first_line: Option<u32>,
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
        self.add(Count { template, total: count, first_line: None });
    }

    /// Counts one, and remembers where the first was.
    #[cfg(feature = "readers")]
    pub fn count_at(&mut self, template: &'static str, line: u32) {
        self.add(Count { template, total: 1, first_line: Some(line) });
    }

    fn add(&mut self, count: Count) {
        match self.counts.iter_mut().find(|known| known.template == count.template) {
            Some(known) => known.total += count.total,
            None if count.total > 0 => self.counts.push(count),
            None => {}
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = String> {
        self.counts.iter().map(|&Count { template, total, first_line }| {
            let first = if total == 1 { "" } else { "the first " };
            let place = first_line.map_or(String::new(), |line| format!(", {first}on line {line}"));
            template.replace('#', &total.to_string()).replace("(s)", if total == 1 { "" } else { "s" }) + &place
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = Message> {
        self.choices.iter().cloned().chain(self.counts().map(Message::from))
    }
}
