use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use inkloom::escape::{escaped, unescaped};
use inkloom::generate::{Event, Finish, Request, Stream};
use inkloom::tokens::{Role, Turn};
use inkloom::{GenerateOptions, Layout, Model, Sample};

use crate::loading::{MODEL_HELP, load_model};
use crate::progress::warn;
use crate::terminal::{Output, note, note_unknown};
use crate::{Failure, Outcome};

const REMEMBERED_TURNS: usize = 64;
const BETWEEN_PROSE_SAMPLES: &str = "\n* * *\n\n";

/// Write new text
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  inkloom generate novel.safetensors \"Once upon\" --length 300
  inkloom generate novel.safetensors --temperature 0,0.5,1
  inkloom generate names.safetensors -n 20 --novel --pattern 'Ka.{3,6}'"
)]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// What the text begins with
    #[arg(default_value = "", hide_default_value = true)]
    prompt: String,
    #[command(flatten)]
    writing: Writing,
}

/// Answer a query, with a model trained on pairs or one with a chat template
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  inkloom reply chat.safetensors \"How are you?\"
  inkloom reply chat.safetensors --temperature 0 < questions.txt"
)]
pub struct ReplyArgs {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// Without one, each line of standard input is answered, as the next turn of a chat
    query: Option<String>,
    #[command(flatten)]
    writing: Writing,
}

#[derive(clap::Args)]
struct Writing {
    /// Print each sample as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: GenerateOptions,
}

impl Args {
    pub fn run(mut self) -> Outcome {
        let model = self.writing.prepare(&self.model)?;
        let request = Request::new(&model, &unescaped(&self.prompt), &self.writing.options)?;
        self.writing.print(&model, request, true).map(drop)
    }
}

impl ReplyArgs {
    pub fn run(mut self) -> Outcome {
        let model = self.writing.prepare(&self.model)?;
        // Made before any input is read, so that a wrong flag or model is refused at once.
        let first = Request::reply(&model, &unescaped(self.query.as_deref().unwrap_or("")), &self.writing.options)?;
        if self.query.is_some() {
            return self.writing.print(&model, first, true).map(drop);
        }
        self.writing.note_seed(&first);
        let mut lines = io::stdin().lines();
        // Pairs were learnt one by one, and are answered so.
        let is_pretrained = model.card().base.is_some();
        let remembered = if is_pretrained && model.card().text.layout != Layout::Pairs { REMEMBERED_TURNS } else { 0 };
        let mut conversation = Vec::new();
        // Each line has its own seed, so that a repeated question may get another answer.
        for offset in 0.. {
            if io::stdin().is_terminal() {
                let _ = write!(io::stderr(), "> ");
            }
            let Some(line) = lines.next().transpose().map_err(inkloom::Error::io("standard input".as_ref()))? else {
                break;
            };
            self.writing.options.seed = Some(first.seed().wrapping_add(offset));
            let query = unescaped(line.trim_start_matches('\u{feff}'));
            conversation.push((Role::User, query));
            let turns: Vec<_> = conversation.iter().map(|(role, content)| Turn { role: *role, content }).collect();
            let request = Request::converse(&model, &turns, "", &self.writing.options)?;
            let Some(Sample { text, label, .. }) = self.writing.print(&model, request, false)? else { continue };
            // One person answers the whole conversation.
            if let Some(label) = label.filter(|_| remembered > 0 && self.writing.options.label.is_none()) {
                note(format_args!("that was {label}, who goes on; --label chooses"));
                self.writing.options.label = Some(label);
            }
            conversation.push((Role::Assistant, text));
            conversation.drain(..conversation.len().saturating_sub(remembered));
        }
        Ok(())
    }
}

impl Writing {
    fn prepare(&mut self, model: &Path) -> inkloom::Result<Model> {
        self.options.check()?;
        let GenerateOptions { contains, exclude, stop, ends_with, acrostic, after, .. } = &mut self.options;
        let texts =
            [contains, exclude, stop].into_iter().flatten().chain([ends_with, acrostic, after].into_iter().flatten());
        texts.for_each(|text| *text = unescaped(text));
        load_model(model)
    }

    fn note_seed(&self, request: &Request) {
        if self.options.seed.is_none() && self.options.temperature != [0.0] {
            note(format_args!("--seed {} repeats this", request.seed()));
        }
    }

    /// Returns the first sample.
    fn print(&self, model: &Model, request: Request, with_seed: bool) -> Result<Option<Sample>, Failure> {
        note_unknown(request.unknown());
        model.novel_warning().filter(|_| self.options.novel).iter().for_each(warn);
        if with_seed {
            self.note_seed(&request);
        }
        let (is_prose, count) = (model.card().text.layout == Layout::Text, self.options.n.unwrap_or(1));
        let asked: Vec<f64> =
            (0..request.total()).step_by(count).filter_map(|index| request.temperature(index)).collect();
        let should_end = request.is_reply() || !is_prose || self.options.paragraph || !self.options.stop.is_empty();
        let (mut heated, mut first) = (Vec::new(), None);
        let (mut stream, mut output) = (Stream::new(request, &self.options.compute)?, Output::new());
        let (mut written, mut capped, mut is_begun) = (0, 0, false);
        while let Some(event) = stream.next() {
            if !self.json
                && matches!(event, Event::Text(_) | Event::Sample(_))
                && !std::mem::replace(&mut is_begun, true)
            {
                output.text(if is_prose && written > 0 { BETWEEN_PROSE_SAMPLES } else { "" })?;
                if self.options.temperature.len() > 1 && written % count == 0 {
                    output.flush()?;
                    note(format_args!("temperature {}:", self.options.temperature[written / count]));
                }
            }
            match event {
                Event::Text(_) if self.json => {}
                Event::Text(text) => output.text(&if is_prose { text } else { escaped(&text) })?,
                Event::Sample(sample) => {
                    if self.json {
                        output.json(&sample)?
                    } else {
                        output.text("\n")?
                    }
                    if sample.temperature > asked[written / count] {
                        heated.push(sample.temperature);
                    }
                    (written, is_begun) = (written + 1, false);
                    capped += usize::from(sample.finish == Finish::Length);
                    first.get_or_insert(sample);
                }
                Event::Failed(error) => return output.flush().map_err(Into::into).and(Err(error.into())),
                Event::Tokens(_) | Event::Done => {}
            }
            if stream.is_drained() {
                output.flush()?;
            }
        }
        if let Some(highest) = heated.iter().copied().reduce(f64::max) {
            let count = heated.len();
            note(format_args!(
                "{count} of {written} met the constraints only at a higher temperature, up to {highest}"
            ));
        }
        if capped > 0 && should_end {
            let flag = if self.options.max_tokens.is_some() { "--max-tokens" } else { "--length" };
            note(format_args!("{capped} of {written} reached the length cap before their end; {flag} sets it"));
        }
        Ok(first)
    }
}
