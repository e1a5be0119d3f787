use std::ops::Range;

use inkloom_kernels::{Cpu, Element, Heads, Isa, KvCache, Projections, Segment};

use crate::plain::{Plain, unwritten};
use crate::{Tolerance, check};

const HEADS: Heads = Heads { queries: 4, keys: 2, size: 32 };
/// The second spans two pages.
const TEXTS: [Range<usize>; 3] = [0..3, 3..80, 80..81];
const ROWS: usize = 81;

fn inputs() -> [Plain; 4] {
    [(1, 128), (2, 64), (3, 64), (4, 128)].map(|(seed, width)| Plain::coarse(seed, ROWS, width))
}

/// The output, and the gradients of its dot product with `d_y` by the queries, the keys and the values.
fn plain([q, k, v, d_y]: &[Plain; 4]) -> [Plain; 4] {
    let mut results = [128, 128, 64, 64].map(|width| vec![vec![0.0; width]; ROWS]);
    let [y, d_q, d_k, d_v] = &mut results;
    let scale = 32f64.sqrt().recip();
    for (row, first) in TEXTS.iter().flat_map(|text| text.clone().map(|row| (row, text.start))) {
        for (own, shared) in (0..4).map(|head| (32 * head, 32 * (head / 2))) {
            let dot = |a: &Plain, b: &Plain, other: usize| {
                (0..32).map(|i| a[row][own + i] * b[other][shared + i]).sum::<f64>()
            };
            let sum: f64 = (first..=row).map(|other| (scale * dot(q, k, other)).exp()).sum();
            let weight = |other| (scale * dot(q, k, other)).exp() / sum;
            let mean: f64 = (first..=row).map(|other| weight(other) * dot(d_y, v, other)).sum();
            for other in first..=row {
                let (weight, d_score) = (weight(other), scale * weight(other) * (dot(d_y, v, other) - mean));
                for i in 0..32 {
                    y[row][own + i] += weight * v[other][shared + i];
                    d_q[row][own + i] += d_score * k[other][shared + i];
                    d_k[other][shared + i] += d_score * q[row][own + i];
                    d_v[other][shared + i] += weight * d_y[row][own + i];
                }
            }
        }
    }
    results.map(|rows| Plain::from_fn(ROWS, rows[0].len(), |row, column| rows[row][column]))
}

fn attend(cpu: &Cpu, segments: &mut [Segment], y: &mut inkloom_kernels::Matrix) {
    let [queries, keys, values, _] = inputs().map(|plain| plain.stored(cpu.element()));
    cpu.attend(
        HEADS,
        Projections { queries: queries.view(), keys: keys.view(), values: values.view() },
        segments,
        y.view_mut(),
    );
}

#[test]
fn attention_and_its_gradients_match_plain_loops() {
    check("attention", Tolerance { f32: 1e-5, bf16: 2e-2 }, plain(&inputs()), |cpu| {
        let [mut y, mut d_q, mut d_k, mut d_v] = [128, 128, 64, 64].map(|width| unwritten(ROWS, width, cpu.element()));
        let mut caches: [KvCache; 3] = Default::default();
        attend(
            cpu,
            &mut Vec::from_iter(TEXTS.into_iter().zip(&mut caches).map(|(rows, cache)| Segment { rows, cache })),
            &mut y,
        );
        let [queries, keys, values, d_y] = inputs().map(|plain| plain.stored(cpu.element()));
        let x = Projections { queries: queries.view(), keys: keys.view(), values: values.view() };
        let d_x = Projections { queries: d_q.view_mut(), keys: d_k.view_mut(), values: d_v.view_mut() };
        cpu.attend_backward(HEADS, x, &TEXTS, d_y.view(), d_x);
        [y, d_q, d_k, d_v].map(|matrix| Plain::read(matrix.view()))
    });
}

#[test]
fn neither_cuts_nor_forks_change_a_sequence() {
    for cpu in Isa::available().into_iter().flat_map(|isa| [Cpu::new(isa, false), Cpu::new(isa, true)]) {
        let read = |ends: &[usize]| {
            let (mut y, mut cache) = (unwritten(ROWS, 128, Element::F32), KvCache::default());
            for &end in ends {
                let mut fork = cache.clone();
                attend(&cpu, &mut [Segment { rows: 0..2, cache: &mut fork }], &mut unwritten(ROWS, 128, Element::F32));
                attend(&cpu, &mut [Segment { rows: cache.len()..end, cache: &mut cache }], &mut y);
            }
            Plain::read(y.view())
        };
        assert!(read(&[ROWS]) == read(&[1, 2, 17, 63, 64, 65, ROWS]), "{}", cpu.isa().name());
    }
}

#[test]
#[should_panic = "the segments overlap"]
fn segments_do_not_overlap() {
    let (mut a, mut b) = Default::default();
    let mut segments = [Segment { rows: 0..2, cache: &mut a }, Segment { rows: 1..3, cache: &mut b }];
    attend(&Cpu::new(Isa::best(), false), &mut segments, &mut unwritten(ROWS, 128, Element::F32));
}
