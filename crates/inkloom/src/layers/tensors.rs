//! The names, shapes and places of a network's parameters.
//!
//! In memory every dimension is padded with zeros to whole lines, and training keeps those zero. Files hold the plain
//! shapes, under PyTorch's names.

use std::ops::Range;

use inkloom_kernels::{Buffer, Region, ViewMut, padded};

/// A dimension made of parts that are padded one by one, such as four gates or two directions.
#[derive(Clone, Debug)]
pub(crate) struct Axis(pub Vec<usize>);

impl Axis {
    pub fn joined(parts: &[Self]) -> Self {
        Self(parts.iter().flat_map(|part| part.0.clone()).collect())
    }

    pub fn of(parts: usize, size: usize) -> Self {
        Self(vec![size; parts])
    }

    pub fn padded(&self) -> usize {
        self.0.iter().map(|&part| padded(part)).sum()
    }

    /// Where each index lies in memory, if one step along the axis moves by `stride`.
    fn offsets(&self, stride: usize) -> Vec<usize> {
        let mut start = 0;
        let part = |&size: &usize| {
            start += padded(size);
            (start - padded(size)..).take(size)
        };
        self.0.iter().flat_map(part).map(|index| index * stride).collect()
    }
}

/// What a tensor is for, which decides its first values and its optimizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Embedding,
    /// An embedding that is also the output layer's weights.
    TiedEmbedding,
    /// The input weights of a layer that reads one-hot vectors.
    OneHot,
    Labels,
    Hidden,
    Recurrent,
    Output,
    Bias,
    /// The biases beside the recurrent weights.
    LstmBias,
    GruBias,
    OutputBias,
    /// A layer whose output is added to a residual stream.
    Residual,
    /// Of a norm.
    Gain,
    /// The two factors of a low-rank adapter.
    AdapterIn,
    AdapterOut,
}

impl Role {
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Bias | Self::LstmBias | Self::GruBias | Self::OutputBias | Self::Gain)
    }

    pub fn is_adapter(self) -> bool {
        matches!(self, Self::AdapterIn | Self::AdapterOut)
    }

    pub fn is_multiplied(self) -> bool {
        !self.is_vector() && !matches!(self, Self::Embedding | Self::OneHot | Self::Labels)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorId {
    /// Among the trained tensors, or among the frozen ones.
    pub(super) index: usize,
    pub is_frozen: bool,
    pub region: Region,
}

/// A low-rank change to a frozen weight: each part of its rows gains `outputs[part] * input[:, part]^T`.
#[derive(Clone, Debug)]
pub(crate) struct Adapter {
    /// `[inputs, parts * rank]`.
    pub input: TensorId,
    /// Each `[the part's outputs, rank]`.
    pub outputs: Vec<TensorId>,
}

impl Adapter {
    /// For each part: its second factor, its outputs of the layer, and its columns of the first factor.
    pub fn parts(&self) -> impl Iterator<Item = (TensorId, Range<usize>, Range<usize>)> {
        let mut end = 0;
        self.outputs.iter().enumerate().map(move |(part, &id)| {
            end += id.region.rows;
            (id, end - id.region.rows..end, part * id.region.width..(part + 1) * id.region.width)
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub name: String,
    pub role: Role,
    pub region: Region,
    pub adapter: Option<Adapter>,
    /// For each dimension, the offset in memory of each index.
    offsets: Vec<Vec<usize>>,
}

impl Tensor {
    pub fn shape(&self) -> Vec<usize> {
        self.offsets.iter().map(Vec::len).collect()
    }

    pub fn size(&self) -> usize {
        self.offsets.iter().map(Vec::len).product()
    }

    /// The longer side of the matrix that it is in memory, without padding.
    pub fn longer_side(&self) -> usize {
        let columns = self.offsets.get(1).map_or(1, Vec::len);
        columns.max(self.size() / columns)
    }

    /// Calls `visit` with the place in the buffer of each value, in row-major order.
    fn for_each_place(&self, mut visit: impl FnMut(usize)) {
        fn walk(base: usize, offsets: &[Vec<usize>], visit: &mut impl FnMut(usize)) {
            match offsets {
                [last] => last.iter().for_each(|offset| visit(base + offset)),
                _ => offsets[0].iter().for_each(|offset| walk(base + offset, &offsets[1..], visit)),
            }
        }
        walk(self.region.offset, &self.offsets, &mut visit);
    }

    pub fn read(&self, buffer: &Buffer) -> Vec<f32> {
        let (mut values, stored) = (Vec::with_capacity(self.size()), buffer.values());
        self.for_each_place(|place| values.push(stored[place]));
        values
    }

    /// Of a matrix's rows without padding, those that lie in `padded_rows`.
    pub fn rows_within(&self, padded_rows: &Range<usize>) -> Range<usize> {
        let place = |row: usize| self.offsets[0].partition_point(|&offset| offset < row * self.region.width);
        place(padded_rows.start)..place(padded_rows.end)
    }

    /// Sets `padded` to those rows of a matrix, given the `values` of the rows within them.
    pub fn pad_rows(&self, padded_rows: &Range<usize>, values: &[f32], mut padded: ViewMut) {
        let (rows, columns) = (&self.offsets[0][self.rows_within(padded_rows)], &self.offsets[1]);
        if values.len() < padded.rows() * padded.width() {
            padded.clear();
        }
        for (offset, values) in rows.iter().zip(values.chunks(columns.len())) {
            let row = padded.values_mut(offset / self.region.width - padded_rows.start);
            if row.len() == values.len() {
                row.copy_from_slice(values);
            } else {
                columns.iter().zip(values).for_each(|(&column, &value)| row[column] = value);
            }
        }
    }

    /// Sets the leading values, as many as `values` has.
    pub fn write(&self, buffer: &mut Buffer, values: impl IntoIterator<Item = f32>) {
        let (mut values, stored) = (values.into_iter(), buffer.values_mut());
        self.for_each_place(|place| stored[place] = values.next().unwrap_or(stored[place]));
    }
}

/// The trained tensors lie in one flat buffer. Frozen ones stay in their base, and only their vectors have a buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tensors {
    trained: Vec<Tensor>,
    frozen: Vec<Tensor>,
    /// Whether all but adapters are frozen.
    has_base: bool,
}

fn end_of<'a>(mut tensors: impl DoubleEndedIterator<Item = &'a Tensor>) -> usize {
    tensors.next_back().map_or(0, |tensor| tensor.region.range().end)
}

impl Tensors {
    pub fn new(has_base: bool) -> Self {
        Self { has_base, ..Self::default() }
    }

    fn add(&mut self, name: String, role: Role, rows: usize, width: usize, offsets: Vec<Vec<usize>>) -> TensorId {
        let is_frozen = self.has_base && !role.is_adapter();
        let offset = match is_frozen {
            false => self.padded_size(),
            true if role.is_vector() => self.frozen_vectors_size(),
            true => 0,
        };
        let region = Region { offset, rows, width };
        let tensors = if is_frozen { &mut self.frozen } else { &mut self.trained };
        tensors.push(Tensor { name, role, region, adapter: None, offsets });
        TensorId { index: tensors.len() - 1, is_frozen, region }
    }

    /// Gives the frozen `weight`, whose rows are `parts`, an adapter of `rank` for each.
    pub fn adapt(&mut self, name: &str, weight: TensorId, parts: &[Axis], inputs: &Axis, rank: usize) -> Adapter {
        let input = self.matrix(format!("{name}.lora_in"), Role::AdapterIn, inputs, &Axis::of(parts.len(), rank));
        let output =
            |(part, rows)| self.matrix(format!("{name}.lora_out{part}"), Role::AdapterOut, rows, &Axis::of(1, rank));
        let adapter = Adapter { input, outputs: parts.iter().enumerate().map(output).collect() };
        self.frozen[weight.index].adapter = Some(adapter.clone());
        adapter
    }

    pub fn matrix(&mut self, name: String, role: Role, rows: &Axis, columns: &Axis) -> TensorId {
        let width = columns.padded();
        self.add(name, role, rows.padded(), width, vec![rows.offsets(width), columns.offsets(1)])
    }

    pub fn vector(&mut self, name: String, role: Role, columns: &Axis) -> TensorId {
        self.add(name, role, 1, columns.padded(), vec![columns.offsets(1)])
    }

    /// `[filters, channels, taps]` in files, and one `[filters, channels]` matrix after another in memory.
    pub fn kernel(&mut self, name: String, filters: &Axis, channels: &Axis, taps: usize) -> TensorId {
        let (height, width) = (filters.padded(), channels.padded());
        let offsets =
            vec![filters.offsets(width), channels.offsets(1), (0..taps).map(|tap| tap * height * width).collect()];
        self.add(name, Role::Hidden, taps * height, width, offsets)
    }

    /// The trained ones.
    pub fn iter(&self) -> std::slice::Iter<'_, Tensor> {
        self.trained.iter()
    }

    pub fn frozen(&self) -> &[Tensor] {
        &self.frozen
    }

    /// Those that are left once adapters are merged.
    pub fn merged(&self) -> &[Tensor] {
        if self.has_base { &self.frozen } else { &self.trained }
    }

    /// The trained weights.
    pub fn parameters(&self) -> usize {
        self.iter().map(Tensor::size).sum()
    }

    fn padded_size(&self) -> usize {
        end_of(self.trained.iter())
    }

    pub fn frozen_vectors_size(&self) -> usize {
        end_of(self.frozen.iter().filter(|tensor| tensor.role.is_vector()))
    }

    pub fn zeros(&self) -> Buffer {
        Buffer::zeros(self.padded_size())
    }
}
