//! A model as one ONNX file. `docs/onnx.md` describes its inputs, outputs and metadata.

mod graph;
mod network;
mod proto;

use prost::Message;
use serde_json::json;

use crate::model::{Card, Model};
use crate::{Error, Result, message};

/// The pair that ONNX 1.12 introduced, which old runtimes read too.
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;

impl Model {
    /// The contents of an ONNX file that computes the model's logits in f32. A transformer is refused.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        if self.card().architecture.transformer().is_some() {
            let advice = match self.card().tokenizer.is_byte_level() {
                true => message!("use ", format, " gguf or huggingface"),
                false => message!("a transformer that learnt from scratch cannot be exported"),
            };
            return Err(Error::Usage(message!("ONNX exports hold only recurrent models; ", [advice])));
        }
        let file = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "inkloom".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(network::translate(self)),
            opset_import: vec![proto::OperatorSet { version: OPSET }],
            metadata_props: metadata(self.card()),
        };
        Ok(file.encode_to_vec())
    }
}

fn metadata(card: &Card) -> Vec<proto::Entry> {
    let labels: Vec<_> = card.text.labels.iter().map(|label| &label.name).collect();
    let label_counts: Vec<_> = card.text.labels.iter().map(|label| label.items).collect();
    let entries = [
        ("model", json!(card.architecture.kind())),
        ("layout", json!(card.text.layout)),
        ("tokens", json!(card.tokenizer.name())),
        ("vocabulary", json!(card.tokenizer.vocabulary().map(|vocabulary| vocabulary.spellings()))),
        ("labels", json!(labels)),
        ("label_counts", json!(label_counts)),
    ];
    entries.map(|(key, value)| proto::Entry { key: key.into(), value: value.to_string() }).into()
}
