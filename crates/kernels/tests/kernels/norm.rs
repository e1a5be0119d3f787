//! The kernels of a transformer that work on a row at a time.

use inkloom_kernels::{Activation, Direction, Element, Matrix, Norm, Write, padded};

use crate::plain::{Plain, unwritten};
use crate::{Tolerance, check};

const ROWS: usize = 35;
const TOLERANCE: Tolerance = Tolerance { f32: 1e-5, bf16: 1e-2 };

/// The gradient of `function(x) . d_y` by each value of `x`.
fn slopes(x: &Plain, d_y: &Plain, function: impl Fn(&Plain) -> Plain) -> Plain {
    Plain::from_fn(x.rows, x.width, |row, column| {
        let [above, below] = [1e-6, -1e-6].map(|step| {
            let moved =
                function(&Plain::from_fn(x.rows, x.width, |r, c| x[r][c] + step * f64::from((r, c) == (row, column))));
            (0..d_y.rows).flat_map(|row| moved[row].iter().zip(&d_y[row]).map(|(y, d_y)| y * d_y)).sum::<f64>()
        });
        (above - below) / 2e-6
    })
}

#[test]
fn norms_and_their_gradients_ignore_padding() {
    const SIZE: usize = 11;
    let unpadded =
        |plain: Plain| Plain::from_fn(plain.rows, plain.width, |r, c| plain[r][c] * f64::from(c % 16 < SIZE));
    let [x, d_y, gain, bias] = [(1, ROWS, 32), (2, ROWS, 32), (3, 1, 16), (4, 1, 16)]
        .map(|(seed, rows, width)| unpadded(Plain::coarse(seed, rows, width)));
    for has_bias in [false, true] {
        let normalize = |x: &Plain, gain: &Plain, bias: &Plain| {
            unpadded(Plain::from_fn(ROWS, 32, |row, column| {
                let part = &x[row][column / 16 * 16..][..SIZE];
                let mean = f64::from(has_bias) * part.iter().sum::<f64>() / SIZE as f64;
                let variance = part.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / SIZE as f64;
                (x[row][column] - mean) / (variance + 0.01).sqrt() * gain[0][column % 16]
                    + f64::from(has_bias) * bias[0][column % 16]
            }))
        };
        let expected = [
            normalize(&x, &gain, &bias),
            slopes(&x, &d_y, |x| normalize(x, &gain, &bias)),
            slopes(&gain, &d_y, |gain| normalize(&x, gain, &bias)),
            slopes(&bias, &d_y, |bias| normalize(&x, &gain, bias)),
        ];
        check("norm", TOLERANCE, expected, |cpu| {
            let [x, d_y, gain, bias] = [&x, &d_y, &gain, &bias].map(|plain| plain.stored(cpu.element()));
            let norm = Norm { gain: gain.view(), bias: has_bias.then(|| bias.view()), size: SIZE, epsilon: 0.01 };
            let [mut y, mut d_x] = [(); 2].map(|()| unwritten(ROWS, 32, cpu.element()));
            let [mut d_gain, mut d_bias] = [(); 2].map(|()| Matrix::zeros(1, 16, Element::F32));
            cpu.normalize(norm, x.view(), y.view_mut());
            cpu.normalize_backward(norm, x.view(), d_y.view(), d_x.view_mut(), Write::Set);
            cpu.norm_gradients(norm, x.view(), d_y.view(), d_gain.view_mut(), has_bias.then(|| d_bias.view_mut()));
            [y, d_x, d_gain, d_bias].map(|matrix| Plain::read(matrix.view()))
        });
    }
}

#[test]
fn activations_and_their_gradients() {
    for (activation, width) in [(Activation::Gelu, 16), (Activation::SwiGlu, 32)] {
        let (x, d_y) = (Plain::coarse(1, 5, width).map(|value| 4.0 * value), Plain::coarse(2, 5, 16));
        let activate = |x: &Plain| {
            Plain::from_fn(5, 16, |row, column| match (activation, x[row][column]) {
                (Activation::Gelu, x) => 0.5 * x * (1.0 + (0.797_884_560_8 * (x + 0.044_715 * x.powi(3))).tanh()),
                (Activation::SwiGlu, gate) => gate / (1.0 + (-gate).exp()) * x[row][16 + column],
            })
        };
        check("activation", TOLERANCE, [activate(&x), slopes(&x, &d_y, activate)], |cpu| {
            let (mut x, mut y) = (x.stored(cpu.element()), unwritten(5, 16, cpu.element()));
            cpu.activate(activation, x.view(), y.view_mut());
            cpu.activate_backward(activation, x.view_mut(), d_y.stored(cpu.element()).view());
            [y, x].map(|matrix| Plain::read(matrix.view()))
        });
    }
}

#[test]
fn rotation_pairs_the_halves_of_each_head_and_is_undone_backward() {
    for size in [12, 32, 64] {
        let (width, half, angle) = (padded(size), size / 2, |row: usize, pair: usize| (row * (pair + 1)) as f64);
        let x = Plain::coarse(1, 3, 2 * width);
        let angles =
            Plain::from_fn(
                3,
                width,
                |row, at| if at < half { angle(row, at).cos() } else { angle(row, at - half).sin() },
            );
        let turned = Plain::from_fn(3, 2 * width, |row, column| match column % width {
            at if at < half => x[row][column] * angle(row, at).cos() - x[row][column + half] * angle(row, at).sin(),
            at if at < size => {
                x[row][column] * angle(row, at - half).cos() + x[row][column - half] * angle(row, at - half).sin()
            }
            _ => x[row][column],
        });
        check("rotation", TOLERANCE, [turned, x.clone()], |cpu| {
            let (mut x, angles) = (x.stored(cpu.element()), angles.stored(Element::F32));
            [Direction::Forward, Direction::Backward].map(|direction| {
                cpu.rotate(x.view_mut(), size, angles.view(), direction);
                Plain::read(x.view())
            })
        });
    }
}
