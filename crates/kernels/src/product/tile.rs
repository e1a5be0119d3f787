//! The microkernel: a few rows times a few lines, summed in registers.
//!
//! Operands are sequences of 32-bit *words*, each holding one f32, two bf16 or int16, or four int8 that are
//! consecutive in the summed dimension. That makes the loops below the same for every format; only [`Dot`] differs.

use fearless_simd::Level;

use super::dot::{Dot, F32, Int8, Portable, baseline};
#[cfg(target_arch = "x86_64")]
use super::dot::{Int16, x86};
use super::format::Format;
use crate::parallel::part;
use crate::{Isa, LANES, Write};

const MOST_ROWS: usize = 6;
const MOST_LINES: usize = 4;

/// `out[rows, lines] (+)= left[rows, depth] * right[depth, lines]`, with strides in words.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// Word `k` of row `i` is at `i / group_rows * group_stride + i % group_rows * row_stride + k * word_stride`.
    pub left: *const u32,
    pub group_rows: usize,
    pub group_stride: usize,
    pub row_stride: usize,
    pub word_stride: usize,
    /// The 16 words `k` of line `j` are at `j * panel_stride + k * LANES`.
    pub right: *const u32,
    pub panel_stride: usize,
    pub out: *mut u32,
    pub out_stride: usize,
    pub rows: usize,
    pub lines: usize,
    pub depth: usize,
    /// For integers, the word of either operand that holds its scale. For int8, the right one's next undoes an offset.
    pub scale_word: usize,
    pub write: Write,
}

/// Multiplies a block with the best instructions that `isa` has for `format`.
///
/// # Safety
/// As for [`multiply`].
pub(super) unsafe fn multiply_as(isa: Isa, format: Format, block: &Block) {
    // SAFETY: the caller vouches for the block.
    unsafe {
        match (format, isa.level) {
            #[cfg(target_arch = "x86_64")]
            (Format::Bf16, Level::Avx512(_)) if isa.bf16 => multiply(x86::Bf16(()), block),
            #[cfg(target_arch = "x86_64")]
            (Format::Int16, Level::Avx512(simd)) => multiply(Portable::<_, x86::VnniInt16, 24>::new(simd), block),
            #[cfg(target_arch = "x86_64")]
            (Format::Int16, Level::Avx2(simd)) => multiply(Portable::<_, Int16, 6>::new(simd), block),
            (Format::Bf16 | Format::Int16 | Format::BlockInt8, _) => {
                panic!("{} has no {format:?} products", isa.name())
            }
            #[cfg(target_arch = "x86_64")]
            (Format::F32, Level::Avx512(simd)) => multiply(Portable::<_, F32, 24>::new(simd), block),
            #[cfg(target_arch = "x86_64")]
            (Format::Int8, Level::Avx512(simd)) => multiply(Portable::<_, x86::VnniInt8, 24>::new(simd), block),
            #[cfg(target_arch = "x86_64")]
            (Format::F32, Level::Avx2(simd)) => multiply(Portable::<_, F32, 6>::new(simd), block),
            #[cfg(target_arch = "x86_64")]
            (Format::Int8, Level::Avx2(simd)) => multiply(Portable::<_, x86::SignedInt8, 4>::new(simd), block),
            #[cfg(target_arch = "aarch64")]
            (Format::F32, Level::Neon(simd)) => multiply(Portable::<_, F32, 6>::new(simd), block),
            #[cfg(target_arch = "aarch64")]
            (Format::Int8, Level::Neon(simd)) => multiply(Portable::<_, Int8, 4>::new(simd), block),
            (Format::F32, _) => multiply(Portable::<_, F32, 2>::new(baseline()), block),
            (Format::Int8, _) => multiply(Portable::<_, Int8, 2>::new(baseline()), block),
        }
    }
}

/// Covers a block with tiles, keeping a few panels of the right operand in L1 while the rows go by.
///
/// # Safety
/// The block's pointers must be valid for its sizes and strides, and its output not shared.
unsafe fn multiply<D: Dot>(dot: D, block: &Block) {
    let tiles_per_group = block.group_rows.div_ceil(MOST_ROWS.min(D::SUMS));
    let tile_lines = (D::SUMS / block.group_rows.div_ceil(tiles_per_group)).min(MOST_LINES);
    for line in (0..block.lines).step_by(tile_lines) {
        for group in 0..block.rows / block.group_rows {
            for rows in (0..tiles_per_group).map(|index| part(block.group_rows, tiles_per_group, index)) {
                let out_row = group * block.group_rows + rows.start;
                let tile = Block {
                    left: block.left.wrapping_add(group * block.group_stride + rows.start * block.row_stride),
                    right: block.right.wrapping_add(line * block.panel_stride),
                    out: block.out.wrapping_add(out_row * block.out_stride + line * LANES),
                    rows: rows.len(),
                    lines: tile_lines.min(block.lines - line),
                    ..*block
                };
                // SAFETY: the tile is a part of the block.
                unsafe { sized_tile(dot, &tile) };
            }
        }
    }
}

/// # Safety
/// As for [`multiply`].
#[inline(always)]
unsafe fn sized_tile<D: Dot>(dot: D, tile: &Block) {
    macro_rules! sizes {
        ($($rows:literal: $($lines:literal)*;)*) => {
            match (tile.rows, tile.lines) {
                $($(($rows, $lines) if const { $rows * $lines <= D::SUMS } => dot.enter(
                    #[inline(always)]
                    // SAFETY: the sizes are the tile's own.
                    || unsafe { sum_tile::<D, $rows, $lines>(dot, tile) },
                ),)*)*
                _ => unreachable!("a tile fits the registers"),
            }
        };
    }
    sizes!(1: 1 2 3 4; 2: 1 2 3 4; 3: 1 2 3 4; 4: 1 2 3 4; 5: 1 2 3 4; 6: 1 2 3 4;);
}

/// # Safety
/// As for [`multiply`], with `ROWS` and `LINES` the tile's sizes.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops are what unrolls into registers")]
unsafe fn sum_tile<D: Dot, const ROWS: usize, const LINES: usize>(dot: D, tile: &Block) {
    // SAFETY: every offset is within the sizes and strides that the caller vouches for.
    unsafe {
        let out = |row: usize, line: usize| tile.out.add(row * tile.out_stride + line * LANES).cast::<[u32; LANES]>();
        let left = |row: usize, word: usize| *tile.left.add(row * tile.row_stride + word * tile.word_stride);
        let right = |line: usize, word: usize| &*tile.right.add(line * tile.panel_stride + word * LANES).cast();
        let mut sums = [[dot.splat(0); LINES]; ROWS];
        if D::IS_OFFSET || !D::IS_INTEGER && tile.write == Write::Add {
            for row in 0..ROWS {
                for line in 0..LINES {
                    let start = if D::IS_OFFSET { right(line, tile.scale_word + 1) } else { &*out(row, line) };
                    sums[row][line] = dot.load(start);
                }
            }
        }
        for word in 0..tile.depth {
            let mut lines = [dot.splat(0); LINES];
            for line in 0..LINES {
                lines[line] = dot.load(right(line, word));
            }
            for row in 0..ROWS {
                let left = dot.splat(left(row, word));
                for line in 0..LINES {
                    sums[row][line] = dot.add_product(sums[row][line], left, lines[line]);
                }
            }
        }
        for row in 0..ROWS {
            for line in 0..LINES {
                let mut values = sums[row][line];
                if D::IS_INTEGER {
                    let old = if tile.write == Write::Add { dot.load(&*out(row, line)) } else { dot.splat(0) };
                    let scales = [dot.splat(left(row, tile.scale_word)), dot.load(right(line, tile.scale_word))];
                    values = dot.add_scaled(old, values, scales);
                }
                *out(row, line) = dot.words(values);
            }
        }
    }
}
