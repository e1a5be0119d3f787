//! The rules that choose whatever the user left unset. `docs/training.md` gives the reasons.

mod job;
mod recurrent;
mod transformer;

use std::time::Instant;

use inkloom_kernels::{Cpu, Element, Matrix, Packed, Write};

pub(super) use job::Job;

use super::options::TrainOptions;
use super::settings::Settings;
use crate::model::ModelKind;
use crate::{Error, Result, message};

pub(super) const FEWEST_USES_OF_A_WORD: usize = 3;
pub(super) const MOST_WORDS: usize = 16_000;

/// `speed` measures this machine's products, in FLOP/s. It is only called for a run that is bounded by time.
pub(super) fn choose(options: &TrainOptions, job: &Job, speed: impl FnOnce() -> f64) -> Result<Settings> {
    let kind = job.parent.map_or(options.model.unwrap_or_default(), |parent| parent.kind());
    if (options.tune.is_some() || options.rank.is_some())
        && job.parent.is_none_or(|parent| parent.transformer().is_none())
    {
        let advice = message!("give ", pretrained, " or ", from_model);
        return Err(Error::Usage(message!(tune, " and ", rank, " are for fine-tuning a transformer; ", [advice])));
    }
    match kind {
        ModelKind::Transformer => transformer::choose(options, job, speed),
        _ if options.heads.is_some() => Err(Error::Usage(message!(heads, " needs ", model, " transformer"))),
        ModelKind::Lstm | ModelKind::Gru | ModelKind::WindowLstm | ModelKind::Bigru | ModelKind::GruConv => {
            recurrent::choose(options, job, speed)
        }
    }
}

/// The floating-point operations a second that large products reach here.
pub(super) fn product_speed(cpu: &Cpu) -> f64 {
    let (rows, size) = (96 * cpu.threads(), 384);
    let (x, mut y) = (Matrix::zeros(rows, size, cpu.element()), Matrix::zeros(rows, size, Element::F32));
    let mut weights = Packed::default();
    cpu.run(|| {
        cpu.pack(Matrix::zeros(size, size, Element::F32).view(), cpu.format(), &mut weights);
        let once = |_| {
            let start = Instant::now();
            (0..8).for_each(|_| cpu.product(x.view(), &weights, None, y.view_mut(), Write::Set));
            (8 * 2 * rows * size * size) as f64 / start.elapsed().as_secs_f64()
        };
        (0..12).map(once).fold(0.0, f64::max)
    })
}
