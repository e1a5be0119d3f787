//! Tensors that stay in their safetensors file.

use inkloom_kernels::SharedBytes;
use safetensors::tensor::TensorInfo;

use crate::layers::{Dtype, StoredTensor};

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
