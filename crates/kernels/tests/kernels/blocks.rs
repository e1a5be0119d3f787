use inkloom_kernels::{Cpu, Direction, Element, Format, Isa, Write};

use crate::plain::{Plain, unwritten};

/// `old + x * weights + bias`, with the weights packed from the matrix that `direction` calls for.
fn product(cpu: &Cpu, [x, weights, bias, old]: [&Plain; 4], direction: Direction, write: Write) -> Plain {
    let stored =
        if direction == Direction::Forward { weights.transposed() } else { weights.clone() }.stored(Element::F32);
    let shapes = [[16, 16], [stored.view().rows(), stored.view().width()]];
    let packs = cpu.pack_all(&shapes, direction, Format::BlockInt8, |which, rows, mut values| match which {
        0 => values.clear(),
        _ => cpu.serial().copy(stored.view().row_range(rows), values),
    });
    let mut y =
        if write == Write::Add { old.stored(Element::F32) } else { unwritten(old.rows, old.width, Element::F32) };
    cpu.product(x.stored(Element::F32).view(), &packs[1], Some(bias.stored(Element::F32).view()), y.view_mut(), write);
    Plain::read(y.view())
}

#[test]
fn block_products_are_close_and_depend_on_neither_threads_nor_other_rows() {
    for (rows, inputs, outputs) in [(1, 16, 16), (7, 208, 48), (100, 64, 176), (5, 2128, 80)] {
        let [x, weights] = [Plain::random(1, rows, inputs), Plain::random(2, inputs, outputs)];
        let [bias, old] = [Plain::random(3, 1, outputs), Plain::random(4, rows, outputs)];
        let first_row = |plain: &Plain| Plain::from_fn(1, plain.width, |_, column| plain[0][column]);
        for isa in Isa::available() {
            for (direction, write) in [(Direction::Forward, Write::Set), (Direction::Backward, Write::Add)] {
                let (cpu, case) =
                    (Cpu::new(isa, true), format!("{rows}x{inputs}x{outputs} {direction:?} on {}", isa.name()));
                let kept = old.map(|value| if write == Write::Add { value } else { 0.0 });
                let expected = x.times(&weights).plus_row(&bias).zip(&kept, |a, b| a + b);
                let alone = product(&cpu, [&x, &weights, &bias, &old], direction, write);
                assert!(alone.error_from(&expected) < 0.025, "{case}: {}", alone.error_from(&expected));
                let threads = cpu.clone().with_threads(3).unwrap();
                assert!(
                    alone == threads.spin(|cpu| product(cpu, [&x, &weights, &bias, &old], direction, write)),
                    "{case}"
                );
                let single = product(&cpu, [&first_row(&x), &weights, &bias, &first_row(&old)], direction, write);
                assert!(single == first_row(&alone), "{case}");
            }
        }
    }
}

#[test]
fn an_outlier_does_not_drown_its_block() {
    // Plain rounding to a byte would turn every other value into zero, for an error of 1.
    let x =
        Plain::random(1, 4, 64).zip(&Plain::from_fn(4, 64, |_, column| f64::from(column == 9)), |x, is| x + 260.0 * is);
    let weights = Plain::from_fn(64, 32, |row, column| f64::from(row == 10 + column));
    let zeros = [Plain::zeros(1, 32), Plain::zeros(4, 32)];
    for isa in Isa::available() {
        let y = product(&Cpu::new(isa, true), [&x, &weights, &zeros[0], &zeros[1]], Direction::Forward, Write::Set);
        assert!(y.error_from(&x.times(&weights)) < 0.5, "{}", isa.name());
    }
}

#[test]
#[should_panic = "the operands do not fit each other"]
fn an_input_is_as_wide_as_the_weights_are_deep() {
    let [x, weights, bias, old] = [(1, 32), (16, 16), (1, 16), (1, 16)].map(|(rows, width)| Plain::zeros(rows, width));
    product(&Cpu::new(Isa::best(), true), [&x, &weights, &bias, &old], Direction::Forward, Write::Set);
}
