//! The batches of a run, step by step.

use super::distributed::ProcessGroup;
use super::settings::Settings;
use crate::batch::{Batch, Dataset, Following, Lanes, Objective, Order, Packer, Piece, Windows, chunks};
use crate::corpus::Layout;
use crate::model::Card;

enum Source {
    Stream(Lanes),
    Windows(Windows),
    Packed(Packer),
}

pub(super) struct Loader {
    data: Dataset,
    characters_per_token: f64,
    source: Source,
    settings: Settings,
    group: ProcessGroup,
    batch: Batch,
}

impl Loader {
    pub fn new(data: Dataset, card: &Card, settings: &Settings, group: ProcessGroup) -> Self {
        let Settings { architecture, seed, classic, .. } = *settings;
        let order = Order::Training { seed, disguise: !classic && !card.tokenizer.is_byte_level() };
        let following = if classic { Following::All } else { Following::RandomLength { seed } };
        let windows = |following| Windows::new(&data.spans, architecture.sizes().window, following, order);
        let characters_per_token = match card.tokenizer.is_byte_level() {
            // Its card counts the tokens of its base too.
            true => {
                data.spans.iter().map(|&span| data.characters(span, &card.tokenizer)).sum::<usize>() as f64
                    / data.targets() as f64
            }
            false => card.characters_per_token(),
        };
        let source = match architecture.objective() {
            Objective::Stream => Source::Stream(Lanes::new(settings.batch, order)),
            Objective::Window => Source::Windows(windows(None)),
            Objective::Causal => {
                Source::Packed(Packer::new(architecture.sizes().window, order, card.text.layout == Layout::Text))
            }
            Objective::Infill => Source::Windows(windows(Some(following))),
        };
        Self { data, characters_per_token, source, settings: *settings, group, batch: Batch::default() }
    }

    /// What turns a loss per token into one per character.
    pub fn characters_per_token(&self) -> f64 {
        self.characters_per_token
    }

    pub fn steps_per_epoch(&self) -> f64 {
        match &self.source {
            Source::Stream(_) | Source::Packed(_) => {
                self.data.size() as f64 / self.settings.positions_per_step() as f64
            }
            Source::Windows(windows) => windows.count().div_ceil(self.settings.batch) as f64,
        }
    }

    /// Calls `visit` with each of this process's passes of `step`, and the number of targets in the whole step, which
    /// it also returns. Steps must come in order.
    pub fn passes(&mut self, step: u64, mut visit: impl FnMut(&Batch, usize)) -> usize {
        let Settings { architecture, batch: rows, .. } = self.settings;
        let data = &self.data;
        match &mut self.source {
            Source::Stream(lanes) => {
                let shard = self.group.shard(0..rows);
                let targets =
                    lanes.fill(data, &data.spans, architecture.sizes().window, shard, &mut self.batch).unwrap_or(0);
                visit(&self.batch, targets);
                targets
            }
            Source::Packed(packer) => {
                let window = architecture.sizes().window;
                let all: Vec<_> = (0..rows).map(|_| packer.next_row(data, &data.spans)).collect();
                let targets = all.iter().flatten().map(Piece::targets).sum();
                for part in chunks(self.group.shard(0..rows), Objective::Causal.pass_rows(window)) {
                    self.batch.set_pieces(data, all[part.clone()].iter().flatten(), part.start * window);
                    visit(&self.batch, targets);
                }
                targets
            }
            Source::Windows(windows) => {
                let steps_per_epoch = windows.count().div_ceil(rows) as u64;
                let start = (step % steps_per_epoch) as usize * rows;
                let end = windows.count().min(start + rows);
                let shard = self.group.shard(start..end);
                for examples in chunks(shard, architecture.objective().pass_rows(architecture.sizes().window)) {
                    let first = examples.start;
                    windows.fill(data, &data.spans, step / steps_per_epoch, examples, &mut self.batch);
                    self.batch.first_row = first - start;
                    visit(&self.batch, end - start);
                }
                end - start
            }
        }
    }

    /// Goes on from where a run of `steps` steps stopped.
    pub fn skip(&mut self, steps: u64) {
        if !matches!(self.source, Source::Windows(_)) {
            for step in 0..steps {
                self.passes(step, |_, _| ());
            }
        }
    }
}
