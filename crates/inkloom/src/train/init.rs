//! The weights that training starts from.

use inkloom_kernels::{Buffer, Cell, Cpu, Element, Format, Matrix, Packed, ViewMut, Write};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::settings::Settings;
use crate::layers::{Role, Tensor, Tensors, zeroed};
use crate::model::{Architecture, Model};
use crate::random::{Purpose, stream};
use crate::tokens::Tokenizer;

enum Initializer {
    Zeros,
    Ones,
    /// Between minus and plus this.
    Uniform(f32),
    Orthogonal,
    /// Ones in the second of four gates.
    OpenForgetGate,
    /// Gates that hold each unit's state for another span, up to a whole window. Without them, the first tokens of a
    /// window fade among the empty ones that follow, and nothing is learnt.
    Memories(Architecture),
    /// So that the first guess is each token's frequency.
    LogFrequencies,
}

impl Initializer {
    fn keras(tensor: &Tensor) -> Self {
        let shape = tensor.shape();
        match tensor.role {
            Role::Embedding | Role::TiedEmbedding | Role::Labels => Self::Uniform(0.05),
            Role::OneHot | Role::Hidden | Role::Output => {
                Self::Uniform((6.0 / ((shape[0] + shape[1]) * shape.get(2).unwrap_or(&1)) as f32).sqrt())
            }
            Role::Recurrent => Self::Orthogonal,
            Role::LstmBias => Self::OpenForgetGate,
            Role::Bias | Role::GruBias | Role::OutputBias => Self::Zeros,
            Role::Residual | Role::Gain | Role::AdapterIn | Role::AdapterOut => Self::of_transformer(tensor),
        }
    }

    /// Each block and each adapter starts as no change at all.
    fn of_transformer(tensor: &Tensor) -> Self {
        let shape = tensor.shape();
        match tensor.role {
            Role::Embedding => Self::Uniform(1.0),
            Role::TiedEmbedding => Self::Uniform(1.7 / (shape[1] as f32).sqrt()),
            Role::Hidden | Role::Output => Self::Uniform(1.0 / (shape[1] as f32).sqrt()),
            Role::AdapterIn => Self::Uniform(1.0 / (shape[0] as f32).sqrt()),
            Role::Gain => Self::Ones,
            _ => Self::Zeros,
        }
    }

    fn tuned(tensor: &Tensor, architecture: Architecture) -> Self {
        let fan_in = (tensor.size() / tensor.shape()[0]) as f32;
        match tensor.role {
            Role::Embedding => Self::Uniform(1.7),
            Role::TiedEmbedding => Self::Uniform(0.17),
            Role::OneHot => Self::Uniform(0.5),
            Role::Hidden => Self::Uniform(2.0 / fan_in.sqrt()),
            Role::Recurrent | Role::Output => Self::Uniform(1.0 / fan_in.sqrt()),
            Role::LstmBias | Role::GruBias if architecture.objective().rereads() => Self::Memories(architecture),
            Role::Labels | Role::Bias | Role::LstmBias | Role::GruBias => Self::Zeros,
            Role::OutputBias => Self::LogFrequencies,
            Role::Residual | Role::Gain | Role::AdapterIn | Role::AdapterOut => Self::of_transformer(tensor),
        }
    }
}

/// `counts` says how often each token is a target.
pub(super) fn initial_weights(cpu: &Cpu, tensors: &Tensors, settings: &Settings, counts: &[u64]) -> Buffer {
    let mut parameters = tensors.zeros();
    for (index, tensor) in tensors.iter().enumerate() {
        let mut random = stream(settings.seed, Purpose::Weights, index as u64);
        let initializer = if settings.classic {
            Initializer::keras(tensor)
        } else if settings.architecture.transformer().is_some() {
            Initializer::of_transformer(tensor)
        } else {
            Initializer::tuned(tensor, settings.architecture)
        };
        match initializer {
            Initializer::Zeros => {}
            Initializer::Ones => tensor.write(&mut parameters, std::iter::repeat(1.0)),
            Initializer::Uniform(bound) => {
                tensor.write(&mut parameters, std::iter::repeat_with(|| random.random_range(-bound..bound)))
            }
            Initializer::Orthogonal => {
                tensor.write(&mut parameters, random.sample_iter(StandardNormal));
                orthogonalize(cpu, parameters.view_mut(tensor.region), tensor.shape()[0]);
            }
            Initializer::OpenForgetGate => {
                tensor.write(&mut parameters, (0..).map(|unit| f32::from(4 * unit / tensor.size() == 1)))
            }
            Initializer::Memories(architecture) => {
                let (kind, window) = (architecture.kind(), architecture.sizes().window);
                let units = tensor.size() / kind.cell().gates();
                let hold = |unit: usize| (unit as f32 / units as f32).powi(2) * (2.0 * window as f32).ln();
                // The second gate keeps the state in both cells. The LSTM's first lets in as much as it lets go.
                let admit = (0..units).map(|unit| if kind.cell() == Cell::Lstm { -hold(unit) } else { 0.0 });
                tensor.write(&mut parameters, admit.chain((0..units).map(hold)));
            }
            Initializer::LogFrequencies => {
                let mean = counts.iter().sum::<u64>() as f32 / counts.len() as f32;
                tensor.write(&mut parameters, counts.iter().map(|&count| ((count as f32 + 0.5) / mean).ln()));
            }
        }
    }
    parameters
}

/// Overwrites `parameters` with the parent's weights, so that they compute what the parent did without a label.
pub(super) fn inherit_weights(tensors: &Tensors, parameters: &mut Buffer, tokenizer: &Tokenizer, parent: &Model) {
    const LABELS: &str = "labels.weight";
    let named = |name: &str| tensors.iter().find(|tensor| tensor.name == name);
    // Looked for only where there is one, since every weight before it is copied on the way.
    let has_labels = parent.shapes().any(|(name, _)| name == LABELS);
    let no_label =
        parent.weights().take_while(|_| has_labels).find(|weight| weight.name == LABELS).map(|mut labels| {
            labels.values.truncate(labels.shape[1]);
            labels.values
        });
    if let Some(labels) = named(LABELS) {
        labels.write(parameters, no_label.as_deref().unwrap_or(&[0.0]).iter().copied().cycle());
    }
    // New tokens and labels are the last rows of their tensors.
    let is_kept = tokenizer.kept_from(&parent.card().tokenizer);
    for weight in parent.weights() {
        if let Some(tensor) = named(weight.name) {
            use Role::{Embedding, OneHot, Output, OutputBias, TiedEmbedding};
            let is_by_token = matches!(tensor.role, Embedding | TiedEmbedding | OneHot | Output | OutputBias);
            let rows = weight.values.chunks(weight.values.len() / weight.shape[0]).enumerate();
            let kept = rows.filter(|&(row, _)| !is_by_token || is_kept[row]);
            tensor.write(parameters, kept.flat_map(|(_, values)| values).copied());
        }
    }
    // Without labels, the row that was added to every input moves into the embedding. If the output layer shares
    // that, all logits shift alike.
    if let (Some(no_label), None, Some(embedding)) = (no_label, named(LABELS), named("embedding.weight")) {
        let table = embedding.read(parameters);
        embedding.write(parameters, table.iter().zip(no_label.iter().cycle()).map(|(token, label)| token + label));
    }
}

/// Makes the columns of a tall Gaussian matrix orthonormal, by the iteration `x = x (3 I - x^T x) / 2`.
fn orthogonalize(cpu: &Cpu, mut x: ViewMut, rows: usize) {
    let (mut gram, mut before, mut factor) =
        (Matrix::default(), Matrix::zeros(x.rows(), x.width(), Element::F32), Packed::default());
    // Its singular values are within twice the root of its height.
    let mut scale = 0.25 / (rows as f32).sqrt();
    for _ in 0..16 {
        cpu.blend(0.0, before.view_mut(), scale, x.view());
        scale = 1.0;
        cpu.weight_gradient(before.view(), before.view(), zeroed(cpu, &mut gram, x.width(), x.width()), None);
        cpu.pack(gram.view(), Format::F32, &mut factor);
        cpu.product(before.view(), &factor, None, x.reborrow(), Write::Set);
        cpu.blend(-0.5, x.reborrow(), 1.5, before.view());
    }
}
