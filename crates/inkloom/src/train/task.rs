//! What a run is asked to do.

use std::path::PathBuf;
use std::time::Instant;

use inkloom_kernels::Cpu;
use xxhash_rust::xxh3::Xxh3;

use super::command::flags;
use super::distributed::ProcessGroup;
use super::options::TrainOptions;
use super::pretrained::base_for;
use crate::corpus::{Corpus, ReadOptions};
use crate::{Model, Result};

/// The text of a run, and what the user asked for.
#[derive(Clone, Copy, Debug)]
pub struct Task<'a> {
    /// The text to learn.
    pub corpus: &'a Corpus,
    /// How the corpus was read, which is also how [`TrainOptions::valid`] is.
    pub reading: &'a ReadOptions,
    /// How to learn it.
    pub options: &'a TrainOptions,
    /// The model to fine-tune, for callers that hold one; otherwise it is loaded from [`TrainOptions::from_model`].
    pub parent: Option<&'a Model>,
    /// When [`TrainOptions::time`] began to count.
    pub started: Instant,
    /// The processes that share the run.
    pub group: ProcessGroup,
}

impl<'a> Task<'a> {
    /// For one process, with the clock starting now.
    pub fn new(corpus: &'a Corpus, reading: &'a ReadOptions, options: &'a TrainOptions) -> Self {
        Self { corpus, reading, options, parent: None, started: Instant::now(), group: ProcessGroup::default() }
    }

    /// The model that the options ask to fine-tune, for [`Model::load`].
    pub fn parent_name(&self) -> Option<PathBuf> {
        let picked = || self.options.pretrained.then(|| base_for(self.corpus, self.options.time).into());
        self.options.from_model.clone().or_else(picked)
    }

    pub(super) fn load_parent(&self) -> Result<Option<Model>> {
        self.parent.cloned().map(Ok).or_else(|| self.parent_name().map(Model::load)).transpose()
    }

    /// The files that the run reads, which no output may replace.
    pub fn inputs(&self) -> impl Iterator<Item = &'a PathBuf> {
        self.corpus.files().iter().chain(&self.options.valid).chain(&self.options.from_model)
    }

    /// Stands for the text, so that a run is never resumed on another.
    pub(super) fn text_hash(&self) -> String {
        let mut hasher = Xxh3::new();
        hasher.update(format!("{} {:?}", self.corpus.layout(), self.corpus.labels()).as_bytes());
        for item in self.corpus.items() {
            let sizes = [item.query.len() as u64, item.text.len() as u64, item.label.unwrap_or(0).into()];
            hasher.update(bytemuck::bytes_of(&sizes));
            hasher.update(item.query.as_bytes());
            hasher.update(item.text.as_bytes());
        }
        format!("{:016x}", hasher.digest())
    }

    /// The given flags that decide the result, for comparing two commands.
    pub(super) fn given_flags(&self) -> String {
        flags(&TrainOptions { compute: Default::default(), ..self.options.clone() }).join(" ")
    }

    /// Checks the options, and starts the threads.
    pub(super) fn begin(&self) -> Result<Cpu> {
        self.options.check()?;
        let cpu = self.options.compute.pooled()?;
        let precision = format!("{:?}", self.options.compute.precision);
        self.group.agree_on("their flags", (self.given_flags() + &precision).as_bytes())?;
        self.group.agree_on("their instruction sets; set INKLOOM_ISA to the narrowest", cpu.isa().name().as_bytes())?;
        Ok(cpu)
    }
}
