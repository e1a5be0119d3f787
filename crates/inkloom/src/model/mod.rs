//! The architectures as compositions of layers, and a trained model.

mod architecture;
mod body;
mod branches;
mod card;
mod fingerprints;
mod network;
mod rnn;
mod sequence;
mod sizes;
mod transformer;
mod weights;
mod window;

pub use architecture::{Architecture, ModelKind};
pub use card::{BaseModel, Card, CurvePoint, LabelCount, TextProfile, TrainingLog};
pub(crate) use fingerprints::{FingerprintStore, Fingerprints};
pub(crate) use network::Network;
pub(crate) use sequence::Sequence;
pub use transformer::{Biases, Family, Rope, RopeScaling, TransformerConfig, Tuning};

pub use sizes::Sizes;
pub use weights::{Model, Weight};
