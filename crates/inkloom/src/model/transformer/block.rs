//! One block: `x += attention(norm(x))`, then `x += mlp(norm(x))`.

use std::ops::Range;

use inkloom_kernels::{Activation, Buffer, Direction, Heads, Matrix, Projections, Segment, View, ViewMut, Write};

use super::config::{Family, TransformerConfig, Tuning};
use crate::layers::{Axis, Norm, Pass, Projection, Role, Tensors};

/// What all blocks know of a pass's rows.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    /// For rotary positions: each row's cosines and sines.
    pub angles: Option<View<'a>>,
    /// The rows of the training step before these.
    pub first: usize,
}

/// What one half of a block keeps of its forward pass. Shapes are `[tokens, width]`.
#[derive(Clone, Debug, Default)]
pub(super) struct Activations {
    /// The residual stream, in training only.
    input: Matrix,
    normed: Matrix,
    /// Queries, keys and values; or the inputs of the MLP's activation.
    expanded: Matrix,
    /// Queries and keys after their own norms, if there are such.
    head_normed: Matrix,
    /// What the last projection reads.
    inner: Matrix,
}

impl Activations {
    /// Normalizes the stream and projects it.
    fn expand(&mut self, pass: Pass, norm: &Norm, projection: &mut Projection, stream: View) {
        let (rows, width, element) = (stream.rows(), stream.width(), pass.cpu.element());
        if pass.is_training() {
            pass.cpu.copy(stream, self.input.resize(rows, width, element));
        }
        norm.forward(pass, stream, self.normed.resize(rows, width, element));
        projection.forward(
            pass,
            self.normed.view(),
            self.expanded.resize(rows, projection.outputs(), element),
            Write::Set,
        );
    }
}

/// Room for gradients, which all blocks share.
#[derive(Clone, Debug, Default)]
pub(super) struct Gradients {
    normed: Matrix,
    expanded: Matrix,
    head_normed: Matrix,
    inner: Matrix,
}

/// Makes `matrix` as large as `like`.
fn shaped_like<'a>(pass: Pass, matrix: &'a mut Matrix, like: &Matrix) -> ViewMut<'a> {
    matrix.resize(like.view().rows(), like.view().width(), pass.cpu.element())
}

#[derive(Clone, Debug)]
pub(super) struct Attention {
    heads: Heads,
    norm: Norm,
    qkv: Projection,
    /// Of queries, and of keys.
    head_norms: Option<[Norm; 2]>,
    output: Projection,
    dropout_site: usize,
}

fn rank(config: &TransformerConfig) -> Option<usize> {
    if let Tuning::Lora { rank } = config.tuning { Some(rank) } else { None }
}

pub(super) fn stream_norm(tensors: &mut Tensors, name: &str, config: &TransformerConfig) -> Norm {
    Norm::new(tensors, name, config.hidden, config.family.has_layer_norms(), config.norm_epsilon)
}

impl Attention {
    pub fn new(tensors: &mut Tensors, config: &TransformerConfig, block: usize) -> Self {
        let name = |part: &str| format!("blocks.{block}.{part}");
        let heads = Heads { queries: config.heads, keys: config.key_heads, size: config.head_size };
        let stream = Axis::of(1, config.hidden);
        let parts = [heads.queries, heads.keys, heads.keys].map(|count| Axis::of(count, heads.size));
        let norm = stream_norm(tensors, &name("attention_norm"), config);
        // GPT-2 has them as one layer, which gets one adapter.
        let layers = if config.family == Family::Gpt2 { vec![Axis::joined(&parts)] } else { parts.to_vec() };
        let qkv =
            Projection::new(tensors, &name("qkv"), Role::Hidden, (&stream, &layers), config.biases.qkv, rank(config));
        let head_norm = |part| Norm::new(tensors, &name(part), heads.size, false, config.norm_epsilon);
        let head_norms = config.family.norms_queries_and_keys().then(|| ["query_norm", "key_norm"].map(head_norm));
        let shape = (&parts[0], &[stream][..]);
        let output =
            Projection::new(tensors, &name("output"), Role::Residual, shape, config.biases.output, rank(config));
        Self { heads, norm, qkv, head_norms, output, dropout_site: 2 * block + 1 }
    }

    /// The columns of the queries, the keys and the values.
    fn columns(&self) -> [Range<usize>; 3] {
        let [queries, keys] = [self.heads.queries, self.heads.keys].map(|count| count * self.heads.width());
        [0..queries, queries..queries + keys, queries + keys..queries + 2 * keys]
    }

    fn projections<'a>(&self, saved: &'a Activations) -> Projections<View<'a>> {
        let [queries, keys, values] = self.columns();
        let positioned = if self.head_norms.is_some() { &saved.head_normed } else { &saved.expanded }.view();
        let values = saved.expanded.view().columns(values);
        Projections { queries: positioned.columns(queries), keys: positioned.columns(keys), values }
    }

    pub fn forward(
        &mut self,
        pass: Pass,
        rows: Rows,
        segments: &mut [Segment],
        saved: &mut Activations,
        stream: ViewMut,
    ) {
        let (tokens, element, [queries, keys, _]) = (stream.rows(), pass.cpu.element(), self.columns());
        saved.expand(pass, &self.norm, &mut self.qkv, stream.view());
        let mut positioned = &mut saved.expanded;
        if let Some(norms) = &self.head_norms {
            let mut normed = saved.head_normed.resize(tokens, keys.end, element);
            for (norm, columns) in norms.iter().zip([queries.clone(), keys.clone()]) {
                norm.forward(pass, positioned.view().columns(columns.clone()), normed.reborrow().columns(columns));
            }
            positioned = &mut saved.head_normed;
        }
        if let Some(angles) = rows.angles {
            pass.cpu.rotate(positioned.view_mut().columns(0..keys.end), self.heads.size, angles, Direction::Forward);
        }
        let mut mixed = std::mem::take(&mut saved.inner);
        pass.cpu.attend(self.heads, self.projections(saved), segments, mixed.resize(tokens, queries.end, element));
        pass.drop_out(mixed.view_mut(), self.dropout_site, |row| (rows.first + row) as u64);
        self.output.forward(pass, mixed.view(), stream, Write::Add);
        saved.inner = mixed;
    }

    /// Adds to `d_stream` what flows through this half.
    pub fn backward(
        &mut self,
        pass: Pass,
        (rows, segments): (Rows, &[Range<usize>]),
        saved: &Activations,
        (d, gradients): (&mut Gradients, &mut Buffer),
        d_stream: ViewMut,
    ) {
        let [queries, keys, _] = self.columns();
        let mut d_mixed = shaped_like(pass, &mut d.inner, &saved.inner);
        self.output.backward(pass, gradients, saved.inner.view(), d_stream.view(), d_mixed.reborrow());
        pass.drop_out(d_mixed.reborrow(), self.dropout_site, |row| (rows.first + row) as u64);

        let (mut d_projected, d_values) = shaped_like(pass, &mut d.expanded, &saved.expanded).split_columns(keys.end);
        let mut d_positioned = match self.head_norms {
            Some(_) => shaped_like(pass, &mut d.head_normed, &saved.head_normed),
            None => d_projected.reborrow(),
        };
        let (d_queries, d_keys) = d_positioned.reborrow().split_columns(keys.start);
        let d_x = Projections { queries: d_queries, keys: d_keys, values: d_values };
        pass.cpu.attend_backward(self.heads, self.projections(saved), segments, d_mixed.view(), d_x);
        if let Some(angles) = rows.angles {
            pass.cpu.rotate(d_positioned, self.heads.size, angles, Direction::Backward);
        }
        for (norm, columns) in self.head_norms.iter().flatten().zip([queries, keys]) {
            let (x, d_y) =
                (saved.expanded.view().columns(columns.clone()), d.head_normed.view().columns(columns.clone()));
            norm.backward(pass, gradients, x, d_y, d_projected.reborrow().columns(columns), Write::Set);
        }

        let mut d_normed = shaped_like(pass, &mut d.normed, &saved.normed);
        self.qkv.backward(pass, gradients, saved.normed.view(), d.expanded.view(), d_normed.reborrow());
        self.norm.backward(pass, gradients, saved.input.view(), d_normed.view(), d_stream, Write::Add);
    }
}

#[derive(Clone, Debug)]
pub(super) struct Mlp {
    norm: Norm,
    up: Projection,
    activation: Activation,
    inner_width: usize,
    down: Projection,
    dropout_site: usize,
}

impl Mlp {
    pub fn new(tensors: &mut Tensors, config: &TransformerConfig, block: usize) -> Self {
        let name = |part: &str| format!("blocks.{block}.{part}");
        let (stream, inner, has_bias) = (Axis::of(1, config.hidden), Axis::of(1, config.inner), config.biases.mlp);
        let (activation, parts) =
            if config.family.is_gated() { (Activation::SwiGlu, 2) } else { (Activation::Gelu, 1) };
        let norm = stream_norm(tensors, &name("mlp_norm"), config);
        let parts = vec![inner.clone(); parts];
        let up = Projection::new(tensors, &name("up"), Role::Hidden, (&stream, &parts), has_bias, rank(config));
        let down = Projection::new(tensors, &name("down"), Role::Residual, (&inner, &[stream]), has_bias, rank(config));
        Self { norm, up, activation, inner_width: inner.padded(), down, dropout_site: 2 * block + 2 }
    }

    pub fn forward(&mut self, pass: Pass, rows: Rows, saved: &mut Activations, stream: ViewMut) {
        saved.expand(pass, &self.norm, &mut self.up, stream.view());
        let mut inner = saved.inner.resize(stream.rows(), self.inner_width, pass.cpu.element());
        pass.cpu.activate(self.activation, saved.expanded.view(), inner.reborrow());
        pass.drop_out(inner.reborrow(), self.dropout_site, |row| (rows.first + row) as u64);
        self.down.forward(pass, inner.view(), stream, Write::Add);
    }

    /// Adds to `d_stream` what flows through this half.
    pub fn backward(
        &mut self,
        pass: Pass,
        rows: Rows,
        saved: &mut Activations,
        (d, gradients): (&mut Gradients, &mut Buffer),
        d_stream: ViewMut,
    ) {
        let mut d_inner = shaped_like(pass, &mut d.inner, &saved.inner);
        self.down.backward(pass, gradients, saved.inner.view(), d_stream.view(), d_inner.reborrow());
        pass.drop_out(d_inner.reborrow(), self.dropout_site, |row| (rows.first + row) as u64);
        pass.cpu.activate_backward(self.activation, saved.expanded.view_mut(), d_inner.view());
        let mut d_normed = shaped_like(pass, &mut d.normed, &saved.normed);
        self.up.backward(pass, gradients, saved.normed.view(), saved.expanded.view(), d_normed.reborrow());
        self.norm.backward(pass, gradients, saved.input.view(), d_normed.view(), d_stream, Write::Add);
    }
}
