//! The one instruction in which formats and instruction sets differ: a line of words times a word, added to sums.

use fearless_simd::{Level, Simd, f32x16, i8x64, i32x16, prelude::*, u32x16};

use crate::{Isa, LANES};

pub(super) const UNSIGNED_OFFSET: i32 = 128;

pub(super) trait Dot: Copy {
    type Line: Copy;
    /// The lines of sums that fit in registers beside the operands.
    const SUMS: usize;
    const IS_INTEGER: bool = false;
    /// Whether the left operand has [`UNSIGNED_OFFSET`] added.
    const IS_OFFSET: bool = false;

    /// Calls `work` from a function compiled for this instruction set.
    fn enter(self, work: impl FnOnce());
    fn splat(self, word: u32) -> Self::Line;
    fn load(self, words: &[u32; LANES]) -> Self::Line;
    fn words(self, line: Self::Line) -> [u32; LANES];
    fn add_product(self, sums: Self::Line, left: Self::Line, right: Self::Line) -> Self::Line;

    /// `old + sums * scales[0] * scales[1]`, where only `sums` are integers.
    fn add_scaled(self, _old: Self::Line, _sums: Self::Line, _scales: [Self::Line; 2]) -> Self::Line {
        unreachable!("only integers are scaled")
    }
}

pub(super) fn baseline() -> impl Simd {
    #[cfg(target_arch = "x86_64")]
    return Level::baseline().as_sse2().expect("x86-64 includes SSE2");
    #[cfg(target_arch = "aarch64")]
    return Level::baseline().as_neon().expect("AArch64 includes NEON");
}

/// What `isa` needs added to the left operand's int8 values: VNNI takes them unsigned.
pub(super) fn left_offset(isa: Isa) -> i32 {
    match isa.level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => UNSIGNED_OFFSET,
        _ => 0,
    }
}

pub(super) trait Product<S: Simd>: Copy {
    const IS_INTEGER: bool = true;
    const IS_OFFSET: bool = false;

    fn add(sums: u32x16<S>, left: u32x16<S>, right: u32x16<S>) -> u32x16<S>;
}

/// A product on the SIMD library's vectors.
#[derive(Clone, Copy)]
pub(super) struct Portable<S, P, const SUMS: usize>(S, std::marker::PhantomData<P>);

impl<S, P, const SUMS: usize> Portable<S, P, SUMS> {
    pub fn new(simd: S) -> Self {
        Self(simd, std::marker::PhantomData)
    }
}

impl<S: Simd, P: Product<S>, const SUMS: usize> Dot for Portable<S, P, SUMS> {
    type Line = u32x16<S>;
    const SUMS: usize = SUMS;
    const IS_INTEGER: bool = P::IS_INTEGER;
    const IS_OFFSET: bool = P::IS_OFFSET;

    #[inline(always)]
    fn enter(self, work: impl FnOnce()) {
        self.0.vectorize(work);
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Self::Line {
        u32x16::splat(self.0, word)
    }

    #[inline(always)]
    fn load(self, words: &[u32; LANES]) -> Self::Line {
        u32x16::load_array_ref(self.0, words)
    }

    #[inline(always)]
    fn words(self, line: Self::Line) -> [u32; LANES] {
        line.to_array()
    }

    #[inline(always)]
    fn add_product(self, sums: Self::Line, left: Self::Line, right: Self::Line) -> Self::Line {
        P::add(sums, left, right)
    }

    #[inline(always)]
    fn add_scaled(self, old: Self::Line, sums: Self::Line, [left, right]: [Self::Line; 2]) -> Self::Line {
        let sums: f32x16<S> = sums.bitcast::<i32x16<S>>().to_float();
        (sums * f32x16::from_bits(left)).mul_add(f32x16::from_bits(right), f32x16::from_bits(old)).to_bits()
    }
}

#[derive(Clone, Copy)]
pub(super) struct F32;

impl<S: Simd> Product<S> for F32 {
    const IS_INTEGER: bool = false;

    #[inline(always)]
    fn add(sums: u32x16<S>, left: u32x16<S>, right: u32x16<S>) -> u32x16<S> {
        f32x16::from_bits(left).mul_add(f32x16::from_bits(right), f32x16::from_bits(sums)).to_bits()
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(super) struct Int16;

#[cfg(target_arch = "x86_64")]
impl<S: Simd> Product<S> for Int16 {
    #[inline(always)]
    fn add(sums: u32x16<S>, left: u32x16<S>, right: u32x16<S>) -> u32x16<S> {
        let pairs = left
            .bitcast::<fearless_simd::i16x32<S>>()
            .pairwise_dot_product(right.bitcast::<fearless_simd::i16x32<S>>());
        sums + pairs.bitcast::<u32x16<S>>()
    }
}

/// Values stay within ±127, so the sum of two products fits 16 bits.
#[derive(Clone, Copy)]
pub(super) struct Int8;

impl<S: Simd> Product<S> for Int8 {
    #[inline(always)]
    fn add(sums: u32x16<S>, left: u32x16<S>, right: u32x16<S>) -> u32x16<S> {
        let pairs = left.bitcast::<i8x64<S>>().pairwise_dot_product(right.bitcast::<i8x64<S>>());
        (sums.bitcast::<i32x16<S>>() + pairs.pairwise_widening_add()).bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use fearless_simd::{Avx2, Avx512, prelude::*, u32x8, u32x16};

    use super::{Dot, LANES, Product};

    #[derive(Clone, Copy)]
    pub struct VnniInt16;

    impl Product<Avx512> for VnniInt16 {
        #[inline(always)]
        fn add(sums: u32x16<Avx512>, left: u32x16<Avx512>, right: u32x16<Avx512>) -> u32x16<Avx512> {
            // SAFETY: the `Avx512` token proves VNNI.
            unsafe { _mm512_dpwssd_epi32(sums.into(), left.into(), right.into()) }.simd_into(sums.simd)
        }
    }

    #[derive(Clone, Copy)]
    pub struct VnniInt8;

    impl Product<Avx512> for VnniInt8 {
        const IS_OFFSET: bool = true;

        #[inline(always)]
        fn add(sums: u32x16<Avx512>, left: u32x16<Avx512>, right: u32x16<Avx512>) -> u32x16<Avx512> {
            // SAFETY: the `Avx512` token proves VNNI.
            unsafe { _mm512_dpbusd_epi32(sums.into(), left.into(), right.into()) }.simd_into(sums.simd)
        }
    }

    /// AVX2 multiplies unsigned by signed bytes, so the left operand's signs move to the right one.
    #[derive(Clone, Copy)]
    pub struct SignedInt8;

    impl SignedInt8 {
        #[inline(always)]
        fn half(left: u32x8<Avx2>, right: u32x8<Avx2>) -> u32x8<Avx2> {
            // SAFETY: the `Avx2` token proves AVX2.
            unsafe {
                let signed = _mm256_sign_epi8(right.into(), left.into());
                let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(left.into()), signed);
                _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)).simd_into(left.simd)
            }
        }
    }

    impl Product<Avx2> for SignedInt8 {
        #[inline(always)]
        fn add(sums: u32x16<Avx2>, left: u32x16<Avx2>, right: u32x16<Avx2>) -> u32x16<Avx2> {
            let (left, (low, high)) = (left.split().0, right.split());
            sums + Self::half(left, low).combine(Self::half(left, high))
        }
    }

    /// Signed bytes on the left, and unsigned ones on the right.
    #[derive(Clone, Copy)]
    pub struct VnniUnsignedRight;

    impl Product<Avx512> for VnniUnsignedRight {
        #[inline(always)]
        fn add(sums: u32x16<Avx512>, left: u32x16<Avx512>, right: u32x16<Avx512>) -> u32x16<Avx512> {
            VnniInt8::add(sums, right, left)
        }
    }

    /// The same for left bytes within ±63, so that the sum of two products fits 16 bits.
    #[derive(Clone, Copy)]
    pub struct SevenBitsByUnsigned;

    impl SevenBitsByUnsigned {
        #[inline(always)]
        fn half(left: u32x8<Avx2>, right: u32x8<Avx2>) -> u32x8<Avx2> {
            // SAFETY: the `Avx2` token proves AVX2.
            unsafe {
                let pairs = _mm256_maddubs_epi16(right.into(), left.into());
                _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)).simd_into(left.simd)
            }
        }
    }

    impl Product<Avx2> for SevenBitsByUnsigned {
        #[inline(always)]
        fn add(sums: u32x16<Avx2>, left: u32x16<Avx2>, right: u32x16<Avx2>) -> u32x16<Avx2> {
            let (left, (low, high)) = (left.split().0, right.split());
            sums + Self::half(left, low).combine(Self::half(left, high))
        }
    }

    /// Built only where AVX512-BF16 was detected, which the SIMD library has no token for.
    #[derive(Clone, Copy)]
    pub struct Bf16(pub(in crate::product) ());

    impl Dot for Bf16 {
        type Line = __m512;
        const SUMS: usize = 24;

        #[inline(always)]
        fn enter(self, work: impl FnOnce()) {
            #[target_feature(enable = "avx512f,avx512bf16")]
            fn with_bf16(work: impl FnOnce()) {
                work();
            }
            // SAFETY: `self` proves the features.
            unsafe { with_bf16(work) }
        }

        #[inline(always)]
        fn splat(self, word: u32) -> __m512 {
            // SAFETY: `self` proves the features.
            unsafe { _mm512_set1_ps(f32::from_bits(word)) }
        }

        #[inline(always)]
        fn load(self, words: &[u32; LANES]) -> __m512 {
            // SAFETY: `self` proves the features, and the array is one vector long.
            unsafe { _mm512_loadu_ps(words.as_ptr().cast()) }
        }

        #[inline(always)]
        fn words(self, line: __m512) -> [u32; LANES] {
            // SAFETY: both are 64 bytes of plain data.
            unsafe { transmute(line) }
        }

        #[inline(always)]
        fn add_product(self, sums: __m512, left: __m512, right: __m512) -> __m512 {
            // SAFETY: `self` proves the features, and both vector types are 64 bytes of plain data.
            unsafe { _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(right), transmute::<__m512, __m512bh>(left)) }
        }
    }
}

#[cfg(target_arch = "aarch64")]
pub(super) mod arm {
    use std::arch::aarch64::uint32x4_t;

    use fearless_simd::{Neon, prelude::*, u32x4, u32x16};

    use super::Product;

    /// Used only where the dot-product extension was detected, which the SIMD library has no token for.
    #[derive(Clone, Copy)]
    pub struct Sdot;

    impl Sdot {
        #[inline(always)]
        fn quarter(sums: u32x4<Neon>, left: u32x4<Neon>, right: u32x4<Neon>) -> u32x4<Neon> {
            let [mut result, left, right]: [uint32x4_t; 3] = [sums.into(), left.into(), right.into()];
            // SAFETY: the extension was detected, and the instruction touches only these registers.
            unsafe {
                std::arch::asm!(
                    ".arch_extension dotprod",
                    "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                    inout(vreg) result, in(vreg) left, in(vreg) right,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            result.simd_into(sums.simd)
        }
    }

    impl Product<Neon> for Sdot {
        #[inline(always)]
        fn add(sums: u32x16<Neon>, left: u32x16<Neon>, right: u32x16<Neon>) -> u32x16<Neon> {
            let left = left.split().0.split().0;
            let ((low, high), (right_low, right_high)) = (sums.split(), right.split());
            let ((a, b), (right_a, right_b)) = (low.split(), right_low.split());
            let ((c, d), (right_c, right_d)) = (high.split(), right_high.split());
            let low = Self::quarter(a, left, right_a).combine(Self::quarter(b, left, right_b));
            low.combine(Self::quarter(c, left, right_c).combine(Self::quarter(d, left, right_d)))
        }
    }
}
