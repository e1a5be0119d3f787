//! Instruction sets, detected at run time.

use fearless_simd::Level;

use crate::Format;

/// An instruction set that this machine has. Holding one is the proof.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    pub(crate) level: Level,
    pub(crate) bf16: bool,
}

impl Isa {
    /// The names that [`Isa::capped`] takes, slowest first.
    pub const NAMES: [&str; 5] = ["baseline", "neon", "avx2", "avx512", "avx512bf16"];

    /// Every instruction set of this machine, slowest first.
    pub fn available() -> Vec<Self> {
        std::iter::once(Self { level: Level::baseline(), bf16: false }).chain(beyond_baseline()).collect()
    }

    /// The fastest instruction set of this machine.
    pub fn best() -> Self {
        *Self::available().last().expect("the baseline is always available")
    }

    /// The fastest instruction set that comes no later than `name`, or `None` for an unknown name.
    pub fn capped(name: &str) -> Option<Self> {
        let rank = |name| Self::NAMES.iter().position(|known| *known == name);
        let cap = rank(name)?;
        let available = Self::available();
        Some(*available.iter().rfind(|isa| rank(isa.name()) <= Some(cap)).unwrap_or(&available[0]))
    }

    /// One of [`Isa::NAMES`].
    pub fn name(self) -> &'static str {
        match self.level {
            _ if self.bf16 => "avx512bf16",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "baseline",
        }
    }

    /// The fastest numbers that are precise enough to train with.
    pub fn fast_format(self) -> Format {
        match self.level {
            _ if self.bf16 => Format::Bf16,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) | Level::Avx512(_) => Format::Int16,
            _ => Format::F32,
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn beyond_baseline() -> Vec<Isa> {
    let detected = Level::new();
    let avx2 = detected.as_avx2().map(|simd| Isa { level: Level::Avx2(simd), bf16: false });
    // The token stands for all of Ice Lake's features, RDSEED among them, and its code is compiled with all of them on.
    // So where Linux hides RDSEED, as on a Zen 5 without its microcode fix, there is no sound way to make one.
    let avx512 = detected.as_avx512().map(|simd| Isa { level: Level::Avx512(simd), bf16: false });
    // Intel's bf16 products are slower than its f32 ones, so int16 serves there. Only AMD has SSE4a.
    let has_fast_bf16 = is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("sse4a");
    let bf16 = avx512.filter(|_| has_fast_bf16).map(|isa| Isa { bf16: true, ..isa });
    [avx2, avx512, bf16].into_iter().flatten().collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn beyond_baseline() -> Vec<Isa> {
    Vec::new()
}

/// Compiles `$body` once for each instruction set and runs the one for `$isa`.
///
/// Whatever the body calls with `$simd` must be `#[inline(always)]`, or it is compiled for the baseline.
macro_rules! vectorized {
    ($isa:expr, $simd:ident => $body:expr) => {
        fearless_simd::dispatch!($isa.level, $simd => $body)
    };
}
pub(crate) use vectorized;
