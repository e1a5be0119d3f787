//! A run's whole state as a file, from which it goes on exactly.

use std::path::Path;

use inkloom_kernels::Buffer;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::split::SHORT_LIST_ITEMS;
use super::{Settings, Task, Trainer};
use crate::model::archive::{self, Archive, Array, Kind, damaged};
use crate::model::{FingerprintStore, stored};
use crate::{Error, Layout, Model, Result, files, limits, message};

/// The arrays besides the model's own. They are flat, and padded as in memory.
const BUFFERS: [&str; 5] = ["run.average", "run.kept", "run.means", "run.squares", "run.whiteners"];
const CARRIED: &str = "run.carried";

#[derive(Serialize, Deserialize)]
struct Content {
    model: serde_json::Value,
    settings: Settings,
    ledger: Ledger,
    text_hash: String,
    gauge_hash: String,
    asked: String,
}

pub struct Checkpoint {
    model: Model,
    content: Content,
    buffers: Vec<Vec<f32>>,
    carried: Vec<f32>,
}

impl Checkpoint {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&archive::read(path)?).map_err(|fault| Error::ModelFile(message!((path.display()), " {fault}")))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).map_err(|fault| Error::ModelFile(message!("the checkpoint {fault}")))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let archive = Archive::open(bytes, Kind::Checkpoint)?;
        let mut content: Content = archive.content()?;
        let model = Model::restore(content.model.take(), &archive)?;
        if content.settings.architecture != model.card().architecture
            || !(1..=limits::BATCH).contains(&content.settings.batch)
        {
            return Err(damaged("its settings contradict each other"));
        }
        let buffers = BUFFERS.into_iter().map(|name| archive.flat(name)).collect::<Result<_, _>>()?;
        let carried = archive.flat(CARRIED)?;
        archive.verify()?;
        Ok(Self { model, content, buffers, carried })
    }

    /// Whether it comes from a run on this task's text.
    pub fn is_of(&self, task: &Task) -> bool {
        self.content.text_hash == task.text_hash()
    }

    pub(super) fn steps(&self) -> u64 {
        self.content.ledger.progress.steps
    }

    pub(super) fn has_flags_of(&self, task: &Task) -> bool {
        self.content.asked == task.asked()
    }
}

impl Trainer {
    /// Writes a checkpoint atomically. In a team, all call this and the leader writes.
    pub fn save_checkpoint(&mut self, path: &Path) -> Result<()> {
        // Every process adds its rows, so any number of them can resume.
        let (mut carried, batch) = (Vec::new(), self.settings.batch);
        for state in self.network.carried().map(|layer| layer.state.view()) {
            let end = carried.len() + batch * state.width();
            carried.resize(carried.len() + self.team.share_of(0..batch).start * state.width(), 0.0);
            (0..state.rows()).for_each(|row| carried.extend(state.values(row)));
            carried.resize(end, 0.0);
        }
        self.team.sum(&mut carried);
        if !self.team.leads() {
            return Ok(());
        }
        // A parent's fingerprints could not be made again, so they go inside, and the file is private.
        let fingerprints = self.fingerprints.get().cloned().map_or(FingerprintStore::None, FingerprintStore::Inside);
        let (model, mut arrays) = stored(self.card.clone(), &self.tensors, &self.values, &fingerprints);
        let buffers = [&self.average, &self.kept].into_iter().chain(&self.optimizer.state).map(Buffer::values);
        arrays.extend(
            BUFFERS
                .into_iter()
                .zip(buffers)
                .chain([(CARRIED, &*carried)])
                .map(|(name, values)| (name, Array::Flat(values))),
        );
        let (text_hash, asked) = (self.text_hash.clone(), self.asked.clone());
        let content = Content {
            model,
            settings: self.settings,
            ledger: self.ledger.clone(),
            text_hash,
            gauge_hash: self.gauge.hash(),
            asked,
        };
        files::replace_privately(path, |file| archive::write(Kind::Checkpoint, &content, arrays, file)).map(drop)
    }

    /// Goes on with the run that wrote `checkpoint`, which must have had the same text and options.
    pub fn resume(task: Task, checkpoint: Checkpoint) -> Result<Self> {
        let cpu = task.begin()?;
        if !checkpoint.is_of(&task) {
            return Err(Error::Input(
                "the text has changed since the checkpoint was written, so the run cannot be resumed".into(),
            ));
        }
        if !checkpoint.has_flags_of(&task) {
            let asked = &checkpoint.content.asked;
            let asked = if asked.is_empty() { "no training flags" } else { asked };
            return Err(Error::Usage(message!(resume, " needs the flags that the run began with: {asked}")));
        }
        let Checkpoint { mut model, content: Content { settings, ledger, gauge_hash, .. }, buffers, carried } =
            checkpoint;
        settings.check_size(&model.card().network().1)?;
        if let Some(known) = model.fingerprints.get() {
            model.fingerprints = task.placed(known.clone());
        }
        let mut options = task.options.clone();
        // Runs of format 1 held out nothing of such a list unasked.
        if model.format_version() == 1 && task.corpus.layout() == Layout::Lines && task.corpus.len() < SHORT_LIST_ITEMS
        {
            options.holdout.get_or_insert(0.0);
        }
        let split = Task { options: &options, ..task }.split(
            &cpu,
            &model.card().vocabulary,
            &model.card().labels,
            settings.architecture.kind,
        )?;
        let mut trainer = Self::assemble(task, cpu, model, settings, split)?;

        if task.options.valid.is_some() && gauge_hash != trainer.gauge.hash() {
            return Err(Error::Input(message!(
                "the ",
                valid,
                " text has changed since the checkpoint was written, so the run cannot be resumed"
            )));
        }

        let mismatch = || Error::ModelFile(message!("the checkpoint ", (damaged("an array has the wrong size"))));
        let targets = [&mut trainer.average, &mut trainer.kept].into_iter().chain(&mut trainer.optimizer.state);
        for (buffer, stored) in targets.zip(buffers) {
            Some(buffer.values_mut())
                .filter(|values| values.len() == stored.len())
                .ok_or_else(mismatch)?
                .copy_from_slice(&stored);
        }
        let mut carried = carried.as_slice();
        for mut state in trainer.network.carried().map(|layer| layer.state.view_mut()) {
            let layer = carried.split_off(..settings.batch * state.width()).ok_or_else(mismatch)?;
            let own = layer.chunks(state.width()).skip(task.team.share_of(0..settings.batch).start);
            (0..state.rows()).zip(own).for_each(|(row, values)| state.values_mut(row).copy_from_slice(values));
        }
        trainer.feed.skip(ledger.progress.steps);
        // Reading the text again is not charged to the run's time.
        trainer.seconds_before = ledger.progress.seconds - task.started.elapsed().as_secs_f64();
        trainer.ledger = ledger;
        Ok(trainer)
    }
}
