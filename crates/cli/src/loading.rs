//! Loading a model, and showing how any download goes: a bar on a terminal, and plain lines anywhere.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use inkloom::Model;
use inkloom::formats::Download;

use crate::terminal::note;

/// What every command's help says of MODEL.
pub const MODEL_HELP: &str = "A model's file, a folder in Hugging Face's layout, or hf:OWNER/NAME";

const BETWEEN_LINES: Duration = Duration::from_secs(15);

struct Shown {
    file: String,
    bar: ProgressBar,
    reported: Instant,
}

impl Shown {
    fn new(model: &Path, download: Download, total: u64) -> Self {
        let verb = if download.done == 0 { "downloading" } else { "resuming" };
        note(format_args!("{verb} {} of {} ({})", download.file, model.display(), DecimalBytes(total)));
        let style = ProgressStyle::with_template("{bar:24} {percent:>3}%  {decimal_bytes_per_sec}  {eta} left");
        let bar = ProgressBar::new(total).with_style(style.expect("a valid template").progress_chars("━╸ "));
        let bar = bar.with_position(download.done).with_finish(indicatif::ProgressFinish::AndClear);
        bar.reset_eta();
        Self { file: download.file.into(), bar, reported: Instant::now() }
    }

    fn update(&mut self, done: u64, total: u64) {
        self.bar.set_position(done);
        if self.bar.is_hidden() && self.reported.elapsed() >= BETWEEN_LINES {
            self.reported = Instant::now();
            note(format_args!("{} of {}", DecimalBytes(done), DecimalBytes(total)));
        }
    }
}

pub fn load_model(path: &Path) -> inkloom::Result<Model> {
    download_and_load(path).map(|(model, _)| model)
}

/// Also tells how long it spent downloading.
pub fn download_and_load(path: &Path) -> inkloom::Result<(Model, Duration)> {
    let (started, mut downloading, mut shown) = (Instant::now(), Duration::ZERO, None::<Shown>);
    let model = Model::load_with(path, |download| {
        downloading = started.elapsed();
        if let Some(total) = download.total.filter(|_| download.is_large()) {
            shown.take_if(|shown| shown.file != download.file);
            shown.get_or_insert_with(|| Shown::new(path, download, total)).update(download.done, total);
        }
        ControlFlow::Continue(())
    })?;
    Ok((model, downloading))
}
