//! The settings of a transformer, pretrained or from scratch.

use super::job::{Budget, EFFICIENCY, Job, keeps_the_network, nearest_power_of_two, rounded};
use super::recurrent::LARGE_VOCABULARY;
use crate::corpus::Layout;
use crate::model::{Architecture, Family, ModelKind, Sizes, TransformerConfig, Tuning};
use crate::train::options::{OptimizerKind, Schedule, TrainOptions, Tune};
use crate::train::settings::Settings;
use crate::train::split::Regime;
use crate::{Error, Result, limits, message};

const RANK: usize = 16;
/// The longest run that is chosen for the user, in seconds.
const LONGEST: f64 = 120.0;
/// A pretrained model has learnt what it can from a text after this many readings, or else knows it by heart.
const EPOCHS: f64 = 2.0;
const EPOCHS_BY_HEART: f64 = 10.0;
/// Fewer updates than this leave an adapter half grown, however short the text.
const FEWEST_STEPS: f64 = 40.0;
/// The operations of a token of LoRA for each weight, as the products that `speed` measures would count them.
const LORA_FLOPS: f64 = 3.0;

/// Blocks and widths to train from scratch.
const SHAPES: [(usize, usize); 8] = [(2, 64), (2, 96), (2, 128), (3, 128), (4, 192), (4, 256), (6, 384), (8, 512)];
/// A larger one pays once the run reads this many tokens for each weight.
const TOKENS_PER_WEIGHT: f64 = 8.0;
const WEIGHTS_PER_TOKEN: f64 = 30.0;

/// What a run is like, if the options say nothing.
struct Usual {
    seconds: Option<f64>,
    epochs: Option<f64>,
    step_tokens: usize,
    optimizer: OptimizerKind,
    /// With Muon, and with the others.
    rates: [f64; 2],
    dropout: f64,
    weight_decay: f64,
}

pub(super) fn choose(options: &TrainOptions, job: &Job, speed: impl FnOnce() -> f64) -> Result<Settings> {
    if options.is_classic() {
        return Err(Error::Usage(message!(recipe, " classic is not for a transformer")));
    }
    let inherited = job.parent.and_then(|parent| parent.transformer().copied());
    let inherited = inherited.map(|parent| continued(options, job, parent)).transpose()?;
    let (config, usual) = match inherited {
        Some(config) if config.family != Family::Inkloom => (config, for_pretrained(options, job, &config, speed)),
        _ => from_scratch(options, job, inherited, speed)?,
    };
    config.check()?;
    let optimizer = options.optimizer.unwrap_or(usual.optimizer);
    Ok(Settings {
        architecture: Architecture::Transformer(config),
        seconds: options.time.or(usual.seconds),
        epochs: options.epochs.or(usual.epochs),
        steps: options.steps,
        stops_early: is_unbounded(options),
        classic: false,
        batch: options.batch.unwrap_or((usual.step_tokens / config.window).max(job.processes)),
        rate: options.lr.unwrap_or(usual.rates[usize::from(optimizer != OptimizerKind::Muon)]),
        optimizer,
        schedule: options.schedule.unwrap_or(Schedule::Decay),
        dropout: options.dropout.unwrap_or(usual.dropout),
        weight_decay: options.weight_decay.unwrap_or(usual.weight_decay),
        seed: options.seed.unwrap_or(0),
    })
}

fn is_unbounded(options: &TrainOptions) -> bool {
    options.time.is_none() && options.epochs.is_none() && options.steps.is_none()
}

/// Long enough for the longest item, within reason. Prose has no such length.
fn window_for(job: &Job, for_prose: usize, shortest: usize) -> usize {
    if job.layout == Layout::Text { for_prose } else { job.longest_span.next_power_of_two().clamp(shortest, 512) }
}

/// The most tokens that the bounds in steps and epochs allow.
fn most_tokens(options: &TrainOptions, job: &Job, step_tokens: usize) -> f64 {
    let by_steps = options.steps.map(|steps| steps as f64 * step_tokens as f64);
    let by_epochs = options.epochs.map(|epochs| epochs * job.tokens as f64);
    [by_steps, by_epochs].into_iter().flatten().fold(f64::INFINITY, f64::min)
}

/// The network of a fine-tune: its parent's, with a window and a choice of what to train.
fn continued(options: &TrainOptions, job: &Job, parent: TransformerConfig) -> Result<TransformerConfig> {
    let sizes = [
        (options.layers, parent.layers),
        (options.hidden, parent.hidden),
        (options.embed, parent.hidden),
        (options.heads, parent.heads),
    ];
    if sizes.iter().any(|&(given, own)| given.is_some_and(|given| given != own))
        || options.model.is_some_and(|kind| kind != ModelKind::Transformer)
        || options.tie.is_some_and(|tie| tie != parent.tie)
    {
        return Err(keeps_the_network());
    }
    if parent.family == Family::Inkloom {
        if options.tune == Some(Tune::Lora) || options.rank.is_some() {
            return Err(Error::Usage(message!(
                "a transformer that began from scratch learns new tokens, which needs ",
                tune,
                " full"
            )));
        }
        let window = options.window.unwrap_or(parent.window);
        return Ok(TransformerConfig { window, context: window, ..parent });
    }
    let usual_rank = if let Tuning::Lora { rank } = parent.tuning { rank } else { RANK };
    let tuning = match options.tune.unwrap_or(Tune::Lora) {
        Tune::Lora => Tuning::Lora { rank: options.rank.unwrap_or(usual_rank) },
        Tune::Full => Tuning::Full,
    };
    let window = options.window.unwrap_or(window_for(job, 256, 128).min(parent.context).min(limits::WINDOW));
    Ok(TransformerConfig { window, tuning, ..parent })
}

fn for_pretrained(options: &TrainOptions, job: &Job, config: &TransformerConfig, speed: impl FnOnce() -> f64) -> Usual {
    let (size, is_full) = (job.tokens as f64, config.tuning == Tuning::Full);
    let usual_epochs = if job.regime == Regime::ByHeart { EPOCHS_BY_HEART } else { EPOCHS };
    let enough_epochs = rounded(usual_epochs.max(FEWEST_STEPS * config.window as f64 / size));
    let seconds = is_unbounded(options).then_some(LONGEST);
    let epochs = is_unbounded(options).then_some(enough_epochs);

    let flops_per_token = if is_full { 6.0 } else { LORA_FLOPS } * config.products_per_token(job.vocabulary) as f64;
    let by_time =
        options.time.or(seconds).map_or(f64::INFINITY, |seconds| seconds * speed() * EFFICIENCY / flops_per_token);
    let by_bounds = most_tokens(options, job, options.batch.unwrap_or(1) * config.window);
    let tokens = by_bounds.min(by_time).min(epochs.map_or(f64::INFINITY, |epochs| epochs * size));
    // A run that reads the text again and again must move less each time, unless it is to recite it.
    let restraint = if job.regime == Regime::ByHeart { 1.0 } else { (enough_epochs * size / tokens).min(1.0) };
    let rate = match job.layout {
        _ if is_full => 1e-4,
        // Prose is what the base has read, so it has less far to go.
        Layout::Text => 1e-3,
        _ => 2e-3,
    };
    Usual {
        seconds,
        epochs,
        step_tokens: nearest_power_of_two(0.7 * tokens.sqrt()).clamp(if is_full { 512 } else { 128 }, 2048),
        optimizer: OptimizerKind::Adamw,
        rates: [3.0 * rate, rate].map(|rate| rounded(rate * restraint)),
        dropout: 0.0,
        weight_decay: 0.0,
    }
}

fn from_scratch(
    options: &TrainOptions,
    job: &Job,
    inherited: Option<TransformerConfig>,
    speed: impl FnOnce() -> f64,
) -> Result<(TransformerConfig, Usual)> {
    if options.embed.is_some_and(|embed| Some(embed) != options.hidden) && inherited.is_none() {
        return Err(Error::Usage(message!("a transformer's embedding is as wide as ", hidden, "; leave out ", embed)));
    }
    let (size, by_heart) = (job.tokens as f64, job.regime == Regime::ByHeart);
    let seconds = is_unbounded(options).then(|| rounded((size.powf(0.75) / 180.0).clamp(2.0, LONGEST)));
    let window = options.window.unwrap_or(window_for(job, 128, 32));
    let budget = Budget {
        tokens: most_tokens(options, job, options.batch.unwrap_or(8) * window),
        flops: options.time.or(seconds).map_or(f64::INFINITY, |seconds| seconds * speed() * EFFICIENCY),
    };
    let tokens_for =
        |config: &TransformerConfig| budget.tokens_for(&Architecture::Transformer(*config), job.vocabulary);
    let shaped = |(layers, hidden): (usize, usize)| {
        let (layers, hidden) = (options.layers.unwrap_or(layers), options.hidden.unwrap_or(hidden));
        let tie = options.tie.unwrap_or(job.vocabulary > LARGE_VOCABULARY);
        TransformerConfig::from_scratch(Sizes { layers, hidden, embed: None, tie, window }, options.heads)
    };
    let earns_its_size = |config: &TransformerConfig| {
        let weights = config.products_per_token(0) as f64;
        tokens_for(config) >= TOKENS_PER_WEIGHT * weights && weights <= WEIGHTS_PER_TOKEN * size
    };
    let config = inherited.or(SHAPES.into_iter().map(shaped).rfind(earns_its_size)).unwrap_or(shaped(SHAPES[0]));

    let tokens = tokens_for(&config);
    let dropout = rounded((0.09 * (tokens / size / 3.0).ln()).clamp(0.0, 0.25));
    let usual = Usual {
        seconds,
        epochs: None,
        step_tokens: nearest_power_of_two(tokens.sqrt().min(size / 100.0)).clamp(256, 8192),
        optimizer: OptimizerKind::Muon,
        rates: [0.01, 0.003],
        dropout: if by_heart { 0.0 } else { dropout },
        weight_decay: if by_heart { 0.0 } else { 0.1 },
    };
    Ok((config, usual))
}
