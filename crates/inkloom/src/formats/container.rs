//! The container of models, checkpoints and fingerprints: safetensors, with one metadata key that holds JSON.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use inkloom_kernels::{Buffer, SharedBytes};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use super::stored::{in_pieces, safetensors_dtype, stored_tensor, write_header};
use crate::layers::{StoredTensor, Tensor};
use crate::{Error, Result};

const KEY: &str = "inkloom";
/// The version of the files that this library writes. It reads all earlier ones too.
pub const FORMAT_VERSION: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Model,
    Checkpoint,
    Fingerprints,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format_version: u64,
    kind: Kind,
    /// Of the content and the tensors.
    checksum: String,
    content: Value,
}

/// Borrowed, so that writing a file takes no second copy of a run's state.
#[derive(Clone, Copy)]
pub(crate) enum Array<'a> {
    Weights(&'a Tensor, &'a Buffer),
    Flat(&'a [f32]),
    Hashes(&'a [u64]),
    /// Of a base, as it is.
    Stored(&'a StoredTensor),
}

impl Array<'_> {
    fn dtype_and_shape(self) -> (Dtype, Vec<usize>) {
        match self {
            Self::Weights(tensor, _) => (Dtype::F32, tensor.shape()),
            Self::Flat(values) => (Dtype::F32, vec![values.len()]),
            Self::Hashes(hashes) => (Dtype::U64, vec![hashes.len()]),
            Self::Stored(tensor) if tensor.transposed => {
                (safetensors_dtype(tensor.dtype), tensor.shape.iter().rev().copied().collect())
            }
            Self::Stored(tensor) => (safetensors_dtype(tensor.dtype), tensor.shape.clone()),
        }
    }

    fn for_each_piece<E>(self, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::Weights(tensor, buffer) => take(bytemuck::cast_slice(&tensor.read(buffer))),
            Self::Flat(values) => take(bytemuck::cast_slice(values)),
            Self::Hashes(hashes) => take(bytemuck::cast_slice(hashes)),
            Self::Stored(tensor) => tensor.parts.iter().try_for_each(|part| in_pieces(part, &mut take)),
        }
    }
}

/// Of the content, and then of the arrays in the order of their names.
fn checksum<T>(
    content: &Value,
    mut arrays: Vec<(&str, T)>,
    for_each_piece: impl Fn(T, &mut dyn FnMut(&[u8]) -> Result<(), Infallible>) -> Result<(), Infallible>,
) -> String {
    arrays.sort_unstable_by_key(|&(name, _)| name);
    let mut hasher = Xxh3::new();
    hasher.update(content.to_string().as_bytes());
    for (_, array) in arrays {
        let Ok(()) = for_each_piece(array, &mut |bytes| {
            hasher.update(bytes);
            Ok(())
        });
    }
    format!("{:016x}", hasher.digest())
}

/// Returns the checksum.
pub(crate) fn write(
    kind: Kind,
    content: &impl Serialize,
    mut arrays: Vec<(&str, Array)>,
    out: &mut impl Write,
) -> io::Result<String> {
    let content = serde_json::to_value(content)?;
    let checksum = checksum(&content, arrays.clone(), |array, take| array.for_each_piece(take));
    let envelope = Envelope { format_version: FORMAT_VERSION, kind, checksum: checksum.clone(), content };

    // The widest elements go first, so that all are aligned.
    arrays.sort_by_key(|(_, array)| Reverse(array.dtype_and_shape().0.bitsize()));
    let describe = |&(name, array): &(_, Array)| {
        let (dtype, shape) = array.dtype_and_shape();
        (name, dtype, shape)
    };
    write_header((KEY, serde_json::to_string(&envelope)?), arrays.iter().map(describe), out)?;
    arrays.iter().try_for_each(|(_, array)| array.for_each_piece(|bytes| out.write_all(bytes)))?;
    Ok(checksum)
}

/// The file's bytes up to the end of its header, or just the first few if it has none.
fn read_header(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Read::by_ref(file).take(9).read_to_end(&mut bytes)?;
    if let Some(length) = header_length(&bytes) {
        Read::by_ref(file).take(length as u64).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// The bytes of a file, or just its first ones if those show that it is foreign. Only a pipe's are copied.
pub(crate) fn read(path: &Path) -> Result<SharedBytes> {
    let read = || {
        let mut file = File::open(path)?;
        let mut bytes = read_header(&mut file)?;
        if header_length(&bytes).is_some() && !is_from_another_program(&bytes) {
            if file.metadata()?.is_file() {
                return SharedBytes::map(&file);
            }
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes.into())
    };
    read().map_err(Error::io(path))
}

/// What the header at `path` says that the file is, even if the rest is damaged or from a newer version.
pub(crate) fn kind_of(path: &Path) -> Option<Kind> {
    if !path.is_file() {
        return None;
    }
    let bytes = read_header(&mut File::open(path).ok()?).ok()?;
    let header: Value = serde_json::from_str(header_text(&bytes)?).ok()?;
    let envelope: Value = serde_json::from_str(header["__metadata__"][KEY].as_str()?).ok()?;
    Kind::deserialize(&envelope["kind"]).ok()
}

/// A safetensors file opens with its header's length, which is under 4 GB, and then the header's opening brace.
fn header_length(bytes: &[u8]) -> Option<usize> {
    let &[a, b, c, d, 0, 0, 0, 0, b'{', ..] = bytes else { return None };
    Some(u32::from_le_bytes([a, b, c, d]) as usize)
}

fn header_text(bytes: &[u8]) -> Option<&str> {
    let length = header_length(bytes)?;
    str::from_utf8(bytes[size_of::<u64>()..].get(..length)?).ok()
}

/// Judged by the header alone, since other programs' models can be larger than memory.
fn is_from_another_program(bytes: &[u8]) -> bool {
    header_text(bytes).is_some_and(|header| header.trim_end().ends_with('}') && !header.contains(KEY))
}

/// Errors are phrases that follow the file's name.
pub(crate) struct Container<'a> {
    bytes: &'a SharedBytes,
    header_length: usize,
    header: Metadata,
    envelope: Envelope,
}

pub(crate) fn damaged(detail: impl std::fmt::Display) -> String {
    format!("is damaged or was edited: {detail}")
}

impl<'a> Container<'a> {
    pub fn open(bytes: &'a SharedBytes, kind: Kind) -> Result<Self, String> {
        const CUT: &str = "is cut short (truncated); copy or download it again";
        const FOREIGN: &str = "is a safetensors file from another program, not an inkloom model; for a Hugging Face model, give its folder";
        if is_from_another_program(bytes) {
            return Err(FOREIGN.into());
        }
        if header_length(bytes).is_none() {
            return Err(match **bytes {
                [] => "is empty, not an inkloom model".into(),
                [_, _, .., 0] if bytes.len() <= 8 => CUT.into(),
                _ => "is not an inkloom model; `inkloom train` makes one from a text".into(),
            });
        }
        let unreadable = |error| match error {
            SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => CUT.into(),
            other => damaged(other),
        };
        let (header_length, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let json = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
        let json: Value = serde_json::from_str(json.ok_or(FOREIGN)?).map_err(damaged)?;
        if let Some(version) = json["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
            return Err(format!(
                "is from a newer inkloom (format {version}; this one reads {FORMAT_VERSION}); upgrade to open it"
            ));
        }
        let envelope: Envelope = serde_json::from_value(json).map_err(damaged)?;
        match envelope.kind {
            found if found == kind => Ok(Self { bytes, header_length, header, envelope }),
            Kind::Checkpoint => {
                Err("is a checkpoint, not a model; finish its run with `inkloom train --resume`".into())
            }
            Kind::Model if kind == Kind::Checkpoint => Err("is a model, not a checkpoint".into()),
            Kind::Model => Err("is a model, not its fingerprints".into()),
            Kind::Fingerprints => Err("holds only fingerprints; give the model that lies beside it".into()),
        }
    }

    pub fn format_version(&self) -> u64 {
        self.envelope.format_version
    }

    pub fn checksum(&self) -> &str {
        &self.envelope.checksum
    }

    pub fn content<T: DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.envelope.content).map_err(damaged)
    }

    fn place(&self, info: &TensorInfo) -> Range<usize> {
        let data = size_of::<u64>() + self.header_length;
        data + info.data_offsets.0..data + info.data_offsets.1
    }

    fn data(&self, name: &str) -> Result<&'a [u8], String> {
        let info = self.header.info(name).ok_or_else(|| damaged(format_args!("it has no tensor {name}")))?;
        Ok(&self.bytes[self.place(info)])
    }

    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<impl Iterator<Item = f32> + use<'a>, String> {
        if !self.header.info(name).is_some_and(|info| info.dtype == Dtype::F32 && info.shape == shape) {
            return Err(damaged(format_args!("it has no f32 tensor {name} of shape {shape:?}")));
        }
        Ok(self.data(name)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)))
    }

    pub fn flat(&self, name: &str) -> Result<Vec<f32>, String> {
        Ok(self.floats(name, &[self.data(name)?.len() / size_of::<f32>()])?.collect())
    }

    pub fn hashes(&self, name: &str) -> Result<Vec<u64>, String> {
        Ok(self.data(name)?.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect())
    }

    /// A tensor of floats that stays in the file, if there is one of this name.
    pub fn stored(&self, name: &str) -> Option<StoredTensor> {
        stored_tensor(self.bytes, self.header_length, self.header.info(name)?)
    }

    /// Checked last, since other faults have more to say.
    pub fn verify(&self) -> Result<(), String> {
        let tensors = self.header.tensors();
        let arrays = tensors.iter().map(|(name, info)| (name.as_str(), self.bytes.part(self.place(info)))).collect();
        let found = checksum(&self.envelope.content, arrays, |bytes, take| in_pieces(&bytes, take));
        if found == self.envelope.checksum { Ok(()) } else { Err(damaged("its checksum does not match")) }
    }
}
