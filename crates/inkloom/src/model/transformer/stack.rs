//! The embedding, the blocks and the last norm, with one forward pass for training, scoring, prefill and decoding.

use std::ops::Range;

use inkloom_kernels::{Buffer, Element, KvCache, Matrix, Segment, View, ViewMut, Write, padded};

use super::block::{Activations, Attention, Gradients, Mlp, Rows, stream_norm};
use super::config::TransformerConfig;
use crate::batch::{Batch, Input, Label};
use crate::layers::{Axis, Head, Linear, Norm, Pass, Readout, Role, TensorId, Tensors, zeroed};
use crate::model::body::Body;
use crate::model::sequence::{Sequence, State};
use crate::tokens::Token;

/// Rows of a pass that go on one text.
struct Text<'a> {
    rows: Range<usize>,
    /// For each block. `None` for a text that begins and ends in this pass.
    caches: Option<&'a mut [KvCache]>,
}

#[derive(Clone, Debug)]
enum Positions {
    Learnt(TensorId),
    Rotary { frequencies: Vec<f32>, angles: Matrix },
}

#[derive(Clone, Debug)]
pub(crate) struct Transformer {
    config: TransformerConfig,
    /// Read before every text, unless the texts bring their own start.
    start: Option<Token>,
    embedding: TensorId,
    labels: Option<TensorId>,
    positions: Positions,
    blocks: Vec<(Attention, Mlp)>,
    norm: Norm,

    /// Of each row within its text.
    places: Vec<usize>,
    stream: Matrix,
    d_stream: Matrix,
    /// For each block. Outside training they all use the first.
    saved: Vec<[Activations; 2]>,
    gradients: Gradients,
}

fn state_of(sequence: &mut Sequence) -> (&mut Vec<KvCache>, &mut Vec<Token>) {
    let State::Transformer { caches, read } = &mut sequence.state else {
        unreachable!("a sequence of another network")
    };
    (caches, read)
}

impl Transformer {
    pub fn new(
        tensors: &mut Tensors,
        config: &TransformerConfig,
        tokens: &Axis,
        labels: usize,
        start: Option<Token>,
    ) -> (Self, Readout) {
        let stream = Axis::of(1, config.hidden);
        let role = if config.tie { Role::TiedEmbedding } else { Role::Embedding };
        let embedding = tensors.matrix("embedding.weight".into(), role, tokens, &stream);
        let labels = (labels > 0)
            .then(|| tensors.matrix("labels.weight".into(), Role::Labels, &Axis::of(1, labels + 1), &stream));
        let positions = match config.rope {
            Some(rope) => {
                Positions::Rotary { frequencies: rope.frequencies(config.head_size), angles: Matrix::default() }
            }
            None => Positions::Learnt(tensors.matrix(
                "positions.weight".into(),
                Role::Embedding,
                &Axis::of(1, config.context),
                &stream,
            )),
        };
        let block = |index| (Attention::new(tensors, config, index), Mlp::new(tensors, config, index));
        let blocks = (0..config.layers).map(block).collect();
        let norm = stream_norm(tensors, "norm", config);
        let weight =
            if config.tie { embedding } else { tensors.matrix("head.weight".into(), Role::Output, tokens, &stream) };
        let readout = Readout::new(Head::new(None, Linear { weight, bias: None }, tokens.0[0]), stream.padded());
        let transformer = Self {
            config: *config,
            start,
            embedding,
            labels,
            positions,
            blocks,
            norm,
            places: Vec::new(),
            stream: Matrix::default(),
            d_stream: Matrix::default(),
            saved: vec![Default::default(); config.layers],
            gradients: Gradients::default(),
        };
        (transformer, readout)
    }

    fn embed(&mut self, pass: Pass, inputs: &[Input]) {
        let mut stream = zeroed(pass.cpu, &mut self.stream, inputs.len(), padded(self.config.hidden));
        pass.add_rows(self.embedding, |row| inputs[row].token as usize, stream.reborrow());
        if let Some(labels) = self.labels {
            pass.add_rows(labels, |row| inputs[row].label.into(), stream.reborrow());
        }
        match &mut self.positions {
            Positions::Learnt(table) => pass.add_rows(*table, |row| self.places[row], stream),
            Positions::Rotary { frequencies, angles } => {
                let mut angles = angles.resize(inputs.len(), padded(self.config.head_size), Element::F32);
                for (row, &place) in self.places.iter().enumerate() {
                    let (cosines, sines) = angles.values_mut(row).split_at_mut(frequencies.len());
                    for ((cos, sin), frequency) in cosines.iter_mut().zip(sines).zip(&*frequencies) {
                        (*sin, *cos) = (place as f32 * frequency).sin_cos();
                    }
                }
            }
        }
    }

    /// Leaves the residual stream after the last block. `first` counts the rows of the training step before these.
    fn run(&mut self, pass: Pass, inputs: &[Input], texts: &mut [Text], first: usize) {
        self.places.clear();
        for Text { rows, caches } in texts.iter() {
            let before = caches.as_ref().map_or(0, |caches| caches[0].len());
            self.places.extend(before..before + rows.len());
        }
        self.embed(pass, inputs);
        let rows = Rows { angles: self.positions.angles(), first };
        for (index, (attention, mlp)) in self.blocks.iter_mut().enumerate() {
            let mut passing = vec![KvCache::default(); texts.len()];
            let mut segments = Vec::with_capacity(texts.len());
            for (text, passing) in texts.iter_mut().zip(&mut passing) {
                let cache = text.caches.as_mut().map_or(passing, |caches| &mut caches[index]);
                segments.push(Segment { rows: text.rows.clone(), cache });
            }
            let [of_attention, of_mlp] = &mut self.saved[if pass.is_training() { index } else { 0 }];
            attention.forward(pass, rows, &mut segments, of_attention, self.stream.view_mut());
            mlp.forward(pass, rows, of_mlp, self.stream.view_mut());
        }
    }

    fn write_features(&self, pass: Pass, readout: &mut Readout) {
        self.norm.forward(pass, self.stream.view(), readout.features(pass, self.places.len()));
    }
}

impl Positions {
    fn angles(&self) -> Option<View<'_>> {
        if let Self::Rotary { angles, .. } = self { Some(angles.view()) } else { None }
    }
}

impl Body for Transformer {
    fn forward(&mut self, pass: Pass, batch: &Batch, readout: &mut Readout) {
        let mut texts: Vec<_> = batch.texts().map(|rows| Text { rows, caches: None }).collect();
        self.run(pass, &batch.inputs, &mut texts, batch.first_row);
        self.write_features(pass, readout);
    }

    fn backward(&mut self, pass: Pass, batch: &Batch, d_features: View, gradients: &mut Buffer) {
        let (rows, texts) =
            (Rows { angles: self.positions.angles(), first: batch.first_row }, Vec::from_iter(batch.texts()));
        let mut d_stream: ViewMut = self.d_stream.resize(d_features.rows(), d_features.width(), Element::F32);
        self.norm.backward(pass, gradients, self.stream.view(), d_features, d_stream.reborrow(), Write::Set);
        for ((attention, mlp), [of_attention, of_mlp]) in self.blocks.iter_mut().zip(&mut self.saved).rev() {
            mlp.backward(pass, rows, of_mlp, (&mut self.gradients, gradients), d_stream.reborrow());
            attention.backward(
                pass,
                (rows, &texts),
                of_attention,
                (&mut self.gradients, gradients),
                d_stream.reborrow(),
            );
        }
        if self.embedding.is_frozen {
            return;
        }
        let (d_stream, inputs) = (d_stream.view(), &batch.inputs);
        pass.cpu.scatter(d_stream, |row| inputs[row].token as usize, gradients.view_mut(self.embedding.region));
        if let Some(labels) = self.labels {
            pass.cpu.scatter(d_stream, |row| inputs[row].label.into(), gradients.view_mut(labels.region));
        }
        if let Positions::Learnt(table) = self.positions {
            pass.cpu.scatter(d_stream, |row| self.places[row], gradients.view_mut(table.region));
        }
    }

    /// Of a prompt past the context it keeps the end, and room to write.
    fn start(&self, label: Label, prompt: &[Token]) -> Sequence {
        let (tokens, context) = ([self.start.as_slice(), prompt].concat(), self.config.usable_context());
        let skipped = if tokens.len() > context { tokens.len() - (context * 3).div_ceil(4) } else { 0 };
        let state = State::Transformer { caches: vec![KvCache::default(); self.config.layers], read: Vec::new() };
        Sequence { label, unread: tokens[skipped..].to_vec().into(), state }
    }

    /// With its context full, a sequence starts again from the latter half of it.
    fn make_room(&self, sequence: &mut Sequence) -> usize {
        let (context, (caches, read)) = (self.config.usable_context(), state_of(sequence));
        if read.len() < context {
            return context - read.len();
        }
        caches.fill(KvCache::default());
        for token in std::mem::take(read).into_iter().rev().take(context / 2) {
            sequence.unread.push_front(token);
        }
        context
    }

    fn read(
        &mut self,
        pass: Pass,
        sequences: &mut [&mut Sequence],
        count: usize,
        predicts: bool,
        readout: &mut Readout,
    ) {
        let (mut inputs, mut texts) = (Vec::new(), Vec::new());
        for sequence in sequences {
            let (first, label) = (inputs.len(), sequence.label);
            inputs.extend(sequence.unread.drain(..count).map(|token| Input { token, label }));
            let (caches, read) = state_of(sequence);
            read.extend(inputs[first..].iter().map(|input| input.token));
            texts.push(Text { rows: first..inputs.len(), caches: Some(caches) });
        }
        self.run(pass, &inputs, &mut texts, 0);
        if predicts {
            self.write_features(pass, readout);
        }
    }
}
