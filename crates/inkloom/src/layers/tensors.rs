//! The names, shapes and places of a network's parameters.
//!
//! In memory every dimension is padded with zeros to whole lines, and training keeps those zero. Files hold the plain
//! shapes, under PyTorch's names.

use inkloom_kernels::{Buffer, Cpu, Format, Packed, Region, padded};

/// A dimension made of parts that are padded one by one, such as four gates or two directions.
#[derive(Clone, Debug)]
pub(crate) struct Axis(pub Vec<usize>);

impl Axis {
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
}

impl Role {
    pub fn is_bias(self) -> bool {
        matches!(self, Self::Bias | Self::LstmBias | Self::GruBias | Self::OutputBias)
    }

    fn is_multiplied(self) -> bool {
        matches!(self, Self::TiedEmbedding | Self::Hidden | Self::Recurrent | Self::Output)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorId {
    index: usize,
    pub region: Region,
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub name: String,
    pub role: Role,
    pub region: Region,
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

    /// Sets the leading values, as many as `values` has.
    pub fn write(&self, buffer: &mut Buffer, values: impl IntoIterator<Item = f32>) {
        let (mut values, stored) = (values.into_iter(), buffer.values_mut());
        self.for_each_place(|place| stored[place] = values.next().unwrap_or(stored[place]));
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tensors(Vec<Tensor>);

impl Tensors {
    fn add(&mut self, name: String, role: Role, rows: usize, width: usize, offsets: Vec<Vec<usize>>) -> TensorId {
        let region = Region { offset: self.padded_size(), rows, width };
        self.0.push(Tensor { name, role, region, offsets });
        TensorId { index: self.0.len() - 1, region }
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

    pub fn iter(&self) -> std::slice::Iter<'_, Tensor> {
        self.0.iter()
    }

    pub fn parameters(&self) -> usize {
        self.iter().map(Tensor::size).sum()
    }

    fn padded_size(&self) -> usize {
        self.0.last().map_or(0, |tensor| tensor.region.range().end)
    }

    pub fn zeros(&self) -> Buffer {
        Buffer::zeros(self.padded_size())
    }
}

/// The weight matrices as the products read them, by tensor.
#[derive(Debug, Default)]
pub(crate) struct Packs {
    forward: Vec<Packed>,
    backward: Vec<Packed>,
}

impl Packs {
    pub fn pack_forward(&mut self, cpu: &Cpu, tensors: &Tensors, values: &Buffer, format: Format) {
        Self::pack(&mut self.forward, tensors, |region, packed| {
            cpu.pack_transposed(values.view(region), format, packed)
        });
    }

    pub fn pack_backward(&mut self, cpu: &Cpu, tensors: &Tensors, values: &Buffer) {
        Self::pack(&mut self.backward, tensors, |region, packed| cpu.pack(values.view(region), cpu.format(), packed));
    }

    fn pack(packs: &mut Vec<Packed>, tensors: &Tensors, pack: impl Fn(Region, &mut Packed)) {
        packs.resize_with(tensors.0.len(), Packed::default);
        for (tensor, packed) in tensors.iter().zip(packs).filter(|(tensor, _)| tensor.role.is_multiplied()) {
            pack(tensor.region, packed);
        }
    }

    pub fn forward(&self, id: TensorId) -> &Packed {
        &self.forward[id.index]
    }

    pub fn backward(&self, id: TensorId) -> &Packed {
        &self.backward[id.index]
    }
}
