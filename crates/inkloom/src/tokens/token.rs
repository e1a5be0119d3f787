/// A token's id.
pub type Token = u32;
