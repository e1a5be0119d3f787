//! Tensors that stay in their safetensors file.

use std::io::{self, Write};

use inkloom_kernels::SharedBytes;
use safetensors::tensor::{Metadata, TensorInfo};
use xxhash_rust::xxh3::Xxh3;

use crate::layers::{Base, Dtype, StoredTensor};

/// The safetensors format allows no larger header.
const MOST_HEADER_BYTES: usize = 100_000_000;
const PIECE: usize = 8 << 20;

const DTYPES: [(Dtype, safetensors::Dtype); 3] = [
    (Dtype::F32, safetensors::Dtype::F32),
    (Dtype::F16, safetensors::Dtype::F16),
    (Dtype::Bf16, safetensors::Dtype::BF16),
];

/// The tensor that `info` places in `file`, whose header has been checked. `None` if its number format is not a float's.
pub(super) fn stored_tensor(file: &SharedBytes, header_length: usize, info: &TensorInfo) -> Option<StoredTensor> {
    let (dtype, _) = DTYPES.into_iter().find(|&(_, stored)| stored == info.dtype)?;
    let (data, (start, end)) = (size_of::<u64>() + header_length, info.data_offsets);
    let parts = vec![file.part(data + start..data + end)];
    Some(StoredTensor { parts, dtype, shape: info.shape.clone(), transposed: false })
}

pub(super) fn safetensors_dtype(dtype: Dtype) -> safetensors::Dtype {
    DTYPES.into_iter().find(|&(ours, _)| ours == dtype).expect("every one is listed").1
}

/// Writes the start of a safetensors file whose tensors are to follow in this order. Its length keeps them aligned.
pub(super) fn write_header<'a>(
    metadata: (&str, String),
    tensors: impl Iterator<Item = (&'a str, safetensors::Dtype, Vec<usize>)>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut end = 0;
    let place = |(name, dtype, shape): (&str, safetensors::Dtype, Vec<usize>)| {
        let start = end;
        end += shape.iter().product::<usize>() * dtype.bitsize() / 8;
        (name.to_owned(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    };
    let header = Metadata::new(Some([(metadata.0.to_owned(), metadata.1)].into()), tensors.map(place).collect());
    let mut header = serde_json::to_vec(&header.map_err(io::Error::other)?)?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');
    if header.len() > MOST_HEADER_BYTES {
        return Err(io::Error::other("its header would be too large to load again"));
    }
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)
}

/// Calls `take` with `bytes` in pieces, and gives back the memory of each, so that a pass over a base takes little.
pub(super) fn in_pieces<E>(bytes: &SharedBytes, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
    for start in (0..bytes.len()).step_by(PIECE) {
        let piece = bytes.part(start..bytes.len().min(start + PIECE));
        take(&piece)?;
        piece.release();
    }
    Ok(())
}

/// Whether no value is NaN or infinite. It reads them all.
pub(super) fn is_finite(tensor: &StoredTensor) -> bool {
    // Folds, since a loop that can stop early is not vectorized.
    let halves_are_finite = |bytes: &[u8], exponent: u16| {
        bytes.as_chunks().0.iter().fold(true, |all, &pair| all & (u16::from_le_bytes(pair) & exponent != exponent))
    };
    let check = |bytes: &[u8]| {
        let all_finite = match tensor.dtype {
            Dtype::F32 => {
                bytes.as_chunks().0.iter().fold(true, |all, &word| all & f32::from_le_bytes(word).is_finite())
            }
            Dtype::F16 => halves_are_finite(bytes, half::f16::INFINITY.to_bits()),
            Dtype::Bf16 => halves_are_finite(bytes, half::bf16::INFINITY.to_bits()),
        };
        all_finite.then_some(()).ok_or(())
    };
    tensor.parts.iter().all(|part| in_pieces(part, check).is_ok())
}

/// Tells bases apart without reading them whole: a hash of the name and the first row of each tensor.
pub(crate) fn base_digest(base: &Base) -> String {
    let mut hasher = Xxh3::new();
    for (name, tensor) in base {
        let mut row = vec![0.0; tensor.shape[tensor.shape.len() - 1]];
        tensor.read_rows(0..1, &mut row);
        tensor.release();
        hasher.update(name.as_bytes());
        hasher.update(bytemuck::cast_slice(&row));
    }
    format!("{:016x}", hasher.digest())
}
