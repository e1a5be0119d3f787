//! What training shows while it runs: a bar on a terminal, and plain lines anywhere.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use inkloom::escape::escaped;
use inkloom::model::{CurvePoint, Tuning};
use inkloom::train::{Progress, Trainer};
use inkloom::{ComputeOptions, GenerateOptions, Layout, Message};

use crate::terminal::{grouped, note};

const BAR_LENGTH: u64 = 1000;
const SAMPLE_LENGTH: usize = 72;
const REDRAW: Duration = Duration::from_millis(100);
const BETWEEN_SAMPLES: Duration = Duration::from_secs(8);
/// Without a bar, the longest that a run stays silent.
const BETWEEN_LINES: Duration = Duration::from_secs(15);

pub fn warn(warning: &Message) {
    note(format_args!("warning: {}", warning.spelled(Message::flag)));
}

pub struct Display {
    bar: ProgressBar,
    /// Where the run stood when this sitting began, and when that was.
    first: (Progress, Instant),
    drawn: Instant,
    reported: Instant,
    sampled: Instant,
    backoffs: u32,
}

impl Display {
    pub fn new(progress: Progress) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {msg}").expect("a valid template").progress_chars("━╸ ");
        let (bar, now) = (ProgressBar::new(BAR_LENGTH).with_style(style), Instant::now());
        Self { bar, first: (progress, now), drawn: now, reported: now, sampled: now, backoffs: progress.backoffs }
    }

    fn status(&self, progress: Progress, valid_loss: Option<f64>) -> String {
        let (first, seconds) = (self.first.0, self.first.1.elapsed().as_secs_f64());
        let rate = grouped(((progress.tokens - first.tokens) as f64 / seconds) as u64);
        let left = seconds * (1.0 - progress.done) / (progress.done - first.done).max(1e-9);
        let held_out = valid_loss.map_or(String::new(), |loss| format!("  held out {loss:.3}"));
        format!("{:3.0}%  loss {:.3}{held_out}  {rate} tokens/s  {left:.0}s left", 100.0 * progress.done, progress.loss)
    }

    pub fn warn(&self, warning: &Message) {
        self.bar.suspend(|| warn(warning));
    }

    pub fn update(&mut self, trainer: &mut Trainer, point: Option<CurvePoint>) {
        let progress = trainer.progress();
        if self.backoffs < progress.backoffs {
            self.backoffs = progress.backoffs;
            self.bar.suspend(|| note("the loss diverged; going back to the last good weights, at a lower rate"));
        }
        let is_due = self.reported.elapsed() >= if point.is_some() { 5 * REDRAW } else { BETWEEN_LINES };
        if is_due && (point.is_some() || self.bar.is_hidden()) {
            self.reported = Instant::now();
            self.bar
                .suspend(|| note(self.status(progress, point.map_or(progress.valid_loss, |point| point.valid_loss))));
            // A model with a base would have to pack all of that anew for each sample.
            if self.sampled.elapsed() >= BETWEEN_SAMPLES
                && !progress.finished
                && trainer.card().architecture.transformer().is_none_or(|config| config.tuning == Tuning::Full)
            {
                self.sampled = Instant::now();
                self.show_sample(trainer);
            }
        }
        if self.drawn.elapsed() >= REDRAW {
            self.drawn = Instant::now();
            self.bar.set_message(self.status(progress, progress.valid_loss));
            self.bar.set_position((progress.done * BAR_LENGTH as f64) as u64);
        }
    }

    fn show_sample(&self, trainer: &mut Trainer) {
        let card = trainer.card();
        let n = if card.text.layout == Layout::Text { 1 } else { (100 / card.text.longest_item.max(1)).clamp(1, 6) };
        let compute = ComputeOptions { threads: Some(1), ..Default::default() };
        let options = GenerateOptions {
            n: Some(n),
            length: Some(SAMPLE_LENGTH),
            seed: Some(trainer.progress().steps),
            compute,
            ..Default::default()
        };
        let samples = trainer.preview(|model| model.generate("", &options)).unwrap_or_default();
        let texts: Vec<_> = samples.iter().map(|sample| escaped(sample.text.trim())).collect();
        self.bar.suspend(|| note(format_args!("      {}", texts.join("  ·  "))));
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
