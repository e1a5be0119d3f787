//! The settings of the recurrent and the classic networks.

use super::job::{Budget, EFFICIENCY, Job, keeps_the_network, nearest_power_of_two, rounded};
use crate::Result;
use crate::model::{Architecture, ModelKind, Sizes};
use crate::train::options::{OptimizerKind, Schedule, TrainOptions};
use crate::train::settings::Settings;
use crate::train::split::Regime;

const WIDTHS: [usize; 12] = [64, 96, 128, 192, 256, 320, 384, 448, 512, 640, 768, 1024];
/// Past this many tokens, the output layer outweighs the rest, and shares the embedding.
pub(super) const LARGE_VOCABULARY: usize = 500;
/// A wider layer pays once the run reads this many tokens for each of its weights: fewer if it is little of the work.
const TOKENS_PER_WEIGHT: f64 = 8.0;
/// No text has use for more recurrent weights than this for each of its tokens.
const WEIGHTS_PER_TOKEN: f64 = 30.0;
/// Weight decay forgets over this many epochs, within these bounds in steps.
const MEMORY_EPOCHS: f64 = 1.2;
const MEMORY_STEPS: (f64, f64) = (200.0, 2000.0);
const MUON_RATE: f64 = 0.015;

/// A short list's tiny network is trained until it stops changing, with no decay to blur how its items begin.
const SHORT_LIST_STEPS: usize = 300;
const SHORT_LIST_RATE: f64 = 0.05;
const SHORT_LIST_DROPOUT: f64 = 0.3;

/// `speed` measures this machine's products, in FLOP/s. It is only called for a run that is bounded by time.
pub(super) fn choose(options: &TrainOptions, job: &Job, speed: impl FnOnce() -> f64) -> Result<Settings> {
    let options = &if job.regime == Regime::ShortList { for_short_list(options, job) } else { options.clone() };
    let by_heart = job.regime == Regime::ByHeart;
    let kind = job.parent.map_or(options.model.unwrap_or_default(), |parent| parent.kind());
    let classic = options.is_classic();
    let size = job.tokens as f64;
    let unbounded = options.time.is_none() && options.epochs.is_none() && options.steps.is_none();
    let classic_epochs = if kind == ModelKind::GruConv { 200.0 } else { 100.0 };
    let epochs = if unbounded && classic { Some(classic_epochs) } else { options.epochs };
    let slowness = if kind.is_classic() || by_heart { 3.0 } else { 1.0 };
    let usual_seconds = rounded((slowness * size.powf(0.75) / 550.0).clamp(2.0, 120.0));
    let seconds = if unbounded && !classic { Some(usual_seconds) } else { options.time };

    let window = options.window.or(job.parent.map(|parent| parent.sizes().window)).unwrap_or(if kind.is_classic() {
        30
    } else {
        32
    });
    let per_row = kind.objective().targets_per_row(window);
    let by_steps = options.steps.map(|steps| steps as f64 * (options.batch.unwrap_or(32) * per_row) as f64);
    let budget = Budget {
        tokens: [epochs.map(|epochs| epochs * size), by_steps].into_iter().flatten().fold(f64::INFINITY, f64::min),
        flops: seconds.map_or(f64::INFINITY, |seconds| seconds * speed() * EFFICIENCY),
    };
    let architecture = architecture(options, job, kind, window, &budget)?;
    let tokens = budget.tokens_for(&architecture, job.vocabulary);
    let passes = tokens / size;

    let usual_batch = match kind.is_classic() {
        true if classic => 1024,
        true => nearest_power_of_two(tokens.sqrt() / 4.0).clamp(32, 512).min(job.tokens),
        false => nearest_power_of_two(tokens.sqrt().min(size * MEMORY_EPOCHS / MEMORY_STEPS.0) / window as f64)
            .clamp(8, 256)
            .min(job.spans.max(2)),
    };
    let batch = options.batch.unwrap_or(usual_batch.max(job.processes));
    let optimizer = options.optimizer.unwrap_or(if classic { OptimizerKind::Rmsprop } else { OptimizerKind::Muon });
    let rate = options.lr.unwrap_or(match optimizer {
        OptimizerKind::Rmsprop if kind == ModelKind::Bigru => 0.003,
        OptimizerKind::Rmsprop => 0.001,
        OptimizerKind::Adamw => 0.005,
        OptimizerKind::Muon => MUON_RATE,
    });
    let memory = (MEMORY_EPOCHS * size / (batch * per_row) as f64).clamp(MEMORY_STEPS.0, MEMORY_STEPS.1);
    let (usual_dropout, usual_decay) = if by_heart || classic {
        (0.0, 0.0)
    } else {
        (rounded((0.09 * (passes / 3.0).ln()).clamp(0.0, 0.25)), rounded((MUON_RATE * memory).recip()))
    };
    Ok(Settings {
        architecture,
        seconds,
        epochs,
        steps: options.steps,
        stops_early: unbounded && !classic,
        classic,
        batch,
        rate,
        optimizer,
        schedule: options.schedule.unwrap_or(if classic { Schedule::Constant } else { Schedule::Decay }),
        dropout: options.dropout.unwrap_or(usual_dropout),
        weight_decay: options.weight_decay.unwrap_or(usual_decay),
        seed: options.seed.unwrap_or(0),
    })
}

/// Fills in what a short list needs. Its network has fewer recurrent weights than the list has tokens.
fn for_short_list(options: &TrainOptions, job: &Job) -> TrainOptions {
    let is_bounded = options.time.is_some() || options.epochs.is_some();
    let is_muon = options.optimizer.is_none_or(|optimizer| optimizer == OptimizerKind::Muon);
    TrainOptions {
        hidden: Some((job.tokens.isqrt() / 5).max(5)),
        steps: options.steps.or((!is_bounded).then_some(SHORT_LIST_STEPS)),
        lr: options.lr.or(is_muon.then_some(SHORT_LIST_RATE)),
        dropout: options.dropout.or(Some(SHORT_LIST_DROPOUT)),
        weight_decay: options.weight_decay.or(Some(0.0)),
        ..options.clone()
    }
}

fn architecture(
    options: &TrainOptions,
    job: &Job,
    kind: ModelKind,
    window: usize,
    budget: &Budget,
) -> Result<Architecture> {
    let overridden = |usual: Sizes| {
        options.model.unwrap_or(kind).with(Sizes {
            layers: options.layers.unwrap_or(usual.layers),
            hidden: options.hidden.unwrap_or(usual.hidden),
            embed: options.embed.or(usual.embed),
            tie: options.tie.unwrap_or(usual.tie),
            window,
        })
    };
    let stream = |hidden: usize| {
        let tie = options.tie.unwrap_or(job.vocabulary > LARGE_VOCABULARY);
        let hidden = options.hidden.unwrap_or(hidden);
        overridden(Sizes { layers: 1, hidden, embed: Some(hidden.min(128).max(hidden * 3 / 8 / 32 * 32)), tie, window })
    };
    let classic = |layers, embed| overridden(Sizes { layers, hidden: 256, embed, tie: false, window });
    let architecture = match (job.parent, kind) {
        (Some(parent), _) if overridden(parent.sizes()) == kind.with(Sizes { window, ..parent.sizes() }) => {
            overridden(parent.sizes())
        }
        (Some(_), _) => {
            return Err(keeps_the_network());
        }
        (None, ModelKind::Transformer) => unreachable!("a transformer has its own rule"),
        (None, ModelKind::WindowLstm) => classic(1, None),
        (None, ModelKind::Bigru | ModelKind::GruConv) => classic(2, Some(128)),
        (None, ModelKind::Lstm | ModelKind::Gru) => {
            let earns_its_size = |candidate: &Architecture| {
                let weights = (4 * candidate.sizes().hidden.pow(2)) as f64;
                let share_of_work = weights / candidate.products_per_token(job.vocabulary);
                budget.tokens_for(candidate, job.vocabulary) >= TOKENS_PER_WEIGHT * weights * share_of_work
                    && weights <= WEIGHTS_PER_TOKEN * job.tokens as f64
            };
            WIDTHS.into_iter().map(stream).rfind(earns_its_size).unwrap_or(stream(WIDTHS[0]))
        }
    };
    architecture.check()?;
    Ok(architecture)
}
