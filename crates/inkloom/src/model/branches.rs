//! The two kinds of branch that lead from tokens to features.

use inkloom_kernels::{Buffer, Element, Matrix, Sequence, View, ViewMut};

use super::architecture::{Architecture, ModelKind};
use super::sizes::Sizes;
use crate::batch::{Batch, Input};
use crate::layers::{Axis, Conv, Embedding, Head, LayerInput, Linear, Pass, Readout, Recurrent, Role, Tensors, zeroed};

/// An embedding, then recurrent layers of one or two directions, with dropout between them.
#[derive(Clone, Debug)]
pub(super) struct RecurrentBranch {
    pub embedding: Embedding,
    pub layers: Vec<Vec<Recurrent>>,
    /// The outputs of all layers but the last, and their gradients.
    between: Vec<Matrix>,
    d_between: Vec<Matrix>,
}

impl RecurrentBranch {
    /// Also returns the layout of its output.
    pub fn new(tensors: &mut Tensors, architecture: &Architecture, tokens: &Axis, labels: usize) -> (Self, Axis) {
        let (kind, Sizes { layers: depth, hidden, embed, tie, .. }) = (architecture.kind(), architecture.sizes());
        let (role, columns) = match embed {
            None => (Role::OneHot, Axis::of(kind.cell().gates(), hidden)),
            Some(embed) => (if tie { Role::TiedEmbedding } else { Role::Embedding }, Axis::of(1, embed)),
        };
        let table = tensors.matrix("embedding.weight".into(), role, tokens, &columns);
        let labels = (labels > 0)
            .then(|| tensors.matrix("labels.weight".into(), Role::Labels, &Axis::of(1, labels + 1), &columns));

        let directions: &[bool] = if kind == ModelKind::Bigru { &[false, true] } else { &[false] };
        let (mut layers, mut inputs) = (Vec::new(), embed.map(|_| columns));
        for layer in 0..depth {
            let hidden = architecture.hidden_in(layer);
            let direction =
                |&reversed: &bool| Recurrent::new(tensors, kind.cell(), layer, reversed, inputs.as_ref(), hidden);
            layers.push(directions.iter().map(direction).collect());
            inputs = Some(Axis::of(directions.len(), hidden));
        }
        let between = vec![Matrix::default(); depth - 1];
        let embedding = Embedding::new(table, labels, tie.then_some(depth));
        (Self { embedding, layers, d_between: between.clone(), between }, inputs.expect("at least one layer"))
    }

    /// The output layer for `features`, which may be tied to its embedding.
    pub fn readout(&self, tensors: &mut Tensors, sizes: Sizes, tokens: &Axis, features: &Axis) -> Readout {
        let projection = sizes.embed.filter(|&embed| sizes.tie && features.0 != [embed]).map(|embed| Linear {
            weight: tensors.matrix("projection.weight".into(), Role::Hidden, &Axis::of(1, embed), features),
            bias: None,
        });
        let weight = match sizes.tie {
            true => self.embedding.table,
            false => tensors.matrix("head.weight".into(), Role::Output, tokens, features),
        };
        let output = Linear { weight, bias: Some(tensors.vector("head.bias".into(), Role::OutputBias, tokens)) };
        Readout::new(Head::new(projection, output, tokens.0[0]), features.padded())
    }

    fn sequence(batch: &Batch) -> Sequence<'_> {
        Sequence { batch: batch.rows, fresh: &batch.fresh, reversed: false }
    }

    pub fn forward(&mut self, pass: Pass, batch: &Batch, features: ViewMut) {
        let run = |directions: &mut [Recurrent], x: LayerInput, mut y: ViewMut| {
            for (index, direction) in directions.iter_mut().enumerate() {
                let width = direction.width();
                direction.forward(
                    pass,
                    Self::sequence(batch),
                    x,
                    y.reborrow().columns(index * width..(index + 1) * width),
                );
            }
        };
        let mut x = self.embedding.forward(pass, &batch.inputs);
        let (last, earlier) = self.layers.split_last_mut().expect("at least one layer");
        for (layer, (directions, y)) in earlier.iter_mut().zip(&mut self.between).enumerate() {
            let width = directions.iter().map(Recurrent::width).sum();
            run(directions, x, y.resize(batch.inputs.len(), width, pass.cpu.element()));
            pass.drop_out(y.view_mut(), layer + 1, |row| batch.place(row));
            x = LayerInput::Rows(y.view());
        }
        run(last, x, features);
    }

    pub fn backward(&mut self, pass: Pass, gradients: &mut Buffer, batch: &Batch, d_features: View) {
        let mut run = |directions: &mut [Recurrent], x: LayerInput, d_y: View, mut d_x: ViewMut| {
            for (index, direction) in directions.iter_mut().enumerate() {
                let d_y = d_y.columns(index * direction.width()..(index + 1) * direction.width());
                direction.backward(pass, gradients, Self::sequence(batch), x, d_y, d_x.reborrow());
            }
        };
        let mut d_y = d_features;
        let (first, later) = self.layers.split_first_mut().expect("at least one layer");
        for (layer, ((directions, x), d_x)) in
            later.iter_mut().zip(&self.between).zip(&mut self.d_between).enumerate().rev()
        {
            let x = x.view();
            run(directions, LayerInput::Rows(x), d_y, zeroed(pass.cpu, d_x, x.rows(), x.width()));
            pass.drop_out(d_x.view_mut(), layer + 1, |row| batch.place(row));
            d_y = d_x.view();
        }
        let (x, d_x) = self.embedding.output_and_gradient(pass);
        run(first, x, d_y, d_x);
        self.embedding.backward(pass, gradients);
    }
}

/// An embedding, a convolution pooled by two, and a convolution pooled over all steps.
#[derive(Clone, Debug)]
pub(super) struct ConvBranch {
    pub embedding: Embedding,
    first: Conv,
    second: Conv,
    pooled: Matrix,
    d_pooled: Matrix,
}

impl ConvBranch {
    const FIRST_FILTERS: usize = 64;
    pub const FEATURES: usize = 32;

    pub fn new(tensors: &mut Tensors, name: &str, tokens: &Axis, embed: usize, taps: [usize; 2]) -> Self {
        let table = tensors.matrix(format!("{name}.embedding.weight"), Role::Embedding, tokens, &Axis::of(1, embed));
        Self {
            embedding: Embedding::new(table, None, None),
            first: Conv::new(tensors, &format!("{name}.conv1"), embed, Self::FIRST_FILTERS, taps[0]),
            second: Conv::new(tensors, &format!("{name}.conv2"), Self::FIRST_FILTERS, Self::FEATURES, taps[1]),
            pooled: Matrix::default(),
            d_pooled: Matrix::default(),
        }
    }

    pub fn forward(&mut self, pass: Pass, inputs: &[Input], features: ViewMut) {
        let (batch, steps) = (features.rows(), inputs.len() / features.rows());
        let pooled_steps = self.first.steps_from(steps) / 2;
        let mut pooled = self.pooled.resize(pooled_steps * batch, self.first.width(), pass.cpu.element());
        self.first.forward(pass, batch, steps, 2, self.embedding.forward(pass, inputs), pooled.reborrow());
        let all = self.second.steps_from(pooled_steps);
        self.second.forward(pass, batch, pooled_steps, all, LayerInput::Rows(pooled.view()), features);
    }

    pub fn backward(&mut self, pass: Pass, gradients: &mut Buffer, d_features: View) {
        let (batch, pooled) = (d_features.rows(), self.pooled.view());
        let mut d_pooled = self.d_pooled.resize(pooled.rows(), pooled.width(), Element::F32);
        self.second.backward(pass, gradients, batch, LayerInput::Rows(pooled), d_features, d_pooled.reborrow());
        let (x, d_x) = self.embedding.output_and_gradient(pass);
        self.first.backward(pass, gradients, batch, x, d_pooled.view(), d_x);
        self.embedding.backward(pass, gradients);
    }
}
