use std::path::{Path, PathBuf};
use std::time::Instant;

use inkloom::files::write_atomically;
use inkloom::formats::is_on_hub;
use inkloom::model::CurvePoint;
use inkloom::train::{ProcessGroup, Progress, Run, SaveOptions, Task, Trainer};
use inkloom::{Corpus, Layout, Model, ReadOptions, TrainOptions, plot};
use serde_json::json;

use crate::loading::download_and_load;
use crate::progress::{Display, warn};
use crate::terminal::{Output, grouped, note, note_message};
use crate::{Failure, Outcome, interrupt};

/// Learn from a text, and save a model
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  inkloom train novel.txt
  inkloom train letters.txt --pretrained
  inkloom train names.txt -o names.safetensors --time 20s
  inkloom train poems.csv --column text --label-column form
  inkloom train letters/ --from novel.safetensors"
)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    save: SaveOptions,
    /// Print each report as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadOptions,
    #[command(flatten)]
    options: TrainOptions,
    /// Draw the loss curves
    #[arg(long, value_name = "FILE.svg", help_heading = "Checking")]
    plot: Option<PathBuf>,
}

impl Args {
    pub fn run(self, group: ProcessGroup) -> Outcome {
        let started = Instant::now();
        self.options.check()?;
        if group.size() > 1 && self.inputs.iter().any(|input| input == "-") {
            return Err(inkloom::Error::Usage("ranks cannot share standard input; save it as a file".into()).into());
        }
        let corpus = Corpus::read(&self.inputs, &self.reading)?;
        let mut task = Task { started, group, ..Task::new(&corpus, &self.reading, &self.options) };
        if let Some(path) = self.plot.as_ref().filter(|_| group.is_leader()) {
            plot::check_path_beside(path, self.save.output.as_deref(), task.inputs(), self.save.force)?;
        }
        let base =
            task.parent_name().filter(|name| is_on_hub(name)).map(|name| download_and_load(&name)).transpose()?;
        if let Some((base, downloading)) = &base {
            task.parent = Some(base);
            // A first run learns for as long as a later one.
            task.started += *downloading;
        }
        let mut run = Run::start(task, &self.save, self.inputs.first().map(PathBuf::as_path))?;
        interrupt::defer();
        if !group.is_leader() {
            drop(corpus);
            learn(&mut run, group, |_, _| ())?;
            return Ok(run.save().map(drop)?);
        }
        introduce(&corpus, &run.trainer, group);
        let (items, speakers) = (corpus.len(), corpus.speakers().to_vec());
        drop(corpus);

        let mut output = Output::new();
        let mut display = Display::new(run.trainer.progress());
        learn(&mut run, group, |run, point| {
            let progress = run.trainer.progress();
            run.take_warnings().iter().for_each(|warning| display.warn(warning));
            display.update(&mut run.trainer, point);
            if let Some(point) = point.filter(|_| self.json && !progress.finished) {
                let report = json!({
                    "steps": point.step, "tokens": point.tokens, "seconds": progress.seconds,
                    "train_loss": point.train_loss, "valid_loss": point.valid_loss,
                });
                // A reader that has left is no reason to lose the run.
                let _ = output.json(&report).and_then(|()| output.flush());
            }
        })?;
        drop(display);

        let (model, path) = run.save()?;
        let mut progress = run.trainer.progress();
        run.take_warnings().iter().for_each(warn);
        let copied = run.trainer.copied_share(&model);
        if progress.finished
            && let Some(point) = model.card().log.history.last()
        {
            progress.loss = point.train_loss;
        }
        conclude(&run, &model, &path, progress, copied, group);
        let printed = match self.json {
            false => Ok(()),
            true => output.json(&json!({
                "model": path.to_string_lossy(), "as": model.card().text.layout, "items": items, "speakers": speakers,
                "vocabulary": model.card().tokenizer.size(), "parameters": model.parameters(),
                "steps": progress.steps, "tokens": progress.tokens,
                "seconds": if self.save.resume { progress.seconds } else { started.elapsed().as_secs_f64() },
                "train_loss": progress.loss, "valid_loss": progress.valid_loss,
                "valid_unknown": run.trainer.valid_unknown(),
                "copied": copied, "finished": progress.finished, "command": model.card().log.command,
            })),
        };
        let printed = printed.and_then(|()| output.flush());
        if let Some(path) = &self.plot {
            write_atomically(path, plot::loss_curves(&model.card().log.history).as_bytes())?;
        }
        if progress.finished { Ok(printed?) } else { Err(Failure::Interrupted) }
    }
}

/// Steps until the run is finished, or any of its processes is interrupted.
fn learn(run: &mut Run, group: ProcessGroup, mut report: impl FnMut(&mut Run, Option<CurvePoint>)) -> Outcome {
    loop {
        let point = run.step()?;
        report(run, point);
        if run.trainer.progress().finished || group.any(interrupt::received()) {
            return Ok(());
        }
    }
}

fn counted(count: usize, unit: &str) -> String {
    format!("{} {unit}{}", grouped(count), if count == 1 { "" } else { "s" })
}

fn introduce(corpus: &Corpus, trainer: &Trainer, group: ProcessGroup) {
    corpus.notes().iter().for_each(note_message);
    let (card, (isa, threads)) = (trainer.card(), trainer.machine());
    let unit = match corpus.layout() {
        Layout::Text => "document",
        Layout::Pairs | Layout::Chat => "pair",
        _ => "item",
    };
    let added = trainer.added_tokens().map_or(String::new(), |added| format!(" ({} new)", grouped(added)));
    let labels = if card.text.labels.is_empty() {
        String::new()
    } else {
        format!(", {}", counted(card.text.labels.len(), "label"))
    };
    let ranks = if group.size() > 1 { format!("{} ranks of ", group.size()) } else { String::new() };
    note(format_args!(
        "{}{labels}, a vocabulary of {}{added}, {}; {ranks}{} with {isa}",
        counted(corpus.len(), unit),
        grouped(card.tokenizer.size()),
        counted(trainer.parameters(), "parameter"),
        counted(threads, "thread"),
    ));
    trainer.notes().iter().for_each(note_message);
    note(format_args!("{} {}", if trainer.progress().steps == 0 { "running" } else { "resuming" }, card.log.command));
}

fn conclude(run: &Run, model: &Model, path: &Path, progress: Progress, copied: Option<f64>, group: ProcessGroup) {
    let held_out = progress.valid_loss.map_or(String::new(), |loss| format!(", {loss:.3} held out"));
    note(format_args!(
        "{} in {:.1}s: loss {:.3}{held_out}",
        counted(progress.steps as usize, "step"),
        progress.seconds,
        progress.loss
    ));
    run.trainer.valid_warning().iter().for_each(warn);
    run.trainer.closing_note().iter().for_each(note_message);
    if let Some(share) = copied {
        let can_avoid = model.has_fingerprints() && !model.card().text.layout.has_queries();
        let advice = if share > 0.2 && can_avoid { "; `generate --novel` avoids that" } else { "" };
        note(format_args!("about {:.0}% of what it writes is copied from the text{advice}", 100.0 * share));
    }
    let name = shell_words::quote(&path.to_string_lossy()).into_owned();
    if progress.finished {
        let command = if model.card().text.layout.has_queries() { "reply" } else { "generate" };
        note(format_args!("saved {name}; try `inkloom {command} {name}`"));
    } else if !run.is_resumable() {
        note(format_args!("interrupted; saved {name}"));
    } else if group.size() > 1 {
        note(format_args!("interrupted; saved {name} and a checkpoint. To go on, add --resume to the mpirun command"));
    } else {
        let given = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let mut words: Vec<_> = given.skip_while(|word| word != "train").filter(|word| word != "--resume").collect();
        words.insert(words.iter().position(|word| word == "--").unwrap_or(words.len()), "--resume".into());
        let command = shell_words::join(words);
        note(format_args!("interrupted; saved {name} and a checkpoint. To go on:\n  inkloom {command}"));
    }
}
