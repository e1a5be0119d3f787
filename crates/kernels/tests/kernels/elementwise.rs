use inkloom_kernels::{Cpu, Element, Isa};

use crate::plain::{Plain, unwritten};
use crate::{EXACT, ROUNDING, Tolerance, check};

/// The last is large enough to be shared among threads.
pub const SHAPES: [(usize, usize); 3] = [(1, 16), (7, 48), (1367, 48)];

#[test]
fn copies_round_to_the_nearest_bf16() {
    let to_eight_bits = |value: f64| {
        let step = (value.abs().log2().floor() - 7.0).exp2();
        (value / step).round() * step
    };
    for (rows, width) in SHAPES {
        let x = Plain::random(1, rows, width);
        check("copy", EXACT, [x.clone(), x.map(to_eight_bits)], |cpu| {
            [Element::F32, Element::Bf16].map(|element| {
                let mut y = unwritten(rows, width, element);
                cpu.copy(x.stored(Element::F32).view(), y.view_mut());
                Plain::read(y.view())
            })
        });
    }
}

#[test]
fn blends_read_old_values_only_to_keep_some() {
    for (rows, width) in SHAPES {
        let (x, old) = (Plain::random(1, rows, width), Plain::random(2, rows, width));
        check("blend", ROUNDING, [old.zip(&x, |y, x| 0.3 * y - 1.7 * x), x.map(|x| -1.7 * x)], |cpu| {
            [(0.3, old.stored(cpu.element())), (0.0, unwritten(rows, width, cpu.element()))].map(|(keep, mut y)| {
                cpu.blend(keep, y.view_mut(), -1.7, x.stored(cpu.element()).view());
                Plain::read(y.view())
            })
        });
    }
}

#[test]
fn only_the_diagonal_is_added_to() {
    let old = Plain::coarse(1, 48, 48);
    let expected = Plain::from_fn(48, 48, |row, column| old[row][column] + if row == column { 2.5 } else { 0.0 });
    check("diagonal", EXACT, [expected], |cpu| {
        let mut square = old.stored(Element::F32);
        cpu.add_to_diagonal(square.view_mut(), 2.5);
        [Plain::read(square.view())]
    });
}

#[test]
fn squares_are_summed() {
    for (rows, width) in SHAPES {
        let x = Plain::random(1, rows, width);
        let expected = Plain::from_fn(1, 1, |_, _| x.values.iter().map(|value| value * value).sum());
        check("squares", Tolerance { bf16: 3e-3, ..ROUNDING }, [expected], |cpu| {
            [Plain::from_fn(1, 1, |_, _| cpu.sum_of_squares(x.stored(cpu.element()).view()))]
        });
    }
}

fn dropped(cpu: &Cpu, x: &Plain, rate: f32, key: u64) -> Plain {
    let mut x = x.stored(cpu.element());
    cpu.dropout(x.view_mut(), rate, |row| key ^ row as u64);
    Plain::read(x.view())
}

/// One where dropout zeroes a value, and zero elsewhere.
fn mask(rate: f32, key: u64) -> Plain {
    let ones = Plain::from_fn(1367, 48, |_, _| 1.0);
    dropped(&Cpu::new(Isa::best(), false), &ones, rate, key).map(|value| f64::from(value == 0.0))
}

#[test]
fn dropout_scales_what_it_keeps_and_has_one_mask_everywhere() {
    let mask = mask(0.3, 5);
    let x = Plain::random(1, mask.rows, mask.width);
    check("dropout", ROUNDING, [x.zip(&mask, |x, zeroed| x * (1.0 - zeroed) / 0.7)], |cpu| [dropped(cpu, &x, 0.3, 5)]);
}

#[test]
fn dropout_zeroes_independent_values_at_its_rate() {
    for rate in [0.1, 0.5, 0.9] {
        let (own, other_key) = (mask(rate, 0x5eed_0001_0000), mask(rate, 0x0bad_cafe_0000));
        let assert_share = |name: &str, others: &[f64], expected: f32| {
            let both = own.values.iter().zip(others).map(|(a, b)| a * b).sum::<f64>() / others.len() as f64;
            assert!((both - f64::from(expected)).abs() < 0.01, "{name} at {rate}: {both}");
        };
        assert_share("itself", &own.values, rate);
        assert_share("the next column", &own.values[1..], rate * rate);
        assert_share("the next row", &own.values[own.width..], rate * rate);
        assert_share("another key", &other_key.values, rate * rate);
    }
}
