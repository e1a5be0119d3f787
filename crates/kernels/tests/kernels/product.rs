use inkloom_kernels::{Cpu, Element, Format, Packed, Write};

use crate::plain::{Plain, unwritten};
use crate::{EXACT, ROUNDING, Tolerance, check};

/// Rows, inputs and outputs: one row, small and shared among threads, ragged tiles, several tasks, several passes, and weights packed by many threads.
const SHAPES: [(usize, usize, usize); 8] = [
    (1, 16, 16),
    (1, 272, 1040),
    (2, 48, 80),
    (5, 80, 112),
    (7, 144, 48),
    (101, 48, 144),
    (3, 1072, 32),
    (4, 272, 272),
];

fn packed(cpu: &Cpu, weights: &Plain, format: Format, by_output: bool) -> Packed {
    let mut packed = Packed::default();
    match by_output {
        true => cpu.pack_transposed(weights.transposed().stored(Element::F32).view(), format, &mut packed),
        false => cpu.pack(weights.stored(Element::F32).view(), format, &mut packed),
    }
    packed
}

#[test]
fn products_set_and_add_with_either_packing() {
    for shape @ (rows, inputs, outputs) in SHAPES {
        let (x, weights) = (Plain::random(1, rows, inputs), Plain::random(2, inputs, outputs));
        let (bias, old) = (Plain::random(3, 1, outputs), Plain::random(4, rows, outputs));
        let product = x.times(&weights);
        let expected = [product.plus_row(&bias), product.zip(&old, |a, b| a + b)];
        for by_output in [false, true] {
            check(&format!("{shape:?}"), ROUNDING, expected.clone(), |cpu| {
                let (weights, bias) = (packed(cpu, &weights, cpu.format(), by_output), bias.stored(Element::F32));
                let (mut set, mut added) = (unwritten(rows, outputs, Element::F32), old.stored(cpu.element()));
                cpu.product(x.stored(cpu.element()).view(), &weights, Some(bias.view()), set.view_mut(), Write::Set);
                cpu.product(x.stored(Element::F32).view(), &weights, None, added.view_mut(), Write::Add);
                [set.view(), added.view()].map(Plain::read)
            });
        }
    }
}

#[test]
fn a_product_leaves_the_columns_beside_it_alone() {
    let (x, weights, old) = (Plain::coarse(1, 7, 80), Plain::coarse(2, 48, 48), Plain::coarse(3, 7, 80));
    let product = Plain::from_fn(7, 48, |row, column| x[row][16 + column]).times(&weights);
    let inside = |row: usize, column: usize| product[row].get(column.checked_sub(16)?).copied();
    let expected = Plain::from_fn(7, 80, |row, column| inside(row, column).unwrap_or(old[row][column]));
    check("columns", Tolerance { bf16: 1e-3, ..EXACT }, [expected.clone()], |cpu| {
        let (x, mut y) = (x.stored(cpu.element()), old.stored(Element::F32));
        let weights = packed(cpu, &weights, cpu.format(), true);
        cpu.product(x.view().columns(16..64), &weights, None, y.view_mut().columns(16..64), Write::Set);
        let y = Plain::read(y.view());
        // Only int16 rounds these values, and only inside the product.
        let may_round = |column| cpu.format() == Format::Int16 && (16..64).contains(&column);
        assert!((0..7).all(|row| (0..80).all(|column| may_round(column) || y[row][column] == expected[row][column])));
        [y]
    });
}

fn check_int8(case: &str, tolerance: f64, x: &Plain, weights: &Plain) {
    let bias = Plain::coarse(3, 1, weights.width);
    check(case, Tolerance { f32: tolerance, bf16: tolerance }, [x.times(weights).plus_row(&bias)], |cpu| {
        let (weights, bias) = (packed(cpu, weights, Format::Int8, true), bias.stored(Element::F32));
        let mut y = unwritten(x.rows, bias.view().width(), Element::F32);
        cpu.product(x.stored(cpu.element()).view(), &weights, Some(bias.view()), y.view_mut(), Write::Set);
        [Plain::read(y.view())]
    });
}

#[test]
fn int8_products_lose_only_their_rounding() {
    for shape @ (rows, inputs, outputs) in SHAPES {
        check_int8(&format!("{shape:?}"), 1.5e-2, &Plain::random(1, rows, inputs), &Plain::random(2, inputs, outputs));
    }
}

#[test]
fn int8_products_neither_saturate_nor_mix_up_scales() {
    // Every value is the largest of its row or output, so rounding loses nothing. The first of each is all zeros.
    let extremes = |seed, rows, width| {
        let signs = Plain::random(seed, rows, width).map(f64::signum);
        Plain::from_fn(rows, width, |row, column| signs[row][column] * (row % 5) as f64)
    };
    for shape @ (rows, inputs, outputs) in SHAPES {
        let (x, weights) = (extremes(1, rows + 1, inputs), extremes(2, outputs, inputs).transposed());
        check_int8(&format!("{shape:?}"), 1e-6, &x, &weights);
    }
}

#[test]
fn weight_gradients_add_to_weights_and_bias() {
    for shape @ (rows, inputs, outputs) in [(1, 16, 16), (7, 80, 48), (129, 48, 144), (515, 32, 48), (3, 112, 304)] {
        let (x, d_y) = (Plain::random(1, rows, inputs), Plain::random(2, rows, outputs));
        let (old_weights, old_bias) = (Plain::random(3, outputs, inputs), Plain::random(4, 1, outputs));
        let expected = [
            d_y.transposed().times(&x).zip(&old_weights, |a, b| a + b),
            Plain::from_fn(1, rows, |_, _| 1.0).times(&d_y).plus_row(&old_bias),
        ];
        for wide_gradient in [false, true] {
            check(&format!("{shape:?}"), ROUNDING, expected.clone(), |cpu| {
                let d_y = d_y.stored(if wide_gradient { Element::F32 } else { cpu.element() });
                let (mut d_weights, mut d_bias) = (old_weights.stored(Element::F32), old_bias.stored(Element::F32));
                let x = x.stored(cpu.element());
                cpu.weight_gradient(d_y.view(), x.view(), d_weights.view_mut(), Some(d_bias.view_mut()));
                [d_weights.view(), d_bias.view()].map(Plain::read)
            });
        }
    }
}

#[test]
fn narrow_products_keep_their_range_whatever_the_sizes_of_rows() {
    // Equal values give the largest sum that two lengths allow, and a lone value is the largest that one allows.
    let pattern = |row: usize, column: usize| if row.is_multiple_of(2) || column == 3 { -1.0 } else { 0.0 };
    let weights = Plain::from_fn(4112, 16, |input, output| pattern(output, input));
    for size in [1e-12, 1.0, 1e12] {
        let x = Plain::from_fn(2, 4112, |row, column| size * pattern(row, column));
        for row in 0..2 {
            let alone = Plain::from_fn(1, 4112, |_, column| x[row][column]);
            check(&format!("{size}"), Tolerance { f32: 1e-4, ..ROUNDING }, [alone.times(&weights)], |cpu| {
                let (weights, mut y) = (packed(cpu, &weights, cpu.format(), false), unwritten(2, 16, Element::F32));
                cpu.product(x.stored(cpu.element()).view(), &weights, None, y.view_mut(), Write::Set);
                [Plain::read(y.view().row_range(row..row + 1))]
            });
        }
    }
}
