//! A network: branches side by side, dropout on their features, and an output layer.

use inkloom_kernels::{Buffer, Element, Matrix, View, ViewMut, Write};

use super::branches::{ConvBranch, RecurrentBranch};
use super::{Architecture, ModelKind};
use crate::batch::Batch;
use crate::layers::{Axis, Dense, Head, Pass, Recurrent, Role, Tensors, zeroed};

const FEATURE_DROPOUT_SITE: usize = 0;

/// The layers and their activations. The weights come with each [`Pass`], so many networks can share them.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    windowed: bool,
    recurrent: RecurrentBranch,
    /// For `gru-conv`: over the following text, and over the window.
    convolved: Option<[ConvBranch; 2]>,
    head: Head,
    width: usize,
    features: Matrix,
    d_features: Matrix,
    selected: Matrix,
    d_selected: Matrix,
}

impl Network {
    pub fn new(architecture: &Architecture, vocabulary: usize, labels: usize) -> (Self, Tensors) {
        let Architecture { kind, embed, tie, .. } = *architecture;
        let (mut tensors, tokens) = (Tensors::default(), Axis::of(1, vocabulary));
        let (recurrent, mut features) = RecurrentBranch::new(&mut tensors, architecture, &tokens, labels);
        let convolved = embed.filter(|_| kind == ModelKind::GruConv).map(|embed| {
            features.0.extend([ConvBranch::FEATURES; 2]);
            [("after", [5, 3]), ("before", [7, 5])]
                .map(|(name, taps)| ConvBranch::new(&mut tensors, name, &tokens, embed, taps))
        });

        let projection = embed.filter(|&embed| tie && features.0 != [embed]).map(|embed| Dense {
            weight: tensors.matrix("projection.weight".into(), Role::Hidden, &Axis::of(1, embed), &features),
            bias: None,
        });
        let weight = match tie {
            true => recurrent.embedding.table,
            false => tensors.matrix("head.weight".into(), Role::Output, &tokens, &features),
        };
        let output = Dense { weight, bias: Some(tensors.vector("head.bias".into(), Role::OutputBias, &tokens)) };

        let (head, width) = (Head::new(projection, output, vocabulary), features.padded());
        let (features, d_features, selected, d_selected) = Default::default();
        let windowed = kind.is_windowed();
        (Self { windowed, recurrent, convolved, head, width, features, d_features, selected, d_selected }, tensors)
    }

    /// The layers that carry a state from pass to pass.
    pub fn carried(&mut self) -> impl Iterator<Item = &mut Recurrent> {
        let windowed = self.windowed;
        self.recurrent.layers.iter_mut().flatten().filter(move |_| !windowed)
    }

    fn recurrent_width(&self) -> usize {
        self.width - if self.convolved.is_some() { 2 * ConvBranch::FEATURES } else { 0 }
    }

    fn conv_columns(&self) -> [std::ops::Range<usize>; 2] {
        [0, 1]
            .map(|index| self.recurrent_width() + index * ConvBranch::FEATURES)
            .map(|first| first..first + ConvBranch::FEATURES)
    }

    /// Computes the features: of each position for a stream, of each row for windows.
    pub fn forward(&mut self, pass: Pass, batch: &Batch) {
        let (recurrent_width, conv_columns) = (self.recurrent_width(), self.conv_columns());
        let outputs = if self.windowed { batch.rows } else { batch.inputs.len() };
        let mut features = self.features.resize(outputs, self.width, pass.cpu.element());
        self.recurrent.forward(pass, batch, features.reborrow().columns(0..recurrent_width));
        let inputs = [&batch.following, &batch.inputs];
        for ((branch, inputs), columns) in self.convolved.iter_mut().flatten().zip(inputs).zip(conv_columns) {
            branch.forward(pass, inputs, features.reborrow().columns(columns));
        }
        pass.drop_out(features, FEATURE_DROPOUT_SITE, |row| batch.place(row));
    }

    /// The logits of every output of the last forward pass.
    pub fn logits(&mut self, pass: Pass) -> ViewMut<'_> {
        self.head.logits(pass, self.features.view())
    }

    /// The rows of `features` that predict something.
    fn select<'a>(pass: Pass, batch: &Batch, features: &'a Matrix, selected: &'a mut Matrix) -> View<'a> {
        let features = features.view();
        if features.rows() == batch.outputs.len() {
            return features;
        }
        let rows = selected.resize(batch.outputs.len(), features.width(), pass.cpu.element());
        pass.cpu.gather(features, |n| batch.outputs[n] as usize, rows, Write::Set);
        selected.view()
    }

    /// The loss of each target.
    pub fn losses(&mut self, pass: Pass, batch: &Batch) -> impl Iterator<Item = f32> + use<'_> {
        self.forward(pass, batch);
        self.head.losses(pass, Self::select(pass, batch, &self.features, &mut self.selected), &batch.targets, None)
    }

    /// Returns the sum of the losses, and adds `scale` times its gradient to `gradients`.
    pub fn learn(&mut self, pass: Pass, batch: &Batch, scale: f32, gradients: &mut Buffer) -> f64 {
        self.forward(pass, batch);
        let (outputs, x) = (self.features.view().rows(), Self::select(pass, batch, &self.features, &mut self.selected));
        let d_x = if x.rows() == outputs { &mut self.d_features } else { &mut self.d_selected };
        let backward = Some((&mut *gradients, d_x.resize(x.rows(), self.width, Element::F32), scale));
        let loss = self.head.losses(pass, x, &batch.targets, backward).map(f64::from).sum();
        if x.rows() < outputs {
            let d_features = zeroed(pass.cpu, &mut self.d_features, outputs, self.width);
            pass.cpu.scatter(self.d_selected.view(), |n| batch.outputs[n] as usize, d_features);
        }
        pass.drop_out(self.d_features.view_mut(), FEATURE_DROPOUT_SITE, |row| batch.place(row));

        let (recurrent_width, conv_columns, d_features) =
            (self.recurrent_width(), self.conv_columns(), self.d_features.view());
        self.recurrent.backward(pass, gradients, batch, d_features.columns(0..recurrent_width));
        for (branch, columns) in self.convolved.iter_mut().flatten().zip(conv_columns) {
            branch.backward(pass, gradients, d_features.columns(columns));
        }
        loss
    }
}
