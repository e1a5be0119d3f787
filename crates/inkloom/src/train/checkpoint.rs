//! A run's whole state as a file.

use std::fmt;
use std::path::Path;

use inkloom_kernels::{Buffer, SharedBytes};
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::state::TrainState;
use super::task::Task;
use crate::formats::container::{self, Array, Container, Kind, damaged};
use crate::formats::model_file::{self, StoredModel};
use crate::{Error, Model, Result, files, limits, message};

/// The averaged and the best weights, and the optimizer's state. They are flat, and padded as in memory.
const BUFFERS: [&str; 5] = ["run.average", "run.kept", "run.means", "run.squares", "run.whiteners"];
const CARRIED: &str = "run.carried";

/// All that a checkpoint holds besides the model and the arrays.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct RunRecord {
    pub settings: Settings,
    #[serde(rename = "ledger")]
    pub state: TrainState,
    pub text_hash: String,
    #[serde(rename = "gauge_hash")]
    pub validator_hash: String,
    #[serde(rename = "asked")]
    pub given_flags: String,
    /// Of the base, which is left out of a checkpoint and loaded again.
    pub base_digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Content {
    model: serde_json::Value,
    #[serde(flatten)]
    record: RunRecord,
}

/// The whole state of a run, from which [`Trainer::resume`](crate::train::Trainer::resume) goes on exactly.
pub struct Checkpoint {
    pub(super) model: Model,
    pub(super) record: RunRecord,
    /// In the order that [`write`] takes them.
    pub(super) buffers: Vec<Vec<f32>>,
    pub(super) carried: Vec<f32>,
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Checkpoint").field("record", &self.record).finish_non_exhaustive()
    }
}

impl Checkpoint {
    /// Reads a checkpoint's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&container::read(path)?).map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))
    }

    /// Reads the contents of a checkpoint's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(&bytes.to_vec().into()).map_err(|fault| Error::ModelFile(message!("the checkpoint {fault}")))
    }

    fn parse(bytes: &SharedBytes) -> Result<Self, String> {
        let container = Container::open(bytes, Kind::Checkpoint)?;
        let Content { model, record } = container.content()?;
        let model = model_file::restore(model, &container)?;
        let Settings { architecture, batch, .. } = record.settings;
        if architecture != model.card().architecture || !(1..=limits::BATCH).contains(&batch) {
            return Err(damaged("its settings contradict each other"));
        }
        let buffers = BUFFERS.into_iter().map(|name| container.flat(name)).collect::<Result<_, _>>()?;
        let carried = container.flat(CARRIED)?;
        container.verify()?;
        Ok(Self { model, record, buffers, carried })
    }

    /// Whether it comes from a run on this task's text.
    pub fn is_of(&self, task: &Task) -> bool {
        self.record.text_hash == task.text_hash()
    }

    pub(super) fn has_flags_of(&self, task: &Task) -> bool {
        self.record.given_flags == task.given_flags()
    }

    pub(super) fn steps(&self) -> u64 {
        self.record.state.progress.steps
    }
}

/// Writes a checkpoint atomically, for its owner alone. `buffers` are those that `BUFFERS` names.
pub(super) fn write(
    path: &Path,
    model: StoredModel,
    record: RunRecord,
    buffers: [&Buffer; BUFFERS.len()],
    carried: &[f32],
) -> Result<()> {
    let mut arrays = model.arrays;
    for (name, buffer) in BUFFERS.into_iter().zip(buffers) {
        arrays.push((name, Array::Flat(buffer.values())));
    }
    arrays.push((CARRIED, Array::Flat(carried)));
    let content = Content { model: model.content, record };
    files::replace_privately(path, |file| container::write(Kind::Checkpoint, &content, arrays, file))?;
    Ok(())
}
