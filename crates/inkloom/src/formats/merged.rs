//! A pretrained or fine-tuned model as other programs see it.

use std::io::{self, Write};

use half::{bf16, f16};

use super::names::{self, Named, Part};
use crate::layers::Dtype;
use crate::model::{Card, Family, TransformerConfig};
use crate::tokens::bpe::{Bpe, PLAIN_TEMPLATE};
use crate::{Error, Model, Result, message};

/// The values that are converted and written at once.
const CHUNK: usize = 1 << 18;

pub(crate) struct Merged<'a> {
    pub model: &'a Model,
    pub card: &'a Card,
    pub config: &'a TransformerConfig,
    pub bpe: &'a Bpe,
    /// In the order of [`Model::weights`].
    tensors: Vec<Named>,
}

impl<'a> Merged<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let card = model.card();
        let config = card.architecture.transformer().filter(|config| config.family != Family::Inkloom);
        let (Some(config), Some(bpe)) = (config, card.tokenizer.bpe()) else {
            let advice = match card.architecture.transformer() {
                None => message!("use ", format, " onnx"),
                Some(_) => message!("a transformer that learnt from scratch cannot be exported"),
            };
            return Err(Error::Usage(message!("this format holds only pretrained and fine-tuned models; ", [advice])));
        };
        let mut tensors = names::tensors(config, card.tokenizer.size());
        tensors.sort_by_cached_key(|named| model.shapes().position(|(name, _)| name == named.name));
        if !tensors.iter().map(|named| named.name.as_str()).eq(model.shapes().map(|(name, _)| name)) {
            return Err(Error::ModelFile("the model's layers are not those of its family".into()));
        }
        Ok(Self { model, card, config, bpe, tensors })
    }

    /// The one by which it reads a conversation, unless it does not answer.
    pub fn chat_template(&self) -> Option<&'a str> {
        let own = self.bpe.source.chat_template.as_deref();
        if self.bpe.has_chat_template() || !self.card.text.layout.has_queries() { own } else { Some(PLAIN_TEMPLATE) }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (&Named, &Part)> {
        self.tensors.iter().flat_map(|named| named.parts.iter().map(move |part| (named, part)))
    }

    /// Calls `take` with the values of each of [`Self::parts`], as `[outputs, inputs]`.
    pub(super) fn for_each_part(
        &self,
        mut take: impl FnMut(&Named, &Part, &[f32]) -> io::Result<()>,
    ) -> io::Result<()> {
        for (named, weight) in self.tensors.iter().zip(self.model.weights()) {
            let mut rest = &weight.values[..];
            for part in &named.parts {
                let values = rest.split_off(..part.shape.iter().product()).expect("the parts make up the tensor");
                take(named, part, values)?;
            }
        }
        Ok(())
    }
}

pub(super) fn write_values(values: &[f32], dtype: Dtype, out: &mut impl Write) -> io::Result<()> {
    if dtype == Dtype::F16 && values.iter().any(|value| value.abs() > f16::MAX.to_f32()) {
        return Err(io::Error::other("a weight is too large for 16 bits"));
    }
    for chunk in values.chunks(CHUNK) {
        let narrow = |convert: fn(f32) -> u16| Vec::from_iter(chunk.iter().map(|&value| convert(value)));
        match dtype {
            Dtype::F32 => out.write_all(bytemuck::cast_slice(chunk))?,
            Dtype::F16 => out.write_all(bytemuck::cast_slice(&narrow(|value| f16::from_f32(value).to_bits())))?,
            Dtype::Bf16 => out.write_all(bytemuck::cast_slice(&narrow(|value| bf16::from_f32(value).to_bits())))?,
        }
    }
    Ok(())
}
