//! Products in [`Format::BlockInt8`](super::Format::BlockInt8).
//!
//! The input has a scale for each block of a row, and the weights one for each output in each *chunk* of blocks. A panel
//! here is two lines of outputs: for each chunk, their scales and then their words, in the order that they are read.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, f32x16, i32x16, prelude::*, u32x16};

use super::dot::{Int8, Product, baseline};
use super::rotate::{BLOCK, magnitudes, rotated, to_bytes};
use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::parallel::part;
use crate::view::prefetch;
use crate::{Cpu, Element, Isa, LANES, View, ViewMut, Write, padded};

pub(super) const PANEL_LINES: usize = 2;
pub(super) const PANEL_OUTPUTS: usize = PANEL_LINES * LANES;
pub(super) const CHUNK_BLOCKS: usize = 32;
/// The rows of one task: as bytes they stay in L2 while the weights go by.
const TASK_ROWS: usize = 128;
/// With fewer rows than this for each thread, threads share the outputs instead, and each reads only its own weights.
const FEWEST_TASK_ROWS: usize = 32;

/// One word of depth, for all outputs of a panel.
pub(super) type PanelWord = [[u32; LANES]; PANEL_LINES];
/// The words of a whole chunk: its scales, and its blocks.
pub(super) const CHUNK_WORDS: usize = 1 + CHUNK_BLOCKS * LANES;

/// The width of a panel that is `inputs` deep.
pub(super) fn panel_width(inputs: usize) -> usize {
    let blocks = inputs.div_ceil(BLOCK);
    (blocks.div_ceil(CHUNK_BLOCKS) + blocks * LANES) * PANEL_OUTPUTS
}

/// Whether the weights have 128 added: x86 multiplies unsigned by signed bytes.
pub(super) fn has_unsigned_weights(isa: Isa) -> bool {
    match isa.level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) | Level::Avx512(_) => true,
        _ => false,
    }
}

/// The largest byte of the input. AVX2 adds two products in 16 bits, which leaves the input seven.
fn largest_input(isa: Isa) -> f32 {
    match isa.level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => 63.0,
        _ => 127.0,
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct InputBlock {
    words: [u32; LANES],
    scale: f32,
    /// What its sums start from, to undo the offset of unsigned weights.
    start: u32,
}

const INPUT_BLOCK_WORDS: usize = size_of::<InputBlock>() / size_of::<u32>();

/// Lends the rows of `x` as [`InputBlock`]s.
fn with_input_blocks(isa: Isa, x: View, work: impl FnOnce(View)) {
    let words = x.width().div_ceil(BLOCK) * INPUT_BLOCK_WORDS;
    let (largest, offset) = (largest_input(isa), if has_unsigned_weights(isa) { 128 } else { 0 });
    with_scratch(x.rows, padded(words), Element::F32, |mut quantized| {
        vectorized!(isa, simd => for row in 0..x.rows {
            let blocks: &mut [InputBlock] = bytemuck::cast_slice_mut(&mut quantized.row_mut(row).words[..words]);
            for (index, block) in blocks.iter_mut().enumerate() {
                let values = rotated(simd, x.row(row), x.lines, index);
                let magnitude = magnitudes(values).reduce_max();
                let (words, sums) = to_bytes(values, largest / magnitude);
                let start = sums.reduce_sum().wrapping_mul(offset).wrapping_neg();
                *block = InputBlock { words: words.to_array(), scale: magnitude * largest.recip(), start };
            }
        });
        work(quantized.view());
    });
}

impl Cpu {
    /// [`Cpu::product`] with these `panels`.
    pub(super) fn block_product(&self, x: View, panels: View, bias: Option<View>, y: ViewMut, write: Write) {
        if x.rows >= FEWEST_TASK_ROWS * self.threads() {
            return self
                .for_blocks(TASK_ROWS, [y], |rows, [y]| affine(self.isa, x.row_range(rows), panels, bias, y, write));
        }
        let tasks = self.threads().min(panels.rows);
        self.for_each(tasks, |task| {
            let own = part(panels.rows, tasks, task);
            let lines = own.start * PANEL_LINES..y.lines.min(own.end * PANEL_LINES);
            let bias = bias.map(|bias| bias.columns(lines.start * LANES..lines.end * LANES));
            // SAFETY: each task has its own outputs.
            affine(self.isa, x, panels.row_range(own), bias, unsafe { y.claim(0..y.rows, lines) }, write);
        });
    }
}

/// The same on this thread.
pub(super) fn affine(isa: Isa, x: View, panels: View, bias: Option<View>, y: ViewMut, write: Write) {
    let sizes = (panels.width(), panels.rows, x.rows);
    assert_eq!(
        sizes,
        (panel_width(x.width()), y.lines.div_ceil(PANEL_LINES), y.rows),
        "the operands do not fit each other"
    );
    with_input_blocks(isa, x, |input| {
        let operands = Operands { input, panels, bias, write };
        match isa.level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => multiply::<_, super::dot::x86::VnniUnsignedRight, 6, 2>(simd, operands, y),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => multiply::<_, super::dot::x86::SevenBitsByUnsigned, 4, 1>(simd, operands, y),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(simd) if std::arch::is_aarch64_feature_detected!("dotprod") => {
                multiply::<_, super::dot::arm::Sdot, 4, 1>(simd, operands, y)
            }
            _ => multiply::<_, Int8, 2, 1>(baseline(), operands, y),
        }
    });
}

#[derive(Clone, Copy)]
struct Operands<'a> {
    input: View<'a>,
    panels: View<'a>,
    bias: Option<View<'a>>,
    write: Write,
}

/// One chunk of one panel, for some rows.
#[derive(Clone, Copy)]
struct Tile<'a> {
    input: View<'a>,
    first_block: usize,
    chunk: &'a [PanelWord],
    /// Of the panel's lines, the first that this computes.
    first_line: usize,
    /// The panel's place among the lines of the output.
    panel_line: usize,
    bias: Option<View<'a>>,
    write: Write,
    /// Its share of the weights that come next, to fetch meanwhile: so many cache lines for each block.
    ahead: *const u32,
    ahead_lines: usize,
}

/// Covers the output with tiles of up to `ROWS` rows and `LINES` lines. A chunk stays in the cache while the rows go by.
fn multiply<S: Simd, P: Product<S>, const ROWS: usize, const LINES: usize>(
    simd: S,
    operands: Operands,
    mut y: ViewMut,
) {
    let Operands { input, panels, bias, write } = operands;
    let (height, row_tiles) = (y.rows, y.rows.div_ceil(ROWS));
    let ahead_lines = (LANES * LINES).div_ceil(row_tiles.max(1));
    for panel in 0..panels.rows {
        let words: &[PanelWord] = bytemuck::cast_slice(panels.row(panel).words);
        for (index, chunk) in words.chunks(CHUNK_WORDS).enumerate() {
            let mut ahead = chunk.as_ptr_range().end.cast::<u32>();
            for first_line in (0..PANEL_LINES).step_by(LINES) {
                for rows in (0..row_tiles).map(|tile| part(height, row_tiles, tile)) {
                    let tile = Tile {
                        input: input.row_range(rows.clone()),
                        first_block: index * CHUNK_BLOCKS,
                        chunk,
                        first_line,
                        panel_line: panel * PANEL_LINES,
                        bias: bias.filter(|_| index == 0),
                        write: if index == 0 { write } else { Write::Add },
                        ahead,
                        ahead_lines,
                    };
                    ahead = ahead.wrapping_add(chunk.len() / LANES * ahead_lines * LANES);
                    let y = y.reborrow().row_range(rows.clone());
                    macro_rules! heights {
                        ($($rows:literal)*) => {
                            match rows.len() {
                                $($rows if const { $rows <= ROWS } => simd.vectorize(
                                    #[inline(always)]
                                    || sum_tile::<S, P, $rows, LINES>(simd, &tile, y),
                                ),)*
                                _ => unreachable!("a tile fits the registers"),
                            }
                        };
                    }
                    heights!(1 2 3 4 5 6);
                }
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops are what unrolls into registers")]
fn sum_tile<S: Simd, P: Product<S>, const ROWS: usize, const LINES: usize>(simd: S, tile: &Tile, mut y: ViewMut) {
    let (scales, words) = tile.chunk.split_first().expect("a chunk has its scales");
    let blocks = words.as_chunks::<LANES>().0;
    let first_line = if LINES == PANEL_LINES { 0 } else { tile.first_line % PANEL_LINES };
    let mut inputs: [&[InputBlock]; ROWS] = [&[]; ROWS];
    for row in 0..ROWS {
        let words = &tile.input.row(row).words[tile.first_block * INPUT_BLOCK_WORDS..];
        inputs[row] = &bytemuck::cast_slice(&words[..blocks.len() * INPUT_BLOCK_WORDS])[..blocks.len()];
    }

    let mut totals = [[f32x16::splat(simd, 0.0); LINES]; ROWS];
    for (index, block) in blocks.iter().enumerate() {
        for line in index * tile.ahead_lines..(index + 1) * tile.ahead_lines {
            prefetch(tile.ahead.wrapping_add(line * LANES));
        }
        let mut sums = [[u32x16::splat(simd, 0); LINES]; ROWS];
        for row in 0..ROWS {
            sums[row] = [u32x16::splat(simd, inputs[row][index].start); LINES];
        }
        for word in 0..LANES {
            let mut weights = [u32x16::splat(simd, 0); LINES];
            for line in 0..LINES {
                weights[line] = u32x16::load_array_ref(simd, &block[word][first_line + line]);
            }
            for row in 0..ROWS {
                let input = u32x16::splat(simd, inputs[row][index].words[word]);
                for line in 0..LINES {
                    sums[row][line] = P::add(sums[row][line], input, weights[line]);
                }
            }
        }
        for row in 0..ROWS {
            for line in 0..LINES {
                let sums: f32x16<S> = sums[row][line].bitcast::<i32x16<S>>().to_float();
                totals[row][line] = sums.mul_add(inputs[row][index].scale, totals[row][line]);
            }
        }
    }

    for line in 0..LINES {
        let output = tile.panel_line + first_line + line;
        if output < y.lines {
            let scales = f32x16::from_bits(u32x16::load_array_ref(simd, &scales[first_line + line]));
            let bias = match tile.bias {
                Some(bias) => bias.row(0).load(simd, output),
                None => f32x16::splat(simd, 0.0),
            };
            for row in 0..ROWS {
                let values = totals[row][line].mul_add(scales, bias);
                match tile.write {
                    Write::Set => y.row_mut(row).store(output, values),
                    Write::Add => y.row_mut(row).add(output, values),
                }
            }
        }
    }
}
