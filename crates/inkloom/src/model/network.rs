//! The one place where the kind of network is decided.

use inkloom_kernels::{Buffer, ViewMut};

use super::architecture::Architecture;
use super::body::Body;
use super::rnn::Rnn;
use super::sequence::Sequence;
use super::transformer::Transformer;
use super::window::WindowNetwork;
use crate::batch::{Batch, Dataset, Label, Span};
use crate::layers::{Axis, Pass, Readout, Recurrent, Tensors};
use crate::tokens::Token;

#[derive(Clone, Debug)]
enum Kind {
    Rnn(Rnn),
    Window(WindowNetwork),
    Transformer(Box<Transformer>),
}

impl Kind {
    fn body(&mut self) -> &mut dyn Body {
        match self {
            Self::Rnn(body) => body,
            Self::Window(body) => body,
            Self::Transformer(body) => &mut **body,
        }
    }
}

/// The layers and their activations. The weights come with each [`Pass`], so many networks can share them.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    architecture: Architecture,
    kind: Kind,
    readout: Readout,
}

impl Network {
    /// `start` is the token that a transformer reads before every text, if the texts do not bring their own.
    pub fn new(architecture: &Architecture, vocabulary: usize, labels: usize, start: Option<Token>) -> (Self, Tensors) {
        let (mut tensors, tokens) = (Tensors::new(architecture.has_base()), Axis::of(1, vocabulary));
        let (kind, readout) = match architecture {
            Architecture::Lstm(_) | Architecture::Gru(_) => {
                let (body, readout) = Rnn::new(&mut tensors, architecture, &tokens, labels);
                (Kind::Rnn(body), readout)
            }
            Architecture::WindowLstm(_) | Architecture::Bigru(_) | Architecture::GruConv(_) => {
                let (body, readout) = WindowNetwork::new(&mut tensors, architecture, &tokens, labels);
                (Kind::Window(body), readout)
            }
            Architecture::Transformer(config) => {
                let (body, readout) = Transformer::new(&mut tensors, config, &tokens, labels, start);
                (Kind::Transformer(body.into()), readout)
            }
        };
        (Self { architecture: *architecture, kind, readout }, tensors)
    }

    /// The layers that carry a state from one training pass to the next.
    pub fn carried(&mut self) -> impl Iterator<Item = &mut Recurrent> {
        let layers = match &mut self.kind {
            Kind::Rnn(rnn) => rnn.layers(),
            Kind::Window(_) | Kind::Transformer(_) => &mut [],
        };
        layers.iter_mut().flatten()
    }

    pub fn forward(&mut self, pass: Pass, batch: &Batch) {
        self.kind.body().forward(pass, batch, &mut self.readout);
    }

    /// The logits of every output of the last pass.
    pub fn logits(&mut self, pass: Pass) -> ViewMut<'_> {
        self.readout.logits(pass)
    }

    /// The loss of each target.
    pub fn losses(&mut self, pass: Pass, batch: &Batch) -> impl Iterator<Item = f32> + use<'_> {
        self.forward(pass, batch);
        self.readout.losses(pass, batch)
    }

    /// Returns the sum of the losses, and adds `scale` times its gradient to `gradients`.
    pub fn forward_backward(&mut self, pass: Pass, batch: &Batch, scale: f32, gradients: &mut Buffer) -> f64 {
        self.forward(pass, batch);
        let (loss, d_features) = self.readout.forward_backward(pass, batch, scale, gradients);
        self.kind.body().backward(pass, batch, d_features, gradients);
        loss
    }

    /// The summed loss of each span.
    pub fn evaluate(&mut self, pass: Pass, data: &Dataset, spans: &[Span]) -> Vec<f64> {
        let (architecture, mut totals) = (self.architecture, vec![0.0; spans.len()]);
        architecture.objective().score(architecture.scoring_window(), pass.cpu.threads(), data, spans, |batch| {
            self.losses(pass, batch).zip(&batch.sources).for_each(|(loss, &source)| totals[source] += f64::from(loss));
        });
        totals
    }

    /// See [`Body::start`].
    pub fn start(&mut self, label: Label, prompt: &[Token]) -> Sequence {
        self.kind.body().start(label, prompt)
    }

    /// See [`Body::make_room`].
    pub fn make_room(&mut self, sequence: &mut Sequence) -> usize {
        self.kind.body().make_room(sequence)
    }

    /// See [`Body::read`].
    pub fn read(&mut self, pass: Pass, sequences: &mut [&mut Sequence], count: usize, predicts: bool) {
        self.kind.body().read(pass, sequences, count, predicts, &mut self.readout);
    }
}
