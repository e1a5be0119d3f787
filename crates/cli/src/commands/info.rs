use std::path::PathBuf;

use inkloom::model::{Sizes, Tuning};
use serde_json::{Value, json};

use crate::Outcome;
use crate::loading::{MODEL_HELP, load_model};
use crate::terminal::{Output, grouped};

const LABELS_SHOWN: usize = 20;

/// Describe a model: its layers, labels, the command that trained it, and its loss curve
#[derive(clap::Args)]
#[command(after_help = "Example:\n  inkloom info novel.safetensors")]
pub struct Args {
    #[arg(help = MODEL_HELP)]
    model: PathBuf,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (model, mut output) = (load_model(&self.model)?, Output::new());
        let card = model.card();
        let (kind, Sizes { layers, hidden, embed, tie, window }) =
            (card.architecture.kind(), card.architecture.sizes());
        let mut facts = json!({
            "model": kind, "as": card.text.layout, "tokens": card.tokenizer.name(), "vocabulary": card.tokenizer.size(),
            "layers": layers, "hidden": hidden, "embed": embed, "tie": tie, "window": window,
            "parameters": model.parameters(), "fingerprints": model.has_fingerprints(),
            "embeds_fingerprints": model.embeds_fingerprints(), "finished": card.log.finished,
            "format_version": model.format_version(), "command": card.log.command,
            "labels": card.text.labels.iter().map(|label| &label.name).collect::<Vec<_>>(),
            "tensors": model.shapes().map(|(name, shape)| json!({"name": name, "shape": shape})).collect::<Vec<_>>(),
            "history": card.log.history,
        });
        if let Some(config) = card.architecture.transformer() {
            let (tuning, rank) = match config.tuning {
                Tuning::Frozen => ("none", None),
                Tuning::Lora { rank } => ("lora", Some(rank)),
                _ => ("full", None),
            };
            facts["family"] = json!(config.family);
            facts["heads"] = json!(config.heads);
            facts["context"] = json!(config.usable_context());
            if let Some(base) = &card.base {
                facts["base"] = json!(base.name);
                facts["license"] = json!(base.license);
                facts["chat_template"] = json!(card.tokenizer.has_chat_template());
                facts["tune"] = json!(tuning);
                facts["rank"] = json!(rank);
            }
        }
        if self.json {
            output.json(&facts)?;
            return Ok(output.flush()?);
        }

        for (name, value) in facts.as_object().into_iter().flatten() {
            match value {
                Value::String(text) if !text.is_empty() => output.line(format_args!("{name:<21}{text}"))?,
                Value::Number(_) | Value::Bool(_) => output.line(format_args!("{name:<21}{value}"))?,
                _ => {}
            }
        }
        if !card.text.labels.is_empty() {
            let mut labels: Vec<_> = card.text.labels.iter().collect();
            labels.sort_by_key(|label| std::cmp::Reverse(label.items));
            let shown: Vec<_> = labels
                .iter()
                .take(LABELS_SHOWN)
                .map(|label| format!("{} ({})", label.name, grouped(label.items)))
                .collect();
            let more = if labels.len() > LABELS_SHOWN {
                format!("; --json lists all {}", labels.len())
            } else {
                String::new()
            };
            output.line(format_args!("{:<21}{}{more}", "labels", shown.join(", ")))?;
        }
        output.line("")?;
        model.shapes().try_for_each(|(name, shape)| output.line(format_args!("{name:<34}{shape:?}")))?;
        if !card.log.history.is_empty() {
            output.line(format_args!("\n{:>10}{:>10}{:>10}", "step", "loss", "held out"))?;
        }
        for point in &card.log.history {
            let held_out = point.valid_loss.map_or("-".into(), |loss| format!("{loss:.4}"));
            output.line(format_args!("{:>10}{:>10.4}{held_out:>10}", point.step, point.train_loss))?;
        }
        Ok(output.flush()?)
    }
}
