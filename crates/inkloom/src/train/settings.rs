//! Every choice of a run, once made.

use inkloom_kernels::padded;
use serde::{Deserialize, Serialize};

use super::{OptimizerKind, Schedule, TrainOptions};
use crate::layers::Tensors;
use crate::model::Architecture;
use crate::{Error, Message, Result, limits, message};

/// The share of a run over which the rate rises to its peak.
const WARM_UP: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub architecture: Architecture,
    pub seconds: Option<f64>,
    pub epochs: Option<f64>,
    pub steps: Option<usize>,
    /// Whether the run may wind down once the held-out loss stops falling. Only a duration chosen for the user may.
    pub stops_early: bool,
    /// Keras's first weights, all following tokens, no clipping, and the last weights rather than the best.
    pub classic: bool,
    pub batch: usize,
    pub rate: f64,
    pub optimizer: OptimizerKind,
    pub schedule: Schedule,
    pub dropout: f64,
    pub weight_decay: f64,
    pub seed: u64,
}

impl Settings {
    /// The options with nothing left to choose.
    pub(super) fn applied_to(&self, options: &TrainOptions) -> TrainOptions {
        let Architecture { kind, layers, hidden, embed, tie, window } = self.architecture;
        TrainOptions {
            model: Some(kind),
            layers: Some(layers),
            hidden: Some(hidden),
            embed,
            tie: Some(tie),
            window: Some(window),
            time: self.seconds,
            epochs: self.epochs,
            steps: self.steps,
            batch: Some(self.batch),
            lr: Some(self.rate),
            optimizer: Some(self.optimizer),
            schedule: Some(self.schedule),
            dropout: Some(self.dropout),
            weight_decay: Some(self.weight_decay),
            seed: Some(self.seed),
            ..options.clone()
        }
    }

    pub(super) fn positions_per_step(&self) -> usize {
        self.batch * if self.architecture.kind.is_windowed() { 1 } else { self.architecture.window }
    }

    /// Refuses a network or a pass that is too large.
    pub(super) fn check_size(&self, tensors: &Tensors) -> Result<()> {
        let Architecture { kind, layers, hidden, window, .. } = self.architecture;
        let (parameters, most) = (tensors.parameters(), limits::PARAMETERS);
        if parameters > most {
            return Err(Error::Usage(message!(
                "the model would have {parameters} parameters, past the limit of {most}; lower ",
                hidden,
                ", ",
                layers,
                " or ",
                max_vocab
            )));
        }
        let rows = if kind.is_windowed() { 2 * self.batch.min(self.architecture.pass_rows()) } else { self.batch };
        // A layer keeps about ten f32 for each unit at each position.
        let (bytes, most) = (rows * window * layers * padded(hidden) * 40, limits::ACTIVATIONS);
        if bytes > most {
            let (needed, most) = (bytes.div_ceil(1 << 30), most >> 30);
            return Err(Error::Usage(message!(
                "a step would need {needed} GB, past the limit of {most} GB; lower ",
                batch,
                " or ",
                window
            )));
        }
        Ok(())
    }

    /// The share of the peak rate at which to learn, `done` of the way through the run.
    pub(super) fn rate_share(&self, done: f64) -> f64 {
        match self.schedule {
            Schedule::Decay => (0.05 + done / WARM_UP).min(1.0 - done).max(0.0),
            Schedule::Constant => 1.0,
        }
    }
}

/// The options that are set, as command-line flags. Paths are cut to base names, since models get shared.
pub(super) fn flags(options: &impl Serialize) -> Vec<String> {
    let Ok(serde_json::Value::Object(fields)) = serde_json::to_value(options) else { return Vec::new() };
    let mut words = Vec::new();
    for (name, value) in fields {
        let value = match value {
            serde_json::Value::Null => continue,
            serde_json::Value::String(text) if name == "precision" && text == "auto" => continue,
            serde_json::Value::String(path) if name == "valid" || name == "from_model" => base_name(path.as_ref()),
            serde_json::Value::String(text) => text,
            number => number.to_string().trim_end_matches(".0").to_owned() + if name == "time" { "s" } else { "" },
        };
        words.extend([Message::flag(&name), value]);
    }
    words
}

pub(super) fn base_name(path: &std::path::Path) -> String {
    path.file_name().map_or_else(|| ".".into(), |name| name.to_string_lossy().into_owned())
}
