//! Every choice of a run, once made.

use inkloom_kernels::padded;
use serde::{Deserialize, Serialize};

use super::options::{OptimizerKind, Schedule, TrainOptions, Tune};
use crate::layers::Tensors;
use crate::model::{Architecture, Family, Sizes, Tuning};
use crate::{Error, Result, limits, message};

/// The share of a run over which the rate rises to its peak.
const WARM_UP: f64 = 0.02;

/// Every choice of a run: what its options gave, and what was chosen for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The network.
    pub architecture: Architecture,
    /// The run ends after this long, if no other bound comes first.
    pub seconds: Option<f64>,
    /// Or after this many passes over the text.
    pub epochs: Option<f64>,
    /// Or after this many updates.
    pub steps: Option<usize>,
    /// Whether the run may wind down once the held-out loss stops falling. Only a duration chosen for the user may.
    pub stops_early: bool,
    /// Keras's first weights, all following tokens, no clipping, and the last weights rather than the best.
    pub classic: bool,
    /// Rows in a batch, over all processes.
    pub batch: usize,
    /// The highest learning rate.
    pub rate: f64,
    /// How gradients become updates.
    pub optimizer: OptimizerKind,
    /// How the rate changes.
    pub schedule: Schedule,
    /// The share of each layer's outputs that training zeroes.
    pub dropout: f64,
    /// Weights shrink by this times the rate at each step.
    pub weight_decay: f64,
    /// Decides the first weights, the order of the data and dropout.
    pub seed: u64,
}

impl Settings {
    /// The options with nothing left to choose.
    pub(super) fn applied_to(&self, options: &TrainOptions) -> TrainOptions {
        let Sizes { layers, hidden, embed, tie, window } = self.architecture.sizes();
        let network = match self.architecture.transformer() {
            Some(config) if config.family != Family::Inkloom => match config.tuning {
                Tuning::Lora { rank } => TrainOptions { tune: Some(Tune::Lora), rank: Some(rank), ..options.clone() },
                _ => TrainOptions { tune: Some(Tune::Full), ..options.clone() },
            },
            config => TrainOptions {
                model: Some(self.architecture.kind()),
                layers: Some(layers),
                hidden: Some(hidden),
                heads: config.map(|config| config.heads),
                embed: embed.filter(|_| config.is_none()),
                tie: Some(tie),
                ..options.clone()
            },
        };
        TrainOptions {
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
            ..network
        }
    }

    pub(super) fn positions_per_step(&self) -> usize {
        self.batch * self.architecture.objective().targets_per_row(self.architecture.sizes().window)
    }

    /// Refuses a network or a pass that is too large.
    pub(super) fn check_size(&self, tensors: &Tensors) -> Result<()> {
        let (objective, Sizes { layers, hidden, window, .. }) =
            (self.architecture.objective(), self.architecture.sizes());
        let (parameters, most) = (tensors.parameters(), limits::PARAMETERS);
        if parameters > most {
            let advice = match self.architecture.transformer() {
                Some(config) if config.family != Family::Inkloom => {
                    message!("use ", tune, " lora, with a lower ", rank)
                }
                _ => message!("lower ", hidden, ", ", layers, " or ", max_vocab),
            };
            return Err(Error::Usage(message!(
                "{parameters} parameters would be trained, past the limit of {most}; ",
                [advice]
            )));
        }
        let rows = self.batch.min(objective.pass_rows(window)) * if objective.rereads() { 2 } else { 1 };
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
