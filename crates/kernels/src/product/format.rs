//! The number formats of products.

use crate::LANES;

/// The numbers that a product multiplies. Integers have one scale for each row of the input, and one for each output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Single precision.
    #[default]
    F32,
    /// The upper half of an f32, summed in f32.
    Bf16,
    /// Scaled by the length of a vector, so that no sum overflows.
    Int16,
    /// Scaled by the largest value of a vector.
    Int8,
    /// Bytes too, but rotated and scaled in blocks of 64, which keeps a pretrained model's outliers from drowning the rest.
    BlockInt8,
}

impl Format {
    /// The words that hold `count` values.
    pub(crate) fn words(self, count: usize) -> usize {
        match self {
            Self::F32 => count,
            Self::Bf16 | Self::Int16 => count.div_ceil(2),
            Self::Int8 | Self::BlockInt8 => count.div_ceil(4),
        }
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self, Self::Int16 | Self::Int8)
    }

    /// The width of a panel that is `words` deep. Integers add a line of scales, and int8 one that undoes an offset.
    pub(super) fn panel_width(self, words: usize) -> usize {
        (words + usize::from(self.is_integer()) + usize::from(self == Self::Int8)) * LANES
    }
}
