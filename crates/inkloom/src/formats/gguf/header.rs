//! The header of a GGUF file, version 3: metadata, and then the place of each tensor. All numbers are little-endian.

use crate::layers::Dtype;

/// Of each tensor's first byte.
pub(super) const ALIGNMENT: usize = 32;

/// A kind of metadata.
pub(super) trait Field {
    const TYPE: u32;

    fn encode(&self, out: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($number:ty = $type:literal),*) => {$(
        impl Field for $number {
            const TYPE: u32 = $type;

            fn encode(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u32 = 4, i32 = 5, f32 = 6, u64 = 10);

impl Field for bool {
    const TYPE: u32 = 7;

    fn encode(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl Field for &str {
    const TYPE: u32 = 8;

    fn encode(&self, out: &mut Vec<u8>) {
        (self.len() as u64).encode(out);
        out.extend(self.as_bytes());
    }
}

impl<T: Field> Field for Vec<T> {
    const TYPE: u32 = 9;

    fn encode(&self, out: &mut Vec<u8>) {
        T::TYPE.encode(out);
        (self.len() as u64).encode(out);
        self.iter().for_each(|element| element.encode(out));
    }
}

#[derive(Default)]
pub(super) struct Header {
    fields: Vec<u8>,
    field_count: u64,
    tensors: Vec<u8>,
    tensor_count: u64,
    data_bytes: usize,
}

impl Header {
    pub fn set<T: Field>(&mut self, key: &str, value: T) {
        key.encode(&mut self.fields);
        T::TYPE.encode(&mut self.fields);
        value.encode(&mut self.fields);
        self.field_count += 1;
    }

    /// Places a tensor after those before it. `shape` is row-major, and GGUF lists it from its last dimension.
    pub fn add_tensor(&mut self, name: &str, shape: &[usize], dtype: Dtype) {
        let out = &mut self.tensors;
        name.encode(out);
        (shape.len() as u32).encode(out);
        shape.iter().rev().for_each(|&size| (size as u64).encode(out));
        let ggml_type: u32 = match dtype {
            Dtype::F32 => 0,
            Dtype::F16 => 1,
            Dtype::Bf16 => 30,
        };
        ggml_type.encode(out);
        (self.data_bytes as u64).encode(out);
        self.data_bytes += (shape.iter().product::<usize>() * dtype.bytes()).next_multiple_of(ALIGNMENT);
        self.tensor_count += 1;
    }

    /// All that comes before the first tensor.
    pub fn finish(self) -> Vec<u8> {
        let mut bytes = b"GGUF".to_vec();
        3u32.encode(&mut bytes);
        self.tensor_count.encode(&mut bytes);
        self.field_count.encode(&mut bytes);
        bytes.extend(self.fields);
        bytes.extend(self.tensors);
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        bytes
    }
}
